"""What a worker does with an integration's turn: its queued runs, and Autoreplay's attempts."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.plans.route import Intake
from redrive.engine.runs import ending, original, pending
from redrive.engine.runs.stops import Stop
from redrive.engine.turn import Turn
from redrive.engine.unattended import autoreplay
from redrive.ledger import groups, leases, queue, runs
from redrive.ledger.ledger import Ledger
from redrive.ledger.runs import StoredRun
from redrive.model.errors import UsageError
from redrive.model.refs import Part
from redrive.model.statuses import RunKind, RunStatus, Status


def unattended(ledger: Ledger) -> list[str]:
    """The integrations that have work due, and whose turn nobody has."""
    due = queue.due_integrations(ledger)
    return sorted(due.keys() - leases.held(ledger)) if due else []


def work(context: Context, name: str) -> list[int]:
    """One round of each kind of due work, so that the next sees the definition afresh. Returns its runs."""
    if context.passes_by(name):
        return []
    with suppress(leases.BusyError), take_turn(context, name, wait=False) as turn:
        return [*take_queued(turn), *_retry(turn), *_attempt(turn)]
    return []


def take_queued(turn: Turn, *, events_only: bool = False) -> list[int]:
    if not leases.is_enabled(turn.lease.ledger, turn.lease.integration):
        return []
    due = queue.due_runs(turn.lease, pending.ROUND, events_only=events_only)
    for has_records, neighbours in groupby(due, key=lambda run: run.has_records):
        listed = list(neighbours)
        for together in pending.rounds(turn, listed) if has_records else ([run] for run in listed):
            if turn.context.stopping():
                break
            runs.update(turn.lease, [run.id for run in together], status=RunStatus.RUNNING)
            if wanted := _without_cancelled(turn, together):
                _carry_out(turn, wanted)
    # Events that came after a long replay would otherwise wait for the last of its runs.
    behind = take_queued(turn, events_only=True) if any(run.replay_of for run in due) else []
    return [run.id for run in due] + behind


def _without_cancelled(turn: Turn, together: Sequence[StoredRun]) -> Sequence[StoredRun]:
    """Ends those that were cancelled while they waited, before any of their records is sent."""
    if not queue.is_cancelling(turn.lease):
        return together
    current = runs.get_many(turn.lease.ledger, [run.id for run in together])
    cancelled = {run.id: run for run in current if run.cancelling}
    ending.end(turn, list(cancelled.values()), Stop())
    return [run for run in together if run.id not in cancelled]


def _retry(turn: Turn) -> list[int]:
    """Runs again what failed before delivery."""
    lease, started = turn.lease, []
    for failed in queue.with_retry(lease):
        assert failed.retry_at
        if failed.retry_at > lease.ledger.clock() or turn.context.stopping():
            continue
        with lease.transaction():
            runs.update(lease, [failed.id], retry_at=None)
            if failed.cancelling or not autoreplay.is_switched_on(turn):
                autoreplay.notify(lease, failed.id)
                continue
            started.append(
                runs.start(lease, "autoreplay", again=failed.again, **_as_attempt(failed.attempt + 1))
            )
        _carry_out(turn, runs.get_many(lease.ledger, started[-1:]))
    return started


def _attempt(turn: Turn) -> list[int]:
    lease, ledger, started = turn.lease, turn.lease.ledger, []
    if turn.context.stopping() or not (originals := queue.with_due_attempts(lease, pending.ROUND)):
        return []
    switched_on, now = autoreplay.is_switched_on(turn), ledger.clock()
    by_attempt: defaultdict[int, dict[int, list[Part]]] = defaultdict(dict)
    with lease.transaction():
        for run in originals:
            due = [
                group
                for group in groups.live(ledger, run.id, [Status.SCHEDULED])
                if group.due and group.due <= now
            ]
            if not switched_on:
                autoreplay.restate(lease, [(group, group.live) for group in due], None)
                autoreplay.notify(lease, run.id)
                continue
            for attempt in {group.attempt for group in due}:
                by_attempt[attempt][run.id] = groups.merge(
                    (group, group.live) for group in due if group.attempt == attempt
                )
        # A later attempt is of older records.
        for attempt, chosen in sorted(by_attempt.items(), reverse=True):
            started += pending.start_replays(lease, "autoreplay", chosen, **_as_attempt(attempt))
    for together in pending.rounds(turn, runs.get_many(ledger, started)):
        _carry_out(turn, together)
    return started


def _as_attempt(attempt: int) -> dict[str, object]:
    return {"kind": RunKind.AUTOREPLAY, "attempt": attempt, "background": True}


def _carry_out(turn: Turn, together: Sequence[StoredRun]) -> None:
    # A broken or missing file has failed the runs, and they say so. A worker has nobody else to tell.
    with suppress(UsageError):
        if together[0].has_records:
            pending.proceed(turn, together)
        else:
            original.conduct(turn, Intake(turn.lease, together[0].id, together[0].again))
