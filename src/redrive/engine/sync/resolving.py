"""`resolve`: a replay of records in conflict, in which one side wins."""

from collections.abc import Iterator

from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.repairs import replay, scopes
from redrive.engine.repairs.refusals import Consent
from redrive.engine.repairs.scopes import Choice
from redrive.engine.runs import pending
from redrive.engine.sync import records
from redrive.engine.sync.pairs import PairRoute
from redrive.engine.turn import Turn
from redrive.ledger import groups, jobs, lots
from redrive.ledger.chosen import Chosen
from redrive.ledger.pasts import Past
from redrive.model.errors import Interrupted, UsageError
from redrive.model.refs import Part
from redrive.model.selection import Selection
from redrive.model.statuses import ErrorKind
from redrive.model.views import Replay


def resolve(context: Context, selection: Selection, keep: str) -> Replay:
    ledger, made = context.ledger, list[Choice]()
    selection = replay.of_originals(ledger, selection)
    names = list(_syncs_in(context, selection))
    job, _ = jobs.start(ledger, context.actor)
    try:
        for name in names:
            with take_turn(context, name) as turn:
                found = _conflicts(chosen := replay.chosen_in(ledger, selection, name))
                past = Past(ledger, lots.runs_in(found))
                made.append(choice := scopes.choose(context, chosen, found, past, turn.routes, Consent()))
                parts = groups.by_run(_with_counterparts(turn, choice.parts(), keep))
                replay.carry_out(turn, pending.start_replays(turn.lease, context.actor, parts, job=job))
    except KeyboardInterrupt:
        raise Interrupted(replay.result(ledger, job, made)) from None
    return replay.result(ledger, job, made)


def _syncs_in(context: Context, selection: Selection) -> Iterator[str]:
    """Those that have a conflict among the chosen records."""
    for name in sorted({lot.integration for lot in _conflicts(Chosen(context.ledger, selection))}):
        if context.folder.definition(name).settings.kind == "sync":
            yield name
        elif selection.runs.ids:
            raise UsageError(f"Only a sync's conflicts can be resolved, and {name} is not a sync.")


def _conflicts(chosen: Chosen) -> list[lots.Lot]:
    return [lot for lot in lots.of(chosen) if lot.kind is ErrorKind.CONFLICT]


def _with_counterparts(turn: Turn, chosen: list[Part], keep: str) -> list[Part]:
    for route in turn.routes.all():
        if isinstance(route, PairRoute) and any(part.piece.object == route.object for part in chosen):
            route.keep = keep
            chosen += _counterparts(turn, route, chosen)
    return groups.merge_parts(chosen)


def _counterparts(turn: Turn, route: PairRoute, chosen: list[Part]) -> list[Part]:
    """A conflict has a record from each side. Whoever names one means both."""
    numbers = dict(groups.merge_parts(chosen))
    waiting = records.waiting(turn.lease.ledger, turn.lease.integration, route.tables)
    conflicts = [each for each in waiting if each.is_conflict]
    named = [each for each in conflicts if each.number in numbers.get(each.group.piece, ())]
    rows = {row for each in named for row in (each.row, each.partner)}
    return records.as_parts(each for each in conflicts if each.row in rows and not route.forbids(each.label))
