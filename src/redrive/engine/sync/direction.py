"""One direction of a pair of tables: how records become a write to the other side, and what it supersedes."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import pyarrow as pa

from redrive.engine.sync import wording
from redrive.engine.sync.arrivals import Reception
from redrive.engine.sync.backlog import Backlogs, Place, Subject, Waiting
from redrive.engine.sync.courier import Courier, Order
from redrive.engine.sync.crossing import Crossing
from redrive.engine.sync.dependents import Dependent, Dependents, row_digest
from redrive.engine.sync.merging import Rules, Ruling
from redrive.engine.sync.records import Label, Tables
from redrive.engine.sync.references import References
from redrive.engine.turn import Turn
from redrive.ledger import pairings
from redrive.ledger.counters import Reset
from redrive.ledger.ledger import Ledger
from redrive.ledger.pairings import OPPOSITE
from redrive.model.target import Operation
from redrive.steps.writer import Writer

ROWS = ":rows"
"""The step whose output is the rows as the receiving side takes them."""

_WHENEVER = sys.maxsize


def step_to(side: str) -> str:
    return f":write to {side}"


@dataclass(frozen=True)
class Direction:
    tables: Tables
    side: str
    """Where the changes were made."""
    courier: Courier
    """Of the other side."""
    references: References
    backlogs: Backlogs

    @property
    def step(self) -> str:
        return step_to(OPPOSITE[self.side])

    def writer(self, deletes: bool, tags: Iterable[int]) -> Writer:
        other = self.tables.facing(self.side)[1]
        if deletes:
            return Writer(self.step, self.courier, Operation.DELETE, other.id, ROWS)
        return Writer(
            self.step, self.courier, Operation.UPSERT, tuple(other.columns[tag] for tag in tags), ROWS
        )

    def crossing(self, turn: Turn, label: Label, captured: pa.Table, corrected: pa.Table) -> Crossing:
        """Pair and convert a batch of records."""
        ledger, tables = turn.lease.ledger, self.tables
        (own, other), translated = tables.facing(self.side), self.references.translated(tables)
        arrivals = Reception(ledger, tables, label, translated).receive(captured, corrected)
        links = tuple(frozenset(each.tags) for each in translated if arrivals.unfit.keys() >= set(each.tags))
        rules = Rules(frozenset(own.key), own.reuses_ids, other.reuses_ids, links, own.reset is Reset.CERTAIN)
        dependents = Dependents(ledger, self.references, tables, other.name) if label.deletes else None
        now = pairings.latest_reading(turn.lease, tables.object)
        is_saved = partial(self._is_saved, ledger)
        return Crossing(own, other, arrivals, rules, now, dependents, is_saved, turn.redact)

    def order(
        self, ledger: Ledger, crossing: Crossing, rulings: Sequence[Ruling], decides: bool = True
    ) -> None:
        """Tell the courier what its next write is."""
        overtaken = partial(self._overtaken, ledger, crossing)
        self.courier.order = Order(self.tables.scope(ledger), crossing, rulings, overtaken, decides)

    def _overtaken(self, ledger: Ledger, crossing: Crossing) -> list[Place]:
        """Find the unresolved records that have nothing left to say once the crossing has been committed."""
        places = []
        if backlog := self.backlogs.of(ledger, self.tables):
            for subject, reading in _settled_by(crossing):
                places += [each.place for each in backlog.get(subject, ()) if each.label.reading < reading]
        deleted = (some for at, some in crossing.given_up.items() if at not in crossing.exceptions)
        taken = {each.row for some in deleted for each in some if each.row and each.is_taken}
        for (object, id), deletes in product(taken, (False, True)):
            places += [each.place for each in self._records_of(ledger, object, id, deletes)]
        return places

    def _is_saved(self, ledger: Ledger, dependent: Dependent) -> bool:
        row = dependent.row
        assert row
        records = self._records_of(ledger, *row, deletes=False)
        return any(row_digest(row, each.digests) == dependent.digest for each in records)

    def _records_of(self, ledger: Ledger, object: str, id: str | None, deletes: bool) -> Sequence[Waiting]:
        """Give the unresolved records about a row of the receiving side, in any of the sync's objects."""
        (tables,) = (each for each in self.references.objects() if each.object == object)
        return self.backlogs.of(ledger, tables).get(Subject((OPPOSITE[self.side], id), deletes), ())


def _settled_by(crossing: Crossing) -> Iterator[tuple[Subject, int]]:
    """Give the subjects of the records that got through, each with the reading before which it is settled."""
    own, other, arrivals = crossing.own.name, crossing.other.name, crossing.arrivals
    for at, after in crossing.pairs.items():
        outcome, before = crossing.exceptions.get(at), arrivals.pairs.get(at)
        if outcome not in (None, wording.LOST):
            continue
        for id in {arrivals.ids[at], arrivals.remembered.get(at, (None, None))[0]} - {None}:
            yield Subject((own, id)), arrivals.reading
        if not before:
            continue
        yield Subject((other, before.other.id), deletes=True), arrivals.reading
        if after is None and crossing.dependents:  # The partner is deleted, whatever had been done to it.
            yield Subject((other, before.other.id)), _WHENEVER
        elif after is None:  # It has been put back on the side that had deleted it.
            yield Subject((own, arrivals.ids[at]), deletes=True), _WHENEVER
