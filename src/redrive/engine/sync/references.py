"""The foreign keys between a sync's objects, and their translation from one side's ids to the other's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.table import ForeignKey
from redrive.engine.sync import merging
from redrive.engine.sync.records import Tables
from redrive.engine.sync.sides import Side, typed_rows
from redrive.ledger.ledger import Ledger
from redrive.ledger.pairings import OPPOSITE, Half
from redrive.model.types import Column

ABSENT = "is not in the {own}"
UNPAIRED = "has not reached the {other}"
DELETED = "was deleted in the {other}"
DOUBTFUL = "may have been replaced by another row with its id"


@dataclass(frozen=True, eq=False)
class Reference:
    """A foreign key from one object to another or to itself, which at least one side declares."""

    child: Tables
    parent: Tables
    tags: tuple[int, ...]
    """The child's columns."""
    keys: Mapping[str, tuple[Column, ...]]
    """By side, the parent's columns that they point to."""
    is_translated: bool = False
    """The two sides know a parent by different values."""
    is_circular: bool = False
    """Translated references lead from the parent back to the child."""

    def columns(self, side: str) -> list[Column]:
        return [self.child.sides[side].columns[tag] for tag in self.tags]

    def may_follow(self, side: str) -> bool:
        """Tell whether a new row may be inserted there without it, as a circle of rows needs."""
        there = self.child.sides[side]
        return self.is_circular and all(
            column.nullable and tag not in there.key and column not in there.id
            for tag, column in zip(self.tags, self.columns(side), strict=True)
        )


class References:
    """All of a sync's references. The catalogues are read when they are first needed."""

    def __init__(self, objects: Callable[[], Sequence[Tables]]) -> None:
        self.objects = objects

    def to(self, parent: Tables) -> list[Reference]:
        return [each for each in self._all if each.parent is parent]

    def of(self, child: Tables) -> list[Reference]:
        return [each for each in self._all if each.child is child]

    def translated(self, child: Tables) -> list[Reference]:
        return [each for each in self.of(child) if each.is_translated]

    def untranslatable(self, child: Tables) -> Iterator[tuple[Side, ForeignKey]]:
        """Find the foreign keys that travel as they are, though they point to generated ids."""
        known = {tag for each in self.of(child) for tag in each.tags}
        for side in child.sides.values():
            for key in side.table.definition.foreign_keys:
                unknown = [name for tag, name in _synced_part(side, key).items() if tag not in known]
                parent = side.table.neighbour(key.parent)
                if unknown and key.readable and (shape := parent.describe()):
                    columns = _named(shape.columns, unknown)
                    if any(each.has_default and each.name in shape.primary_key for each in columns):
                        yield side, key

    @cached_property
    def _all(self) -> list[Reference]:
        objects = self.objects()
        found = [each for child in objects for parent in objects for each in _between(child, parent)]
        # A value that is kept in step is the same on both sides, unless it is itself a translated one.
        translated = {each for each in found if None in _parent_tags(each)}
        while more := {each for each in found if _leads_to(each, translated)} - translated:
            translated |= more
        return [
            replace(each, is_translated=True, is_circular=_is_circular(each, translated))
            if each in translated
            else each
            for each in found
        ]


def _between(child: Tables, parent: Tables) -> Iterator[Reference]:
    declared: dict[frozenset[int], dict[str, dict[int, Column]]] = {}
    for name, side in child.sides.items():
        table = parent.sides[name].table.definition
        for key in side.table.definition.foreign_keys:
            if key.parent == table.name and (part := _synced_part(side, key)):
                columns = _named(list(table.columns.values()), list(part.values()))
                is_whole = len(part) == len(key.columns) or table.is_unique(each.name for each in columns)
                if is_whole and len(columns) == len(part):
                    declared.setdefault(frozenset(part), {})[name] = dict(zip(part, columns, strict=True))
    for by_side in declared.values():
        name, first = next(iter(by_side.items()))
        tags, other = tuple(first), OPPOSITE[name]
        ours = tuple(first.values())
        if other in by_side:
            yield Reference(child, parent, tags, {name: ours, other: tuple(by_side[other][t] for t in tags)})
        elif not _is_declared(child.sides[other], tags) and (theirs := _counterparts(parent, name, ours)):
            yield Reference(child, parent, tags, {name: ours, other: theirs})


def _synced_part(side: Side, key: ForeignKey) -> dict[int, str]:
    """Give the parent's column for each column of a foreign key that is kept in step."""
    tags = {column.name: tag for tag, column in side.columns.items()}
    return {
        tags[ours]: theirs
        for ours, theirs in zip(key.columns, key.parent_columns, strict=False)
        if ours in tags
    }


def _named(columns: Sequence[Column], names: Sequence[str]) -> list[Column]:
    """SQLite and MySQL let a foreign key spell its parent's columns in any case."""
    known = {each.name.lower(): each for each in columns} | {each.name: each for each in columns}
    return [found for name in names if (found := known.get(name) or known.get(name.lower()))]


