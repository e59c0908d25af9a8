"""Writes a batch in several transactions, where one would change the same row too often.

PostgreSQL keeps every version of a row until the transaction that made it ends, and each change reads
through all of them. So the cost of a transaction grows with the square of its changes to one row.

Each installment is a write of its own, with its own receipt, and they commit in order. Those after the
last that landed are skipped.

A dry run cannot commit. It undoes each installment, which frees its versions, and writes just the result.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql import selective
from redrive.connectors.sql.dialect import Dialect, S
from redrive.connectors.sql.receipts import Receipt
from redrive.connectors.sql.table import Table, TableName
from redrive.connectors.sql.target import SqlTarget
from redrive.connectors.sql.writer import Job, Writer, only
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.outcomes import SKIPPED, Outcome, Outcomes
from redrive.model.statuses import Status
from redrive.model.target import Operation, Write

MOST_VERSIONS = 250
"""How many records with one key share a transaction."""
MOST_TRIGGERED_ROWS = 5000
"""How many records share a transaction if their triggers may all change one row, such as a total."""


class InstallmentTarget(SqlTarget[S]):
    """Its methods take `bounds`: the position at which each installment starts, and then the size."""

    def __init__(self, session: S, dialect: Dialect[S], name: TableName, may_create: bool) -> None:
        super().__init__(session, dialect, name, may_create)
        self._counts: dict[str, int] = {}
        """By write, how many receipts it may have left."""
        self._condenses = False
        """Whether the write under way leaves only the last version of each row."""

    def write(self, write: Write) -> Outcomes:
        table, dry_run = self._writer().table, self._session.dry_run
        self._condenses = dry_run and _last_record_decides(table, write) and _repeats_often(write)
        bounds = [] if write.order or (dry_run and not self._condenses) else _bounds(table, write)
        if len(bounds) <= 2 or not (dry_run or self._receipts.prepare()):
            return super().write(write)
        self._announce(write, bounds)
        return self._write_rest(write, bounds, [])

    def _apply(self, writer: Writer, job: Job, rows: pa.Table, write: Write) -> Receipt:
        if self._condenses:
            with self._session.savepoint("redrive_condensed") as undo:
                receipt = super()._apply(writer, job, rows, write)
                undo()
                last = only(rows, _last_written(write, receipt))
                # They can clash where earlier records made room for them in another unique key.
                if not selective.write_rows(writer, job, last, hopeful=True).faults:
                    return receipt
                undo()
        return super()._apply(writer, job, rows, write)

    def _announce(self, write: Write, bounds: list[int]) -> None:
        write.log(bounds)
        self._counts[write.id] = len(bounds) - 1

    def _write_installment(self, installment: Write) -> Outcomes:
        return super().write(installment)

    def _write_rest(self, write: Write, bounds: list[int], landed: list[Outcomes]) -> Outcomes:
        """Write the installments after those that have landed, and return the outcomes of all."""
        failed: list[int] = []
        for index in count(len(landed)):
            start, kept = bounds[index], write.cut(failed) if failed else None
            if start >= (bounds[-1] if kept is None else kept):
                break
            try:
                if kept is not None and kept < bounds[index + 1]:
                    self._announce(write, bounds := [*bounds[: index + 1], kept, bounds[-1]])
                landed.append(self._write_installment(installment(write, bounds, index, failed)))
            except IntegrationError as error:
                if isinstance(error, InDoubtError) or not landed:
                    raise
                return replace(joined(bounds, landed), stop=error)
            failed += (start + at for at, each in landed[-1].exceptions.items() if _counts_as_failure(each))
        return joined(bounds, landed)

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        if log and isinstance(log[0], int):  # Redrive 0.1.0 logs just the size of a batch that it halves.
            log = [[0, log[0] // 2, log[0]]]
        if not (plans := [entry for entry in log if isinstance(entry, list)]):
            return super().settle(write_id, log)
        self._counts[write_id] = len(plans[-1]) - 1
        landed = list(self._settle_in_turn(write_id, log))
        return joined(plans[-1], landed) if landed else None

    def _settle_in_turn(self, write_id: str, log: Sequence[Any]) -> Iterator[Outcomes]:
        """Yield the outcomes of the installments that landed, and make sure that no other ever does."""
        for index in range(self._counts.get(write_id, 2**31)):
            id = installment_id(write_id, index)
            own = [entry[id] for entry in log if isinstance(entry, dict) and id in entry]
            if (outcomes := super().settle(id, own)) is None:
                if index == 0:  # A second half may be under way beside it, and hold locks.
                    super().settle(installment_id(write_id, 1), ())
                return
            yield outcomes

    def forget(self, write_ids: Sequence[str]) -> None:
        super().forget([installment_id(id, n) for id in write_ids for n in range(self._counts.pop(id, 1))])

    def latest_turn(self, series: str, strays: Sequence[str]) -> int | None:
        for write_id in strays:
            list(self._settle_in_turn(write_id, ()))
        return super().latest_turn(series, ())


def installment_id(write_id: str, index: int) -> str:
    return f"{write_id}b{index if index > 1 else ''}" if index else write_id


def installment(write: Write, bounds: Sequence[int], index: int, failed: Sequence[int] = ()) -> Write:
    """Cut one installment out of a write. `failed` has the positions of the failures before it."""
    id, (start, end) = installment_id(write.id, index), bounds[index : index + 2]

    def cut(own: Sequence[int]) -> int | None:
        kept = write.cut([*failed, *(start + at for at in own)])
        return None if kept is None else kept - start

    rows = write.rows.slice(start, end - start)
    return replace(write, id=id, rows=rows, cut=cut, log=lambda entry: write.log({id: entry}))


def joined(bounds: Sequence[int], landed: Sequence[Outcomes]) -> Outcomes:
    """Put together the outcomes of the first installments. The records of the others are skipped."""
    exceptions = {
        start + at: each
        for start, outcomes in zip(bounds, landed, strict=False)
        for at, each in outcomes.exceptions.items()
    }
    unwritten = range(bounds[len(landed)], bounds[-1])
    exceptions |= dict.fromkeys(unwritten, SKIPPED)
    if not (outputs := [outcomes.output for outcomes in landed if outcomes.output is not None]):
        return Outcomes(exceptions)
    blank = pa.table({name: pa.nulls(len(unwritten), pa.string()) for name in outputs[0].column_names})
    return Outcomes(exceptions, pa.concat_tables([*outputs, blank]).combine_chunks())


def _last_record_decides(table: Table, write: Write) -> bool:
    """Tell whether a row ends the same if only the last record with its key is written."""
    return table.predictable and not (write.keep_on_null or write.absent or write.returning or write.order)


def _last_written(write: Write, receipt: Receipt) -> list[int]:
    keys = zip(*(write.rows[name][: receipt.kept].to_pylist() for name in write.key), strict=True)
    return list({key: at for at, key in enumerate(keys) if at not in receipt.faults}.values())


def _counts_as_failure(outcome: Outcome) -> bool:
    return outcome.status is Status.FAILED and not outcome.early


def _bounds(table: Table, write: Write) -> list[int]:
    size = len(write.rows)
    most = MOST_TRIGGERED_ROWS if table.reacts or table.view else max(size, 1)
    if not _repeats_often(write):
        return [*range(0, size, most), size]
    bounds, seen = [0], Counter[object]()
    for position, key in enumerate(zip(*(write.rows[name].to_pylist() for name in write.key), strict=True)):
        if seen[key] == MOST_VERSIONS or position - bounds[-1] == most:
            bounds.append(position)
            seen.clear()
        seen[key] += 1
    return [*bounds, size]


def _repeats_often(write: Write) -> bool:
    """Tell whether some key may have more than `MOST_VERSIONS` updates, which is quick to rule out."""
    if write.operation not in (Operation.UPDATE, Operation.UPSERT) or len(write.rows) <= MOST_VERSIONS:
        return False
    counts = (write.rows[name].value_counts().field("counts") for name in write.key)
    return all(pc.max(each).as_py() > MOST_VERSIONS for each in counts)
