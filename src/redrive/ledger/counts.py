"""Counts are kept and never recounted, so a list of runs costs the same however many records they have."""

from collections import defaultdict

import msgspec

from redrive.ledger.database import listed
from redrive.ledger.leases import Lease
from redrive.ledger.runs import Tallies
from redrive.model.statuses import SnapshotState, Status

_Moves = defaultdict[int, list[tuple[str, str, int]]]
"""By run: an object, a status, and how much its count moves."""


class Shifts:
    """The changes of counts that one transaction makes."""

    def __init__(self) -> None:
        self._own: _Moves = defaultdict(list)
        self._cumulative: _Moves = defaultdict(list)

    def add(self, run: int | None, origin: int | None, object: str, status: str, shift: int) -> None:
        """To a run's own counts, to an original run's snapshot, or to both."""
        if run and shift:
            self._own[run].append((object, str(status), shift))
        if origin and shift:
            self._cumulative[origin].append((object, str(status), shift))

    def apply(self, lease: Lease) -> None:
        database, updates = lease.ledger.database, []
        runs = listed({*self._own, *self._cumulative})
        for row in database.rows(f"select id, counts, snapshot_counts, state from runs where id in ({runs})"):
            counts = _shifted(row["counts"], self._own[row["id"]])
            snapshot = _shifted(row["snapshot_counts"], self._cumulative[row["id"]])
            state = row["state"] if row["state"] in (None, SnapshotState.EXPIRED) else _state(snapshot)
            updates.append(
                (*(msgspec.json.encode(each).decode() for each in (counts, snapshot)), state, row["id"])
            )
        database.run_many("update runs set counts = ?, snapshot_counts = ?, state = ? where id = ?", updates)


def _shifted(stored: str, moves: list[tuple[str, str, int]]) -> Tallies:
    tallies: Tallies = msgspec.json.decode(stored)
    for object, status, shift in moves:
        tally = tallies.setdefault(object, {})
        tally[status] = tally.get(status, 0) + shift
    return tallies


def _state(tallies: Tallies) -> SnapshotState:
    present = {status for tally in tallies.values() for status, count in tally.items() if count}
    if present & {Status.FAILED, Status.SKIPPED, Status.PENDING}:
        return SnapshotState.UNRESOLVED
    return SnapshotState.SCHEDULED if Status.SCHEDULED in present else SnapshotState.RESOLVED
