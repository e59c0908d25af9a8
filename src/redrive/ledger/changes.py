"""The one place where a record's status changes, together with every count that depends on it."""

import hashlib
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime

from pyroaring import BitMap

from redrive.ledger.database import Row
from redrive.ledger.groups import Group
from redrive.ledger.leases import Lease
from redrive.ledger.runs import StoredRun, Tallies
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part, Ref
from redrive.model.statuses import SnapshotState, Status

Acting = Mapping[int, int]
"""By original run, the run that is delivering its records: itself, or its replay."""

_Shifts = defaultdict[int, Counter[tuple[str, str]]]
"""By run, how much the count of each object and status moves."""


@dataclass(frozen=True)
class Change:
    part: Part
    outcome: Outcome
    """Its status and cause. The records' own words are in `messages`."""
    step: str | None = None
    messages: Sequence[str] = ()
    """None, or one for each record in order."""
    memos: Sequence[tuple[int, str]] = ()
    binding: bool = True
    """False for what only the acting run should say of a record: that it means to send it, or never did."""
    was: Status | None = None
    attempt: int = 0

    @classmethod
    def to(cls, status: Status, part: Part, *, binding: bool = True) -> "Change":
        return cls(part, Outcome(kind=None, status=status), binding=binding)


def record(lease: Lease, changes: Iterable[Change], acting: Acting, actor: str | None = None) -> None:
    """Applies changes, of which no two name the same record, in one fenced transaction."""
    by_piece: defaultdict[Ref, list[Change]] = defaultdict(list)
    for change in changes:
        if change.part.numbers:
            by_piece[change.part.piece].append(change)
    if not by_piece:
        return
    own: _Shifts = defaultdict(Counter)
    cumulative: _Shifts = defaultdict(Counter)
    rows = []
    with lease.transaction():
        for piece, here in by_piece.items():
            run = acting.get(piece.run)
            _leave_groups(lease, piece, here, run, own, cumulative)
            for change in here:
                count = {(piece.object, change.outcome.status.value): len(change.part.numbers)}
                if run:
                    own[run].update(count)
                if change.binding:
                    cumulative[piece.run].update(count)
                rows.append(_row(lease, change, run, actor))
        lease.ledger.database.insert("outcomes", *rows)
        _shift_counts(lease, own, cumulative)


def schedule(lease: Lease, run: StoredRun, left: Iterable[Group], due: datetime) -> None:
    """Hands groups that an ending run has just made to Autoreplay, for the attempt after that run."""
    own: _Shifts = defaultdict(Counter)
    cumulative: _Shifts = defaultdict(Counter)
    sql = "update outcomes set was = status, status = 'scheduled', due_at = ?, attempt = ? where id = ?"
    with lease.transaction():
        for group in left:
            lease.ledger.database.run(sql, due, run.attempt + 1, group.id)
            for shifts, count in (
                (own[run.id], len(group.numbers)),
                (cumulative[run.origin], len(group.live)),
            ):
                shifts[group.piece.object, group.status.value] -= count
                shifts[group.piece.object, Status.SCHEDULED.value] += count
        _shift_counts(lease, own, cumulative)


def withdraw(lease: Lease, run: int, parts: Sequence[Part]) -> None:
    """Takes records off a replay's list, as if it had never chosen them."""
    own: _Shifts = defaultdict(Counter)
    cumulative: _Shifts = defaultdict(Counter)
    with lease.transaction() if parts else nullcontext():
        for part in parts:
            _leave_groups(
                lease, part.piece, [Change.to(Status.PENDING, part, binding=False)], run, own, cumulative
            )
        _shift_counts(lease, own, cumulative)


def _leave_groups(
    lease: Lease, piece: Ref, changes: list[Change], run: int | None, own: _Shifts, cumulative: _Shifts
) -> None:
    """Takes the records out of the groups that hold them now, and off the acting run's list."""
    database = lease.ledger.database
    handled = BitMap.union(BitMap(), *(change.part.numbers for change in changes))
    moved = BitMap.union(BitMap(), *(change.part.numbers for change in changes if change.binding))
    for group in database.rows(
        "select id, run, status, live, numbers from outcomes where origin = ? and object = ? and piece = ?"
        " and (live_count > 0 or status = 'pending')",
        *piece,
    ):
        live, numbers = BitMap.deserialize(group["live"]), BitMap.deserialize(group["numbers"])
        leaving = live & moved
        done = numbers & handled if group["status"] == Status.PENDING and group["run"] == run else BitMap()
        cumulative[piece.run][piece.object, group["status"]] -= len(leaving)
        if run and done:
            own[run][piece.object, Status.PENDING.value] -= len(done)
        if done == numbers:
            database.run("delete from outcomes where id = ?", group["id"])
        elif leaving or done:
            sql = "update outcomes set live = ?, live_count = ?, numbers = ? where id = ?"
            database.run(sql, pack(live - leaving), len(live - leaving), pack(numbers - done), group["id"])


def _row(lease: Lease, change: Change, run: int | None, actor: str | None) -> Row:
    (piece, numbers), outcome = change.part, change.outcome
    live = numbers if change.binding else BitMap()
    cause = json.dumps([lease.integration, piece.object, change.step, outcome.column, outcome.reason])
    return {
        "origin": piece.run,
        "object": piece.object,
        "piece": piece.number,
        "run": run,
        "made_by": actor,
        "made_at": lease.ledger.clock(),
        "status": outcome.status,
        "cause": hashlib.sha256(cause.encode()).hexdigest()[:10] if outcome.reason else None,
        "step": change.step,
        "kind": outcome.kind,
        "column_name": outcome.column,
        "reason": outcome.reason or None,
        "due_at": outcome.due,
        "was": change.was,
        "attempt": change.attempt,
        "live_count": len(live),
        "live": pack(live),
        "numbers": pack(numbers),
        "memos": json.dumps(change.memos) if change.memos else None,
        "messages": zlib.compress(json.dumps(change.messages).encode(), 1) if change.messages else None,
    }


def _shift_counts(lease: Lease, own: _Shifts, cumulative: _Shifts) -> None:
    database = lease.ledger.database
    for run in sorted({*own, *cumulative}):
        if not any([*own[run].values(), *cumulative[run].values()]):
            continue
        (row,) = database.rows("select counts, snapshot_counts, state from runs where id = ?", run)
        counts = _shifted(json.loads(row["counts"]), own[run])
        snapshot = _shifted(json.loads(row["snapshot_counts"]), cumulative[run])
        state = row["state"] if row["state"] in (None, SnapshotState.EXPIRED) else _state(snapshot)
        sql = "update runs set counts = ?, snapshot_counts = ?, state = ? where id = ?"
        database.run(sql, json.dumps(counts), json.dumps(snapshot), state, run)


def _shifted(tallies: Tallies, shifts: Counter[tuple[str, str]]) -> Tallies:
    for (object, status), shift in shifts.items():
        tally = tallies.setdefault(object, {})
        tally[status] = tally.get(status, 0) + shift
    return tallies


def _state(tallies: Tallies) -> SnapshotState:
    present = {status for tally in tallies.values() for status, count in tally.items() if count}
    if present & {Status.FAILED, Status.SKIPPED, Status.PENDING}:
        return SnapshotState.UNRESOLVED
    return SnapshotState.SCHEDULED if Status.SCHEDULED in present else SnapshotState.RESOLVED


def pack(numbers: BitMap) -> bytes:
    numbers.run_optimize()
    return numbers.serialize()
