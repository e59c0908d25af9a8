"""`{relation: …}`: the key that a record of another task got in its target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.links import RelationSettings
from redrive.definitions.section import Section
from redrive.engine.imports.parents import Parent
from redrive.model.batch import Batch
from redrive.model.outcomes import AWAITS_PARENT, Outcome
from redrive.model.statuses import Status
from redrive.model.target import Shape, Target
from redrive.model.types import Column
from redrive.steps.lookup import LinkRule, Sought, column_of, found_values, joined, match_rules
from redrive.steps.rules import check_rule
from redrive.values.conversion import Values
from redrive.values.reader import Reader


class Relation:
    def __init__(self, section: Section) -> None:
        self.section = section
        self.settings = section.parse(RelationSettings)
        for name in self.settings.match:
            check_rule(section.at("match"), name)

    def returns(self, shape: Shape, target: Target) -> Column:
        """By default the parent's primary key, or the id that an API gave it."""
        usual = ("id",) if shape.open else shape.primary_key
        names = (self.settings.returns,) if self.settings.returns else usual
        if len(names) != 1:
            message = f'"return" is missing, and {target.name} has no primary key of one column.'
            raise self.section.error(message)
        return column_of(shape, target, names[0], self.section, "return")

    def bind(self, reader: Reader, parent: Parent, *, own: bool, waits: bool) -> RelationRule:
        """`own`: the parent is of the same task. `waits`: it is to be written, and not merely found."""
        match = self.section.at("match")
        columns = {name: parent.match_column(name, match.where(name)) for name in self.settings.match}
        returns = self.returns(parent.shape, parent.writing.target)
        return RelationRule(match_rules(match, columns, reader), returns, parent, own, waits)


@dataclass(frozen=True)
class RelationRule(LinkRule):
    parent: Parent
    own: bool
    waits: bool

    @property
    def label(self) -> str:
        return f"{self.parent.snapshot.object}.{self.returns.name}"

    def values(self, batch: Batch) -> Values:
        sought, task = Sought.of(self.match, batch), self.parent.snapshot.object
        keys = joined(sought.columns)
        distinct = keys.drop_null().unique()
        examples = {
            column: values.take(pc.index_in(distinct, keys)) for column, values in sought.columns.items()
        }
        ids, waiting = self.parent.ids(examples, self.returns.name, self.waits)
        places = pc.index_in(keys, distinct)

        def having(wanted: Sequence[int]) -> list[int]:
            return list(pc.indices_nonzero(pc.is_in(places, pa.array(wanted, pa.int32()))).to_pylist())

        lost = [place for place, found in enumerate(ids) if not found and place not in waiting]
        failures = sought.blame([*having(lost), *sought.unfit], f"has no parent in {task}")
        failures |= sought.blame(
            having([at for at, found in enumerate(ids) if len(found) > 1]), f"has several parents in {task}"
        )
        for position in having(list(waiting)):
            number = waiting[places[position].as_py()]
            message = f"Its parent, {task}:{number}, has not loaded. Replay that, and this record follows."
            failures[position] = Outcome(AWAITS_PARENT, message, status=Status.SKIPPED, early=self.own)
        text = pa.array([min(found, key=str, default=None) for found in ids], pa.string()).take(places)
        return found_values(text, self.type, failures | sought.failures)
