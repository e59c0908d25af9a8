"""A replay: the current definition applied to saved records. It never reads a source."""

from contextlib import suppress
from dataclasses import replace

from redrive.engine import ending, refusals
from redrive.engine.chores import take_turn
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.itinerary import Itinerary
from redrive.engine.original import checked
from redrive.engine.planner import Planner
from redrive.engine.refusals import Choice
from redrive.engine.route import routes_of
from redrive.engine.turn import Turn
from redrive.history import runs as run_views
from redrive.ledger import changes, runs
from redrive.ledger.changes import Acting, Change
from redrive.ledger.ledger import Ledger
from redrive.ledger.runs import StoredRun
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import DefinitionError, IntegrationError, Interrupted, RedriveError
from redrive.model.selection import Selection
from redrive.model.statuses import Status
from redrive.model.views import Counts, Replay, Scope


def scope(context: Context, selection: Selection, in_doubt: bool) -> Scope:
    choices = []
    for name in integrations_in(context.ledger, selection := of_originals(context.ledger, selection)):
        with Connections(context.folder, dry_run=True) as connections:
            routes = None
            with suppress(RedriveError):
                routes = routes_of(context.folder.definition(name), connections)
            choices.append(
                refusals.choose(
                    context, originals(context.ledger, selection, name), selection, routes, in_doubt
                )
            )
    return refusals.scope_of(choices)


def replay(context: Context, selection: Selection, in_doubt: bool) -> Replay:
    choices: list[Choice] = []
    started: list[int] = []
    names = integrations_in(context.ledger, selection := of_originals(context.ledger, selection))
    try:
        for name in names:
            # Among several, a broken file stops its own integration alone, whose runs say why.
            with suppress(*[DefinitionError] * (len(names) > 1)), take_turn(context, name) as turn:
                choices.append(choice := _choose(turn, selection, in_doubt))
                acting = _start(turn, choice)
                started += acting.values()
                with ending.conducting(turn, list(acting.values())):
                    if acting:
                        _carry_out(turn, choice, acting, in_doubt)
    except KeyboardInterrupt:
        raise Interrupted(_result(context, started, choices)) from None
    return _result(context, started, choices)


def of_originals(ledger: Ledger, selection: Selection) -> Selection:
    """With each replay that it names replaced by that replay's original."""
    ids = tuple(dict.fromkeys(runs.get(ledger, id).origin for id in selection.runs.ids))
    return replace(selection, runs=replace(selection.runs, ids=ids))


def integrations_in(ledger: Ledger, selection: Selection) -> list[str]:
    return sorted({run.integration for run in originals(ledger, selection)})


def originals(ledger: Ledger, selection: Selection, integration: str | None = None) -> list[StoredRun]:
    """The chosen runs that have a snapshot, oldest first."""
    chosen = replace(selection.runs, integration=integration or selection.runs.integration)
    return [run for run in runs.find(ledger, chosen) if run.state]


def _choose(turn: Turn, selection: Selection, in_doubt: bool) -> Choice:
    """Chosen under the lease, so that what another replay has just written is no longer among it."""
    routes = None
    with suppress(RedriveError):  # The replay's own run will report it.
        routes = turn.routes
    chosen = originals(turn.lease.ledger, selection, turn.lease.integration)
    return refusals.choose(turn.context, chosen, selection, routes, in_doubt)


def _start(turn: Turn, choice: Choice) -> dict[int, int]:
    with turn.lease.transaction():
        acting = {origin: runs.start(turn.lease, turn.context.actor, origin) for origin in choice.parts}
        listed = [
            Change.to(Status.PENDING, part, binding=False)
            for parts in choice.parts.values()
            for part in parts
        ]
        changes.record(turn.lease, listed, acting)
    return acting


def _carry_out(turn: Turn, choice: Choice, acting: Acting, in_doubt: bool) -> None:
    snapshots = {origin: Snapshot.of_run(turn.lease.ledger, origin) for origin in acting}
    objects = dict.fromkeys(object for of_run in snapshots.values() for object in of_run)
    routes = checked(turn, acting.values(), list(filter(None, map(turn.routes.get, objects))))
    planner, fit = Planner(), {}
    for origin, parts in choice.parts.items():
        chosen = {part.piece.object for part in parts}
        own = [(route, snapshots[origin][route.object]) for route in routes if route.object in chosen]
        try:
            for each in own:
                planner.prepare_targets(*each)
            notes = [note for each in own for plan in planner.check(*each) for note in plan.notes]
        except IntegrationError as error:
            # One snapshot that the definition no longer fits does not hold up the others.
            ending.end(turn, acting[origin], ending.stop_for(turn, error))
        else:
            runs.annotate(turn.lease, acting[origin], map(turn.redact, notes))
            fit[origin] = parts
    Itinerary(turn, routes, planner, acting, in_doubt).deliver(fit)


def _result(context: Context, started: list[int], choices: list[Choice]) -> Replay:
    ran, chosen = [run_views.get(context.ledger, run) for run in started], refusals.scope_of(choices)
    return Replay(ran, Counts.of(vars(run.counts) for run in ran), chosen.refused, chosen.warnings)
