"""A replay: the current definition applied to saved records. It never reads a source."""

from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from redrive.engine import ending, refusals, superseding
from redrive.engine.chores import take_turn
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.delivery import Delivery
from redrive.engine.original import allowance, checked_routes
from redrive.engine.plan import Plan
from redrive.engine.refusals import Choice
from redrive.engine.tasks import Route, routes_of
from redrive.engine.turn import Turn
from redrive.history import runs as run_views
from redrive.ledger import changes, runs
from redrive.ledger.changes import Acting, Change
from redrive.ledger.ledger import Ledger
from redrive.ledger.runs import StoredRun
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import DefinitionError, IntegrationError, Interrupted, RedriveError
from redrive.model.refs import Part
from redrive.model.selection import Selection
from redrive.model.statuses import Status
from redrive.model.types import Form
from redrive.model.views import Counts, Replay, Scope

_Leg = tuple[Plan, Snapshot, Part]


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
    ledger, routes = turn.lease.ledger, checked_routes(turn, acting.values())
    plans: dict[object, Plan] = {}
    legs: list[_Leg] = []
    for origin, parts in choice.parts.items():
        try:
            legs += (own := _legs(routes, Snapshot.of_run(ledger, origin), parts, plans))
        except IntegrationError as error:
            # One snapshot that the definition no longer fits does not hold up the others.
            ending.end(turn, acting[origin], ending.stop_for(turn, error))
        else:
            runs.annotate(turn.lease, acting[origin], (note for plan, _, _ in own for note in plan.notes))
    captured = sum(Counts.of(runs.get(ledger, origin).snapshot_counts.values()).total for origin in acting)
    delivery = Delivery(turn, acting, choice.records, allowance(turn, captured), in_doubt)
    for _, stretch in groupby(legs, key=lambda leg: id(leg[0])):
        together = list(stretch)
        delivery.deliver(together[0][0], [(snapshot, part) for _, snapshot, part in together])
    for route in routes:
        superseding.sweep(turn, route)


def _legs(
    routes: list[Route], snapshots: dict[str, Snapshot], parts: list[Part], plans: dict[object, Plan]
) -> list[_Leg]:
    """One run's records in delivery order. Runs that can share a plan do, and then share batches."""
    legs: list[_Leg] = []
    for route in routes:
        if own := [part for part in parts if part.piece.object == route.object]:
            snapshot = snapshots[route.object]
            # How cells are read is decided from their whole snapshot, so their plan is that run's own.
            has_cells = any(field.form in (Form.CELL, Form.SHEET) for field in snapshot.fields)
            layout = (route.object, snapshot.fields, has_cells and snapshot.run)
            if layout not in plans:
                route.create_target(snapshot)
                plans[layout] = route.plan(snapshot)
            legs += [(plans[layout], snapshot, part) for part in own]
    return legs


def _result(context: Context, started: list[int], choices: list[Choice]) -> Replay:
    ran, chosen = [run_views.get(context.ledger, run) for run in started], refusals.scope_of(choices)
    return Replay(ran, Counts.of(vars(run.counts) for run in ran), chosen.refused, chosen.warnings)
