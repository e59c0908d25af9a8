"""Runs, with their snapshots."""

from collections.abc import Iterator, Sequence
from itertools import islice

from redrive.history import paging
from redrive.ledger import queue, runs
from redrive.ledger.ledger import Ledger
from redrive.ledger.runs import StoredRun, Tallies
from redrive.model.selection import RunFilter
from redrive.model.statuses import RunStatus
from redrive.model.views import Counts, Page, Run, SnapshotView

_AT_ONCE = 200
_LAST_REPLAYS = 100


def get(ledger: Ledger, run: int) -> Run:
    return _views(ledger, [runs.get(ledger, run)])[0]


def get_many(ledger: Ledger, ids: Sequence[int]) -> list[Run]:
    return _views(ledger, runs.get_many(ledger, ids))


def latest(ledger: Ledger, integration: str) -> Run | None:
    found = runs.page(ledger, RunFilter(integration=integration), paging.before(None), 1, newest_first=True)
    return next(iter(_views(ledger, found)), None)


def find(ledger: Ledger, chosen: RunFilter, limit: int | None) -> Iterator[Run]:
    found = islice(runs.find(ledger, chosen, newest_first=True), limit)
    return (view for some in iter(lambda: list(islice(found, _AT_ONCE)), []) for view in _views(ledger, some))


def page(ledger: Ledger, chosen: RunFilter, after: str | None, limit: int) -> Page[Run]:
    found = runs.page(ledger, chosen, paging.before(after), paging.checked(limit) + 1, newest_first=True)
    following = paging.mark(found[limit - 1].id) if len(found) > limit else None
    total = runs.count(ledger, chosen) if after or following else len(found)
    return Page(_views(ledger, found[:limit]), following, total)


def _views(ledger: Ledger, stored: list[StoredRun]) -> list[Run]:
    others = runs.get_many(ledger, [run.replay_of for run in stored if run.replay_of])
    originals = {run.id: run for run in stored + others if not run.replay_of}
    replays = runs.replays_of(ledger, originals)
    return [_view(ledger, run, originals[run.origin], replays[run.origin]) for run in stored]


def _view(ledger: Ledger, run: StoredRun, original: StoredRun, replays: list[int]) -> Run:
    attempt = queue.next_attempt(ledger, original.id) if original.standing.scheduled else run.retry_at
    return Run(
        id=run.id,
        integration=run.integration,
        kind=run.kind,
        replay_of=run.replay_of,
        status=run.status,
        error=run.error,
        started_at=run.started_at,
        finished_at=run.finished_at,
        started_by=run.started_by,
        owner=run.owner,
        folder=run.folder,
        job=run.job,
        revision=run.revision,
        notes=list(run.notes),
        passed_over=list(run.passed_over),
        counts=run.own,
        objects=_by_object(run.counts, run.own),
        snapshot=_snapshot(original, replays),
        next_attempt_at=run.due_at if run.status is RunStatus.QUEUED else attempt,
        cancelling=run.cancelling and not run.finished_at,
    )


def _snapshot(run: StoredRun, replays: list[int]) -> SnapshotView | None:
    if not (run.state and run.expires_at):
        return None
    return SnapshotView(
        state=run.state,
        saved=run.saved,
        expires_at=run.expires_at,
        last_replay_at=run.last_replay_at,
        counts=run.standing,
        objects=_by_object(run.snapshot_counts, run.standing),
        replays=replays[-_LAST_REPLAYS:],
        replay_count=len(replays),
    )


def _by_object(tallies: Tallies, whole: Counts) -> dict[str, Counts]:
    return {object: whole if len(tallies) == 1 else Counts.of([tally]) for object, tally in tallies.items()}
