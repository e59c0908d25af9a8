"""The stage before a sync's write: it pairs a batch's records, and says who wins their conflicts."""

import json
from collections.abc import Container
from dataclasses import dataclass

import pyarrow as pa

from redrive.engine.delivery.flight import Flight
from redrive.engine.delivery.sending import Sender
from redrive.engine.plans.plan import Stage
from redrive.engine.sync import corrections, wording
from redrive.engine.sync.backlog import Place
from redrive.engine.sync.crossing import Crossing
from redrive.engine.sync.direction import ROWS, Direction
from redrive.engine.sync.merging import Ruling
from redrive.engine.sync.records import Label
from redrive.engine.turn import Turn
from redrive.ledger import edits, groups
from redrive.ledger.pairings import OPPOSITE
from redrive.ledger.snapshots import Snapshot
from redrive.model.outcomes import ConflictMemo, Outcome, Outcomes
from redrive.model.refs import Parts


@dataclass(frozen=True)
class Decision:
    """A person's choice of a side for some conflicts."""

    keep: str
    records: Container[Place]
    unopposed: Container[Place]
    """The losing records for which the winning side has no record that would write its version."""


@dataclass(frozen=True)
class Dispatch(Stage):
    """Pairs a batch's records, and gives the courier its order for those that go on."""

    direction: Direction
    snapshot: Snapshot
    label: Label
    winner: str | None
    """By the setting `conflict`."""
    removes: bool
    decision: Decision | None

    def run(self, sender: Sender, flight: Flight) -> None:
        turn, captured, corrected = sender.turn, self.captured(flight), flight.batch.values
        is_corrected = captured is not corrected and not self.label.deletes
        memos = self.memos(flight.parts) if is_corrected or self.decision else {}
        rulings = self._rulings(flight.parts, memos)
        if is_corrected and memos:
            crossing = self._corrected(turn, captured, corrected, memos, rulings)
        else:
            crossing = self.direction.crossing(turn, self.label, captured, corrected)
        arrivals = crossing.arrivals
        if sender.acting[self.snapshot.run] != self.snapshot.run:
            arrivals.stopped |= self._moot(crossing)
        flight.absorb(ROWS, Outcomes({}, pa.table(arrivals.rows)))
        flight.absorb(self.direction.step, Outcomes(arrivals.stopped))
        self.direction.order(turn.lease.ledger, crossing, rulings)

    def captured(self, flight: Flight) -> pa.Table:
        """Give the records' values without their corrections."""
        if any(edits.of_part(self.snapshot.ledger, part) for part in flight.parts):
            return pa.concat_tables(self.snapshot.read(part).captured for part in flight.parts)
        return flight.batch.values

    def memos(self, parts: Parts) -> dict[int, ConflictMemo]:
        """Give, by position, what was last shown of each record that has been in conflict."""
        return {
            parts.position(piece, number): ConflictMemo(*json.loads(memo))
            for piece, numbers in parts
            for number, memo in groups.memos(self.snapshot.ledger, piece, self.direction.step).items()
            if number in numbers
        }

    def _rulings(self, parts: Parts, memos: dict[int, ConflictMemo]) -> list[Ruling]:
        side, decision = self.label.side, self.decision
        rulings = [Ruling(self.winner == side, self.winner == OPPOSITE[side])] * len(parts)
        if decision:
            wins = decision.keep == side
            for at, place in enumerate(map(parts.locate, range(len(parts)))):
                if place in decision.unopposed:
                    rulings[at] = Ruling(has_lost=True)
                elif place in decision.records:
                    rulings[at] = Ruling(wins, not wins, by_hand=True, shown=shown_in(memos.get(at)))
        return rulings

    def _corrected(
        self,
        turn: Turn,
        captured: pa.Table,
        corrected: pa.Table,
        memos: dict[int, ConflictMemo],
        rulings: list[Ruling],
    ) -> Crossing:
        """Write the corrections of conflicts to the records' own side first, so that both sides get them."""
        own = self.direction.tables.sides[self.label.side]
        if self.decision and self.decision.keep != own.name:
            lost = {at: {tag for tag, _ in memo.digests} for at, memo in memos.items()}
            corrected = corrections.with_values_of(own, corrected, captured, lost)
        forced = corrections.columns(own, captured, corrected, memos)
        crossing = self.direction.crossing(turn, self.label, captured, corrected)
        crossing.arrivals.forced = forced
        if not (tried := {at: rulings[at] for at in crossing.arrivals.going if at in forced}):
            return crossing
        crossing.rehearse(tried)
        stopped = {at: outcome for at, outcome in crossing.exceptions.items() if outcome != wording.LOST}
        passing = {at: rulings[at] for at in tried if at not in crossing.exceptions}
        captured, refused = corrections.write_back(own, crossing.arrivals, captured, passing)
        crossing = self.direction.crossing(turn, self.label, captured, corrected)
        crossing.arrivals.forced = forced
        crossing.arrivals.stopped |= stopped | refused
        return crossing

    def _moot(self, crossing: Crossing) -> dict[int, Outcome]:
        """Find the records of a replay whose own side has since undone what they say."""
        own, ids = crossing.own, crossing.arrivals.ids
        if self.label.deletes:
            living = set() if own.reuses_ids else own.living(ids)
            going = crossing.arrivals.going
            return {at: wording.ROW_IS_BACK for at in going if ids[at] in living}
        living = own.living(ids) if self.removes else set(ids)
        return {at: wording.ROW_IS_GONE for at, id in enumerate(ids) if id is not None and id not in living}


def shown_in(memo: ConflictMemo | None) -> frozenset[tuple[int, int]]:
    return frozenset((tag, digest) for tag, digest in memo.digests) if memo else frozenset()
