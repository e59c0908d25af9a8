"""`{lookup: …}`: a value from another table or API, found for a whole batch at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.links import LookupSettings
from redrive.definitions.section import Section
from redrive.model.batch import Batch
from redrive.model.errors import IntegrationError, suggest
from redrive.model.outcomes import Outcome, quote
from redrive.model.target import Shape, Target
from redrive.model.types import Column, Kind, ValueType
from redrive.steps.digests import SEPARATOR, comparable
from redrive.steps.matching import Assignment, alike
from redrive.steps.rules import build_rule, check_rule
from redrive.values.conversion import Failures, Values, convert
from redrive.values.converted import blank, mask_of, whole
from redrive.values.reader import Reader


class Lookup:
    """The definition, with the place where it looks."""

    def __init__(self, section: Section, target: Callable[[Section], Target], connection: str | None) -> None:
        """`connection` is the one to look in if the definition names none."""
        own, place = section.split(LookupSettings.keys())
        self.section = section
        self.settings = own.parse(LookupSettings)
        self.place = replace(place, values={"connection": connection, **place.values})
        self.target = target(self.place)
        for column in self.settings.match:
            check_rule(section.at("match"), column)

    def bind(self, reader: Reader, shape: Shape | None = None, early: bool = False) -> LookupRule:
        """`shape` stands in for a table that is not there yet. `early`: a match may yet be written."""
        if not (shape := shape or self.target.describe()):
            raise IntegrationError(f"{self.section.where()}: {self.target.name} does not exist.")
        match = self.section.at("match")
        columns = {name: column_of(shape, self.target, name, match, name) for name in self.settings.match}
        returns = column_of(shape, self.target, self.settings.returns, self.section, "return")
        return LookupRule(match_rules(match, columns, reader), returns, self, early)


def match_rules(match: Section, columns: Mapping[str, Column], reader: Reader) -> list[Assignment]:
    """`columns` has the left side of each key of `match`."""
    return [Assignment(each, build_rule(match, name, reader, each.type)) for name, each in columns.items()]


@dataclass(frozen=True)
class LinkRule:
    """What lookups and relations share: each seeks by `match`, and yields a column of what it finds."""

    match: Sequence[Assignment]
    returns: Column

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(name for each in self.match for name in each.rule.reads)

    @property
    def type(self) -> ValueType:
        return self.returns.type


@dataclass(frozen=True)
class LookupRule(LinkRule):
    lookup: Lookup
    early: bool

    @property
    def label(self) -> str:
        return f"{self.lookup.target.name}.{self.returns.name}"

    def values(self, batch: Batch) -> Values:
        settings, place = self.lookup.settings, self.lookup.target.name
        sought = Sought.of(self.match, batch)
        text, none, several = search(self.lookup.target, sought.columns, self.returns.name)
        failures: Failures = {}
        if settings.if_none == "fail":
            # A value that the column could not even hold has no match either.
            failures |= sought.blame([*none, *sought.unfit], f"has no match in {place}", early=self.early)
        if settings.if_many == "fail":
            failures |= sought.blame(several, f"has several matches in {place}")
        elif settings.if_many is None:
            text = blank(text, pc.is_in(pa.arange(0, len(text)), pa.array(several, pa.int64())))
        return found_values(text, self.type, failures | sought.failures)


@dataclass(frozen=True)
class Sought:
    """The right sides of a `match`, for each record of a batch."""

    columns: dict[Column, pa.Array]
    """Converted for the left sides."""
    shown: dict[str, pa.Array]
    unfit: list[int]
    failures: Failures
    """Where an expression itself failed."""

    @classmethod
    def of(cls, match: Sequence[Assignment], batch: Batch) -> Sought:
        sought = cls({}, {}, [], {})
        for each in match:
            values = each.rule.values(batch)
            sought.columns[each.column], refused = convert(values, each.column.type, each.rule.label)
            sought.shown[each.column.name] = values.text
            sought.unfit.extend(refused.keys() - values.failures.keys())
            sought.failures.update(values.failures)
        return sought

    def blame(self, positions: Sequence[int], reason: str, early: bool = False) -> Failures:
        texts = [text.take(pa.array(positions, pa.int64())).to_pylist() for text in self.shown.values()]
        named = (
            " with ".join(f"{n} {quote(v)}" for n, v in zip(self.shown, row, strict=True))
            for row in zip(*texts, strict=True)
        )
        return {
            at: Outcome(reason, f"{name} {reason}.", early=early)
            for at, name in zip(positions, named, strict=True)
        }


class Found(NamedTuple):
    texts: list[pa.Array]
    """Of each column, for each record. Of several matches, the first in the order of their text."""
    none: list[int]
    several: list[int]


def search(
    target: Target, columns: Mapping[Column, pa.Array], returns: str
) -> tuple[pa.Array, list[int], list[int]]:
    """`search_rows` for one column."""
    (text,), none, several = search_rows(target, columns, [returns])
    return text, none, several


def search_rows(target: Target, columns: Mapping[Column, pa.Array], returning: Sequence[str]) -> Found:
    """Each distinct value is asked for once. A record with a NULL among its values seeks nothing."""
    # The target compares them anyway, so it need not be asked first which of them are alike.
    keys = joined({Column(column.name, column.type): values for column, values in columns.items()})
    distinct = keys.drop_null().unique()
    if not len(distinct):
        return Found([pa.nulls(len(keys), pa.string())] * len(returning), [], [])
    match = pa.table({column.name: values for column, values in columns.items()}).take(
        pc.index_in(distinct, keys)
    )
    hits = target.find(match, returning).rename_columns(["place", *map(str, range(len(returning)))])
    hits = hits.take(pc.sort_indices(hits, [(name, "ascending") for name in hits.column_names]))
    places = pc.index_in(keys, distinct).cast(pa.int64())
    first = pc.index_in(places, whole(hits["place"]))
    counts = whole(hits["place"]).value_counts()
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return Found(
        [whole(text).take(first) for text in hits.columns[1:]],
        pc.indices_nonzero(pc.and_(first.is_null(), keys.is_valid())).to_pylist(),
        pc.indices_nonzero(pc.is_in(places, repeated)).to_pylist(),
    )


def joined(columns: Mapping[Column, pa.Array]) -> pa.Array:
    """One text for each record, NULL where any of its values is."""
    texts = (comparable(values, column) for column, values in columns.items())
    return pc.binary_join_element_wise(*texts, SEPARATOR)


def found_values(text: pa.Array, type: ValueType, failures: Failures) -> Values:
    kind = Kind.TEXT if type.kind is Kind.OTHER else type.kind
    return Values(blank(text, mask_of(failures, len(text))), kind, failures=failures)


def column_of(shape: Shape, target: Target, name: str, section: Section, key: str) -> Column:
    if shape.open:
        return Column(name)
    columns = {column.name: column for column in shape.columns}
    if len(found := alike(name, columns)) != 1:
        raise section.error(f'{target.name} has no column "{name}".{suggest(name, columns)}', key)
    return columns[found[0]]
