"""`replay --from-start`."""

from redrive.ledger import changes, groups, traces
from redrive.ledger.changes import Change
from redrive.ledger.leases import Lease
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part
from redrive.model.statuses import ErrorKind, Status

_UNFINISHED = Outcome(
    "it was started over, and has not got through again", kind=ErrorKind.TEMPORARY, status=Status.SKIPPED
)


def start_over(lease: Lease, parts: list[Part]) -> None:
    """Makes every step run again for these records, with new idempotency keys.

    One that had succeeded no longer has, so that if this replay is cut off, an ordinary one finishes it.
    """
    with lease.transaction():
        reopened = [
            Change(Part(piece, numbers & group.live), _UNFINISHED)
            for piece, numbers in parts
            for group in groups.live(lease.ledger, piece.run, [Status.SUCCEEDED], piece.object)
            if group.piece == piece
        ]
        changes.record(lease, reopened, {})
        traces.restart(lease, parts)
