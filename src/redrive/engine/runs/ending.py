"""Ends runs, however they stopped, so that every record is accounted for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from redrive.engine.delivery import recovery
from redrive.engine.runs.stops import Halt, Stop
from redrive.engine.turn import Turn
from redrive.engine.unattended import autoreplay
from redrive.ledger import changes, erasure, groups, queue, runs
from redrive.ledger.changes import Change
from redrive.ledger.leases import Lease
from redrive.ledger.runs import StoredRun
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part
from redrive.model.statuses import ErrorKind, RunKind, RunStatus, Status

NOT_REACHED = Outcome("the run stopped before this record", kind=ErrorKind.TEMPORARY, status=Status.SKIPPED)

Hooks = Sequence[Callable[[], None]]


@contextmanager
def conducting(turn: Turn, started: Sequence[int], on_completion: Hooks = ()) -> Iterator[None]:
    """Ends the runs after the block. An integration-level error is theirs to report; all else goes on up."""
    try:
        yield
    except BaseException as cause:
        recovery.settle_writes(turn)
        _stop(turn, runs.still_running(turn.lease.ledger, started), Stop.because_of(cause, turn.redact))
        if not isinstance(cause, IntegrationError | OSError | Halt):
            raise
    else:
        end(turn, runs.still_running(turn.lease.ledger, started), None, on_completion)


def end(turn: Turn, ending: Sequence[StoredRun], stop: Stop | None, hooks: Hooks = ()) -> None:
    """A run that is through but for records in a delay is parked until the first of them is due."""
    lease = turn.lease
    delayed = {} if stop else {run.id: _delayed_until(turn, run) for run in ending if run.own.pending}
    # Erasing comes first: once a run has ended, nothing would come back to finish it after a crash.
    for run in ending:
        if not run.has_records:
            erasure.discard_capture(lease, run.id)
    unsaved = (run.id for run in ending if not run.saved and run.has_records and not delayed.get(run.id))
    erasure.erase_values(lease, *unsaved)
    with lease.transaction():
        well, badly = list[StoredRun](), list[StoredRun]()
        for run in ending:
            if until := delayed.get(run.id):
                _park(turn, run, until)
            else:
                (badly if stop or run.own.unresolved or run.own.pending else well).append(run)
        for run in badly:
            _skip_the_rest(lease, run)
            autoreplay.schedule(turn, run, stop)
        _finish(lease, well, RunStatus.SUCCEEDED)
        _finish(lease, badly, stop.status if stop else RunStatus.PARTIAL, stop.error if stop else None)
        for run in badly + [run for run in well if run.kind is RunKind.AUTOREPLAY]:
            autoreplay.notify(lease, run.id)
        for hook in hooks if ending else ():
            hook()


def hand_over(turn: Turn, run: StoredRun) -> None:
    """Leaves the rest of a run to the next worker."""
    if not run.has_records:
        erasure.discard_capture(turn.lease, run.id, for_good=False)
    queue.park(turn.lease, run.id, turn.lease.ledger.clock())


def _park(turn: Turn, run: StoredRun, until: datetime) -> None:
    """Its failed records do not wait for the others' delay, which may last for weeks."""
    queue.park(turn.lease, run.id, until)
    if run.own.failed:
        autoreplay.schedule(turn, run, None)
        autoreplay.notify(turn.lease, run.id)


def _skip_the_rest(lease: Lease, run: StoredRun) -> None:
    """A record that a replay did not reach keeps its status and its error."""
    if run.own.pending:
        rest = [
            Change(Part(group.piece, group.numbers), NOT_REACHED, binding=bool(group.live))
            for group in groups.made_by(lease.ledger, run.id, [Status.PENDING])
        ]
        changes.record(lease, rest, {run.origin: run.id})


def _finish(lease: Lease, ended: list[StoredRun], status: RunStatus, error: str | None = None) -> None:
    runs.update(
        lease, [run.id for run in ended], status=status, error=error, finished_at=lease.ledger.clock()
    )


def _stop(turn: Turn, running: list[StoredRun], stop: Stop) -> None:
    """Of several runs, those that were through before the stop are not blamed for it."""
    unfinished = [run for run in running if run.own.pending or not run.has_records] or running[-1:]
    stopped = {run.id for run in unfinished}
    end(turn, [run for run in running if run.id not in stopped], None)
    if stop.cancelled:
        for run in unfinished:
            if run.background and not run.cancelling:
                hand_over(turn, run)
    end(turn, runs.still_running(turn.lease.ledger, stopped), stop)


def _delayed_until(turn: Turn, run: StoredRun) -> datetime | None:
    pending = groups.made_by(turn.lease.ledger, run.id, [Status.PENDING])
    return min((group.due for group in pending if group.due), default=None)
