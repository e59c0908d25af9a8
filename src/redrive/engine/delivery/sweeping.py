"""Marks the unresolved records that a run's writes have superseded, so that nobody repairs them in vain."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.delivery import superseding
from redrive.engine.delivery.batching import flights
from redrive.engine.delivery.flight import Flight, as_changes, setbacks
from redrive.engine.destinations import Directory
from redrive.engine.plans.plan import Plan
from redrive.engine.plans.route import Route
from redrive.engine.turn import Turn
from redrive.ledger import changes, groups, key_files, runs, waiting_keys
from redrive.ledger.key_series import Series
from redrive.ledger.pasts import Past
from redrive.ledger.snapshots import Snapshot
from redrive.ledger.waiting_keys import Backlog, WaitingKeys
from redrive.model.errors import IntegrationError, RedriveError
from redrive.model.outcomes import SUPERSEDED
from redrive.model.refs import Part
from redrive.model.statuses import UNRESOLVED, ErrorKind, SnapshotState


def sweep(turn: Turn, written: Mapping[Series, Sequence[str]]) -> None:
    """Supersedes what these writes have overtaken. `written` has the ids of each series' writes."""
    if not written:
        return
    basis = (
        f"{hashlib.sha256(turn.definition.text.encode()).hexdigest()} {waiting_keys.last_edit(turn.lease)}"
    )
    for object, backlog in waiting_keys.backlogs(turn.lease).items():
        if route := turn.routes.get(object):
            # A target that is out of reach is for a replay to report, which checks again.
            with suppress(IntegrationError):
                _sweep_object(turn, route, backlog, basis, written)


def _sweep_object(
    turn: Turn, route: Route, backlog: Backlog, basis: str, written: Mapping[Series, Sequence[str]]
) -> None:
    saved = waiting = waiting_keys.get(turn.lease, route.object, basis)
    if waiting.keys.num_rows > 2 * backlog.records:  # Most of them have been resolved since.
        waiting = WaitingKeys(basis)
    if waiting.last_group < backlog.last_group:
        waiting = replace(_extended(turn, route, waiting), last_group=backlog.last_group)
    hit = pa.repeat(False, waiting.keys.num_rows)
    for series, intents in written.items() if waiting.keys.num_rows else ():
        if series.object == route.object or (series.location and series.location.path == waiting.path):
            for intent in intents:
                keys = key_files.get(turn.lease, intent).written["key"].combine_chunks()
                hit = pc.or_(hit, pc.is_in(waiting.keys["key"], keys, skip_nulls=True))
    if pc.any(hit).as_py():
        left = _supersede(turn, route, waiting.keys.filter(hit))
        waiting = replace(waiting, keys=pa.concat_tables([waiting.keys.filter(pc.invert(hit)), *left]))
    if waiting is not saved:
        waiting_keys.save(turn.lease, route.object, waiting)


def _extended(turn: Turn, route: Route, waiting: WaitingKeys) -> WaitingKeys:
    """Adds the keys of the records that have stopped since the others were worked out."""
    new = waiting_keys.groups_after(turn.lease, route.object, waiting.last_group)
    tables, path = [waiting.keys], waiting.path
    for plan, flight in keyed_flights(turn, route, groups.merge((group, group.live) for group in new)):
        tables.append(_keys_of(plan, flight))
        path = plan.writers[-1].location.path
    return replace(waiting, keys=pa.concat_tables(tables), path=path)


def _supersede(turn: Turn, route: Route, suspects: pa.Table) -> Iterator[pa.Table]:
    """Marks those of the records that are superseded, and yields the keys of those that stay unresolved."""
    ledger, numbers = turn.lease.ledger, defaultdict[int, BitMap](BitMap)
    for run, number in zip(suspects["run"].to_pylist(), suspects["number"].to_pylist(), strict=True):
        numbers[run].add(number)
    # Autoreplay's next attempt will see to the runs that it has.
    idle = {run.id for run in runs.get_many(ledger, list(numbers)) if run.state is SnapshotState.UNRESOLVED}
    yield suspects.filter(pc.invert(pc.is_in(suspects["run"], pa.array(idle, pa.int64()))))
    known = Past(ledger, BitMap(idle)).targets(route.object)
    # What was captured for another database or API is not overtaken by what this one gets.
    astray = Directory.of(turn.lease).strangers(route, known, ask=False)
    yield suspects.filter(pc.is_in(suspects["run"], pa.array(idle.intersection(astray), pa.int64())))
    idle.difference_update(astray)
    parts = groups.merge(
        (group, group.live & numbers[group.piece.run])
        for group in groups.live_in(ledger, idle)
        if group.piece.object == route.object and group.status in UNRESOLVED
        if group.kind is not ErrorKind.IN_DOUBT
    )
    for plan, flight in keyed_flights(turn, route, parts):
        verdicts = superseding.judge(turn, plan.writers[-1], flight.batch, route.object)
        overtaken = {position: each for position, each in verdicts.items() if each == SUPERSEDED}
        changes.record(turn.lease, as_changes(setbacks(flight.parts, None, overtaken), turn.redact), {})
        flight.drop(overtaken)
        yield _keys_of(plan, flight)


def keyed_flights(turn: Turn, route: Route, parts: Sequence[Part]) -> Iterator[tuple[Plan, Flight]]:
    """Yields, in batches, those of the records whose keys can be worked out."""
    by_run = groups.by_run(parts)
    for run, snapshots in Snapshot.of_runs(turn.lease.ledger, by_run).items():
        snapshot = snapshots[route.object]
        for label in {snapshot.labels[part.piece] for part in by_run[run]}:
            work = [(snapshot, part) for part in by_run[run] if snapshot.labels[part.piece] == label]
            try:
                if plan := route.key_plan(snapshot, label):
                    yield from ((plan, flight) for flight in flights(plan, work) if flight.parts)
            except RedriveError as error:
                # A mapping that no longer fits this snapshot is for its replay to report.
                if isinstance(error, IntegrationError) and error.temporary:
                    raise


def _keys_of(plan: Plan, flight: Flight) -> pa.Table:
    batch, digests = flight.batch, plan.writers[-1].digests
    assert digests
    return pa.table([batch.runs, batch.numbers, batch.outputs[digests]["key"]], schema=waiting_keys.SCHEMA)
