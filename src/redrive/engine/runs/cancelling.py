"""`cancel` stops runs and takes scheduled records back from Autoreplay. `purge` also erases the snapshot."""

from dataclasses import replace
from itertools import groupby

from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.runs import ending
from redrive.engine.runs.stops import Stop
from redrive.engine.turn import Turn
from redrive.engine.unattended import autoreplay
from redrive.history import runs as run_views
from redrive.ledger import erasure, queue, runs
from redrive.ledger.chosen import Chosen
from redrive.ledger.leases import BusyError
from redrive.ledger.runs import StoredRun
from redrive.model.errors import UsageError
from redrive.model.selection import RunFilter, Selection
from redrive.model.statuses import RunStatus, Status
from redrive.model.views import Cancelled, Run

_UNFINISHED = (RunStatus.QUEUED, RunStatus.RUNNING)


def cancel(context: Context, selection: Selection) -> Cancelled:
    """Whole runs are stopped only by a selection that does not pick among their records.

    A caller of little patience does not wait for a busy integration, whose worker then ends the runs.
    """
    ledger, picks = context.ledger, selection.object or selection.cause or selection.records
    whole = not picks and Status.PENDING in selection.statuses
    chosen = list(runs.find(ledger, selection.runs))
    stopping = [run for run in chosen if whole and (run.status in _UNFINISHED or run.retry_at)]
    for run in stopping:
        queue.ask_to_cancel(ledger, run.id)
    origins = tuple({run.origin for run in chosen})
    scheduled = [run for run in runs.get_many(ledger, origins) if run.standing.scheduled]
    released = 0
    for name in sorted({run.integration for run in stopping + scheduled}):
        releases = any(run.integration == name for run in scheduled)
        try:
            with take_turn(context, name, wait=releases or context.patience is None) as turn:
                for run in stopping:
                    if run.integration == name:
                        _stop(turn, runs.get(ledger, run.id))
                if releases:
                    released += _release(turn, replace(selection, runs=RunFilter(origins, integration=name)))
        except BusyError:
            if releases:
                raise
    return Cancelled([run.id for run in stopping], released)


def purge(context: Context, run: int) -> Run:
    """Erases a snapshot now. Whatever was still to be done with it is cancelled first."""
    stored = runs.get(context.ledger, run)
    if stored.replay_of:
        raise UsageError(
            f"Run {run} is a replay and has no snapshot. Its original is run {stored.replay_of}."
        )
    with take_turn(context, stored.integration) as turn:
        for each in runs.get_many(context.ledger, [run, *runs.replays_of(context.ledger, [run])[run]]):
            _stop(turn, each)
        _release(turn, Selection(RunFilter((run,))))
        erasure.erase(turn.lease, run)
    return run_views.get(context.ledger, run)


def _stop(turn: Turn, run: StoredRun) -> None:
    if run.status is RunStatus.QUEUED:
        ending.end(turn, [run], Stop())
    elif run.retry_at:
        with turn.lease.transaction():
            runs.update(turn.lease, [run.id], retry_at=None)
            autoreplay.notify(turn.lease, run.id)


def _release(turn: Turn, selection: Selection) -> int:
    lease = turn.lease
    scheduled = Chosen(lease.ledger, replace(selection, statuses=frozenset({Status.SCHEDULED}))).groups()
    scheduled.sort(key=lambda each: each[0].piece.run)
    for origin, own in groupby(scheduled, lambda each: each[0].piece.run):
        with lease.transaction():
            autoreplay.restate(lease, own, None, actor=turn.context.actor)
            autoreplay.notify(lease, origin)
    return sum(len(numbers) for _, numbers in scheduled)
