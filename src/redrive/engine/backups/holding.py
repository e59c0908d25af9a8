"""After a restore: holds each record that may have been written, or overtaken, since the backup.

An integration's first turn asks its targets. Until they have answered, it delivers nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from redrive.engine.flows import tracing
from redrive.engine.plans.route import Route
from redrive.engine.turn import Turn
from redrive.ledger import changes, cursors, gaps, groups, intents, key_files, queue, runs, schedules
from redrive.ledger.changes import Acting, Change
from redrive.ledger.fragments import listed, marks
from redrive.ledger.gaps import Gap
from redrive.ledger.groups import Group
from redrive.ledger.leases import Lease
from redrive.ledger.messages import Messages
from redrive.ledger.pieces import PIECE_RECORDS
from redrive.ledger.runs import StoredRun
from redrive.model import write_ids
from redrive.model.outcomes import Outcome, Outcomes
from redrive.model.refs import Part
from redrive.model.selection import RunFilter
from redrive.model.statuses import OPEN, REPLAYABLE, ErrorKind, RunStatus, SnapshotState, Status
from redrive.model.target import Target

HELD = Outcome("it may have been written or overtaken after the backup", kind=ErrorKind.IN_DOUBT)
_READ_AGAIN = Outcome("a run that the restored backup lacks may have delivered it", kind=ErrorKind.IN_DOUBT)

_WAITING = OPEN | {Status.PENDING}
_SENDABLE = _WAITING | REPLAYABLE
_RUNS_AT_ONCE = 500


def close_gap(turn: Turn, gap: Gap) -> None:
    """Raises RedriveError if the definition is broken or a target cannot be reached."""
    lease = turn.lease
    routes = turn.routes.known(gaps.objects(lease))
    # Every target is asked, since asking is what stops a stray write.
    ahead = [_may_be_ahead(lease, target, gap) for route in routes for target in route.targets()]
    cursors.forget_earlier_targets(lease)  # Those targets cannot be asked what they have had since.
    if not any(ahead):
        gaps.close(lease)
        return
    with lease.transaction():
        _drop_intents(turn)
        found = runs.find(lease.ledger, RunFilter(integration=lease.integration))
        while some := list(islice(found, _RUNS_AT_ONCE)):
            _hold_runs(lease, [run for run in some if run.origin <= gap.last_run])
        repeating = {route.object for route in routes if _would_repeat(lease, route)}
        for place in cursors.places(lease.ledger, lease.integration):
            if place.object not in repeating:  # A row may be as it was last seen, and differ in the target.
                cursors.save(lease, place, replace(cursors.get(lease.ledger, place), seen_by=None))
        gaps.close(lease, repeating)


def hold_capture(lease: Lease, run: int, parts: Iterable[Part]) -> None:
    changes.record(lease, [Change(part, _READ_AGAIN) for part in parts], {run: run})


def _may_be_ahead(lease: Lease, target: Target, gap: Gap) -> bool:
    series = write_ids.series_of(lease.ledger.id, lease.integration)
    strays = [id for identity, id in gap.strays if identity == target.identity()]
    latest = target.latest_turn(series, strays)
    return not gap.quiet if latest is None else latest >= gap.first_turn


def _would_repeat(lease: Lease, route: Route) -> bool:
    if route.source_kind != "schedule":
        return route.repeats_lost_runs()
    # Only a tick that is past can have been fired already.
    timer = schedules.timers(lease.ledger).get(lease.integration)
    is_overdue = timer is None or timer.due_at <= lease.ledger.clock()
    return is_overdue or bool(queue.waiting_to_capture(lease.ledger, lease.integration))


def _drop_intents(turn: Turn) -> None:
    """Their receipts may have been forgotten since, so a missing one would prove nothing."""
    for intent in intents.unsettled(turn.lease):
        if intent.tracing:
            tracing.end(turn, intent, Outcomes(dict.fromkeys(range(intent.rows), HELD)))
        key_files.settle(turn.lease, intent.id, ())
        intents.close(turn.lease, intent.id)


def _hold_runs(lease: Lease, some: Sequence[StoredRun]) -> None:
    ledger = lease.ledger
    origins = (run.id for run in some if run.state not in (None, SnapshotState.EXPIRED))
    sendable = f"origin in ({listed(origins)}) and live_count > 0 and status in ({marks(_SENDABLE)})"
    live = [
        each for each in groups.where(ledger, sendable, *_SENDABLE) if each.kind is not ErrorKind.IN_DOUBT
    ]
    for acting, together in _batches(live):
        said = Messages(ledger, together)
        changes.record(lease, [_held(group, said) for group in together], acting, "restore")
    unfinished = [
        run for run in some if run.has_records and run.status in (RunStatus.QUEUED, RunStatus.RUNNING)
    ]
    lists = groups.lists_of(ledger, (run.id for run in unfinished))
    for run in unfinished:
        # Even a replay that was allowed to repeat writes was not allowed to run twice.
        changes.withdraw(lease, run, groups.merge((group, group.numbers) for group in lists[run.id]))
    runs.update(
        lease, [run.id for run in unfinished if run.status is RunStatus.QUEUED], due_at=ledger.clock()
    )


def _batches(live: Sequence[Group]) -> Iterator[tuple[Acting, list[Group]]]:
    """Pending records are held by the run whose list they are on, and so come off it."""
    together: list[Group] = []
    records = 0
    for group in live:
        if group.status is Status.PENDING and group.run:
            yield {group.piece.run: group.run}, [group]
            continue
        together.append(group)
        if (records := records + len(group.live)) >= PIECE_RECORDS:
            yield {}, together
            together, records = [], 0
    yield {}, together


def _held(group: Group, said: Messages) -> Change:
    """Filtered, halted and dismissed records keep their status, and are in doubt if they are asked for."""
    messages = [f"{HELD.reason.capitalize()}. Its last error: {each}" for each in said.of(group, group.live)]
    outcome = HELD if group.status in _WAITING else HELD._replace(status=group.status)
    return Change(Part(group.piece, group.live), outcome, messages=messages)
