"""Finds a relation's parents: among the records of the same run, or else in their target."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.definitions.section import Section
from redrive.engine.plans.writing import Writing
from redrive.ledger import groups, passes
from redrive.ledger.snapshots import Snapshot
from redrive.model.refs import Part, as_array
from redrive.model.statuses import Status
from redrive.model.target import Operation, Shape
from redrive.model.types import Column
from redrive.steps.lookup import Sought, joined, search
from redrive.steps.matching import Assignment, assign, assign_open
from redrive.steps.rules import FieldRule, as_batch, links_among
from redrive.values.conversion import convert
from redrive.values.reader import Reader
from redrive.values.text import canonical_text

Ids = set[str | None]
"""What the parents with one value yield. More than one is an ambiguity."""

_SEVERAL: Ids = {"one", "another"}
"""Stands for the ids of rows of which a search says only that there are several."""


@dataclass(frozen=True)
class Parent:
    writing: Writing
    snapshot: Snapshot
    reader: Reader

    @cached_property
    def shape(self) -> Shape:
        return self.writing.expected_shape(self.reader, self._rules)

    def match_column(self, name: str, where: str) -> Column:
        """A field of the parent's source, with the type in which it is compared, so that `7.0` is `7`."""
        field = self.reader.field(name, where)
        own = FieldRule(field, self.reader)
        column = next((each.column for each in self._assignments if each.rule == own), Column(name))
        return replace(column, name=field.name, type=self.reader.type_of(field) or column.type)

    def matched(self, columns: Iterable[Column], values: pa.Table) -> dict[Column, pa.Array]:
        """Give the values of saved records in the types in which a relation compares them."""
        return {
            column: convert(
                self.reader.read(self.reader.field(column.name, ""), values), column.type, column.name
            )[0]
            for column in columns
        }

    def ids(
        self, sought: Mapping[Column, pa.Array], returns: str, waits: bool
    ) -> tuple[list[Ids], dict[int, int]]:
        """For distinct values. Also, by a value's place, the number of a parent that has yet to load."""
        keys = joined(sought)
        ids: list[Ids] = [set() for _ in range(len(keys))]
        waiting: dict[int, int] = {}
        for piece, numbers in self.snapshot.parts():
            place_of = self._places(Part(piece, numbers), sought, keys)
            matched = BitMap(place_of)
            status = self._statuses(Part(piece, matched))
            settled = status[Status.SUCCEEDED] | status[Status.SUPERSEDED] if waits else matched
            waiting |= {place_of[number]: number for number in matched - settled}
            returned = dict(self._returned(Part(piece, status[Status.SUCCEEDED]), returns))
            returned |= self._by_key(Part(piece, settled - BitMap(returned)), returns)
            for number, found in returned.items():
                ids[place_of[number]] |= found
        waiting = {place: number for place, number in waiting.items() if not ids[place]}
        if absent := [place for place, found in enumerate(ids) if not found and place not in waiting]:
            # All that is known of these parents is what the child says.
            known = {
                column.name: canonical_text(each.take(absent), column.type) for column, each in sought.items()
            }
            for place, found in zip(absent, self._in_target(pa.table(known), returns), strict=True):
                ids[place] = found
        return ids, waiting

    @cached_property
    def _rules(self) -> Section:
        """Without the parent's own links, which may lead back here."""
        return self.writing.rules.split(links_among(self.writing.rules))[1]

    @cached_property
    def _assignments(self) -> list[Assignment]:
        if self.shape.open:
            return assign_open(self._rules, self.reader, ())
        found = assign(self._rules, self.reader, self.shape, self.writing.target.name, (), Operation.UPDATE)
        return [each for each in found if each.column.name not in self._rules.siblings]

    def _places(self, part: Part, columns: Iterable[Column], keys: pa.Array) -> dict[int, int]:
        """By the number of each record that has one of the values, which one it has."""
        values = self.snapshot.read(part, [column.name for column in columns]).values
        places = pc.index_in(joined(self.matched(columns, values)), keys)
        numbers = as_array(part.numbers).filter(places.is_valid())
        return dict(zip(numbers.to_pylist(), places.drop_null().to_pylist(), strict=True))

    def _statuses(self, part: Part) -> dict[Status, BitMap]:
        numbers = {status: BitMap() for status in Status}
        for group in groups.history(self.snapshot.ledger, part.piece) if part.numbers else ():
            numbers[group.status] |= group.live & part.numbers
        return numbers

    def _returned(self, part: Part, returns: str) -> Iterator[tuple[int, Ids]]:
        """What the target answered when they were written, where it was asked for this column then."""
        for passed, output in passes.of_part(self.snapshot.ledger, part, ":write") if part.numbers else ():
            if output is not None and returns in output.column_names:
                wanted = passed.numbers & part.numbers
                ids = (
                    output[returns].take(pc.index_in(as_array(wanted), as_array(passed.numbers))).to_pylist()
                )
                yield from ((number, {id}) for number, id in zip(wanted, ids, strict=True) if id is not None)

    def _by_key(self, part: Part, returns: str) -> dict[int, Ids]:
        if not part.numbers:
            return {}
        return dict(zip(part.numbers, self._in_target(self.snapshot.read(part).values, returns), strict=True))

    def _in_target(self, records: pa.Table, returns: str) -> Sequence[Ids]:
        """By the key if these fields give it, and otherwise by the columns that they do give."""
        fields, key = set(records.column_names), set(self.writing.key(self.shape))
        given = [each for each in self._assignments if each.rule.reads and fields.issuperset(each.rule.reads)]
        keyed = [each for each in given if each.column.name in key]
        has_key = bool(key) and len(keyed) == len(key)
        can_find = has_key and key <= set(self.shape.wants) if self.shape.open else bool(given)
        if not can_find:
            return [set() for _ in range(records.num_rows)]
        sought = Sought.of(keyed if has_key else given, as_batch(records))
        text, _, several = search(self.writing.target, sought.columns, returns)
        ids: list[Ids] = [set() if id is None else {id} for id in text.to_pylist()]
        for position in several:
            ids[position] = set(_SEVERAL)
        return ids
