"""Writes the two halves of a large batch at once, on two sessions, where their order cannot matter.

Each half is a write of its own, with its own receipt. The second commits only after the first has, since
a reader that follows the table by its key would otherwise pass the first by. If the first lands alone,
the rest is skipped.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import pyarrow as pa

from redrive.connectors.sql import screens
from redrive.connectors.sql.dialect import Dialect, S
from redrive.connectors.sql.receipts import Receipt
from redrive.connectors.sql.table import TableName
from redrive.connectors.sql.target import SqlTarget
from redrive.connectors.sql.writer import Job, Writer
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.outcomes import SKIPPED, Outcomes
from redrive.model.target import Operation, Shape, Write

FEWEST_ROWS = 20_000


class _Partner(SqlTarget[S]):
    """Writes second halves."""

    def write_after(self, first_landed: Future[bool], write: Write, fills: bool | None) -> Outcomes:
        self._first_landed = first_landed
        if fills:  # It may come too late to see that the table was empty.
            self._writer().fills = True
        return self.write(write)

    def _apply(self, writer: Writer, job: Job, rows: pa.Table, write: Write) -> Receipt:
        receipt = super()._apply(writer, job, rows, write)
        if not self._first_landed.result():
            raise IntegrationError("The first half of the batch was not written.")
        return receipt


class HalvingTarget(SqlTarget[S]):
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
        write.log(size)
        first = replace(write, rows=write.rows.slice(0, size // 2))
        second = replace(write, rows=write.rows.slice(size // 2), id=_second(write.id))
        partner = self._partner = self._partner or _Partner(
            self._spare, self._dialect, self._table_name, False
        )
        landed, outcomes = Future[bool](), None
        with ThreadPoolExecutor(1, thread_name_prefix="second half") as thread:
            meanwhile = cache(lambda: thread.submit(partner.write_after, landed, second, writer.fills))
            try:
                self._start_second = meanwhile
                outcomes = super().write(first)
            finally:
                self._start_second = None
                landed.set_result(outcomes is not None)
            try:
                return _joined(size, outcomes, meanwhile().result())
            except InDoubtError:
                raise
            except IntegrationError as error:
                return replace(_joined(size, outcomes, None), stop=error)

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

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        if not (log and isinstance(size := log[0], int)):
            return super().settle(write_id, log)
        first, second = super().settle(write_id, ()), super().settle(_second(write_id), ())
        return first and _joined(size, first, second)

    def forget(self, write_ids: Sequence[str]) -> None:
        super().forget([*write_ids, *map(_second, write_ids)])

    def latest_turn(self, series: str, strays: Sequence[str]) -> int | None:
        return super().latest_turn(series, [*strays, *map(_second, strays)])


def _second(write_id: str) -> str:
    return f"{write_id}b"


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


def _joined(size: int, first: Outcomes, second: Outcomes | None) -> Outcomes:
    """None stands for a second half that did not land."""
    middle = size // 2
    if second is None:
        return Outcomes({**first.exceptions, **dict.fromkeys(range(middle, size), SKIPPED)})
    return Outcomes({**first.exceptions, **{middle + at: each for at, each in second.exceptions.items()}})
