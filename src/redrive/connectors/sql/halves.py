"""Writes the two halves of a large batch at once, on two sessions, where their order cannot matter.

The halves are two installments. The second commits only after the first has, since a reader that follows
the table by its key would otherwise pass the first by. But the server cannot see that the second is waiting,
so an application that blocks the first and then needs a row of the second would be stuck. The second half
therefore gives up its locks unless the first is at work, and is written again after it.
"""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cache, cached_property

import pyarrow as pa

from redrive.connectors.sql import screens
from redrive.connectors.sql.dialect import Dialect, S
from redrive.connectors.sql.installments import InstallmentTarget, installment, joined
from redrive.connectors.sql.receipts import Receipt
from redrive.connectors.sql.table import TableName
from redrive.connectors.sql.target import SqlTarget
from redrive.connectors.sql.writer import Job, Writer
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.outcomes import Outcomes
from redrive.model.target import Operation, Shape, Write

FEWEST_ROWS = 20_000
_SECONDS_BETWEEN_LOOKS = 0.02


class _GaveWay(Exception):
    """The second half has been rolled back, because the first is held up or has failed."""


class _Partner(SqlTarget[S]):
    """Writes second halves."""

    def write_after(self, first: str, landed: Future[bool], write: Write, fills: bool | None) -> Outcomes:
        self._first, self._first_landed = first, landed
        if fills:  # It may come too late to see that the table was empty.
            self._writer().fills = True
        return self.write(write)

    def _apply(self, writer: Writer, job: Job, rows: pa.Table, write: Write) -> Receipt:
        receipt = super()._apply(writer, job, rows, write)
        at_work = True  # One more pause follows a look that finds it gone, since it may just have committed.
        while not wait([self._first_landed], _SECONDS_BETWEEN_LOOKS).done and at_work:
            at_work = self._session.is_at_work(self._first)
        if not (self._first_landed.done() and self._first_landed.result()):
            raise _GaveWay
        return receipt


class HalvingTarget(InstallmentTarget[S]):
    def __init__(self, session: S, spare: S, dialect: Dialect[S], name: TableName, may_create: bool) -> None:
        super().__init__(session, dialect, name, may_create)
        self._spare = spare
        self._partner: _Partner[S] | None = None
        self._start_second: Callable[[], Future[Outcomes]] | None = None

    def describe(self) -> Shape | None:
        self._partner = None  # It must not go on with what the table was like before.
        return super().describe()

    def write(self, write: Write) -> Outcomes:
        writer, size = self._writer(), len(write.rows)
        divisible = not self._session.dry_run and _is_divisible(writer, write)
        if not (divisible and self._receipts.prepare() and self._has_spare):
            return super().write(write)
        self._announce(write, bounds := [0, size // 2, size])
        first, second = installment(write, bounds, 0), installment(write, bounds, 1)
        partner = self._partner = self._partner or _Partner(
            self._spare, self._dialect, self._table_name, False
        )
        landed, outcomes = Future[bool](), None
        with ThreadPoolExecutor(1, thread_name_prefix="second half") as thread:
            meanwhile = cache(
                lambda: thread.submit(partner.write_after, first.id, landed, second, writer.fills)
            )
            try:
                self._start_second = meanwhile
                outcomes = self._write_installment(first)
            finally:
                self._start_second = None
                landed.set_result(outcomes is not None)
            try:
                return joined(bounds, [outcomes, meanwhile().result()])
            except _GaveWay:
                return self._write_rest(write, bounds, [outcomes])
            except InDoubtError:
                raise
            except IntegrationError as error:
                return replace(joined(bounds, [outcomes]), stop=error)

    def _apply(self, writer: Writer, job: Job, rows: pa.Table, write: Write) -> Receipt:
        # Any sooner, the second half could take a pooler's last connection, and wait there for the first.
        if self._start_second:
            self._start_second()
        return super()._apply(writer, job, rows, write)

    @cached_property
    def _has_spare(self) -> bool:
        """A user may be allowed only so many connections."""
        try:
            self._spare.check()
        except IntegrationError:
            return False
        return True


def _is_divisible(writer: Writer, write: Write) -> bool:
    """Whether no row's fate, and nothing that it stores, can depend on another row of the batch."""
    table, names = writer.table, [column.name for column in write.columns]
    if len(write.rows) < FEWEST_ROWS or write.returning or write.operation is Operation.DELETE:
        return False
    absent = write.absent
    names = [name for name in names if name not in absent]  # In their place, a default may clash.
    if not (table.predictable and table.uniques) or table.generates_ids(names):
        return False
    if write.cut(range(len(write.rows))) is not None:
        return False
    if write.operation is Operation.INSERT:
        keys = [unique.columns for unique in table.uniques]
    else:  # With any other unique key, a row may take a value that an earlier one gives up.
        keys = [write.key]
        if any(set(unique.columns) != set(write.key) for unique in table.uniques):
            return False
    rows = write.rows.select(names).rename_columns([table.slots[name] for name in names])
    return all(unique.plain for unique in table.uniques) and all(
        set(key) <= set(names) and not screens.may_repeat(writer, rows, key) for key in keys
    )
