"""Delivers what runs have on their lists: a replay's records, stored events, or the rest after a restart."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from pyroaring import BitMap

from redrive.engine import destinations
from redrive.engine.delivery.itinerary import Itinerary
from redrive.engine.plans.planner import Planner
from redrive.engine.plans.route import Route
from redrive.engine.runs import ending
from redrive.engine.runs.original import checked
from redrive.engine.runs.stops import Stop
from redrive.engine.turn import Turn
from redrive.ledger import changes, groups, runs
from redrive.ledger.groups import Group
from redrive.ledger.leases import Lease
from redrive.ledger.pasts import Past
from redrive.ledger.runs import StoredRun
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError, RedriveError
from redrive.model.refs import Part, Ref
from redrive.model.statuses import REPLAYABLE, ErrorKind, RunKind, Status

ROUND = 1_000
"""The most runs that are delivered together."""


def start_replays(
    lease: Lease, actor: str, chosen: Mapping[int, Sequence[Part]], **columns: object
) -> list[int]:
    """One for each original run, with its records on its list. They keep their statuses until reached."""
    with lease.transaction():
        acting = runs.start_replays(lease, actor, chosen, **columns)
        changes.enlist(lease, (part for parts in chosen.values() for part in parts), acting)
    return sorted(acting.values())


def rounds(turn: Turn, listed: Sequence[StoredRun]) -> Iterator[list[StoredRun]]:
    """Runs that can share batches, in order."""
    size = ROUND
    with suppress(RedriveError):  # A broken file is the runs' to report.
        if turn.definition.settings.max_failures:
            size = 1  # Each run has its own allowance.
    together: dict[int, StoredRun] = {}
    for run in listed:
        first = next(iter(together.values()), run)
        if len(together) == size or run.origin in together or run.in_doubt != first.in_doubt:
            yield list(together.values())
            together = {}
        together[run.origin] = run
    if together:
        yield list(together.values())


def proceed(turn: Turn, together: Sequence[StoredRun]) -> None:
    """Carries one round of running runs to their end."""
    lease, ids = turn.lease, [run.id for run in together]
    with ending.conducting(turn, ids):
        snapshots = Snapshot.of_runs(lease.ledger, (run.origin for run in together))
        objects = dict.fromkeys(object for of_run in snapshots.values() for object in of_run)
        routes = list(filter(None, map(turn.routes.get, objects)))
        with destinations.noting_addresses(lease, routes, together):
            routes = checked(turn, ids, routes)
            astray = destinations.admit(lease, routes, together)
        planner, chosen = Planner(), {}
        due, suspect = _due_parts(lease, together), _suspect(turn, together, objects)
        of_origin = {run.origin: run for run in together}
        for run in map(of_origin.__getitem__, runs.in_order_of_capture(lease.ledger, of_origin)):
            parts = due[run.id]
            try:
                if run.origin in suspect:
                    _check_unchanged(turn, run, snapshots[run.origin], parts)
                destinations.check(run.origin, parts, astray)
                notes = _plan(planner, routes, snapshots[run.origin], parts)
            except IntegrationError as error:
                # One snapshot that the definition no longer fits does not hold up the others.
                ending.end(turn, [runs.get(lease.ledger, run.id)], Stop.because_of(error, turn.redact))
                continue
            if notes:
                runs.annotate(lease, run.id, map(turn.redact, notes))
            chosen[run.origin] = parts
        _start_over(lease, [run for run in together if run.from_start and run.origin in chosen], chosen)
        acting = {run.origin: run.id for run in together}
        Itinerary(turn, routes, planner, acting, together[0].in_doubt).deliver(snapshots, chosen)


def _plan(
    planner: Planner, routes: Sequence[Route], snapshots: dict[str, Snapshot], parts: list[Part]
) -> list[str]:
    """Raises what would stop the delivery of these records, and returns what the run should note."""
    objects = {part.piece.object for part in parts}
    own = [(route, snapshots[route.object]) for route in routes if route.object in objects]
    for each in own:
        planner.prepare_targets(*each)
    return [note for each in own for plan in planner.check(*each) for note in plan.notes]


def _suspect(turn: Turn, together: Sequence[StoredRun], objects: Iterable[str]) -> BitMap:
    """The originals whose records the definition may no longer fit, since their runs have waited."""
    if not (waited := BitMap(run.origin for run in together if run.background)):
        return waited
    past, routes = Past(turn.lease.ledger, waited), map(turn.routes.get, objects)
    changed = (route.may_have_changed_for(past) if route else waited for route in routes)
    return waited & BitMap.union(BitMap(), *changed)


def _check_unchanged(turn: Turn, run: StoredRun, snapshots: dict[str, Snapshot], parts: list[Part]) -> None:
    for part in parts:
        object = part.piece.object
        route = turn.routes.get(object)
        if route is None or route.has_changed_for(snapshots[object], part, afresh=bool(run.from_start)):
            raise IntegrationError(f"The definition of {object} has changed since it was captured.")


def _due_parts(lease: Lease, together: Sequence[StoredRun]) -> dict[int, list[Part]]:
    """By run. While a replay waited, another may have settled some of its records, which it then drops."""
    now, lists = lease.ledger.clock(), groups.lists_of(lease.ledger, (run.id for run in together))
    takeable, due = _takeable(lease, [run for run in together if run.replay_of and run.background], lists), {}
    for run in together:
        own = [(group, group.numbers) for group in lists[run.id] if not group.due or group.due <= now]
        if run.replay_of and run.background:
            gone = [(group, numbers - takeable.get(group.piece, BitMap())) for group, numbers in own]
            changes.withdraw(lease, run, groups.merge(gone))
            own = [(group, numbers & takeable.get(group.piece, BitMap())) for group, numbers in own]
        due[run.id] = groups.merge(own)
    return due


def _takeable(
    lease: Lease, replays: Sequence[StoredRun], lists: Mapping[int | None, Sequence[Group]]
) -> dict[Ref, BitMap]:
    if not (of := {run.origin: run for run in replays}):
        return {}
    current = groups.live_in(lease.ledger, BitMap(of) - Past(lease.ledger, BitMap(of)).expired)
    asked = {run.origin: min((group.id for group in lists[run.id]), default=0) for run in replays}
    wanted = (group for group in current if _may_take(of[group.piece.run], group, asked[group.piece.run]))
    return dict(groups.merge((group, group.live) for group in wanted))


def _may_take(run: StoredRun, group: Group, asked: int) -> bool:
    """Groups are numbered in order, and `asked` is the first one that the request for this replay made."""
    if group.status in (Status.DISMISSED, Status.FILTERED, Status.HALTED) and group.id > asked:
        return False  # It has been set aside since, and such a record is replayed only on request.
    if group.status is Status.PENDING or group.run == run.id:
        return group.run == run.id
    if run.kind is RunKind.AUTOREPLAY:
        return group.status is Status.SCHEDULED
    if group.kind is ErrorKind.IN_DOUBT and not run.in_doubt:
        return False
    return group.status in REPLAYABLE or (group.status is Status.SUCCEEDED and run.from_start is not None)


def _start_over(lease: Lease, afresh: Sequence[StoredRun], chosen: dict[int, list[Part]]) -> None:
    """Once for each run, however often it is interrupted and taken up again."""
    if afresh:
        from redrive.engine.flows.restart import start_over

        with lease.transaction():
            start_over(lease, [part for run in afresh for part in chosen[run.origin]])
            runs.update(lease, [run.id for run in afresh], from_start=False)
