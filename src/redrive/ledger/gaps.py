"""What a restored ledger remembers of the time that it has missed."""

import json
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger


@dataclass(frozen=True)
class Gap:
    """One integration's time between a backup and its restore."""

    first_turn: int
    """The first of which the backup may not know everything."""
    last_run: int
    """The backup's."""
    quiet: bool
    """It is known that the integration took no turn."""
    strays: list[tuple[str, str]]
    """The target and id of each write that a process may still be making."""


def get(ledger: Ledger, integration: str) -> Gap | None:
    row = ledger.database.row("select * from gaps where integration = ?", integration)
    if not row:
        return None
    strays = [(target, id) for target, id in json.loads(row["strays"])]
    return Gap(row["first_turn"], row["last_run"], bool(row["quiet"]), strays)


def add(ledger: Ledger, integration: str, gap: Gap) -> None:
    """If the backup had a gap open, the two become one."""
    if old := get(ledger, integration):
        gap = Gap(old.first_turn, gap.last_run, old.quiet and gap.quiet, old.strays + gap.strays)
        ledger.database.run("delete from gaps where integration = ?", integration)
    ledger.database.insert("gaps", vars(gap) | {"integration": integration, "strays": json.dumps(gap.strays)})


def close(lease: Lease, doubted_captures: Iterable[str] = ()) -> None:
    database, name = lease.ledger.database, lease.integration
    with lease.transaction():
        database.run("delete from gaps where integration = ?", name)
        for object in doubted_captures:
            database.run("insert into doubted_captures values (?, ?) on conflict do nothing", name, object)


def objects(lease: Lease) -> list[str]:
    """All that the integration has ever captured."""
    sql = "select distinct object from objects join runs on id = origin where integration = ?"
    return [row["object"] for row in lease.ledger.database.rows(sql, lease.integration)]


def count_held(lease: Lease, reason: str) -> int:
    (row,) = lease.ledger.database.rows(
        "select coalesce(sum(live_count), 0) as records from outcomes"
        " where of_integration = ? and live_count > 0 and status = 'failed' and reason = ?",
        lease.integration,
        reason,
    )
    return int(row["records"])


def doubted_captures(ledger: Ledger, integration: str) -> list[str]:
    sql = "select object from doubted_captures where integration = ? order by object"
    return [row["object"] for row in ledger.database.rows(sql, integration)]


def take_doubted_captures(lease: Lease) -> list[str]:
    with lease.transaction():
        sql = "delete from doubted_captures where integration = ? returning object"
        return [row["object"] for row in lease.ledger.database.rows(sql, lease.integration)]


def last_run(ledger: Ledger) -> int:
    return int(ledger.database.rows("select coalesce(max(id), 0) as id from runs")[0]["id"])


def start_namespace(ledger: Ledger, last_run: int) -> None:
    ledger.database.run("delete from restores where last_run = ?", last_run)
    ledger.database.insert("restores", {"last_run": last_run, "namespace": uuid.uuid4().hex})


def namespaces(ledger: Ledger) -> Callable[[int], str]:
    """For a run, a text that no other run with its number has, in any project or before any restore."""
    restores = ledger.database.rows("select * from restores order by last_run desc")
    return lambda run: next((each["namespace"] for each in restores if run > each["last_run"]), ledger.id)
