"""Gives records up. They stay saved, with their errors."""

from dataclasses import replace

from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.repairs import refusals, replay, scopes
from redrive.engine.repairs.scopes import Choice
from redrive.ledger import changes, lots
from redrive.ledger.changes import Change
from redrive.ledger.chosen import Chosen
from redrive.ledger.groups import Group
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part
from redrive.model.selection import Selection
from redrive.model.statuses import ErrorKind, Status
from redrive.model.views import Scope


def dismiss(context: Context, selection: Selection, dry_run: bool) -> Scope:
    ledger, made = context.ledger, []
    selection = replay.of_originals(ledger, selection)
    selection = replace(selection, statuses=selection.statuses - {Status.DISMISSED})
    if dry_run:
        chosen = Chosen(ledger, selection)
        return scopes.scope_of(_choose(chosen, own) for own in lots.by_integration(chosen).values())
    for name in replay.integrations_in(ledger, selection):
        with take_turn(context, name) as turn:
            chosen = replay.chosen_in(ledger, selection, name)
            made.append(choice := _choose(chosen, lots.of(chosen)))
            news = [Change(Part(group.piece, own), _dismissal(group)) for group, own in choice.groups()]
            changes.record(turn.lease, news, {}, context.actor)
    return scopes.scope_of(made)


def _choose(chosen: Chosen, own: list[lots.Lot]) -> Choice:
    choice = Choice(chosen)
    for lot in own:
        choice.add(lot, refusals.for_status(lot))
    return choice


def _dismissal(group: Group) -> Outcome:
    """It settles no doubt and no conflict: a replay must still ask for --in-doubt, and `resolve` finds it."""
    is_unsettled = group.kind in (ErrorKind.IN_DOUBT, ErrorKind.CONFLICT)
    return Outcome(kind=group.kind if is_unsettled else None, status=Status.DISMISSED)
