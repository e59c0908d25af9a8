"""Why records cannot be replayed."""

from dataclasses import dataclass

from redrive.ledger.groups import Group
from redrive.ledger.lots import Lot
from redrive.ledger.runs import StoredRun
from redrive.model.statuses import REPLAYABLE, ErrorKind, RefusalReason, SnapshotState, Status

_EXPLANATIONS = {
    RefusalReason.OFF: "{integration} is off. Switch it on with: redrive on {integration}",
    RefusalReason.DELETED: "{integration} no longer exists. Bring its file back to replay them.",
    RefusalReason.CHANGED: "In {integration}, their object or a step that they passed is gone or different.",
    RefusalReason.NEW_TARGET: (
        "{integration} now leads to another database or API than it did for them. "
        "Point its connection back, or replay with --new-target."
    ),
    RefusalReason.EXPIRED: "The snapshot has expired. Run {integration} again to read the source anew.",
    RefusalReason.NOT_SAVED: "Replays were disabled for this run. Run {integration} again instead.",
    RefusalReason.SUCCEEDED: "They have succeeded.",
    RefusalReason.SUPERSEDED: "A newer record with the same key has been written.",
    RefusalReason.SCHEDULED: "Autoreplay has them. Take them back with: redrive cancel {run}",
    RefusalReason.PENDING: "They are waiting their turn in a live run.",
    RefusalReason.IN_DOUBT: "Their write may have happened. Check the target, then replay with --in-doubt.",
}


@dataclass(frozen=True)
class Consent:
    """The risks that a person has accepted."""

    in_doubt: bool = False
    from_start: bool = False
    new_target: bool = False


def explain(reason: RefusalReason, integration: str, run: int | None) -> str:
    """Of one run, or with None of many."""
    return _EXPLANATIONS[reason].format(integration=integration, run=run or f"--integration {integration}")


def for_status(records: Group | Lot) -> RefusalReason | None:
    return None if records.status in REPLAYABLE else RefusalReason(records.status.value)


def for_snapshot(run: StoredRun) -> RefusalReason | None:
    if not run.saved:
        return RefusalReason.NOT_SAVED
    return RefusalReason.EXPIRED if run.state is SnapshotState.EXPIRED else None


def for_records(lot: Lot, consent: Consent) -> RefusalReason | None:
    if lot.kind is ErrorKind.IN_DOUBT and not consent.in_doubt:
        return RefusalReason.IN_DOUBT
    return None if consent.from_start and lot.status is Status.SUCCEEDED else for_status(lot)
