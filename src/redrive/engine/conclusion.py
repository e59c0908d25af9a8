"""Records how a write went, whether its target has just answered or was asked after a crash."""

from redrive.engine.flight import as_changes, mask_without, setbacks
from redrive.engine.turn import Turn
from redrive.ledger import changes, intents, key_files, passes
from redrive.ledger.changes import Acting, Change
from redrive.ledger.intents import Intent
from redrive.model.outcomes import SKIPPED, Outcomes
from redrive.model.statuses import ErrorKind, Status
from redrive.model.target import Target


def conclude(turn: Turn, intent: Intent, target: Target, outcomes: Outcomes, acting: Acting) -> None:
    """Records that were never tried, or will be tried again, keep the status they have."""
    lease, exceptions = turn.lease, outcomes.exceptions
    passed = intent.parts.without(exceptions)
    tried = {at: outcome for at, outcome in exceptions.items() if outcome != SKIPPED and not outcome.early}
    news = list(as_changes(setbacks(intent.parts, intent.step, tried), turn.redact))
    if intent.final:
        news += [Change.to(Status.SUCCEEDED, part) for part in passed]
    with lease.transaction():
        changes.record(lease, news, acting)
        if outcomes.output is not None:
            output = outcomes.output.filter(mask_without(exceptions, len(intent.parts)))
            passes.add(lease, intent.id, intent.step, passed, output)
        elif not intent.final:
            passes.add(lease, intent.id, intent.step, passed, None)
        # What may have been written must not be overwritten by an older record either.
        unwritten = (at for at, outcome in exceptions.items() if outcome.kind is not ErrorKind.IN_DOUBT)
        key_files.settle(lease, intent.id, unwritten)
        intents.close(lease, intent.id)
    turn.receipts.setdefault(target, []).append(intent.id)


def abandon(turn: Turn, intent: Intent) -> None:
    """For a write of which nothing landed."""
    with turn.lease.transaction():
        key_files.settle(turn.lease, intent.id, range(len(intent.parts)))
        intents.close(turn.lease, intent.id)
