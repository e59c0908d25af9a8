"""Takes a run's values off the disk. Each step can be repeated, so a crash in between leaves none behind."""

from redrive.ledger import intents
from redrive.ledger.leases import Lease
from redrive.model.statuses import SnapshotState


def discard_capture(lease: Lease, run: int) -> None:
    """For a run that ended before delivery: as if it had read nothing."""
    with lease.transaction():
        _delete(lease, run, "objects", "pieces", "decisions")
    _scrub(lease, run)


def erase_values(lease: Lease, run: int) -> None:
    """Its statuses, counts and error messages stay."""
    with lease.transaction():
        lease.ledger.database.run(
            "update runs set state = ? where id = ? and state is not null", SnapshotState.EXPIRED, run
        )
        _delete(lease, run, "pieces", "edits", "passes", "traces", "restarts")
    _scrub(lease, run)


def erase(lease: Lease, run: int) -> None:
    """Its values, and the messages that may quote them."""
    database, now = lease.ledger.database, lease.ledger.clock()
    with lease.transaction():
        # Being overdue is what makes the next command finish the job.
        database.run("update runs set expires_at = ? where id = ? and expires_at > ?", now, run, now)
        database.run("update outcomes set messages = null, memos = null where origin = ?", run)
        for intent in intents.unsettled(lease):
            if all(piece.run == run for piece, _ in intent.parts):
                intents.close(lease, intent.id)
    erase_values(lease, run)
    database.run("update runs set erased = 1 where id = ?", run)


def _delete(lease: Lease, run: int, *tables: str) -> None:
    for table in tables:
        lease.ledger.database.run(f"delete from {table} where origin = ?", run)


def _scrub(lease: Lease, run: int) -> None:
    lease.ledger.store.delete(str(run))
    lease.ledger.database.scrub()
