"""A side as the target of the delivery loop. What a write does to the pairs counts only if the write lands.

That is logged in the ledger before the side commits, and remembered together with the write's outcomes. So a
crash between the two commits loses no pair.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from redrive.connectors.sql.locking import LockingTable
from redrive.engine.delivery.flight import Flight
from redrive.engine.delivery.sending import Sender
from redrive.engine.plans.plan import Stage
from redrive.engine.sync.arrivals import Reception
from redrive.engine.sync.crossing import Crossing
from redrive.engine.sync.merging import Ruling
from redrive.engine.sync.records import Label, Tables
from redrive.ledger import edits, intents, pairings
from redrive.ledger.leases import Lease
from redrive.ledger.pairings import Ids, Packed, Pairings
from redrive.ledger.snapshots import Snapshot
from redrive.model.outcomes import SKIPPED, ConflictMemo, Outcome, Outcomes
from redrive.model.statuses import Status
from redrive.model.target import Shape, Target, Write

ROWS = ":rows"


class Report(NamedTuple):
    """All that follows from a write, if it lands."""

    scope: str
    side: str
    exceptions: dict[int, Outcome]
    old: list[Ids]
    new: list[Packed]

    def dump(self) -> tuple[int, str]:
        packed = msgspec.msgpack.encode(self)
        return len(packed), b64encode(pa.compress(packed, "lz4")).decode()

    @classmethod
    def last_in(cls, log: Sequence[Any]) -> "Report":
        """The attempts before the last were undone."""
        size, text = log[-1]
        return msgspec.msgpack.decode(pa.decompress(b64decode(text), size, "lz4", asbytes=True), type=cls)


def remember(lease: Lease, write_id: str) -> None:
    report = Report.last_in(intents.read_log(lease, write_id))
    Pairings(lease.ledger, report.scope, report.side).replace(lease, report.old, report.new)


class Order(NamedTuple):
    """What the next write is to do."""

    scope: str
    crossing: Crossing
    ruling: Ruling
    by_hand: bool


class Courier(Target):
    def __init__(self, table: LockingTable[Any]) -> None:
        self.name = table.name
        self.order: Order | None = None
        self._table = table
        self._exceptions: dict[int, Outcome] = {}

    def identity(self) -> str:
        return self._table.identity()

    def describe(self) -> Shape | None:
        return self._table.describe()

    def write(self, write: Write) -> Outcomes:
        assert self.order
        order, self.order = self.order, None
        self._table.atomically(write.id, partial(self._attempt, order, write))
        return Outcomes(self._exceptions)

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        """With no receipt to ask, it counts as not written. Sending it again does no harm: it is compared."""
        landed = self._table.settle(write_id, ()) is not None
        return Outcomes(Report.last_in(log).exceptions) if landed else None

    def forget(self, write_ids: Sequence[str]) -> None:
        self._table.forget(write_ids)

    def _attempt(self, order: Order, write: Write) -> None:
        crossing = order.crossing
        positions = crossing.arrivals.going[: len(write.rows)]
        memos = write.memos.items() if order.by_hand else ()
        shown = {
            positions[index]: replace(order.ruling, shown=dict(ConflictMemo(*json.loads(memo)).digests))
            for index, memo in memos
        }
        rulings = {at: shown.get(at, order.ruling) for at in positions}

        def exceptions() -> dict[int, Outcome]:
            return {i: crossing.exceptions[at] for i, at in enumerate(positions) if at in crossing.exceptions}

        with self._table.tentatively() as undo:
            crossing.carry(rulings)
            failed = [
                i for i, each in exceptions().items() if each.status is Status.FAILED and not each.early
            ]
            if (kept := write.cut(failed) if failed else None) is not None:
                undo()
                crossing.carry({at: rulings[at] for at in positions[:kept]})
        unsent = range(len(crossing.pairs), len(positions))
        self._exceptions = exceptions() | dict.fromkeys(unsent, SKIPPED)
        old = [ids for at in crossing.pairs if (ids := crossing.arrivals.remembered.get(at))]
        new = [pair.packed() for pair in crossing.pairs.values() if pair] + crossing.inserted
        write.log(Report(order.scope, crossing.own.name, self._exceptions, old, new).dump())


@dataclass(frozen=True)
class Dispatch(Stage):
    """Pairs a batch's records, and gives the courier its order for those that go on."""

    tables: Tables
    snapshot: Snapshot
    label: Label
    courier: Courier
    winner: str | None
    by_hand: bool
    """Whether a person chose the winner, having seen both versions."""

    def run(self, sender: Sender, flight: Flight) -> None:
        lease, (own, other) = sender.turn.lease, self.tables.facing(self.label.side)
        captured = corrected = flight.batch.values
        if any(edits.of_part(lease.ledger, part) for part in flight.parts):
            captured = pa.concat_tables(self.snapshot.read(part).captured for part in flight.parts)
        arrivals = Reception(lease.ledger, self.tables, self.label).receive(captured, corrected)
        flight.absorb(ROWS, Outcomes(arrivals.stopped, pa.table(arrivals.rows)))
        now = pairings.latest_reading(lease, self.tables.object)
        crossing = Crossing(own, other, arrivals, now, self.label.deletes, sender.turn.redact)
        ruling = Ruling(wins=self.winner == own.name, loses=self.winner == other.name)
        self.courier.order = Order(self.tables.scope, crossing, ruling, self.by_hand)
