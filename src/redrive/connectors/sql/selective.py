"""Writes rows that set only some of their columns, or that must not replace a row of a higher version.

However many sets of columns a batch has, it takes one UPDATE and one INSERT, in which a bit for each row
says whether it lacks a column. What cannot be shown to equal one row at a time goes through the loop.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql import screens, sets
from redrive.connectors.sql.faults import MISSING, STALE, Fault
from redrive.connectors.sql.table import quoted
from redrive.connectors.sql.writer import STAGE, Job, Result, Writer, only, without
from redrive.model.target import Operation

_RACES = 3
"""How often the loop is run while other writers keep inserting its keys."""


def write_rows(writer: Writer, job: Job, rows: pa.Table, hopeful: bool) -> Result:
    """Takes the ordinary paths where every row sets the same columns and has no version."""
    job, rows = writer.narrowed(job, rows)
    if not (len(rows) and (job.absent or job.version)):
        return sets.write_rows(writer, job, rows, hopeful)
    if len(rows) > sets.FEW_ROWS and _suits_sets(writer, job):
        for path in (_all_good, _screened) if hopeful else (_screened,):
            if (faults := sets.attempt(path, writer, job, rows)) is not None:
                return Result(faults)
    for _ in range(_RACES - 1 if job.version else 0):
        with writer.session.savepoint("redrive_selective") as undo:
            result = writer.loop(job, rows)
            if not any(fault.is_duplicate_of(job.key) for fault in result.faults.values()):
                return result
            undo()  # Someone has inserted the row since it was looked for, so now its version can be seen.
    return writer.loop(job, rows)


def _suits_sets(writer: Writer, job: Job) -> bool:
    table = writer.table
    if job.returning or not (table.predictable and writer.stages and writer.checks_foreign_keys):
        return False
    if any(table.storage[name].counter for name in job.absent):
        return False
    is_fixed = any(table.storage[name].fixed for name in job.changing)
    return not job.key or (table.readable and table.is_unique(job.key) and not is_fixed)


def _all_good(writer: Writer, job: Job, rows: pa.Table) -> dict[int, Fault] | None:
    return _update(writer, job, rows) if job.key else _insert(writer, job, rows)


def _screened(writer: Writer, job: Job, rows: pa.Table) -> dict[int, Fault] | None:
    """Tries the rows that a constraint may refuse first. If all fail, the others go as if they were alone."""
    if not writer.table.readable:
        return None
    writer.stage(rows)
    suspects = set(_suspects(writer, job))
    if job.key:  # The fate of a later row with the same key depends on the earlier one.
        suspects -= set(screens.repeats(writer, rows, job.key))
    faults = writer.loop(job, only(rows, suspects)).faults if suspects else {}
    if len(faults) < len(suspects):
        return None
    uniques = {frozenset(unique.columns) for unique in writer.table.uniques}
    if job.key and any(fault.is_duplicate_of(names) for fault in faults.values() for names in uniques):
        return None  # An earlier row may give that value up.
    if len(faults) == len(rows):
        return faults
    others = _all_good(writer, job, without(rows, faults))
    return None if others is None else faults | others


def _suspects(writer: Writer, job: Job) -> Iterator[int]:
    """Yields staged rows that are likely to fail, whatever the other rows do."""
    table = writer.table
    for found in screens.violations(writer, job):
        lacked = [job.absent[name] for name in found.columns if name in job.absent]
        yield from (at for at in found.positions if not any(mask[at].as_py() for mask in lacked))
    if not job.key:
        for unique in table.uniques:
            if unique.plain and set(unique.columns) <= set(job.columns):
                yield from screens.stored(writer, unique.columns)
        return
    required = (c.name for c in table.columns.values() if not (c.nullable or c.has_default or c.computed))
    if job.operation is Operation.UPSERT and (lacked := [job.absent[n] for n in required if n in job.absent]):
        lacks_any = reduce(pc.or_, lacked).to_pylist()
        yield from (at for at in screens.absent(writer, job.key) if lacks_any[at])


def _insert(writer: Writer, job: Job, rows: pa.Table) -> dict[int, Fault]:
    job, rows = writer.narrowed(replace(job, operation=Operation.INSERT, key=()), rows)
    if job.absent:
        writer.load_partial(job, rows)
    else:
        writer.load(rows)
    return {}


def _update(writer: Writer, job: Job, rows: pa.Table) -> dict[int, Fault] | None:
    """Writes the first row of each key as a set, and the others in turn. None means that it wrote nothing."""
    table = writer.table
    others = [u for u in table.uniques if not (u.plain and set(job.key) <= set(u.columns))]
    screened = {*job.key, job.version, *(name for unique in others for name in unique.columns)}
    writer.stage(rows.select(["pos", *(table.slots[name] for name in job.columns if name in screened)]))
    repeats = set(screens.repeats(writer, rows, job.key))
    # Whether a unique value is free depends on the order, if a row takes one that another may give up.
    for unique in others:
        names = set(unique.columns)
        if not unique.plain or any(table.columns[name].computed for name in names):
            return None
        if names.isdisjoint(job.changing):
            continue
        kept = names.intersection(job.changing if job.keep_on_null else job.absent)
        is_known = names <= set(job.columns) and not any(
            len(names) > 1 or table.columns[name].has_default for name in kept
        )
        if repeats or not is_known or screens.holders(writer, unique.columns, job.key, unless=job.key):
            return None
    stored = _lock(writer, job)
    if None in stored.values():
        return None
    faults = {position: STALE for position, is_stale in stored.items() if is_stale}
    if job.changing and (current := stored.keys() - faults.keys() - repeats):
        writer.stage(only(rows, current))
        writer.update(job, "true")
    new = set(rows["pos"].to_pylist()) - stored.keys() - repeats
    if job.operation is Operation.UPDATE:
        faults |= dict.fromkeys(new, MISSING)
    elif new:
        _insert(writer, job, only(rows, new))
    late = repeats - faults.keys()
    return faults | (writer.loop(job, only(rows, late)).faults if late else {})


def _lock(writer: Writer, job: Job) -> dict[int, bool | None]:
    """Locks the stored row of each staged one, and says whether its version is higher, if that is known."""
    is_stale = "false"
    if name := job.version:
        is_stale = f"t.{quoted(name)} is not null and {writer.outranks(name, writer.value(name))}"
    joined = f"{STAGE} s join {writer.table.name.sql} t on {writer.join(job.key)}"
    return dict(writer.session.rows(f"select s.pos, {is_stale} from {joined} {writer.locking}"))
