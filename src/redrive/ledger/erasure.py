"""Takes a run's values off the disk. Each step can be repeated, so a crash in between leaves none behind."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

from redrive.ledger import intents
from redrive.ledger.filters import using
from redrive.ledger.fragments import gathered, listed, numbers_in
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.model.errors import IntegrationError

_RUNS_AT_ONCE = 1_000


def overdue(ledger: Ledger) -> dict[str, list[int]]:
    """By integration, the runs past their retention. Pending and scheduled records keep theirs."""
    rows = ledger.database.rows(
        f"""
        select integration, {gathered(ledger.database, "id")} as runs
        from runs {using(ledger, "runs_to_erase")} where erased = 0 and expires_at <= ? and not exists (
            select 1 from outcomes
            where origin = runs.id and live_count > 0 and outcomes.status in ('pending', 'scheduled')
        ) group by integration
        """,
        ledger.clock(),
    )
    return {row["integration"]: sorted(numbers_in(row["runs"])) for row in rows}


def discard_capture(lease: Lease, run: int, *, for_good: bool = True) -> None:
    """For a run that stopped before delivery: as if it had read nothing."""
    with lease.transaction():
        _delete(lease, [run], "objects", "pieces", "decisions")
    if for_good:
        _scrub(lease, [run])
        return
    with suppress(IntegrationError):  # Its next capture's files have other names, and these go with them.
        lease.delete_files(str(run))


def erase_values(lease: Lease, *runs: int) -> None:
    """Their statuses, counts and error messages stay."""
    if not runs:
        return
    database, ids = lease.ledger.database, listed(runs)
    with lease.transaction():
        events = database.rows(f"select origin from pieces where origin in ({ids}) and event is not null")
        database.run(f"update runs set state = 'expired' where id in ({ids}) and state is not null")
        _delete(lease, runs, "pieces", "edits", "passes", "traces", "restarts")
    _scrub(lease, {*runs} - {row["origin"] for row in events})  # A run of one event has no files.


def erase(lease: Lease, *runs: int) -> None:
    """Their values, and the messages that may quote them."""
    database, now = lease.ledger.database, lease.ledger.clock()
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        ids = listed(some := runs[start : start + _RUNS_AT_ONCE])
        with lease.transaction():
            # Being overdue is what makes the next command finish the job.
            database.run(f"update runs set expires_at = ? where id in ({ids}) and expires_at > ?", now, now)
            database.run(f"update outcomes set messages = null, memos = null where origin in ({ids})")
            for intent in intents.unsettled(lease):
                if {piece.run for piece, _ in intent.parts}.issubset(some):
                    intents.close(lease, intent.id)
        erase_values(lease, *some)
        database.run(f"update runs set erased = 1 where id in ({ids})")


def any_since(ledger: Ledger, integration: str, since: datetime) -> bool:
    """Whether a snapshot that was captured from then on has been erased."""
    sql = "select 1 from runs where integration = ? and erased = 1 and state is not null and started_at >= ?"
    return bool(ledger.database.row(f"{sql} limit 1", integration, since))


def left_over(ledger: Ledger) -> dict[int, str]:
    """The runs whose files are yet to be deleted, each with its integration."""
    return {row["run"]: row["integration"] for row in ledger.database.rows("select * from leftovers")}


def sweep(lease: Lease) -> None:
    """Deletes what was left over, if the snapshot store is within reach again."""
    database = lease.ledger.database
    for row in database.rows("select run from leftovers where integration = ?", lease.integration):
        lease.delete_files(str(row["run"]))
        database.run("delete from leftovers where run = ?", row["run"])


def _delete(lease: Lease, runs: Sequence[int], *tables: str) -> None:
    for table in tables:
        lease.ledger.database.run(f"delete from {table} where origin in ({listed(runs)})")


def _scrub(lease: Lease, runs: Iterable[int]) -> None:
    """Deletes those runs' files, and what the database still holds of deleted rows."""
    database, left = lease.ledger.database, sorted(runs, reverse=True)
    try:
        while left:
            lease.delete_files(str(left[-1]))
            left.pop()
    except IntegrationError:  # The store is out of reach, so the rest would each wait for it in vain.
        with lease.transaction():
            sql = "insert into leftovers values (?, ?) on conflict do nothing"
            database.run_many(sql, [(lease.integration, run) for run in left])
    database.scrub()
