"""Writing one batch, inside a transaction that someone else commits."""

from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql import finding, screens, selective, time_limits
from redrive.connectors.sql.faults import STALE, Fault, explain, with_reasons
from redrive.connectors.sql.receipts import Receipt
from redrive.connectors.sql.writer import Job, Result, Writer, only, without
from redrive.model.outcomes import SKIPPED, Outcomes
from redrive.model.target import Operation, Write
from redrive.model.types import Kind

_IDS = (Kind.INTEGER, Kind.DECIMAL)


def plan(writer: Writer, write: Write) -> tuple[Job, pa.Table]:
    key = () if write.operation is Operation.INSERT else write.key
    names = key if write.operation is Operation.DELETE else tuple(column.name for column in write.columns)
    rows, unfit = finding.encode(writer, write.rows.select(names))
    keep_on_null = write.keep_on_null and bool(key)
    # A copy starts at the first bit of its buffer.
    absent = {name: pa.concat_arrays(mask.chunks) for name, mask in write.absent.items() if name in names}
    job = Job(write.operation, names, key, keep_on_null, write.returning, write.cut, unfit)
    job = replace(job, absent=absent, version=write.version, order=write.order, respelled=write.respelled)
    return job, rows


def apply(writer: Writer, job: Job, rows: pa.Table, write: Write, hopeful: bool) -> Receipt:
    kept = len(rows)
    if any(writer.table.storage[name].counter for name in job.absent):
        # An id that is generated for one row must not be one that another row brings.
        move_counters(writer, job, rows, Receipt(kept, kept, job.known))
    with writer.session.savepoint("redrive_batch") as undo:
        result = _write(writer, job, rows, hopeful)
        if (cut := job.cut_after(result.faults)) is not None and cut < kept:
            kept = cut
            if writer.table.transactional:  # Otherwise the loop has stopped there itself.
                undo()
                result = _write(writer, job, rows.slice(0, kept), hopeful=False)
    faults = {position: fault for position, fault in (job.known | result.faults).items() if position < kept}
    blank = [None] * len(job.returning)
    output = {
        name: [result.returned.get(position, blank)[index] for position in range(len(rows))]
        for index, name in enumerate(job.returning)
    }
    return Receipt(len(rows), kept, with_reasons(faults, write.rows), output)


def move_counters(writer: Writer, job: Job, rows: pa.Table, receipt: Receipt) -> None:
    """Moves each counter past the ids that were written in its place."""
    if job.operation is Operation.DELETE or writer.session.dry_run:
        return
    table, rows = writer.table, rows.slice(0, receipt.kept)
    for name in job.columns:
        kept = table.storage[name]
        if not (kept.counter and kept.counter_moves and table.columns[name].type.kind in _IDS):
            continue
        ids = without(rows.select(["pos", table.slots[name]]), receipt.faults).column(1).drop_null()
        ends = map(Decimal, ids.to_pylist()) if ids.type == pa.string() else pc.min_max(ids).as_py().values()
        if len(ids) and (finite := [int(end) for end in ends if Decimal(end).is_finite()]):
            writer.move_counter(kept.counter, min(finite), max(finite))


def _write(writer: Writer, job: Job, rows: pa.Table, hopeful: bool) -> Result:
    rows = without(rows, job.known)
    if job.order:
        rows = rows.take(pc.index_in(pa.array(job.order, pa.int32()), rows["pos"]).drop_null())
    return time_limits.write_in_portions(
        writer, rows, lambda some: _write_portion(writer, job, some, hopeful)
    )


def _write_portion(writer: Writer, job: Job, rows: pa.Table, hopeful: bool) -> Result:
    if not (job.returning and (key := _finding_key(writer, job, rows))):
        result = selective.write_rows(writer, job, rows, hopeful)
        if job.returning and (stale := _stale(result.faults)):
            keys = only(rows, stale).select(["pos", *(writer.table.slots[name] for name in job.key)])
            result.returned.update((row[0], row[1:]) for row in finding.find(writer, keys, job.returning))
        return result

    # Rows that can be found again are written as a set, and what they return is read separately.
    keys = rows.select(["pos", *(writer.table.slots[name] for name in key)])
    found = finding.find(writer, keys, job.returning) if job.operation is Operation.DELETE else None
    faults = selective.write_rows(writer, replace(job, returning=()), rows, hopeful).faults
    if found is None:
        found = finding.find(writer, without(keys, faults.keys() - _stale(faults)), job.returning)
    return Result(faults, {row[0]: row[1:] for row in found})


def _stale(faults: dict[int, Fault]) -> list[int]:
    """Lists the superseded rows. They return what the stored row has, for later steps to go on with."""
    return [position for position, fault in faults.items() if fault == STALE]


def _finding_key(writer: Writer, job: Job, rows: pa.Table) -> tuple[str, ...]:
    table = writer.table
    if job.operation is Operation.DELETE:
        return job.key
    if not table.predictable:
        return ()
    if job.key:
        # Of two rows with one key, the first must not return what the second wrote.
        varies = any(name in job.changing or table.columns[name].computed for name in job.returning)
        return () if varies and screens.may_repeat(writer, rows, job.key) else job.key
    filled = {name for name in job.columns if not rows[table.slots[name]].null_count}
    return next((u.columns for u in table.uniques if u.plain and filled.issuperset(u.columns)), ())


def outcomes(receipt: Receipt, write: Write | None = None) -> Outcomes:
    exceptions = explain(receipt.faults, write.rows if write else None, write.key if write else ())
    exceptions |= dict.fromkeys(range(receipt.kept, receipt.size), SKIPPED)
    output = {name: pa.array(values, pa.string()) for name, values in receipt.output.items()}
    return Outcomes(exceptions, pa.table(output) if output else None)
