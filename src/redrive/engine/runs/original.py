"""An original run: check, capture everything, check again against what was captured, deliver."""

from collections.abc import Iterable, Sequence

from pyroaring import BitMap

from redrive.engine.backups import old_copies
from redrive.engine.delivery.itinerary import Itinerary
from redrive.engine.destinations import Directory
from redrive.engine.notices import recipients
from redrive.engine.plans.planner import Planner
from redrive.engine.plans.route import Intake, Route, in_delivery_order
from redrive.engine.runs import repeats
from redrive.engine.runs.ending import conducting
from redrive.engine.turn import Turn
from redrive.ledger import ages, destinations, gaps, queue, runs
from redrive.ledger.pieces import Recorder
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError
from redrive.model.progress import Progress
from redrive.model.refs import Part


def conduct(turn: Turn, intake: Intake) -> None:
    with conducting(turn, [intake.run], intake.on_completion):
        carry_out(turn, intake, turn.routes.all())


def checked(turn: Turn, started: Iterable[int], routes: Sequence[Route]) -> list[Route]:
    """In delivery order, with every target reached. The runs learn which revision they use."""
    definition = turn.definition
    owner, apps = definition.settings.owner, turn.connections.apps
    with turn.lease.transaction():
        described = runs.description(turn.lease, definition.text, owner, definition.folder, apps)
        runs.update(turn.lease, started, **described)
    if not turn.context.dry_run:
        recipients.require(turn.context.folder, definition.settings)
    if turn.unanswered:
        message = "Its targets have yet to say what was written after the backup that was restored."
        raise IntegrationError(f"{message} {turn.unanswered}", temporary=True)
    for route in routes:
        route.check_targets()
    old_copies.require_current(turn, routes)
    return in_delivery_order(routes)


def carry_out(turn: Turn, intake: Intake, routes: Sequence[Route]) -> None:
    lease, run, planner = turn.lease, intake.run, Planner()
    routes = checked(turn, [run], routes)
    directory = Directory.of(lease)
    intake.targets |= {route.object: directory.find(route) for route in routes}
    recorder = _capture(turn, intake, routes)
    snapshots = Snapshot.of_run(lease.ledger, run)
    # A source that had nothing new to read may not even know its fields.
    known = [(route, snapshot) for route in routes if (snapshot := snapshots[route.object]).fields]
    for route, snapshot in known:
        for plan in planner.check(route, snapshot):
            if not (intake.again or route.allows_repeats):
                intake.notes += repeats.check(lease, plan, snapshot, intake.targets[route.object])
    for route, snapshot in known:
        planner.prepare_targets(route, snapshot)
    intake.notes += [note for each in known for plan in planner.check(*each) for note in plan.notes]
    for route in routes:
        directory.find(route, create=True)
    replays = turn.definition.settings.replays
    with lease.transaction():
        expires_at = runs.get(lease.ledger, run).started_at + replays.retention
        recorder.commit(expires_at, replays.enabled)
        for object, targets in intake.targets.items():
            destinations.assign(lease, object, [run], targets)
        runs.annotate(lease, run, map(turn.redact, intake.notes), intake.passed_over)
        # This run has got through, so earlier ones that could not need not be run again.
        runs.update(lease, [each.id for each in queue.with_retry(lease)], retry_at=None)
        for hook in intake.on_capture:
            hook()
        held = _hold_if_restored(intake, recorder, routes)
    parts = [
        Part(piece, left)
        for route in routes
        if route.object not in held
        for piece, numbers in recorder.parts(route.object)
        if (left := numbers - intake.held.get(route.object, BitMap()))
    ]
    Itinerary(turn, routes, planner, {run: run}).deliver({run: snapshots}, {run: parts})


def _hold_if_restored(intake: Intake, recorder: Recorder, routes: Sequence[Route]) -> set[str]:
    """The objects whose records are in doubt, because this is their first capture since a restore."""
    doubted = set(gaps.take_doubted_captures(intake.lease)).intersection(route.object for route in routes)
    if intake.again or not doubted:
        return set()
    from redrive.engine.backups.holding import hold_capture

    hold_capture(intake.lease, intake.run, (part for object in doubted for part in recorder.parts(object)))
    return doubted


def _capture(turn: Turn, intake: Intake, routes: Sequence[Route]) -> Recorder:
    ages.begin_capture(turn.lease, intake.run)
    with Recorder(turn.lease, intake.run) as recorder:
        for route in routes:
            recorder.open(route.object, route.source_kind)
            turn.context.watch(Progress("capturing", route.object, recorder.records()))
            for piece in route.read(intake):
                recorder.add(route.object, piece)
                turn.context.watch(Progress("capturing", route.object, recorder.records()))
    recorder.flush()
    return recorder
