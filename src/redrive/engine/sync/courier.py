"""A side as the target of the delivery loop. What a write does to the pairs counts only if the write lands.

That is logged in the ledger before the side commits, and remembered together with the write's outcomes. So a
crash between the two commits loses no pair.
"""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from redrive.connectors.sql.locking import LockingTable
from redrive.engine.sync import backlog
from redrive.engine.sync.backlog import Place
from redrive.engine.sync.crossing import Crossing
from redrive.engine.sync.merging import Ruling
from redrive.ledger import counters, intents
from redrive.ledger.leases import Lease
from redrive.ledger.pairings import OPPOSITE, Ids, Packed, Pairings
from redrive.model.destinations import Identification
from redrive.model.outcomes import SKIPPED, Outcome, Outcomes
from redrive.model.statuses import Status
from redrive.model.target import Shape, Target, Write


class Report(NamedTuple):
    """All that follows from a write, if it lands."""

    scope: str
    side: str
    exceptions: dict[int, Outcome]
    old: list[Ids]
    new: list[Packed]
    overtaken: Sequence[Place] = ()
    """The unresolved records that it supersedes."""
    highest_drawn: int = 0
    """Of the ids that the receiving side has given to its new rows."""
    generation: int = 0
    """The receiving side's, from this write on."""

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
    received = Pairings(lease.ledger, report.scope, OPPOSITE[report.side])
    counters.note_generation(lease, received, report.generation)
    if report.highest_drawn:
        counters.advance(lease, received, report.highest_drawn)
    backlog.supersede(lease, report.overtaken)


class Order(NamedTuple):
    """What the next write is to do."""

    scope: str
    crossing: Crossing
    rulings: Sequence[Ruling]
    overtaken: Callable[[], list[Place]]
    """Asked once the crossing has been carried."""
    decides: bool
    """False for a write that only prepares its records, which then keep their statuses."""


class Courier(Target):
    def __init__(self, table: LockingTable[Any]) -> None:
        self.name = table.name
        self.order: Order | None = None
        self._table = table
        self._exceptions: dict[int, Outcome] = {}

    def identity(self) -> str:
        return self._table.identity()

    def identify(self, *, ask: bool, create: bool = False) -> Identification:
        return self._table.identify(ask=ask, create=create)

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

        def exceptions() -> dict[int, Outcome]:
            return {i: crossing.exceptions[at] for i, at in enumerate(positions) if at in crossing.exceptions}

        with self._table.tentatively() as undo:
            crossing.carry({at: order.rulings[at] for at in positions})
            failed = [
                i for i, each in exceptions().items() if each.status is Status.FAILED and not each.early
            ]
            if (kept := write.cut(failed) if failed else None) is not None:
                undo()
                crossing.carry({at: order.rulings[at] for at in positions[:kept]})
        untouched = range(len(crossing.pairs) if order.decides else 0, len(positions))
        self._exceptions = exceptions() | dict.fromkeys(untouched, SKIPPED)
        old = [ids for at in crossing.pairs if (ids := crossing.arrivals.remembered.get(at))]
        new = [pair.packed() for pair in crossing.pairs.values() if pair] + crossing.inserted
        drawn = crossing.other.highest_drawn(theirs[0] for _, theirs in crossing.inserted)
        report = Report(order.scope, crossing.own.name, self._exceptions, old, new, order.overtaken(), drawn)
        generation = self._table.advance_generation(counters.generation_id(order.scope, crossing.other.name))
        write.log(report._replace(generation=generation).dump())
