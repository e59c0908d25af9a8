"""The rows that hold up a deletion, because it would take them along or leave them without their parent."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from redrive.connectors.sql.integrity import OnDelete
from redrive.connectors.sql.locking import LockingTable
from redrive.engine.sync import merging
from redrive.engine.sync.records import Tables
from redrive.engine.sync.references import References
from redrive.engine.sync.sides import typed_rows
from redrive.ledger.ledger import Ledger
from redrive.model.types import Column

_MOST_MARKS = 1_000
"""A conflict remembers so many dependents one by one, and more than that as a whole."""
_MARK = 0
"""Stands for the column, where a conflict keeps a dependent among the digests that it has shown."""

_Node = tuple[str, str | None]
"""An object, and the id of one of its rows."""


class Dependent(NamedTuple):
    table: str
    digest: int
    """Changes whenever the row does."""
    row: _Node | None = None
    """None in a table that the sync does not cover."""
    is_taken: bool = True
    """The deletion would cascade to it."""
    has_partner: bool = False
    """The side that deleted the parent still has this row."""

    @property
    def is_vital(self) -> bool:
        """Deleting it would delete its partner next, which nobody has chosen."""
        return self.is_taken and self.has_partner


def marks(dependents: Collection[Dependent]) -> list[tuple[int, int]]:
    """Give what a conflict remembers of the dependents that it has shown."""
    digests = sorted(each.digest for each in dependents)
    return [(_MARK, each) for each in (digests if len(digests) <= _MOST_MARKS else [_digest(digests)])]


def are_given_up(dependents: Collection[Dependent], ruling: merging.Ruling) -> bool:
    """Tell whether a person has seen all of these rows as they are now, and chosen the deletion."""
    return (
        ruling.wins and ruling.shown.issuperset(marks(dependents)) and not any(d.is_vital for d in dependents)
    )


@dataclass(frozen=True)
class _Edge:
    """A way in which rows of a table point to an object's."""

    table: LockingTable[Any]
    columns: tuple[Column, ...]
    parent_names: tuple[str, ...]
    on_delete: OnDelete
    child: Tables | None
    readable: bool = True


class Dependents:
    """Finds the dependents of one side's rows. Make it before the transaction, and ask it inside."""

    def __init__(self, ledger: Ledger, references: References, tables: Tables, side: str) -> None:
        self._ledger = ledger
        self._tables = tables
        self._side = side
        self._table = tables.sides[side].table
        self._edges: dict[str, list[_Edge]] = {}
        waiting = [tables]
        while waiting:
            if (parent := waiting.pop()).object not in self._edges:
                edges = self._edges[parent.object] = list(_edges(references, parent, side))
                waiting += [each.child for each in edges if each.child and each.on_delete is OnDelete.CASCADE]

    def look_for(self, ids: Sequence[str | None]) -> Mapping[str | None, set[Dependent]]:
        """Like `of`, in a transaction of its own that locks nothing for long."""
        return self._table.reading(lambda: self.of(ids, lock=False))

    def of(self, ids: Sequence[str | None], lock: bool = True) -> Mapping[str | None, set[Dependent]]:
        """Follow the cascades from these rows, and give the dependents of each that has some."""
        found: list[tuple[_Node, Dependent]] = []
        parents: defaultdict[_Node, set[_Node]] = defaultdict(set)
        roots = {(self._tables.object, id) for id in ids}
        seen, waiting = set(roots), [(self._tables, list(ids))]
        while waiting:
            tables, some = waiting.pop()
            for edge in self._edges[tables.object]:
                taken = []
                for parent, row, dependent in self._children(tables, some, edge, lock):
                    if dependent:
                        found.append(((tables.object, parent), dependent))
                    if row and edge.on_delete is OnDelete.CASCADE:
                        parents[row].add((tables.object, parent))
                        taken += [] if row in seen else [row[1]]
                        seen.add(row)
                if taken and edge.child:
                    waiting.append((edge.child, taken))
        held = defaultdict(set)
        for node, dependent in found:
            for root in roots & _with_ancestors(node, parents) - {dependent.row}:
                held[root[1]].add(dependent)
        return held

    def _children(
        self, tables: Tables, ids: Sequence[str | None], edge: _Edge, lock: bool
    ) -> Iterator[tuple[str | None, _Node | None, Dependent | None]]:
        """Give each row that points to one of these: its parent, itself, and itself again if it must stay."""
        side = tables.sides[self._side]
        keys = side.table.peek(side.id_values(ids), edge.parent_names)
        owners = [ids[index] for index in keys.column(0).to_pylist()]
        if not edge.readable:
            hidden = Dependent(
                f"{edge.table.name}, which this user may not read in full", _digest(edge.table.name)
            )
            yield from ((owner, None, hidden) for owner in owners)
        if edge.child:
            names = edge.child.sides[self._side].read_names
        elif edge.readable:
            names = list(edge.table.definition.primary_key or (each.name for each in edge.columns))
        else:
            return
        # Only a row that the deletion changes could be edited unnoticed between this look and the delete.
        read = (
            edge.table.lock
            if lock and edge.child and edge.on_delete is not OnDelete.REFUSE
            else edge.table.peek
        )
        texts = read(typed_rows(edge.columns, keys.columns[1:]), names)
        judged = self._judge(edge, edge.child, texts) if edge.child else _uncovered(edge, texts)
        for index, (row, dependent) in zip(texts.column(0).to_pylist(), judged, strict=True):
            yield owners[index], row, dependent

    def _judge(
        self, edge: _Edge, child: Tables, texts: pa.Table
    ) -> Iterator[tuple[_Node | None, Dependent | None]]:
        """Let a row go only if it is as it was last agreed, and the other side has deleted it too."""
        if not len(texts):
            return
        own, other = child.facing(self._side)
        ids, digests = own.ids(texts), own.digests(texts)
        pairs = child.pairings(self._ledger, self._side).find(ids)
        partners = other.id_values(pair.other.id for pair in pairs.values() if pair.other.id is not None)
        living = set(other.ids(own.table.find_in(other.table, partners, other.id_names)))
        for at, id in enumerate(ids):
            pair, row = pairs.get(id), (child.object, id)
            has_partner = pair is not None and pair.other.id in living
            if pair and not has_partner and not merging.edits(pair.own, digests[at]):
                yield row, None
            else:
                digest = row_digest(row, digests[at])
                yield (
                    row,
                    Dependent(edge.table.name, digest, row, edge.on_delete is OnDelete.CASCADE, has_partner),
                )


