"""Keeps what each write wrote, as digests: enough to tell that a key or a row was written, and no more."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyroaring import BitMap

from redrive.ledger import ages, key_series
from redrive.ledger.ages import Age
from redrive.ledger.changes import pack
from redrive.ledger.database import Row
from redrive.ledger.filters import using
from redrive.ledger.intents import Intent
from redrive.ledger.key_series import NEWEST, Series
from redrive.ledger.leases import Lease
from redrive.ledger.streams import SUFFIX
from redrive.ledger.waiting_keys import STOPPED
from redrive.model.refs import as_array
from redrive.model.selection import LARGEST_NUMBER

_Bound = tuple[int, int]
"""The capture and the id of a run."""
_PAST_ALL = (LARGEST_NUMBER, 0)


@dataclass(frozen=True)
class KeyFile:
    intent: str
    written: pa.Table
    """`run`, `number`, and the digests of each record that was written. Under `for_each`, also `item`."""
    columns: frozenset[str] | None
    """The columns that were set, or None where the write decided the whole row."""
    newest: Age
    is_settled: bool
    """If not, `written` has all the records that were sent."""


def add(
    lease: Lease, intent: Intent, digests: pa.Table, series: Series | None, columns: Iterable[str] | None
) -> None:
    """Saves a file before its write, because after a crash the receipt tells only which rows landed."""
    refs = pa.table({"run": intent.parts.runs, "number": intent.parts.numbers})
    if intent.tracing:
        positions, items, _ = zip(*intent.tracing.rows, strict=True)
        refs = refs.take(list(positions))
        digests = digests.append_column("item", pa.array(items, pa.int32())) if any(items) else digests
    table = digests.append_column("run", refs["run"]).append_column("number", refs["number"])
    newest = ages.of_record(lease.ledger, intent.parts.ref(len(intent.parts) - 1))
    row = {
        "intent": intent.id,
        "integration": lease.integration,
        "object": intent.object,
        **dict(zip(NEWEST.split(", "), newest, strict=True)),
        "column_names": None if columns is None else json.dumps(list(columns)),
        "records": table.num_rows,
        "has_rows": "row" in digests.column_names,
        "lasting": intent.tracing is not None,
        "content": lease.ledger.store.put(file_name(intent.id), table),
    }
    with lease.transaction():
        lease.ledger.database.insert(
            "key_files", row | {"series": series and key_series.register(lease, series)}
        )


def settle(lease: Lease, intent: str, unwritten: Iterable[int]) -> None:
    """Notes the positions of the rows that the target did not write."""
    positions = BitMap(unwritten)
    sql = "update key_files set unwritten = ?, series = case when records = ? then null else series end"
    with lease.transaction():
        lease.ledger.database.run(f"{sql} where intent = ?", pack(positions), len(positions), intent)


def get(lease: Lease, intent: str) -> KeyFile:
    """Reads the file of a write."""
    (row,) = lease.ledger.database.rows("select * from key_files where intent = ?", intent)
    table = lease.ledger.store.get(file_name(intent), row["content"])
    if row["unwritten"] and (unwritten := BitMap.deserialize(row["unwritten"])):
        table = table.take(as_array(unwritten.flip(0, table.num_rows)))
    columns = frozenset(json.loads(row["column_names"])) if row["column_names"] else None
    newest = Age(*(row[name] for name in NEWEST.split(", ")))
    return KeyFile(intent, table, columns, newest, is_settled=row["unwritten"] is not None)


def unindexed(lease: Lease, series: Series, age: Age) -> Iterator[KeyFile]:
    """Reads the files of a series that hold a record newer than that age, unless they have been indexed."""
    where = f"series = ? and indexed = 0 and ({NEWEST}) > (?, ?, ?, ?)"
    return _read(lease, f"{using(lease.ledger, 'key_files_unindexed')} where {where}", series.id, *age)


def mark_indexed(lease: Lease, file: KeyFile) -> None:
    """Notes that a file's keys are in `written_keys`."""
    with lease.transaction():
        lease.ledger.database.run("update key_files set indexed = 1 where intent = ?", file.intent)


