"""Runs, with their snapshots."""

from collections.abc import Iterator, Sequence
from itertools import islice

from redrive.ledger import queue, runs
from redrive.ledger.ledger import Ledger
from redrive.ledger.runs import StoredRun, Tallies
from redrive.model.selection import RunFilter
from redrive.model.statuses import RunStatus
from redrive.model.views import Counts, Run, SnapshotView

_AS_STORED = (
    *("id", "integration", "kind", "replay_of", "status", "error", "started_at", "finished_at"),
    *("started_by", "revision", "notes", "passed_over"),
)


def get(ledger: Ledger, run: int) -> Run:
    return _view(ledger, runs.get(ledger, run))


def get_many(ledger: Ledger, ids: Sequence[int]) -> list[Run]:
    return [_view(ledger, run) for run in runs.get_many(ledger, ids)]


def find(ledger: Ledger, chosen: RunFilter, limit: int | None) -> Iterator[Run]:
    return (_view(ledger, run) for run in islice(runs.find(ledger, chosen, newest_first=True), limit))


def _view(ledger: Ledger, run: StoredRun) -> Run:
    original = runs.get(ledger, run.replay_of) if run.replay_of else run
    attempt = queue.next_attempt(ledger, original.id) if original.standing.scheduled else run.retry_at
    return Run(
        **{name: getattr(run, name) for name in _AS_STORED},
        counts=run.own,
        objects=_by_object(run.counts),
        snapshot=_snapshot(ledger, original),
        next_attempt_at=run.due_at if run.status is RunStatus.QUEUED else attempt,
    )


def _snapshot(ledger: Ledger, run: StoredRun) -> SnapshotView | None:
    if not (run.state and run.expires_at):
        return None
    return SnapshotView(
        state=run.state,
        saved=run.saved,
        expires_at=run.expires_at,
        last_replay_at=run.last_replay_at,
        counts=run.standing,
        objects=_by_object(run.snapshot_counts),
        replays=runs.replays_of(ledger, run.id) if run.last_replay_at else [],
    )


def _by_object(tallies: Tallies) -> dict[str, Counts]:
    return {object: Counts.of([tally]) for object, tally in tallies.items()}
