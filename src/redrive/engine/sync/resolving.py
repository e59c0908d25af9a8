"""`resolve`: a replay of records in conflict, in which one side wins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.plans.route import in_delivery_order
from redrive.engine.repairs import replay, scopes
from redrive.engine.repairs.refusals import Consent
from redrive.engine.repairs.scopes import Choice
from redrive.engine.runs import pending
from redrive.engine.sync import backlog
from redrive.engine.sync.backlog import Backlog, Place, Subject, Waiting
from redrive.engine.sync.dispatch import Decision
from redrive.engine.sync.pairs import PairRoute
from redrive.engine.turn import Turn
from redrive.ledger import groups, jobs, lots
from redrive.ledger.chosen import Chosen
from redrive.ledger.pasts import Past
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import Interrupted, UsageError
from redrive.model.refs import Part
from redrive.model.selection import Selection
from redrive.model.statuses import ErrorKind, Status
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
                for places in _rounds(turn, choice.parts(), keep):
                    if parts := groups.by_run(backlog.still_waiting(ledger, places)):
                        replay.carry_out(
                            turn, pending.start_replays(turn.lease, context.actor, parts, job=job)
                        )
    except KeyboardInterrupt:
        raise Interrupted(replay.result(ledger, job, made)) from None
    return replay.result(ledger, job, made)


def _syncs_in(context: Context, selection: Selection) -> Iterator[str]:
    """Give the syncs that have a conflict among the chosen records."""
    for name in sorted({lot.integration for lot in _conflicts(Chosen(context.ledger, selection))}):
        if context.folder.definition(name).settings.kind == "sync":
            yield name
        elif selection.runs.ids:
            raise UsageError(f"Only a sync's conflicts can be resolved, and {name} is not a sync.")


def _conflicts(chosen: Chosen) -> list[lots.Lot]:
    return [lot for lot in lots.of(chosen) if lot.kind is ErrorKind.CONFLICT]


def _rounds(turn: Turn, chosen: Sequence[Part], keep: str) -> Iterator[list[Place]]:
    """Give the records of one replay after another: parents are written first, and deleted last."""
    if not chosen:
        return
    named = {(piece, number) for piece, numbers in chosen for number in numbers}
    removals: list[list[Place]] = []
    written: set[str] = set()
    for route in in_delivery_order(turn.routes.all()):
        assert isinstance(route, PairRoute)
        restorations, others, deletions = _decide(turn, route, named, keep)
        if route.parents & written:
            others += _followers(turn, route)
        if restorations or others:
            written.add(route.object)
        if route.object in route.parents:
            yield restorations
            yield others + _followers(turn, route) if restorations else others
        elif all(piece.object == route.object for piece, _ in chosen):
            yield restorations + others + deletions
            continue
        else:
            yield restorations + others
        removals.append(deletions)
    yield from reversed(removals)


def _decide(turn: Turn, route: PairRoute, named: set[Place], keep: str) -> tuple[list[Place], ...]:
    """Give the route its decision, and sort its records into those that restore, edit and delete a row."""
    own = {place for place in named if place[0].object == route.object}
    if not own:
        return [], [], []
    waiting = route.shared.backlogs.load(turn.lease.ledger, route.tables)
    taken = {each.subject: each for each in _with_counterparts(waiting, own) if not route.forbids(each.label)}
    unopposed = {
        each.place
        for each in taken.values()
        if each.label.side != keep
        and Subject(each.row, not each.label.deletes) not in taken
        and not (each.partner and Subject(each.partner) in taken)
    }
    route.decision = Decision(keep, {each.place for each in taken.values()}, unopposed)
    # A record from before a change of the primary key is replayed too, which says what is wrong with it.
    unknown = own - {each.place for some in waiting.values() for each in some}
    restorations, others, deletions = list[Place](), list(unknown), list[Place]()
    for each in taken.values():
        if each.label.deletes:
            (deletions if each.label.side == keep else restorations).append(each.place)
        else:
            (deletions if each.place in unopposed and not each.partner else others).append(each.place)
    return restorations, others, deletions


def _with_counterparts(waiting: Backlog, named: set[Place]) -> Iterator[Waiting]:
    """Give one record for each side of the named conflicts, since whoever names one side's means both.

    That is a row's newest record, which supersedes the others, unless a person has corrected an older one.
    """
    rows = {
        row
        for some in waiting.values()
        for each in some
        if each.place in named
        for row in (each.row, each.partner)
    }
    for subject, some in waiting.items():
        if subject.row in rows and any(each.is_conflict for each in some):
            yield ([each for each in some if each.is_corrected and each.place in named] or some)[-1]


def _followers(turn: Turn, route: PairRoute) -> list[Place]:
    """Find the records that were waiting for a parent, and need wait no longer."""
    ledger, by_run = turn.lease.ledger, defaultdict(list)
    for *_, each in route.shared.backlogs.load(ledger, route.tables).values():
        if each.awaits_parent and each.group.status is Status.SKIPPED:
            by_run[each.group.piece.run].append(each.place)
    return [
        (part.piece, number)
        for run, snapshots in (Snapshot.of_runs(ledger, by_run) if by_run else {}).items()
        for part in backlog.as_parts(by_run[run])
        for number in part.numbers - route.awaiting_parents(snapshots[route.object], part)
    ]