def _is_declared(side: Side, tags: Sequence[int]) -> bool:
    return any(_synced_part(side, key).keys() == set(tags) for key in side.table.definition.foreign_keys)


def _counterparts(parent: Tables, side: str, columns: Sequence[Column]) -> tuple[Column, ...]:
    """Work out what a foreign key points to on the side that does not declare it."""
    own, other = parent.facing(side)
    synced = {column: other.columns[tag] for tag, column in own.columns.items()}
    own_ids = [each for each in own.id if each not in synced]
    other_ids = [each for each in other.id if each not in synced.values()] or other.id
    known = synced | (dict(zip(own_ids, other_ids, strict=True)) if len(own_ids) == len(other_ids) else {})
    return tuple(known[each] for each in columns) if known.keys() >= set(columns) else ()


def _parent_tags(reference: Reference) -> list[int | None]:
    """Give the tag of each pair of the parent's columns, or None where the two are not kept in step."""
    source, target = reference.parent.facing("source")
    tags = {(column, target.columns[tag]): tag for tag, column in source.columns.items()}
    return [tags.get(pair) for pair in zip(reference.keys["source"], reference.keys["target"], strict=True)]


def _leads_to(reference: Reference, others: set[Reference]) -> bool:
    tags = set(_parent_tags(reference))
    return any(each.child is reference.parent and not tags.isdisjoint(each.tags) for each in others)


def _is_circular(reference: Reference, translated: set[Reference]) -> bool:
    reached = {reference.parent.object}
    while more := {each.parent.object for each in translated if each.child.object in reached} - reached:
        reached |= more
    return reference.child.object in reached


class Missing(NamedTuple):
    """A parent that the other side cannot be pointed to."""

    id: str | None
    """On the child's own side."""
    why: str


class Translation(NamedTuple):
    """One reference of some rows."""

    is_set: pa.Array
    """False where a column is NULL, so that the row has no parent."""
    texts: list[pa.Array]
    """For each column, what the other side knows the parent by. NULL where there is none."""
    missing: dict[int, Missing]
    """By position."""


def translate_all(
    ledger: Ledger, references: Sequence[Reference], side: str, texts: pa.Table
) -> dict[Reference, Translation]:
    """Translate those of the references whose columns the rows have."""
    return {
        reference: _translate(ledger, reference, side, texts)
        for reference in references
        if all(each.name in texts.column_names for each in reference.columns(side))
    }


def _translate(ledger: Ledger, reference: Reference, side: str, texts: pa.Table) -> Translation:
    """Follow each row's foreign key to its parent, and from there through the pairs to the other side."""
    own, other = reference.parent.facing(side)
    keys = list(zip(*(texts[each.name].to_pylist() for each in reference.columns(side)), strict=True))
    distinct = [key for key in dict.fromkeys(keys) if None not in key]
    wanted = [each.name for each in reference.keys[other.name]]
    partners: dict[tuple[str, ...], int] = {}
    missing = dict.fromkeys(distinct, Missing(None, ABSENT))
    theirs = pa.table({name: pa.array([], pa.string()) for name in wanted})
    if distinct:
        match = typed_rows(reference.keys[side], [pa.array(part) for part in zip(*distinct, strict=True)])
        ours = own.table.find(match, own.identifying_names)
        ids = own.ids(ours)
        pairs = reference.parent.pairings(ledger, side).find(ids)
        names = list(dict.fromkeys([*other.identifying_names, *wanted]))
        theirs = other.find([pair.other.id for pair in pairs.values()], names)
        places = {id: at for at, id in enumerate(other.ids(theirs))}
        is_own_doubtful, is_other_doubtful = _doubt(own, ours), _doubt(other, theirs)
        for at, (index, id) in enumerate(zip(ours.column(0).to_pylist(), ids, strict=True)):
            key = distinct[index]
            if not (pair := pairs.get(id)):
                missing[key] = Missing(id, UNPAIRED)
            elif (place := places.get(pair.other.id)) is None:
                missing[key] = Missing(id, DELETED)
            elif is_own_doubtful(pair.own, at) or is_other_doubtful(pair.other, place):
                missing[key] = Missing(id, DOUBTFUL)
            elif not all(theirs[name][place].is_valid for name in wanted):
                missing[key] = Missing(id, UNPAIRED)
            else:
                partners[key] = place
                missing.pop(key, None)
    taken = pa.array(map(partners.get, keys), pa.int64())
    return Translation(
        pa.array([None not in key for key in keys], pa.bool_()),
        [pc.take(theirs[name], taken).combine_chunks() for name in wanted],
        {at: missing[key] for at, key in enumerate(keys) if key in missing} if missing else {},
    )


def _doubt(side: Side, texts: pa.Table) -> Callable[[Half, int], bool]:
    if not side.reuses_ids:
        return lambda half, at: False
    digests = side.digests(texts)
    return lambda half, at: merging.may_be_another(half, digests[at], side.key)
