"""`cursor` and `reconcile`."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from redrive.engine import original, running
from redrive.engine.chores import take_turn
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.cursors.marks import Mark
from redrive.engine.ending import conducting
from redrive.engine.replication.repair import Repair, Survey, survey
from redrive.engine.replication.route import TableRoute
from redrive.engine.route import Intake, Routes, routes_of
from redrive.engine.turn import Turn
from redrive.history import runs as run_views
from redrive.ledger import cursors, runs
from redrive.ledger.cursors import Place, StoredCursor
from redrive.model.errors import IntegrationError, UsageError, suggest
from redrive.model.outcomes import quote
from redrive.model.source import DELETIONS, Tracking, tracking_of
from redrive.model.views import Run

_MOST_SURVEYS = 100
"""That are kept for a repair, since each is an open file. Any further objects are read twice."""


@dataclass(frozen=True)
class Cursor:
    object: str
    last_sync_time: str | None
    """An ISO 8601 time, a whole number or a tap's state. None where the next run reads everything."""
    side: str | None = None
    """Of a sync."""
    settable: bool = True
    """False for an object with no cursor column, which is compared in full."""


@dataclass(frozen=True)
class Compared:
    object: str
    missing: int
    """Rows that only the source has."""
    extra: int
    """Rows that only the target has."""
    different: int
    examples: list[str]
    """Some of their keys: `missing: id "4"`."""


@dataclass(frozen=True)
class Reconciliation:
    objects: list[Compared]
    """As they were before any repair."""
    run: Run | None = None
    """The repair, if one was asked for and there was anything to do."""


def show_cursors(context: Context, name: str, object: str | None = None) -> list[Cursor]:
    context.folder.require(name)
    with Connections(context.folder, dry_run=True) as connections:
        routes = routes_of(context.folder.definition(name), connections)
        return _shown(context, routes, _places(context, name, routes, object))


def move_cursor(context: Context, name: str, value: str | None, object: str | None = None) -> list[Cursor]:
    """The next run delivers all from there on, changed or not. None makes it read everything."""
    context.folder.require(name)
    with take_turn(context, name) as turn:
        places = _places(context, name, turn.routes, object)
        moves = {place: StoredCursor() for place in places}
        if value is not None:
            trackings = {place: _tracking(turn.routes, place) for place in places}
            if not (movable := [place for place in places if trackings[place].is_incremental]):
                raise UsageError(f"{object or name} has no cursor to set: it is compared in full.")
            moves = {
                place: _moved(cursors.get(context.ledger, place), place, trackings[place], value)
                for place in movable
            }
        with turn.lease.transaction():
            for place, cursor in moves.items():
                cursors.save(turn.lease, place, cursor)
        return _shown(context, turn.routes, places)


def _places(context: Context, name: str, routes: Routes, object: str | None) -> list[Place]:
    places = [place for place in cursors.places(context.ledger, name) if place.side != DELETIONS]
    places = [place for place in places if routes.get(place.object)]
    with suppress(IntegrationError):  # With the source gone, those that have been read are all that is known.
        declared = ((route.object, getattr(route, "cursor_sides", ())) for route in routes.all())
        places = [Place(name, each, side) for each, sides in declared for side in sides] or places
    if not places:
        raise UsageError(f"{name} has no cursor.")
    objects = dict.fromkeys(place.object for place in places)
    if object is not None and object not in objects:
        raise UsageError(f'{name} has no object "{object}" with a cursor.{suggest(object, objects)}')
    return [place for place in places if object in (None, place.object)]


def _shown(context: Context, routes: Routes, places: Sequence[Place]) -> list[Cursor]:
    shown = []
    for place in places:
        position, settable = cursors.get(context.ledger, place).position, True
        with suppress(IntegrationError):  # The source may be gone.
            settable = _tracking(routes, place).is_incremental
        shown.append(Cursor(place.object, position, place.side or None, settable))
    return shown


def _tracking(routes: Routes, place: Place) -> Tracking:
    """A route that does not show its source is taken to have a cursor column."""
    source = getattr(routes.get(place.object), "source", None)
    return tracking_of(source) if source and not place.side else Tracking(cursor="")


def _moved(cursor: StoredCursor, place: Place, tracking: Tracking, value: str) -> StoredCursor:
    if tracking.keeps_state:
        with suppress(ValueError, RecursionError):
            if isinstance(json.loads(value), dict):
                return StoredCursor(cursor.basis, value)
        raise UsageError(f"The cursor of {place.object} is its tap's state, so it must be a JSON object.")
    mark, old = Mark.parse(value), Mark.parse(cursor.position or "")
    if mark is None or (old and old.is_number != mark.is_number):
        wanted = {True: "a whole number", False: "a time such as 2031-08-05T13:00:00Z"}
        choices = wanted[old.is_number] if old else " or ".join(wanted.values())
        raise UsageError(f"The cursor of {place.object} must be {choices}, not {quote(value)}.")
    return StoredCursor(cursor.basis, str(mark))


def reconcile(context: Context, name: str, repair: bool) -> Reconciliation:
    context.folder.require(name)
    if context.folder.definition(name).settings.kind != "replication":
        raise UsageError(f"Only a replication can be reconciled, and {name} is not one.")
    if repair:
        running.require_runnable(context, name, None)
    with take_turn(context, name) as turn, ExitStack() as kept:
        compared, repairs = [], list[Repair]()
        for route in turn.routes.all():
            assert isinstance(route, TableRoute)
            with ExitStack() as files:
                found = (made := _surveyed(turn, route, files)).found
                compared.append(
                    Compared(
                        route.object,
                        len(found.missing),
                        len(found.extra),
                        len(found.different),
                        found.examples,
                    )
                )
                if repair and (
                    found.missing or found.different or (found.extra and route.replica.deletes != "ignore")
                ):
                    has_room = len(repairs) < _MOST_SURVEYS
                    repairs.append(Repair(turn, route, made if has_room else None))
                    if has_room:
                        kept.push(files.pop_all())
        if not repairs:
            return Reconciliation(compared)
        intake = Intake(turn.lease, runs.start(turn.lease, context.actor))
        with conducting(turn, [intake.run], intake.on_completion):
            original.carry_out(turn, intake, repairs)
    return Reconciliation(compared, run_views.get(context.ledger, intake.run))


def _surveyed(turn: Turn, route: TableRoute, files: ExitStack) -> Survey:
    try:
        return survey(turn, route, files)
    except IntegrationError as error:
        raise IntegrationError(turn.redact(str(error)), temporary=error.temporary) from None
