"""An original run: check, capture everything, check again against what was captured, deliver."""

from collections.abc import Iterable

from redrive.engine import repeats, superseding
from redrive.engine.allowance import Allowance
from redrive.engine.capture import Captured, Capturer
from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.delivery import Delivery
from redrive.engine.ending import conducting
from redrive.engine.flight import Work
from redrive.engine.order import in_delivery_order
from redrive.engine.tasks import Route
from redrive.engine.turn import Turn
from redrive.history import runs as run_views
from redrive.ledger import files, leases, runs
from redrive.ledger.pieces import Recorder
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import Interrupted, UsageError
from redrive.model.views import Run


def run(context: Context, name: str, again: bool) -> Run:
    context.folder.require(name)
    if not leases.is_enabled(context.ledger, name):
        raise UsageError(f"{name} is off. Switch it on with: redrive on {name}")
    with take_turn(context, name) as turn:
        id = runs.start(turn.lease, context.actor)
        try:
            with conducting(turn, [id]):
                _carry_out(turn, id, again)
        except KeyboardInterrupt:
            raise Interrupted(run_views.get(context.ledger, id)) from None
    return run_views.get(context.ledger, id)


def checked_routes(turn: Turn, started: Iterable[int]) -> list[Route]:
    """In delivery order, with every target reached. The runs learn which revision they use."""
    definition, routes = turn.definition, turn.routes.values()
    owner, apps = definition.settings.owner, turn.connections.apps
    runs.describe(turn.lease, started, definition.text, owner, definition.folder, apps)
    for route in routes:
        route.check()
    return in_delivery_order(routes)


def allowance(turn: Turn, records: int) -> Allowance:
    limit = turn.definition.settings.max_failures
    return Allowance(limit.of(records) if limit else None)


def _carry_out(turn: Turn, run: int, again: bool) -> None:
    lease, replays = turn.lease, turn.definition.settings.replays
    routes, captured = checked_routes(turn, [run]), Captured()
    with Recorder(lease, run) as recorder:
        for route in routes:
            Capturer(turn, recorder, run, route, captured).capture(again)
        recorder.flush()
    snapshots = Snapshot.of_run(lease.ledger, run)
    routes = [route for route in routes if snapshots[route.object].fields]
    work: dict[str, Work] = {
        name: [(of, part) for part in recorder.parts(name)] for name, of in snapshots.items()
    }
    plans = {route: route.plan(snapshots[route.object]) for route in routes}
    for route, plan in plans.items():
        if not (again or route.allows_repeats):
            captured.notes += repeats.check(lease, plan, work[route.object])
    for route in routes:
        if route.create_target(snapshots[route.object]):
            plans[route] = route.plan(snapshots[route.object])
        captured.notes += plans[route].notes
    with lease.transaction():
        recorder.commit(runs.get(lease.ledger, run).started_at + replays.retention, replays.enabled)
        files.add(lease, captured.files)
        runs.annotate(lease, run, map(turn.redact, captured.notes), captured.passed_over)
    delivery = Delivery(turn, {run: run}, recorder.records(), allowance(turn, recorder.records()))
    for route, plan in plans.items():
        delivery.deliver(plan, work[route.object])
        superseding.sweep(turn, route)
