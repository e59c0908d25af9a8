"""Counts are kept and never recounted, so a list of runs costs the same however many records they have."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from redrive.ledger.database import Row, Values
from redrive.ledger.filters import Condition, of_runs, using
from redrive.ledger.fragments import gathered, listed, numbers_in
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.runs import Tallies
from redrive.model.selection import RunFilter
from redrive.model.statuses import SnapshotState, Status
from redrive.model.views import Counts

_STATUSES = [str(status) for status in Status]
_COLUMNS = ("counts", "snapshot_counts", "state", *_STATUSES)

SUMS = ", ".join(f"sum({status}) as {status}" for status in _STATUSES)
"""Adds up runs in SQL, for `summed`: the snapshots of originals, and what replays did."""

_Move = tuple[str, str, int]
"""An object, a status, and how much its count moves."""


class Shifts:
    """The changes of counts that one transaction makes."""

    def __init__(self) -> None:
        self._own: defaultdict[int, list[_Move]] = defaultdict(list)
        self._cumulative: defaultdict[int, list[_Move]] = defaultdict(list)

    def add(self, run: int | None, origin: int | None, object: str, status: str, shift: int) -> None:
        """To a run's own counts, to an original run's snapshot, or to both."""
        if run and shift:
            self._own[run].append((object, status, shift))
        if origin and shift:
            self._cumulative[origin].append((object, status, shift))

    def apply(self, lease: Lease) -> None:
        """Once for all runs that stand alike and move alike, as those of one event do by the thousand."""
        database, alike = lease.ledger.database, defaultdict(list)
        for row in database.rows(
            f"select {gathered(database, 'id')} as runs, counts, snapshot_counts, state from runs"
            f" where id in ({listed({*self._own, *self._cumulative})}) group by 2, 3, 4"
        ):
            before = (row["counts"], row["snapshot_counts"], row["state"])
            for run in numbers_in(row["runs"]):
                alike[before, tuple(self._own[run]), tuple(self._cumulative[run])].append(run)
        updates: defaultdict[Values, list[int]] = defaultdict(list)
        for (before, own, cumulative), runs in alike.items():
            updates[_after(*before, own, cumulative)] += runs
        database.update("runs", _COLUMNS, updates)


def of_snapshots(ledger: Ledger, chosen: RunFilter) -> Counts:
    condition, parameters = Condition.all(of_runs(ledger, chosen))
    sql = f"select {SUMS} from runs {using(ledger, 'runs_by_time')} where {condition} and state is not null"
    return summed(ledger.database.rows(sql, *parameters)[0])


def summed(row: Row) -> Counts:
    return Counts.of([{status: int(row[status] or 0) for status in _STATUSES}])


def _after(
    counts: str, snapshot_counts: str, state: str | None, own: Iterable[_Move], cumulative: Iterable[_Move]
) -> Values:
    tallies, snapshot = _shifted(counts, own), _shifted(snapshot_counts, cumulative)
    totals = _totals(snapshot or tallies)
    state = state if state in (None, SnapshotState.EXPIRED) else _state(totals)
    return (*(msgspec.json.encode(each).decode() for each in (tallies, snapshot)), state, *totals.values())


def _shifted(stored: str, moves: Iterable[_Move]) -> Tallies:
    tallies: dict[str, dict[str, int]] = msgspec.json.decode(stored)
    for object, status, shift in moves:
        tally = tallies.setdefault(object, {})
        tally[str(status)] = tally.get(status, 0) + shift
    return tallies


def _totals(tallies: Tallies) -> dict[str, int]:
    totals = dict.fromkeys(_STATUSES, 0)
    for tally in tallies.values():
        for status, count in tally.items():
            totals[status] += count
    return totals


def _state(totals: dict[str, int]) -> SnapshotState:
    if totals[Status.FAILED] or totals[Status.SKIPPED] or totals[Status.PENDING]:
        return SnapshotState.UNRESOLVED
    if totals[Status.SCHEDULED]:
        return SnapshotState.SCHEDULED
    return SnapshotState.HALTED if totals[Status.HALTED] else SnapshotState.RESOLVED
