"""Records how a write went, whether its target has just answered or was asked after a crash."""

from redrive.engine.delivery.flight import as_changes, mask_without, setbacks
from redrive.engine.flows import tracing
from redrive.engine.turn import Turn
from redrive.ledger import changes, intents, key_files, passes
from redrive.ledger.changes import Acting, Change
from redrive.ledger.intents import Intent
from redrive.model.outcomes import SKIPPED, Outcomes
from redrive.model.statuses import ErrorKind, Status
from redrive.model.target import Target


def conclude(turn: Turn, intent: Intent, target: Target, outcomes: Outcomes, acting: Acting) -> None:
    """Records that were never tried, or will be tried again, keep the status they have."""
    lease = turn.lease
    with lease.transaction():
        if intent.tracing:
            tracing.end(turn, intent, outcomes)
            tried = tracing.by_record(intent.tracing, outcomes.exceptions)
        else:
            _pass(turn, intent, outcomes, acting)
            tried = {
                at: each for at, each in outcomes.exceptions.items() if each != SKIPPED and not each.early
            }
        changes.record(lease, as_changes(setbacks(intent.parts, intent.step, tried), turn.redact), acting)
        # What may have been written must not be overwritten by an older record either.
        unwritten = (at for at, each in outcomes.exceptions.items() if each.kind is not ErrorKind.IN_DOUBT)
        key_files.settle(lease, intent.id, unwritten)
        if route := turn.routes.get(intent.object):
            route.remember(lease, intent.id)
        intents.close(lease, intent.id)
    turn.receipts.setdefault(target, []).append(intent.id)


def abandon(turn: Turn, intent: Intent) -> None:
    """For a write of which nothing landed."""
    with turn.lease.transaction():
        if intent.tracing:
            tracing.end(turn, intent, Outcomes(dict.fromkeys(range(intent.rows), SKIPPED)))
        key_files.settle(turn.lease, intent.id, range(intent.rows))
        intents.close(turn.lease, intent.id)


def _pass(turn: Turn, intent: Intent, outcomes: Outcomes, acting: Acting) -> None:
    passed = intent.parts.without(outcomes.exceptions)
    changes.record(turn.lease, [Change.to(Status.SUCCEEDED, part) for part in passed], acting)
    if outcomes.output is not None:
        output = outcomes.output.filter(mask_without(outcomes.exceptions, len(intent.parts)))
        passes.add(turn.lease, intent.id, intent.step, passed, output)
