"""Ends runs, however they stopped, so that every record is accounted for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from redrive.engine import recovery
from redrive.engine.turn import Turn
from redrive.ledger import changes, erasure, groups, runs
from redrive.ledger.changes import Change
from redrive.model.errors import IntegrationError, RedriveError
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part
from redrive.model.statuses import ErrorKind, RunStatus, Status
from redrive.model.views import Counts

_NOT_REACHED = Outcome("the run stopped before this record", kind=ErrorKind.TEMPORARY, status=Status.SKIPPED)


@dataclass(frozen=True)
class Stop:
    status: RunStatus
    error: str | None


DIED = Stop(RunStatus.FAILED, "Its process died before the run ended.")


@contextmanager
def conducting(
    turn: Turn, started: Sequence[int], on_completion: Sequence[Callable[[], None]] = ()
) -> Iterator[None]:
    """Ends the runs after the block. An integration-level error is theirs to report; all else goes on up."""
    try:
        yield
    except BaseException as cause:
        recovery.settle_writes(turn)
        _end_all(turn, started, stop_for(turn, cause))
        if not isinstance(cause, IntegrationError | OSError):
            raise
    else:
        _end_all(turn, started, None, on_completion)


def stop_for(turn: Turn, cause: BaseException) -> Stop:
    if not isinstance(cause, Exception):
        return Stop(RunStatus.CANCELLED, None)
    known = isinstance(cause, RedriveError | OSError)
    return Stop(RunStatus.FAILED, turn.redact(str(cause) if known else f"A fault in Redrive: {cause!r}"))


def end(turn: Turn, run: int, stop: Stop | None, hooks: Sequence[Callable[[], None]] = ()) -> None:
    lease, ledger = turn.lease, turn.lease.ledger
    stored = runs.get(ledger, run)
    # Erasing comes first: once the run has ended, nothing would come back to finish it after a crash.
    if not stored.replay_of and stored.state is None:
        erasure.discard_capture(lease, run)
    elif not stored.saved:
        erasure.erase_values(lease, run)
    with lease.transaction():
        # A record that a replay did not reach keeps its status and its error.
        rest = [
            Change(Part(group.piece, group.numbers), _NOT_REACHED, binding=not stored.replay_of)
            for group in groups.made_by(ledger, run, [Status.PENDING])
        ]
        changes.record(lease, rest, {stored.origin: run})
        unresolved = Counts.of(runs.get(ledger, run).counts.values()).unresolved
        stop = stop or Stop(RunStatus.PARTIAL if unresolved else RunStatus.SUCCEEDED, None)
        runs.end(lease, run, stop.status, stop.error)
        for hook in hooks:
            hook()


def _end_all(
    turn: Turn, started: Sequence[int], stop: Stop | None, hooks: Sequence[Callable[[], None]] = ()
) -> None:
    """Of several replays, those that were through before the stop are not blamed for it."""
    live = [
        run for run in (runs.get(turn.lease.ledger, id) for id in started) if run.status is RunStatus.RUNNING
    ]
    stopped = [run for run in live if Counts.of(run.counts.values()).pending] or live[-1:]
    ids = {run.id for run in stopped}
    for run in live:
        end(turn, run.id, stop if run.id in ids else None, hooks)
