"""`cursor`: showing, setting and resetting LastSyncTime."""

import json
from collections.abc import Sequence
from contextlib import suppress

from redrive.engine.chores import take_turn
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.cursors.marks import Mark
from redrive.engine.plans.route import Routes, routes_of
from redrive.ledger import cursors
from redrive.ledger.cursors import Place, StoredCursor
from redrive.model.errors import IntegrationError, UsageError, suggest
from redrive.model.outcomes import quote
from redrive.model.replicas import Cursor
from redrive.model.source import DELETIONS, Tracking, tracking_of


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
        declared = ((route.object, route.cursor_sides) for route in routes.all())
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
                return StoredCursor(cursor.basis, value, purpose=cursor.purpose)
        raise UsageError(f"The cursor of {place.object} is its tap's state, so it must be a JSON object.")
    mark, old = Mark.parse(value), Mark.parse(cursor.position or "")
    if mark is None or (old and old.is_number != mark.is_number):
        wanted = {True: "a whole number", False: "a time such as 2031-08-05T13:00:00Z"}
        choices = wanted[old.is_number] if old else " or ".join(wanted.values())
        raise UsageError(f"The cursor of {place.object} must be {choices}, not {quote(value)}.")
    return StoredCursor(cursor.basis, str(mark), purpose=cursor.purpose)
