"""What each step of a flow last did for each record: its input, its output and how it ended."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from pyroaring import BitMap

from redrive.ledger.database import Row
from redrive.ledger.fragments import listed
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_stored, as_time
from redrive.model.refs import Part

PASSED_OVER = "passed_over"
"""The status of a step whose `when` was not true. Its other statuses are those of records."""

RecordKey = tuple[int, int]
"""A record's run and number. A flow has only one object."""


class Trace(NamedTuple):
    origin: int
    number: int
    step: str
    item: int
    """0 for the step as a whole. An item of `for_each` keeps its own, wherever it moves in its list."""
    place: int
    """Of the step in its flow, or of the item in its list, from 1."""
    type: str
    status: str
    digest: str | None = None
    """Of the item, and then of all that decides the output of a step without effects."""
    input: str | None = None
    output: str | None = None
    error: str | None = None
    memo: str | None = None


class Ending(NamedTuple):
    """How a step with effects went for a record or an item whose trace is pending."""

    status: str
    output: str | None
    error: str | None
    memo: str | None
    origin: int
    number: int
    step: str
    item: int


_COLUMNS = ", ".join(Trace._fields)
_REPLACED = ", ".join(f"{name} = excluded.{name}" for name in (*Trace._fields[4:-1], "made_at"))


def save(lease: Lease, traces: Iterable[Trace]) -> None:
    """Each takes the place of the one before it, whose memo stays."""
    now = as_stored(lease.ledger.clock())
    if rows := [(*trace, now) for trace in traces]:
        with lease.transaction():
            replacing = f"on conflict (origin, number, step, item) do update set {_REPLACED}"
            lease.ledger.database.insert_many("traces", (*Trace._fields, "made_at"), rows, replacing)


def end(lease: Lease, endings: Sequence[Ending]) -> None:
    with lease.transaction():
        lease.ledger.database.with_values(
            "update traces set made_at = ?, status = column1, output = column2, error = column3,"
            " memo = coalesce(column4, memo) from ({values}) endings"
            " where origin = column5 and number = column6 and step = column7 and item = column8",
            endings,
            lease.ledger.clock(),
        )


def of_step(ledger: Ledger, parts: Iterable[Part], step: str) -> dict[RecordKey, dict[int, Trace]]:
    """By record, and then by item."""
    found: defaultdict[RecordKey, dict[int, Trace]] = defaultdict(dict)
    for trace in map(Trace._make, _about(ledger, parts, f"{_COLUMNS} from traces where step = ?", step)):
        found[trace.origin, trace.number][trace.item] = trace
    return dict(found)


def succeeded(ledger: Ledger, part: Part) -> list[Row]:
    """The `number`, `step`, `item` and `type` of each trace that ended well."""
    if not part.numbers:
        return []
    rows = ledger.database.rows(
        "select number, step, item, type from traces"
        " where origin = ? and number between ? and ? and status = 'succeeded'",
        part.piece.run,
        part.numbers.min(),
        part.numbers.max(),
    )
    return [row for row in rows if row["number"] in part.numbers]


def of_record(ledger: Ledger, origin: int, number: int) -> list[tuple[Trace, datetime]]:
    sql = f"select {_COLUMNS}, made_at from traces where origin = ? and number = ? order by place, made_at"
    rows = ledger.database.tuples(sql, origin, number)
    return [(Trace(*fields), as_time(made_at)) for *fields, made_at in rows]


def drop_setbacks(lease: Lease, parts: Iterable[Part]) -> None:
    """For records that are through. A setback that is left is of a step or an item that no longer exists."""
    where = "(status in ('failed', 'halted', 'skipped', 'pending') or (status = 'filtered' and item = 0))"
    select = f"origin, number, step, item from traces where {where}"
    if stale := _about(lease.ledger, parts, select):
        with lease.transaction():
            sql = "delete from traces where origin = ? and number = ? and step = ? and item = ?"
            lease.ledger.database.run_many(sql, stale)


def restart(lease: Lease, parts: Iterable[Part]) -> None:
    """Forgets all that the steps did for these records, and counts one more start for each."""
    records = [(piece.run, number) for piece, numbers in parts for number in numbers]
    with lease.transaction():
        lease.ledger.database.run_many("delete from traces where origin = ? and number = ?", records)
        lease.ledger.database.run_many(
            "insert into restarts values (?, ?, 1)"
            " on conflict (origin, number) do update set times = restarts.times + 1",
            records,
        )


def restarts(ledger: Ledger, parts: Iterable[Part]) -> dict[RecordKey, int]:
    rows = _about(ledger, parts, "origin, number, times from restarts where times > 0")
    return {(origin, number): times for origin, number, times in rows}


def _about(ledger: Ledger, parts: Iterable[Part], select: str, *parameters: object) -> list[tuple[Any, ...]]:
    """Those of a query's rows that belong to these records. Its first columns are `origin` and `number`."""
    by_run: dict[int, BitMap] = {}
    for (run, _, _), numbers in parts:
        by_run[run] = by_run[run] | numbers if run in by_run else numbers
    if not (span := BitMap.union(BitMap(), *by_run.values())):
        return []
    sql = f"select {select} and origin in ({listed(by_run)}) and number between ? and ?"
    rows = ledger.database.tuples(sql, *parameters, span.min(), span.max())
    return [row for row in rows if row[1] in by_run[row[0]]]
