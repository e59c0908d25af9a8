"""What is waiting, and until when. The ledger is the only queue: a worker holds nothing but names."""

from collections.abc import Iterable
from datetime import datetime

from redrive.ledger import runs
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.runs import StoredRun
from redrive.ledger.stored import as_time
from redrive.model.statuses import AutoreplaySwitch, RunStatus
from redrive.model.workers import Backlog

_SCHEDULED = "outcomes.status = 'scheduled' and live_count > 0"

# Queued runs wait while their integration is off. Autoreplay's attempts are then cancelled.
_DUE = f"""
    select integration, due_at, 1 as runs, 0 as records from runs where status = 'queued' and due_at <= ?
    and integration not in (select integration from integrations where enabled = 0)
    union all select integration, retry_at, 1, 0 from runs where retry_at <= ?
    union all select runs.integration, outcomes.due_at, 0, live_count
    from outcomes join runs on runs.id = origin where {_SCHEDULED} and outcomes.due_at <= ?
"""


def due_integrations(ledger: Ledger) -> dict[str, datetime]:
    """By name, each with the time since which it has had work due."""
    sql = f"select integration, min(due_at) as since from ({_DUE}) due group by integration order by 1"
    return {
        row["integration"]: as_time(row["since"]) for row in ledger.database.rows(sql, *[ledger.clock()] * 3)
    }


def backlog(ledger: Ledger) -> Backlog:
    now = ledger.clock()
    sql = f"select sum(runs) as runs, sum(records) as records, min(due_at) as since from ({_DUE}) due"
    (row,) = ledger.database.rows(sql, now, now, now)
    lag = 0 if row["since"] is None else (now - as_time(row["since"])).total_seconds()
    return Backlog(int(row["runs"] or 0), int(row["records"] or 0), lag)


def due_runs(lease: Lease, limit: int, *, events_only: bool = False) -> list[StoredRun]:
    """Oldest first. An event's run is the kind that has its snapshot before it starts."""
    due = "select id from runs where status = 'queued' and integration = ? and due_at <= ?"
    due += " and state is not null" if events_only else ""
    where = f"id in ({due} order by id limit {limit}) order by id"
    return runs.where(lease.ledger, where, lease.integration, lease.ledger.clock())


def waiting_to_capture(ledger: Ledger, integration: str) -> list[StoredRun]:
    where = "status = 'queued' and integration = ? and state is null and replay_of is null and cancelling = 0"
    return runs.where(ledger, where, integration)


def with_retry(lease: Lease) -> list[StoredRun]:
    """Runs that failed before delivery, and are to be run again."""
    # Asked for one integration's, SQLite would read through all of its runs.
    of_all = runs.where(lease.ledger, "retry_at is not null")
    return [run for run in of_all if run.integration == lease.integration]


def with_due_attempts(lease: Lease, limit: int) -> list[StoredRun]:
    """Original runs with scheduled records whose time has come, oldest first."""
    due = f"select origin from outcomes where {_SCHEDULED} and due_at <= ?"
    where = f"id in ({due}) and integration = ? order by id limit {limit}"
    return runs.where(lease.ledger, where, lease.ledger.clock(), lease.integration)


def next_attempt(ledger: Ledger, origin: int) -> datetime | None:
    (row,) = ledger.database.rows(
        f"select min(due_at) as due from outcomes where origin = ? and {_SCHEDULED}", origin
    )
    return None if row["due"] is None else as_time(row["due"])


def park(lease: Lease, run: int, until: datetime) -> None:
    """A worker takes it up again then."""
    runs.update(lease, [run], status=RunStatus.QUEUED, due_at=until, background=True)


def delivered_as(ledger: Ledger, integration: str, deliveries: Iterable[str]) -> dict[str, int]:
    """The runs of those that have come before."""
    sql = "select delivery, id from runs where integration = ? and delivery in ({values})"
    rows = ledger.database.with_values(sql, [[each] for each in deliveries], integration)
    return {row["delivery"]: row["id"] for row in rows}


def ask_to_cancel(ledger: Ledger, run: int) -> None:
    """Whatever it was waiting for is due now, so that the next worker to have the turn ends it."""
    ledger.database.run(
        "update runs set cancelling = 1, due_at = case when due_at > ? then ? else due_at end,"
        " retry_at = case when retry_at > ? then ? else retry_at end where id = ?",
        *[ledger.clock()] * 4,
        run,
    )


def is_cancelling(lease: Lease) -> bool:
    sql = "select 1 from runs where status = 'running' and integration = ? and cancelling = 1"
    return bool(lease.ledger.database.row(sql, lease.integration))


def autoreplay_switch(ledger: Ledger) -> AutoreplaySwitch:
    return AutoreplaySwitch(ledger.database.rows("select autoreplay from ledger")[0]["autoreplay"])


def set_autoreplay_switch(ledger: Ledger, position: AutoreplaySwitch, actor: str) -> None:
    ledger.database.run("update ledger set autoreplay = ?, autoreplay_set_by = ?", position, actor)
