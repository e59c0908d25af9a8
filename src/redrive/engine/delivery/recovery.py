"""Settles writes that were cut off, by a crash, an outage or Ctrl-C, by asking their targets."""

from redrive.engine.delivery.conclusion import abandon, conclude
from redrive.engine.destinations import Directory
from redrive.engine.turn import Turn
from redrive.ledger import changes, gaps, groups, intents, leases, runs
from redrive.ledger.changes import Acting, Change
from redrive.ledger.intents import Intent
from redrive.model.errors import IntegrationError, RedriveError
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part
from redrive.model.statuses import ErrorKind, Status
from redrive.model.target import Target

_NOT_WRITTEN = Outcome(
    "its write was cut off, and did not land", kind=ErrorKind.TEMPORARY, status=Status.SKIPPED
)
_IN_DOUBT = Outcome("its write was cut off, and may have landed", kind=ErrorKind.IN_DOUBT)


def settle_writes(turn: Turn) -> None:
    lease = turn.lease
    turn.unanswered = _close_gap(turn)
    if turn.unanswered:
        return
    acting = {run.origin: run.id for run in runs.running(lease)}
    turn.open_writes.clear()
    for intent in intents.unsettled(lease):
        lease.confirm()  # Or a process that was given up for dead would void its successor's write.
        try:
            target = _target(turn, intent)
            outcomes = target.settle(intent.id, intents.read_log(lease, intent.id))
        except RedriveError as error:
            _doubt(turn, intent, acting, turn.redact(str(error)))
            if isinstance(error, IntegrationError) and error.temporary:
                turn.open_writes.append(intent)
            continue
        with lease.transaction():
            if intent.doubted:
                _lift_doubt(turn, intent)
            if outcomes is None:
                abandon(turn, intent)
            else:
                conclude(turn, intent, target, outcomes, {} if intent.doubted else acting)


def await_open_writes(turn: Turn, later: Intent, target: Target) -> None:
    """Raises while an earlier write of the same object could still land there on top of this one."""
    for intent in list(turn.open_writes):
        if (intent.object, intent.target) == (later.object, later.target):
            try:
                target.settle(intent.id, intents.read_log(turn.lease, intent.id))
            except IntegrationError as error:
                raise IntegrationError(
                    f"An earlier write to {target.name} may still be open, and newer ones must wait. {error}",
                    temporary=True,
                ) from None
            turn.open_writes.remove(intent)


def _close_gap(turn: Turn) -> str | None:
    """After a restore, the writes since the backup come first. Returns what keeps them unknown."""
    if gap := gaps.get(turn.lease.ledger, turn.lease.integration):
        if leases.last_write(turn.lease) > turn.lease.number:
            return "Try again."  # It opened during this turn, whose runs would not see what is held.
        from redrive.engine.backups import holding

        try:
            holding.close_gap(turn, gap)
        except RedriveError as error:
            return turn.redact(str(error))
    return None


def _target(turn: Turn, intent: Intent) -> Target:
    route = turn.routes.get(intent.object)
    target = route.target_of(intent.step) if route else None
    if target is None or not Directory.of(turn.lease).is_at(target, intent.target):
        raise IntegrationError(f"The definition no longer leads to {intent.target}, where it was sent.")
    return target


def _doubt(turn: Turn, intent: Intent, acting: Acting, why: str) -> None:
    if intent.doubted:
        return
    message = (
        f"Its write was cut off, and the target cannot say whether it landed. {why} "
        "Each run and replay asks again. To send it regardless, replay with --in-doubt."
    )
    news = [Change(part, _IN_DOUBT, intent.step, [message] * len(part.numbers)) for part in intent.parts]
    with turn.lease.transaction():
        changes.record(turn.lease, news, acting)
        intents.doubt(turn.lease, intent.id)


def _lift_doubt(turn: Turn, intent: Intent) -> None:
    """Makes its records skipped. Those that the target did answer for get their outcomes next."""
    news = [
        Change(Part(piece, numbers & group.live), _NOT_WRITTEN)
        for piece, numbers in intent.parts
        for group in groups.history(turn.lease.ledger, piece)
        if group.reason == _IN_DOUBT.reason
    ]
    changes.record(turn.lease, news, {})
