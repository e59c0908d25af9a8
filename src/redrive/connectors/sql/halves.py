"""Writes the two halves of a large batch at once, on two sessions, where their order cannot matter.

Each half is a write of its own, with its own receipt. So one may land without the other, whose rows are
then skipped.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import Any

from redrive.connectors.sql import screens
from redrive.connectors.sql.dialect import Dialect, S
from redrive.connectors.sql.table import TableName
from redrive.connectors.sql.target import SqlTarget
from redrive.connectors.sql.writer import Writer
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.outcomes import SKIPPED, Outcome, Outcomes
from redrive.model.target import Operation, Shape, Write

FEWEST_ROWS = 20_000


class HalvingTarget(SqlTarget[S]):
    def __init__(self, session: S, spare: S, dialect: Dialect[S], name: TableName, may_create: bool) -> None:
        super().__init__(session, dialect, name, may_create)
        self._spare = spare
        self._partner: SqlTarget[S] | None = None

    def describe(self) -> Shape | None:
        self._partner = None  # It must not go on with what the table was like before.
        return super().describe()

    def write(self, write: Write) -> Outcomes:
        writer, size = self._writer(), len(write.rows)
        if self._session.dry_run or not (_is_divisible(writer, write) and self._receipts.prepare()):
            return super().write(write)
        write.log(size)
        first = replace(write, rows=write.rows.slice(0, size // 2))
        second = replace(write, rows=write.rows.slice(size // 2), id=_second(write.id))
        if not self._has_spare:
            return _answer(size, _tried(super().write, first), _tried(super().write, second))
        self._partner = self._partner or SqlTarget(self._spare, self._dialect, self._table_name, False)
        if writer.fills:  # The partner may come too late to see that the table was empty.
            self._partner._writer().fills = True
        with ThreadPoolExecutor(1, thread_name_prefix="second half") as thread:
            meanwhile = thread.submit(_tried, self._partner.write, second)
            return _answer(size, _tried(super().write, first), meanwhile.result())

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
        return _joined(size, first, second) if first or second else None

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


def _tried(write: Callable[[Write], Outcomes], half: Write) -> Outcomes | IntegrationError:
    try:
        return write(half)
    except IntegrationError as error:
        return error


def _answer(size: int, *halves: Outcomes | IntegrationError) -> Outcomes:
    errors = [half for half in halves if isinstance(half, IntegrationError)]
    if doubt := next((error for error in errors if isinstance(error, InDoubtError)), None):
        raise doubt
    if len(errors) == len(halves):
        raise errors[0]
    first, second = (half if isinstance(half, Outcomes) else None for half in halves)
    return replace(_joined(size, first, second), stop=next(iter(errors), None))


def _joined(size: int, first: Outcomes | None, second: Outcomes | None) -> Outcomes:
    """None stands for a half that did not land."""
    exceptions: dict[int, Outcome] = {}
    for half, positions in ((first, range(size // 2)), (second, range(size // 2, size))):
        if half:
            exceptions |= {positions[at]: outcome for at, outcome in half.exceptions.items()}
        else:
            exceptions |= dict.fromkeys(positions, SKIPPED)
    return Outcomes(exceptions)
