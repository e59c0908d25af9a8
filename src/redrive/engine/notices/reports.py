"""What a notice knows about a run. As JSON, it is the event that a failure flow gets."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from redrive.definitions.folder import Folder
from redrive.engine.notices.discretion import error_without_values, reason_without_values
from redrive.ledger import groups, runs
from redrive.ledger.ledger import Ledger
from redrive.model.errors import DefinitionError
from redrive.model.statuses import UNRESOLVED, ErrorKind, RunKind, RunStatus, SnapshotState, Status
from redrive.model.views import Counts
from redrive.steps.step import public_name


@dataclass(frozen=True)
class Reason:
    """A cause, without the example that would quote a record."""

    id: str
    object: str
    step: str | None
    column: str | None
    kind: ErrorKind | None
    reason: str
    count: int = 0


@dataclass(frozen=True)
class Report:
    integration: str
    run: int
    kind: RunKind
    original: int
    """The run that holds the records: this one, unless it is a replay."""
    status: RunStatus
    error: str | None
    counts: Counts
    """Of the snapshot as it stands, after all replays so far."""
    causes: list[Reason]
    expires_at: datetime | None
    """None if nothing is saved that could be replayed."""
    link: str | None


def of_run(ledger: Ledger, run: int, site: str | None) -> Report:
    stored = runs.get(ledger, run)
    original = runs.get(ledger, stored.origin) if stored.replay_of else stored
    causes = (
        Reason(
            group.cause,
            group.piece.object,
            public_name(group.step),
            group.column,
            group.kind,
            reason=reason_without_values(group.reason or ""),
            count=len(group.live),
        )
        for group in groups.live(ledger, original.id, UNRESOLVED | {Status.SCHEDULED})
        if group.cause
    )
    return Report(
        stored.integration,
        run,
        stored.kind,
        original.id,
        stored.status,
        error=stored.error and error_without_values(stored.error),
        counts=Counts.of(original.snapshot_counts.values()),
        causes=summed(causes),
        expires_at=None if original.state in (None, SnapshotState.EXPIRED) else original.expires_at,
        link=site and f"{site}/runs/{original.id}",
    )


def summed(causes: Iterable[Reason]) -> list[Reason]:
    """One for each cause, largest first."""
    counts: Counter[str] = Counter()
    first: dict[str, Reason] = {}
    for cause in causes:
        counts[cause.id] += cause.count
        first.setdefault(cause.id, cause)
    return [replace(first[id], count=count) for id, count in counts.most_common()]


def site_of(folder: Folder) -> str | None:
    """Where the console is, if that is known."""
    try:
        return (folder.setting("public_url").public_url or "").rstrip("/") or None
    except DefinitionError:  # A notice with no link is better than none.
        return None
