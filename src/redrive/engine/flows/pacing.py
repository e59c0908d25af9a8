"""Cuts a flow's batches, so that queued events give the result of one event at a time.

A batch goes through each step as a whole, so an event's first step comes before the last step of the event
ahead of it. Where two steps depend on each other, the batch is cut before the earlier one.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from redrive.definitions.flow import ITEM
from redrive.definitions.section import Section
from redrive.engine.flows.names import Names
from redrive.engine.plans.dependencies import (
    Access,
    Key,
    batch_starts,
    dependencies,
    joined,
    key_values,
    share_a_table,
)
from redrive.engine.plans.plan import ONE_AT_A_TIME, Cut
from redrive.model.batch import Batch
from redrive.model.events import EVENT
from redrive.model.types import TEXT, Column, Kind, ValueType
from redrive.steps.rules import build_rule
from redrive.values.conversion import convert

PARTITION_BY = "partition_by"

_PARTITION = Column(PARTITION_BY, ValueType(Kind.DECIMAL), has_default=True)
"""Partitions compare as the texts of this column: 1.0 equals 1, and a missing value may equal any other."""


@dataclass(frozen=True)
class Dependency:
    """Two steps for which the order of events matters. They may be one step, with a lookup in its mapping."""

    earlier: str
    later: str
    key: Key
    """What tells events about different rows apart."""
    notes: tuple[str, ...] = ()


class Pacing:
    """Makes the cuts for a flow's steps, which it is asked for in order."""

    def __init__(self, accesses: Mapping[str, Sequence[Access]], flow: Section, reading: Section) -> None:
        """`accesses` are by step, in the flow's order."""
        self._accesses = [(step, access) for step, own in accesses.items() for access in own]
        self._dependencies = [
            Dependency(earlier, later, key, (*one.footprint.notes, *other.footprint.notes))
            for (earlier, one), (later, other) in combinations(self._accesses, 2)
            for key in dependencies(one, other)
        ]
        self._reading = reading
        self._partitions = self._by_partition(flow) if flow.values.get(PARTITION_BY) else None
        self._is_partitioned = False
        self._serial: list[Dependency] = []

    def cuts(self, step: str, earlier: Sequence[str], overlaps: bool) -> list[Cut]:
        """Return the cuts to make before a step. `overlaps` says that it serves several events at once."""
        own = [each for each in self._dependencies if each.earlier == step]
        by_key = {key: self._by_key(key, earlier) for key in {each.key for each in own}}
        serial = [each for each in own if not by_key[each.key]]
        self._serial += serial
        cuts = [cut for cut in by_key.values() if cut]
        if not self._partitions:
            return [ONE_AT_A_TIME] if serial else cuts
        if (serial or overlaps) and not self._is_partitioned:
            self._is_partitioned = True
            return [self._partitions, *cuts]
        return cuts

    def depends_on_itself(self, step: str) -> bool:
        return any(each.earlier == each.later == step for each in self._dependencies)

    def is_written(self, step: str) -> bool:
        """Tell whether the flow writes the table in which this step looks."""
        own = [access for name, access in self._accesses if name == step]
        return any(
            other.operation and share_a_table(each, other) for each in own for _, other in self._accesses
        )

    def notes(self) -> list[str]:
        """Tell what makes events go one at a time, once all cuts have been made."""
        if self._partitions or not self._serial:
            return []
        first = self._serial[0]
        cause = (
            f'The step "{first.later}" may change what its own lookup finds'
            if first.earlier == first.later
            else f'The steps "{first.earlier}" and "{first.later}" may depend on each other'
        )
        return [
            f"{cause}, so events go one at a time. To say which are independent, set {PARTITION_BY}.",
            *dict.fromkeys(first.notes),
        ]

    def _by_key(self, key: Key, earlier: Sequence[str]) -> Cut | None:
        """Return a cut at each repeated key, or None if the key tells no events apart."""
        names = Names.of([EVENT, *earlier, ITEM], self._reading)
        rules = [
            (column, rule)
            for column, source in key
            if ITEM
            not in (rule := build_rule(Section({column.name: source}), column.name, names, column.type)).reads
        ]

        def starts(batch: Batch) -> list[int]:
            columns = [key_values(convert(rule.values(batch), c.type, c.name)[0], c) for c, rule in rules]
            keys = joined(columns)
            return batch_starts(keys, keys)

        return Cut(starts) if rules else None

    def _by_partition(self, flow: Section) -> Cut:
        rule = build_rule(flow, PARTITION_BY, Names.of([EVENT], self._reading), TEXT)

        def starts(batch: Batch) -> list[int]:
            texts, _ = convert(rule.values(batch), TEXT, PARTITION_BY)
            keys = key_values(texts, _PARTITION)
            return batch_starts(keys, keys)

        return Cut(starts)