def with_rows(lease: Lease, object: str) -> Iterator[KeyFile]:
    """Reads the files that hold digests of whole rows, newest first."""
    where = "integration = ? and object = ? and has_rows = 1 and unwritten is not null"
    return _read(lease, f"where {where} order by newest_capture desc", lease.integration, object)


def any_rows(lease: Lease, object: str) -> bool:
    """Tells whether any file holds digests of whole rows."""
    sql = "select 1 from key_files where integration = ? and object = ? and has_rows = 1 limit 1"
    return bool(lease.ledger.database.row(sql, lease.integration, object))


def _read(lease: Lease, ending: str, *parameters: object) -> Iterator[KeyFile]:
    intents = lease.ledger.database.tuples(f"select intent from key_files {ending}", *parameters)
    return (get(lease, intent) for (intent,) in intents)


def prune(lease: Lease) -> None:
    """Drops keys that no record could overwrite any more, and rows whose run is erased."""
    database = lease.ledger.database
    sql = "select lasting from key_files where integration = ? order by newest_capture desc, newest_run desc"
    if not (latest := database.row(f"{sql} limit 1", lease.integration)):
        return
    oldest = _oldest_saved(lease) if latest["lasting"] else _oldest_open(lease)
    if not (spent := _spent(lease, oldest)):
        return
    # Files first: a row without its file is pruned again, while a file without its row would stay.
    lease.ledger.store.remove([file_name(row["intent"]) for row in spent if row["is_file"]])
    with lease.transaction():
        database.run_many("delete from key_files where intent = ?", [[row["intent"]] for row in spent])
        database.run(
            "delete from written_keys where series in (select id from key_series where integration = ?)"
            " and (capture, run) < (?, ?)",
            lease.integration,
            *oldest,
        )
        key_series.prune(lease)
        if oldest == _PAST_ALL:
            database.run("delete from waiting_keys where integration = ?", lease.integration)


def _spent(lease: Lease, oldest: _Bound) -> list[Row]:
    """Lists the files that are older than that run, and those without keys whose run is erased."""
    files = "select intent, content is null as is_file from key_files where integration = ?"
    unused = "intent not in (select id from intents)"
    erased = "(select erased from runs where id = newest_run) = 1"
    return lease.ledger.database.rows(
        f"{files} and (newest_capture, newest_run) < (?, ?) and has_rows = 0 and {unused} union all"
        f" {files} and has_rows = 1 and {erased} and {unused}"
        " and (series is null or (newest_capture, newest_run) < (?, ?))",
        *(lease.integration, *oldest) * 2,
    )


def _oldest_open(lease: Lease) -> _Bound:
    """Finds the oldest run with a record that may yet be sent. Any object's may share a target."""
    stopped = f"select origin from outcomes where of_integration = ? and {STOPPED} and status <> 'superseded'"
    unfinished = (
        f"select coalesce(replay_of, id) from runs where integration = ? and status = '{status}'"
        for status in ("queued", "running")
    )
    found = lease.ledger.database.tuples(
        f"select capture, id from runs where id in ({' union all '.join([stopped, *unfinished])})"
        " and state <> 'expired' order by capture, id limit 1",
        *[lease.integration] * 3,
    )
    return found[0] if found else _PAST_ALL


def _oldest_saved(lease: Lease) -> _Bound:
    """Finds a flow's oldest event that is still saved, since any such can be run from the start."""
    found = lease.ledger.database.tuples(
        "select capture, id from runs where integration = ? and replay_of is null and state <> 'expired'"
        " order by capture, id limit 1",
        lease.integration,
    )
    return found[0] if found else _PAST_ALL


def file_name(intent: str) -> str:
    return f"keys/{intent}{SUFFIX}"
