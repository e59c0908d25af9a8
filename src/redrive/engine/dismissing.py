"""Gives records up. They stay saved, with their errors."""

from redrive.engine import refusals, replay
from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.refusals import Choice
from redrive.ledger import changes, groups
from redrive.ledger.changes import Change
from redrive.ledger.groups import Group
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part
from redrive.model.selection import Selection
from redrive.model.statuses import ErrorKind, Status
from redrive.model.views import Scope


def dismiss(context: Context, selection: Selection, dry_run: bool) -> Scope:
    ledger, choices = context.ledger, []
    selection = replay.of_originals(ledger, selection)
    for name in replay.integrations_in(ledger, selection):
        with take_turn(context, name) as turn:
            choices.append(choice := Choice())
            news = []
            for run in replay.originals(ledger, selection, name):
                chosen = [
                    each
                    for each in groups.select(ledger, run, selection)
                    if each[0].status is not Status.DISMISSED
                ]
                judged = [(group, numbers, refusals.for_status(group)) for group, numbers in chosen]
                choice.add(run, judged)
                news += [
                    Change(Part(group.piece, numbers), _dismissal(group))
                    for group, numbers, refused in judged
                    if not refused
                ]
            if not dry_run:
                changes.record(turn.lease, news, {}, context.actor)
    return refusals.scope_of(choices)


def _dismissal(group: Group) -> Outcome:
    """It settles no doubt, so a later replay must still ask for --in-doubt."""
    return Outcome(kind=group.kind if group.kind is ErrorKind.IN_DOUBT else None, status=Status.DISMISSED)
