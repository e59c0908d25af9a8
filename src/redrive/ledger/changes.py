"""The one place where a record's status changes, together with every count that depends on it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from itertools import chain

import msgspec
from pyroaring import BitMap

from redrive.ledger import messages
from redrive.ledger.counts import Shifts
from redrive.ledger.database import Values
from redrive.ledger.fragments import listed
from redrive.ledger.groups import Group
from redrive.ledger.leases import Lease
from redrive.ledger.runs import StoredRun
from redrive.ledger.stored import as_stored
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part, Ref
from redrive.model.statuses import ErrorKind, Status

_PLAIN = {status: Outcome(kind=None, status=status) for status in Status}
_NOBODY = BitMap().serialize()
_COLUMNS = (
    *("of_integration", "origin", "object", "piece", "run", "made_by", "made_at"),
    *("status", "cause", "step", "kind", "column_name", "reason"),
    *("due_at", "was", "attempt", "live_count", "live", "numbers", "memos", "messages"),
)

Acting = Mapping[int, int]
"""By original run, the run that is delivering its records: itself, or its replay."""


class Change(msgspec.Struct, frozen=True):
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
        return cls(part, _PLAIN[status], binding=binding)


def record(lease: Lease, changes: Iterable[Change], acting: Acting, actor: str | None = None) -> None:
    """Applies changes, of which no two name the same record, in one fenced transaction."""
    by_piece: defaultdict[Ref, list[Change]] = defaultdict(list)
    for change in changes:
        if change.part.numbers:
            by_piece[change.part.piece].append(change)
    if not by_piece:
        return
    shifts = Shifts()
    with lease.transaction():
        _leave_groups(lease, by_piece, acting, shifts)
        _join_groups(lease, chain.from_iterable(by_piece.values()), acting, actor, shifts)
        shifts.apply(lease)


def enlist(lease: Lease, parts: Iterable[Part], acting: Acting) -> None:
    """Puts records on the lists of runs that have just been started.

    An original run's become pending. A replay's keep their statuses.
    """
    shifts = Shifts()
    news = (
        Change.to(Status.PENDING, part, binding=acting[part.piece.run] == part.piece.run)
        for part in parts
        if part.numbers
    )
    with lease.transaction():
        _join_groups(lease, news, acting, None, shifts)
        shifts.apply(lease)


def schedule(lease: Lease, run: StoredRun, left: Iterable[Group], due: datetime) -> None:
    """Hands groups that an ending run has just made to Autoreplay, for the attempt after that run."""
    shifts = Shifts()
    sql = "update outcomes set was = status, status = 'scheduled', due_at = ?, attempt = ? where id = ?"
    with lease.transaction():
        for group in left:
            lease.ledger.database.run(sql, due, run.attempt + 1, group.id)
            for status, sign in ((group.status, -1), (Status.SCHEDULED, 1)):
                shifts.add(run.id, None, group.piece.object, status, sign * len(group.numbers))
                shifts.add(None, run.origin, group.piece.object, status, sign * len(group.live))
        shifts.apply(lease)


def withdraw(lease: Lease, run: StoredRun, parts: Sequence[Part]) -> None:
    """Takes records off a replay's list, as if it had never chosen them."""
    if not parts:
        return
    shifts = Shifts()
    by_piece = {part.piece: [Change.to(Status.PENDING, part, binding=False)] for part in parts}
    with lease.transaction():
        _leave_groups(lease, by_piece, {run.origin: run.id}, shifts)
        shifts.apply(lease)


def _leave_groups(lease: Lease, by_piece: Mapping[Ref, list[Change]], acting: Acting, shifts: Shifts) -> None:
    """Takes the records out of the groups that hold them now, and off the acting runs' lists."""
    database, emptied = lease.ledger.database, []
    shrunk: defaultdict[Values, list[int]] = defaultdict(list)
    named = {piece: _records_of(here) for piece, here in by_piece.items()}
    bound = {piece: _records_of(each for each in here if each.binding) for piece, here in by_piece.items()}
    for id, origin, object, number, run, status, packed_live, packed_numbers in database.tuples(
        "select id, origin, object, piece, run, status, live, numbers from outcomes"
        f" where origin in ({listed({piece.run for piece in by_piece})})"
        f" and piece in ({listed({piece.number for piece in by_piece})})"
        " and (live_count > 0 or status = 'pending')"
    ):
        if (piece := Ref(origin, object, number)) not in by_piece:
            continue
        live, numbers = BitMap.deserialize(packed_live), BitMap.deserialize(packed_numbers)
        had, listed_before = len(live), len(numbers)
        live -= bound[piece]
        if status == "pending" and run == acting.get(origin):
            numbers -= named[piece]
        left, done = had - len(live), listed_before - len(numbers)
        shifts.add(None, origin, object, status, -left)
        shifts.add(run, None, object, status, -done)
        if not numbers:
            emptied.append(id)
        elif left or done:
            shrunk[pack(live), len(live), pack(numbers)].append(id)
    if emptied:
        database.run(f"delete from outcomes where id in ({listed(emptied)})")
    database.update("outcomes", ("live", "live_count", "numbers"), shrunk)


def _records_of(changes: Iterable[Change]) -> BitMap:
    return BitMap.union(BitMap(), *(change.part.numbers for change in changes))


def _join_groups(
    lease: Lease, changes: Iterable[Change], acting: Acting, actor: str | None, shifts: Shifts
) -> None:
    rows, now = [], as_stored(lease.ledger.clock())
    for change in changes:
        (piece, numbers), outcome = change.part, change.outcome
        run, packed = acting.get(piece.run), pack(numbers)
        shifts.add(run, piece.run if change.binding else None, piece.object, outcome.status, len(numbers))
        cause = _cause(lease.integration, piece.object, change.step, outcome) if outcome.reason else None
        where = (lease.integration, *piece, run, actor, now)
        what = (outcome.status, cause, change.step, outcome.kind, outcome.column, outcome.reason or None)
        who = (len(numbers), packed, packed) if change.binding else (0, _NOBODY, packed)
        said = (json.dumps(change.memos) if change.memos else None, messages.pack(change.messages))
        rows.append((*where, *what, outcome.due, change.was, change.attempt, *who, *said))
    lease.ledger.database.insert_many("outcomes", _COLUMNS, rows)


def _cause(integration: str, object: str, step: str | None, outcome: Outcome) -> str:
    # A sync meets one conflict in two steps of its own, one from each side.
    is_shared = outcome.kind is ErrorKind.CONFLICT and (step or "").startswith(":")
    cause = [integration, object, None if is_shared else step, outcome.column, outcome.reason]
    return hashlib.sha256(json.dumps(cause).encode()).hexdigest()[:10]


def pack(numbers: BitMap) -> bytes:
    numbers.run_optimize()
    return numbers.serialize()
