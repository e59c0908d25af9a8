"""Cuts a task's batches where a lookup in its mapping can see what the task writes.

All lookups of a batch are made before any of its rows is written.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

from redrive.engine.plans.dependencies import (
    Access,
    batch_starts,
    dependencies,
    joined,
    key_values,
    reaches,
    share_a_table,
)
from redrive.engine.plans.plan import ONE_AT_A_TIME, Cut, Plan
from redrive.engine.plans.writing import Writing
from redrive.model.batch import Batch
from redrive.model.footprint import footprint_of
from redrive.model.target import Operation
from redrive.model.types import plain_name
from redrive.steps.lookup import LookupRule, Sought
from redrive.steps.mapping import Mapping
from redrive.steps.rules import links_among
from redrive.steps.writer import Writer
from redrive.values.converted import whole


def paced(plan: Plan, writing: Writing, lookups: Sequence[LookupRule]) -> Plan:
    """Return the plan with the cuts by which each lookup sees what earlier records have written."""
    if not lookups or writing.target.publishes:
        return plan
    (writer,), mapping = plan.writers, next(step for step in plan.steps if isinstance(step, Mapping))
    footprint = footprint_of(
        writer.target, writer.operation, [each.name for each in writer.columns], writer.key
    )
    write, cuts = Access(writing.connection, footprint, writer.operation), []
    # The value of a lookup or a relation is not known before the record has its turn.
    linked = {plain_name(column) for column in links_among(writing.rules)}
    for rule in lookups:
        look = Access(rule.lookup.place.values["connection"], footprint_of(rule.lookup.target))
        if not dependencies(look, write):
            continue
        plan = replace(plan, reads_own_writes=True)
        is_direct = share_a_table(look, write) and not (reaches(write, look) or reaches(look, write))
        if is_direct and _is_retried(rule, writing, writer, footprint.literal):
            continue
        if not (cut := is_direct and footprint.literal and _by_key(rule, mapping, writer, linked)):
            place = rule.lookup.target.name
            note = (
                f"{plan.object}: records go one at a time, since a write may change what is found in {place}."
            )
            return replace(plan, cut=ONE_AT_A_TIME, notes=(*plan.notes, note, *footprint.notes))
        cuts.append(cut)

    def starts(batch: Batch) -> list[int]:
        return sorted({start for cut in cuts for start in cut.starts(batch)})

    return replace(plan, cut=Cut(starts)) if cuts else plan


def _is_retried(rule: LookupRule, writing: Writing, writer: Writer, literal: bool) -> bool:
    """Tell whether a write can only turn a miss into a match, and a record that misses is tried again."""
    matched = {each.column.name for each in rule.match}
    is_unique = writing.shape and any(matched.issuperset(key) for key in writing.shape.unique_keys)
    if not (rule.early and rule.lookup.settings.if_none == "fail" and is_unique):
        return False
    if writer.operation is Operation.INSERT:
        return True
    updated = {each.name for each in writer.columns}.difference(writer.key)
    is_stable = literal and not rule.returns.computed and updated.isdisjoint([*matched, rule.returns.name])
    return is_stable and writer.operation is not Operation.DELETE


def _by_key(rule: LookupRule, mapping: Mapping, writer: Writer, linked: Container[str]) -> Cut | None:
    """Return a cut before each record that seeks a row which its batch writes, if their values can tell."""
    identifying = (
        [each.name for each in writer.columns] if writer.operation is Operation.INSERT else writer.key
    )
    match = [
        each
        for each in rule.match
        if each.column.name in identifying and plain_name(each.column.name) not in linked
    ]
    written = mapping.only(each.column.name for each in match)

    def starts(batch: Batch) -> list[int]:
        sought, rows = Sought.of(match, batch).columns, written.apply(batch)
        assert rows.output is not None
        columns = list(sought)
        touched = joined([key_values(whole(rows.output[each.name]), each) for each in columns])
        wanted = joined([key_values(sought[each], replace(each, has_default=False)) for each in columns])
        return batch_starts(wanted, touched)

    return Cut(starts) if match else None