def _edges(references: References, parent: Tables, side: str) -> Iterator[_Edge]:
    table = parent.sides[side].table
    known = {(each.child.object, frozenset(each.columns(side))): each for each in references.to(parent)}
    for key in table.referrers():
        cascades = key.on_delete is OnDelete.CASCADE
        children = [
            each for each in references.objects() if each.sides[side].table.definition.name == key.table
        ]
        for child in children:
            own = child.sides[side]
            columns = tuple(own.table.definition.columns[name] for name in key.columns)
            # A row is left alone by any other rule, and a link that is not kept in step is the side's own.
            if known.pop((child.object, frozenset(columns)), None) or cascades:
                yield _Edge(
                    own.table, columns, key.parent_columns, key.on_delete, child, key.readable or not cascades
                )
        if cascades and not children:
            other = table.neighbour(key.table)
            columns = tuple(other.definition.columns[name] for name in key.columns) if key.readable else ()
            yield _Edge(other, columns, key.parent_columns, key.on_delete, None, key.readable)
    for each in known.values():  # Only the other side declares these.
        names = tuple(column.name for column in each.keys[side])
        yield _Edge(
            each.child.sides[side].table, tuple(each.columns(side)), names, OnDelete.REFUSE, each.child
        )


def _uncovered(edge: _Edge, texts: pa.Table) -> Iterator[tuple[_Node | None, Dependent | None]]:
    """Hold on to every row of a table that the sync does not cover, since no other copy of it exists."""
    repeats = Counter[tuple[str, ...]]()
    for values in zip(*(column.to_pylist() for column in texts.columns[1:]), strict=True):
        repeats[values] += 1
        yield None, Dependent(edge.table.name, _digest(edge.table.name, values, repeats[values]))


def row_digest(row: _Node, digests: merging.Digests) -> int:
    """Give the `Dependent.digest` of a synced row."""
    return _digest(row, sorted(digests.items()))


def _with_ancestors(node: _Node, parents: Mapping[_Node, set[_Node]]) -> set[_Node]:
    reached, waiting = {node}, [node]
    while waiting:
        waiting += (more := parents.get(waiting.pop(), set()) - reached)
        reached |= more
    return reached


def _digest(*facts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=7).digest())
