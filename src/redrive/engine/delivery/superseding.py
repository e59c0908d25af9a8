"""An old record never overwrites a newer one. Age goes by capture, never by when a record was written."""

from collections import defaultdict
from contextlib import suppress

import pyarrow.compute as pc

from redrive.engine.delivery.batching import Work, flights
from redrive.engine.delivery.flight import as_changes, setbacks
from redrive.engine.plans.plan import Plan
from redrive.engine.plans.route import Route
from redrive.engine.turn import Turn
from redrive.ledger import ages, changes, groups, key_files, runs
from redrive.ledger.ages import Age
from redrive.ledger.leases import Lease
from redrive.ledger.snapshots import Snapshot
from redrive.model.batch import Batch
from redrive.model.errors import RedriveError
from redrive.model.outcomes import SUPERSEDED, Outcome, Outcomes
from redrive.model.selection import RunFilter
from redrive.model.statuses import UNRESOLVED, ErrorKind, SnapshotState
from redrive.model.target import Operation
from redrive.steps.digests import SEPARATOR
from redrive.steps.writer import Writer

_Written = tuple[Age, frozenset[str] | None]
"""A record's age, and the columns that it set: None for the whole row."""


def judge(lease: Lease, writer: Writer, batch: Batch, object: str, *, just_written: bool = False) -> Outcomes:
    """Holds back the records whose key a newer record has written."""
    if not (writer.key and writer.digests and len(batch)):
        return Outcomes()
    digests = batch.outputs[writer.digests]
    keys = digests["key"].combine_chunks()
    written: defaultdict[bytes, list[_Written]] = defaultdict(list)
    own = ages.of_runs(lease.ledger, object, pc.unique(batch.runs).to_pylist())
    oldest = own[batch.runs[0].as_py()]._replace(number=batch.numbers[0].as_py())
    for file in key_files.newer_than(
        lease, object, oldest, writer.name, writer.key, just_written=just_written
    ):
        hits = file.written.filter(pc.is_in(file.written["key"], keys, skip_nulls=True)).to_pylist()
        theirs = ages.of_runs(lease.ledger, object, {row["run"] for row in hits}) if hits else {}
        for row in hits:
            age = theirs[row["run"]]._replace(number=row["number"])
            written[row["key"]].append((age, _set(file.columns, row.get("unset"))))
    exceptions = {} if just_written else _under_another_key(lease, writer, batch, object, own)
    if not written:
        return Outcomes(exceptions)
    rows = zip(batch.runs.to_pylist(), batch.numbers.to_pylist(), digests.to_pylist(), strict=True)
    for position, (run, number, row) in enumerate(rows):
        age = own[run]._replace(number=number)
        if newer := [each for each in written.get(row["key"], ()) if each[0] > age]:
            exceptions[position] = _verdict(_set(writer.sets, row.get("unset")), newer)
    return Outcomes(exceptions)


def sweep(turn: Turn, route: Route) -> None:
    """Marks the unresolved records that this turn's writes have overtaken, so that nobody repairs them."""
    ledger = turn.lease.ledger
    if not key_files.any_just_written(turn.lease, route.object):
        return
    unresolved = RunFilter(integration=turn.lease.integration, states=frozenset({SnapshotState.UNRESOLVED}))
    for run in runs.find(ledger, unresolved):
        waiting = groups.live(ledger, run.id, UNRESOLVED, route.object)
        parts = groups.merge((group, group.live) for group in waiting if group.kind is not ErrorKind.IN_DOUBT)
        if not parts:
            continue
        snapshot = Snapshot.of_run(ledger, run.id)[route.object]
        for label in {snapshot.labels[part.piece] for part in parts}:
            # A mapping that no longer fits this snapshot is for its replay to report, which checks again.
            with suppress(RedriveError):
                if plan := route.key_plan(snapshot, label):
                    _mark(
                        turn,
                        plan,
                        [(snapshot, part) for part in parts if snapshot.labels[part.piece] == label],
                    )


def _mark(turn: Turn, plan: Plan, work: Work) -> None:
    for flight in flights(plan, work):
        verdicts = judge(
            turn.lease, plan.writers[-1], flight.batch, plan.object, just_written=True
        ).exceptions
        overtaken = {position: each for position, each in verdicts.items() if each == SUPERSEDED}
        changes.record(turn.lease, as_changes(setbacks(flight.parts, None, overtaken), turn.redact), {})


def _under_another_key(
    lease: Lease, writer: Writer, batch: Batch, object: str, own: dict[int, Age]
) -> dict[int, Outcome]:
    """What a later run wrote by another key cannot be compared, so it might be overwritten unnoticed."""
    other = key_files.by_another_key(lease, object, min(own.values()), writer.name, writer.key)
    if not other or writer.operation is Operation.INSERT:
        return {}
    age, key = other
    outcome = Outcome(
        "may be overtaken by a run that used another key",
        f"Run {age.run} is newer, and wrote by the key {', '.join(key)}. "
        "Replay with that key, or dismiss this record.",
        kind=ErrorKind.CONFLICT,
    )
    return {at: outcome for at, run in enumerate(batch.runs.to_pylist()) if own[run] < age}


def _set(columns: frozenset[str] | None, unset: str | None) -> frozenset[str] | None:
    return columns - set(unset.split(SEPARATOR)) if columns and unset else columns


def _verdict(own: frozenset[str] | None, newer: list[_Written]) -> Outcome:
    sets = [columns for _, columns in newer if columns is not None]
    if own is None or len(sets) < len(newer) or not (left := own.difference(*sets)):
        return SUPERSEDED
    _, run, _, number = max(age for age, _ in newer)
    return Outcome(
        "a newer record with its key set only some of its columns",
        f"Record {number} of run {run} has the same key and is newer, but did not set "
        f"{', '.join(sorted(left))}. Set what is still right in a new run, then dismiss this record.",
        kind=ErrorKind.CONFLICT,
    )
