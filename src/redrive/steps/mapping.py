"""The step that turns source records into a target's rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.section import Section
from redrive.model.batch import Batch
from redrive.model.outcomes import Outcome, Outcomes
from redrive.model.target import Operation, Shape, absence_of
from redrive.model.types import Column
from redrive.steps import versions
from redrive.steps.matching import Assignment, assign, assign_open, unused_fields
from redrive.steps.rules import LINKS, absent, check_rule
from redrive.steps.wants import Want
from redrive.values.conversion import Failures, convert
from redrive.values.converted import blank, mask_of
from redrive.values.reader import Reader


def check_rules(rules: Section) -> None:
    """Makes the checks of a `mapping:` section that need no snapshot. Raises DefinitionError."""
    for column in rules.values:
        check_rule(rules, column, LINKS)


class Mapping:
    def __init__(
        self,
        name: str,
        rules: Section,
        reader: Reader,
        shape: Shape,
        *,
        target: str,
        operation: Operation,
        key: tuple[str, ...],
        keep_on_null: bool,
        partial: bool = False,
        version: str | None = None,
    ) -> None:
        """Raises DefinitionError, or IntegrationError if a rule names a field that the source lacks.

        With `partial`, the output says which records lack a column, as `Write.absent` reads it.
        """
        self.name = name
        if shape.open:
            everything = assign_open(rules, reader, key)
        else:
            everything = assign(rules, reader, shape, target, key, operation)
        self._assignments = [
            a for a in everything if operation is not Operation.DELETE or a.column.name in key
        ]
        self._wants = [Want(source, everything, reader, rules, target) for source in shape.wants]
        keeps = keep_on_null and operation in (Operation.UPDATE, Operation.UPSERT)
        self._required = {
            a.column.name: "is required" for a in everything if not a.column.nullable and not keeps
        }
        if operation is not Operation.INSERT:
            self._required |= dict.fromkeys(key, "is part of the key")
        if version:
            self._required[version] = "is the version"
        self.version = version
        columns = self.columns if partial else ()
        if operation is Operation.INSERT:
            self._may_lack = {column.name for column in columns if column.has_default or column.nullable}
        else:  # Only the target knows whether a row is new, and so needs a value.
            self._may_lack = {column.name for column in columns} - {*key, version}
        used = {name for want in self._wants for name in want.reads}
        spare = [name for name in unused_fields((a.rule for a in everything), reader) if name not in used]
        self.notes = () if operation is Operation.DELETE else _notes(spare, target)

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(each.column for each in self._assignments)

    @property
    def reads(self) -> tuple[str, ...]:
        """The fields that a batch must hold."""
        groups = [each.rule.reads for each in self._assignments] + [want.reads for want in self._wants]
        return tuple(dict.fromkeys(name for group in groups for name in group))

    def only(self, names: Iterable[str]) -> Mapping:
        """The mapping of just these target columns, in this order."""
        by_name = {each.column.name: each for each in self._assignments}
        part = copy(self)
        part._assignments = [by_name[name] for name in names if name in by_name]
        part._wants, part.notes = [], ()
        return part

    def apply(self, batch: Batch) -> Outcomes:
        """A record fails at its first bad column."""
        failures: Failures = {}
        arrays = {}
        failed = None
        for each in self._assignments:
            arrays[each.column.name], lacking, found = self._convert(each, batch, failed)
            if lacking is not None:
                arrays[absence_of(each.column.name)] = lacking
            if found:
                failures = found | failures
                # Once many have failed, it pays not to find and describe their further faults.
                failed = mask_of(failures, len(batch)) if len(failures) > len(batch) // 20 else None
        for want in self._wants:
            arrays[want.column], found = want.evaluate(batch, arrays)
            failures = found | failures
        return Outcomes(failures, pa.table(arrays) if arrays else batch.values.select([]))

    def _convert(
        self, assignment: Assignment, batch: Batch, failed: pa.Array | None
    ) -> tuple[pa.Array, pa.BooleanArray | None, Failures]:
        """Gives a column's values, the records that lack it if any do, and those that fail."""
        column, rule = assignment.column, assignment.rule
        values = rule.values(batch)
        lacking = absent(rule, batch) if values.text.null_count and column.name in self._may_lack else None
        if lacking is not None and not lacking.true_count:
            lacking = None
        if failed is not None:
            values = replace(values, text=blank(values.text, failed))
        array, failures = convert(values, column.type, rule.label, column.name)
        if values.text.null_count and (why := self._required.get(column.name)):
            missing = values.text.is_null() if failed is None else pc.and_not(values.text.is_null(), failed)
            missing = missing if lacking is None else pc.and_not(missing, lacking)
            subject = "it" if rule.label == column.name else column.name
            outcome = Outcome(
                f"is empty, but {why}", f"{rule.label} is empty, but {subject} {why}.", column.name
            )
            failures = dict.fromkeys(pc.indices_nonzero(missing).to_pylist(), outcome) | failures
        if column.name == self.version:
            failures = versions.unordered(array, column) | failures
        return array, lacking, failures


def _notes(spare: Sequence[str], target: str) -> tuple[str, ...]:
    if not spare:
        return ()
    subject = "This source column maps" if len(spare) == 1 else "These source columns map"
    return (f"{subject} to nothing in {target}: {', '.join(spare)}.",)
