"""Autoreplay's rules: which errors start it, when it tries again, and when it gives up and tells someone."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from pyroaring import BitMap

from redrive.definitions.options import Autoreplay
from redrive.engine.runs.stops import Stop
from redrive.engine.turn import Turn
from redrive.ledger import changes, groups, leases, outbox, queue, runs
from redrive.ledger.changes import Change
from redrive.ledger.groups import Group
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.messages import Messages
from redrive.ledger.runs import StoredRun
from redrive.model.errors import RedriveError
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part
from redrive.model.statuses import UNRESOLVED, AutoreplaySwitch, ErrorKind, RunKind, RunStatus, Status
from redrive.model.views import Counts


def is_switched_on(turn: Turn) -> bool:
    """Asked when an error first occurs and when an attempt is due, and at no other time."""
    ledger, name = turn.lease.ledger, turn.lease.integration
    switch = queue.autoreplay_switch(ledger)
    if (
        switch is AutoreplaySwitch.OFF
        or name not in turn.context.folder.files
        or not leases.is_enabled(ledger, name)
    ):
        return False
    asked = _setting(turn)
    return switch is AutoreplaySwitch.ON if asked is None else asked is not False


def schedule(turn: Turn, run: StoredRun, stop: Stop | None) -> None:
    """Takes over what an ending run leaves unresolved, where that may pass later."""
    lease, ledger = turn.lease, turn.lease.ledger
    setting = _setting(turn)
    rules = setting if isinstance(setting, Autoreplay) else Autoreplay()
    serves = run.kind is RunKind.AUTOREPLAY or is_switched_on(turn)
    goes_on = serves and run.saved and run.attempt < len(rules.schedule) and not (stop and stop.cancelled)
    due = ledger.clock() + rules.schedule[run.attempt] if goes_on else None
    outage = bool(stop and stop.temporary)
    if _captured_nothing(run):
        # Runs that fail one after another, as a schedule's do in an outage, share one series of attempts.
        if outage and due and not queue.with_retry(lease):
            runs.update(lease, [run.id], retry_at=due)
        return
    if due:
        left = groups.made_by(ledger, run.id, UNRESOLVED)
        changes.schedule(lease, run, [g for g in left if g.live and _may_pass(g, rules, outage)], due)
    if run.kind is RunKind.AUTOREPLAY:
        restate(lease, _unreached(ledger, run), due if outage else None, run.attempt + 1)


def _captured_nothing(run: StoredRun) -> bool:
    """Whether it is an original run that ended with no snapshot, so that only a new run can mend it."""
    return run.origin == run.id and run.state is None


def _may_pass(group: Group, rules: Autoreplay, outage: bool) -> bool:
    temporary = group.kind is ErrorKind.TEMPORARY
    if group.status is Status.SKIPPED:
        return temporary and outage
    return temporary or (group.kind is ErrorKind.DATA and rules.errors == "all")


def _unreached(ledger: Ledger, attempt: StoredRun) -> list[tuple[Group, BitMap]]:
    """The scheduled records that an attempt stopped short of. They still have their old time."""
    skipped = dict(groups.merge((g, g.numbers) for g in groups.made_by(ledger, attempt.id, [Status.SKIPPED])))
    waiting = groups.live(ledger, attempt.origin, [Status.SCHEDULED])
    shares = ((g, g.live & skipped.get(g.piece, BitMap())) for g in waiting if g.run != attempt.id)
    return [(group, numbers) for group, numbers in shares if numbers]


def restate(
    lease: Lease,
    scheduled: Iterable[tuple[Group, BitMap]],
    due: datetime | None,
    attempt: int = 0,
    actor: str | None = None,
) -> None:
    """Scheduled records get a new time, or with None become what they were. They keep their errors."""
    news = []
    for group, numbers in scheduled:
        assert group.was
        status = Status.SCHEDULED if due else group.was
        outcome = Outcome(group.reason or "", column=group.column, kind=group.kind, status=status, due=due)
        messages = Messages(lease.ledger, [group]).of(group, numbers)
        news.append(
            Change(Part(group.piece, numbers), outcome, group.step, messages, was=group.was, attempt=attempt)
        )
    changes.record(lease, news, {}, actor)


def notify(lease: Lease, run: int) -> None:
    """Called when a run ends or its schedule is cancelled. Nobody is told while attempts remain."""
    ended = runs.get(lease.ledger, run)
    original = runs.get(lease.ledger, ended.origin)
    went_wrong = ended.status in (RunStatus.FAILED, RunStatus.PARTIAL)
    if _captured_nothing(ended):
        if went_wrong and not queue.with_retry(lease):
            outbox.add(lease, run)
        return
    left = Counts.of(original.snapshot_counts.values())
    if ended.status is RunStatus.PARTIAL and not (ended.own.failed or ended.own.skipped):
        went_wrong = False  # Autoreplay took all of its errors, and may have told of them during a delay.
    if left.scheduled:
        runs.update(lease, [original.id], holds_notice=True)
    elif went_wrong or (original.holds_notice and left.unresolved):
        outbox.add(lease, run)
    if original.holds_notice and not left.scheduled:
        runs.update(lease, [original.id], holds_notice=False)


def _setting(turn: Turn) -> bool | Autoreplay | None:
    with suppress(RedriveError):
        return turn.definition.settings.autoreplay
    return True  # A broken file switches nothing off: the attempt itself will say what is wrong.
