"""What each write wrote, as digests: enough to tell that a key or a row has been written, and no more."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyroaring import BitMap

from redrive.ledger import ages
from redrive.ledger.ages import Age
from redrive.ledger.changes import pack
from redrive.ledger.database import Row
from redrive.ledger.intents import Intent
from redrive.ledger.leases import Lease
from redrive.ledger.streams import SUFFIX
from redrive.model.refs import as_array


@dataclass(frozen=True)
class KeyFile:
    written: pa.Table
    """`run`, `number`, and the digests of each record that was written."""
    columns: frozenset[str] | None
    """The columns that were set, or None where the write decided the whole row."""


def add(
    lease: Lease, intent: Intent, digests: pa.Table, key: tuple[str, ...], columns: Iterable[str] | None
) -> None:
    """Saved before the write, because after a crash its receipt tells only which rows landed."""
    refs = pa.table({"run": intent.parts.runs, "number": intent.parts.numbers})
    if intent.tracing:
        refs = refs.take([position for position, _, _ in intent.tracing.rows])
    table = digests.append_column("run", refs["run"]).append_column("number", refs["number"])
    newest = intent.parts.ref(len(intent.parts) - 1)
    age = ages.of_runs(lease.ledger, intent.object, [newest.run])[newest.run]
    row = {
        "intent": intent.id,
        "integration": lease.integration,
        "object": intent.object,
        "step": intent.step,
        "lease": lease.number,
        "newest_capture": age.capture,
        "newest_position": age.position,
        "newest_run": newest.run,
        "newest_number": newest.number,
        "key_names": _key_names(key) if key else None,
        "column_names": None if columns is None else json.dumps(list(columns)),
        "has_rows": "row" in digests.column_names,
        "lasting": intent.tracing is not None,
        "content": lease.ledger.store.put(file_name(intent.id), table),
    }
    with lease.transaction():
        lease.ledger.database.insert("key_files", row)


def settle(lease: Lease, intent: str, unwritten: Iterable[int]) -> None:
    with lease.transaction():
        sql = "update key_files set unwritten = ? where intent = ?"
        lease.ledger.database.run(sql, pack(BitMap(unwritten)), intent)


def newer_than(
    lease: Lease, object: str, age: Age, step: str, key: tuple[str, ...], *, just_written: bool = False
) -> Iterator[KeyFile]:
    """Those that may hold a newer record. `just_written` keeps to what was written under this lease."""
    newer = "(newest_capture, newest_run, newest_number) > (?, ?, ?)"
    where = f"step = ? and key_names = ? and {newer} and lease >= ?"
    since = lease.number if just_written else 0
    return _read(lease, object, where, step, _key_names(key), age.capture, age.run, age.number, since)


def by_another_key(
    lease: Lease, object: str, age: Age, step: str, key: tuple[str, ...]
) -> tuple[Age, list[str]] | None:
    """The latest run after the record's that wrote by a different key, and that key."""
    row = lease.ledger.database.row(
        "select newest_capture, newest_run, key_names from key_files where integration = ? and object = ?"
        " and (newest_capture, newest_run) > (?, ?) and step = ? and key_names <> ?"
        " order by newest_capture desc, newest_run desc limit 1",
        lease.integration,
        object,
        *age[:2],
        step,
        _key_names(key),
    )
    return (Age(row["newest_capture"], row["newest_run"], 0), json.loads(row["key_names"])) if row else None


def with_rows(lease: Lease, object: str) -> Iterator[KeyFile]:
    """Those that hold digests of whole rows, newest first."""
    return _read(lease, object, "has_rows = 1")


def any_rows(lease: Lease, object: str) -> bool:
    """Whether any holds digests of whole rows."""
    return _any(lease, object, "has_rows = 1")


def any_just_written(lease: Lease, object: str) -> bool:
    """Whether keys have been written under this lease."""
    return _any(lease, object, "key_names is not null and lease = ?", lease.number)


def _any(lease: Lease, object: str, where: str, *parameters: object) -> bool:
    sql = f"select 1 from key_files where integration = ? and object = ? and {where} limit 1"
    return bool(lease.ledger.database.row(sql, lease.integration, object, *parameters))


def prune(lease: Lease) -> None:
    """Drops keys that no record could overwrite any more, and rows whose run is erased."""
    if spent := _spent(lease) + _outlasted(lease):
        # Files first: a row without its file is pruned again, while a file without its row would stay.
        lease.ledger.store.remove([file_name(row["intent"]) for row in spent if row["is_file"]])
        with lease.transaction():
            sql = "delete from key_files where intent = ?"
            lease.ledger.database.run_many(sql, [[row["intent"]] for row in spent])


def _spent(lease: Lease) -> list[Row]:
    return lease.ledger.database.rows(
        """
        with oldest as (
            select object, min(capture) as capture from outcomes join runs on runs.id = origin
            where integration = ? and state <> 'expired' and live_count > 0
            and outcomes.status not in ('succeeded', 'superseded') group by object
        )
        select intent, content is null as is_file
        from key_files left join oldest using (object) join runs on runs.id = newest_run
        where key_files.integration = ? and lasting = 0 and intent not in (select id from intents)
        and (key_names is null or oldest.capture is null or oldest.capture > newest_capture)
        and (has_rows = 0 or erased = 1)
        """,
        lease.integration,
        lease.integration,
    )


def _outlasted(lease: Lease) -> list[Row]:
    """Any event that is still saved can be run from the start, so a flow's keys stay for as long."""
    return lease.ledger.database.rows(
        """
        select intent, content is null as is_file from key_files
        where integration = ? and lasting = 1 and (newest_capture, newest_run) < (
            select capture, id from (
                select * from (
                    select capture, id from runs where integration = ? and replay_of is null
                    and state <> 'expired' order by capture, id limit 1
                ) saved union all select 2147483647, 0
            ) bounds order by capture limit 1
        ) and intent not in (select id from intents)
        """,
        lease.integration,
        lease.integration,
    )


def _read(lease: Lease, object: str, where: str, *parameters: object) -> Iterator[KeyFile]:
    for row in lease.ledger.database.rows(
        f"select intent from key_files where integration = ? and object = ? and unwritten is not null"
        f" and {where} order by newest_capture desc, newest_run desc",
        lease.integration,
        object,
        *parameters,
    ):
        yield _key_file(
            lease, lease.ledger.database.rows("select * from key_files where intent = ?", row["intent"])[0]
        )


def _key_file(lease: Lease, row: Row) -> KeyFile:
    table = lease.ledger.store.get(file_name(row["intent"]), row["content"])
    if unwritten := BitMap.deserialize(row["unwritten"]):
        table = table.take(as_array(unwritten.flip(0, table.num_rows)))
    return KeyFile(table, frozenset(json.loads(row["column_names"])) if row["column_names"] else None)


def _key_names(key: tuple[str, ...]) -> str:
    return json.dumps(sorted(key))


def file_name(intent: str) -> str:
    return f"keys/{intent}{SUFFIX}"
