"""Writes the winning version of a conflict to the loser's side, where the winner has no record to do it.

A deletion has no record under `deletes: ignore`, and neither has a row that nobody edited.
"""

from collections.abc import Container, Mapping
from dataclasses import dataclass

import pyarrow as pa

from redrive.engine.delivery.flight import Flight, parts_at, rows_at
from redrive.engine.delivery.sending import Sender, intent_for
from redrive.engine.plans.plan import Stage
from redrive.engine.sync import records, wording
from redrive.engine.sync.backlog import Place
from redrive.engine.sync.direction import ROWS, Direction
from redrive.engine.sync.dispatch import Dispatch, shown_in
from redrive.engine.sync.merging import Ruling
from redrive.engine.sync.records import Label
from redrive.engine.sync.sides import Side
from redrive.ledger import pairings
from redrive.ledger.pairings import Pair
from redrive.model.outcomes import AWAITS_PARENT, Outcome, Outcomes
from redrive.model.target import Operation


@dataclass(frozen=True)
class _Loser:
    pair: Pair
    """As the losing side sees it."""
    shown: frozenset[tuple[int, int]]
    """What the winner may overwrite."""
    columns: frozenset[int]
    """What the winner must write."""
    was_deleted: bool
    """Whether the version that was chosen is a deletion."""


@dataclass(frozen=True)
class Reversal(Stage):
    """Sends the winning side's row, as it is now, the other way. The losing record then goes on as usual."""

    dispatch: Dispatch
    back: Direction
    records: Container[Place]

    def run(self, sender: Sender, flight: Flight) -> None:
        winning, losing = self.back.tables.facing(self.back.side)
        if not (losers := self._losers(flight, winning, losing)):
            return
        rows = winning.find([each.pair.other.id for each in losers.values()], winning.read_names)
        places = {id: at for at, id in enumerate(winning.ids(rows))}
        reading = pairings.start_reading(sender.turn.lease, self.back.tables.object)
        # A winner that has been deleted or put back since is not the version that was chosen.
        kept = {
            at: each for at, each in losers.items() if each.pair.other.id in places and not each.was_deleted
        }
        gone = {
            at: each for at, each in losers.items() if each.pair.other.id not in places and each.was_deleted
        }
        outcomes: dict[int, Outcome] = {}
        if kept:
            label = Label(winning.name, reading)
            texts = rows.take([places[each.pair.other.id] for each in kept.values()])
            saved = records.as_piece(label, [Operation.UPDATE] * len(kept), (winning, texts)).values
            # A losing edit may have other columns that merge, and a losing deletion has nothing more to say.
            outcomes |= dict.fromkeys(kept if self.dispatch.label.deletes else (), wording.LOST)
            refused = self._send(sender, flight, label, saved, kept)
            if any(each.reason == AWAITS_PARENT and each.early for each in refused.values()):
                # Rows that refer to each other have been put back without their links, which can now follow.
                refused = self._send(sender, flight, label, saved, kept)
            outcomes |= refused
        if gone:
            label = Label(winning.name, reading, deletes=True)
            own, other = zip(*(each.pair.ids for each in gone.values()), strict=True)
            ids = (winning, winning.id_texts(other)), (losing, losing.id_texts(own))
            saved = records.as_piece(label, [Operation.DELETE] * len(gone), *ids).values
            outcomes |= dict.fromkeys(gone, wording.LOST) | self._send(sender, flight, label, saved, gone)
        flight.absorb(self.dispatch.direction.step, Outcomes(outcomes))

    def _losers(self, flight: Flight, winning: Side, losing: Side) -> dict[int, _Loser]:
        """Find, by position, the chosen records whose pair is still the one that they were about."""
        chosen = [at for at in range(len(flight.parts)) if flight.parts.locate(at) in self.records]
        if not chosen:
            return {}
        captured = self.dispatch.captured(flight)
        known = self.back.tables.pairings(self.dispatch.snapshot.ledger, losing.name)
        texts = records.texts_of(losing, captured)
        ids = losing.ids(texts)
        if self.dispatch.label.deletes:
            partners = winning.ids(records.texts_of(winning, captured))
            pairs = known.find_by_other(partners)
            return {
                at: _Loser(pair, frozenset(), frozenset(winning.columns), was_deleted=False)
                for at in chosen
                if (pair := pairs.get(partners[at])) and pair.own.id in (ids[at], None)
            }
        pairs, digests, memos = known.find(ids), losing.digests(texts), self.dispatch.memos(flight.parts)
        living, losers = losing.living(ids), {}
        for at in chosen:
            if (pair := pairs.get(ids[at])) and (memo := memos.get(at)):
                was_deleted, shown = memo.versions[winning.name] is None, shown_in(memo)
                if was_deleted or ids[at] in living:
                    columns = frozenset(winning.columns.keys() & {tag for tag, _ in shown})
                    losers[at] = _Loser(pair, shown.union(digests[at].items()), columns, was_deleted)
        return losers

    def _send(
        self, sender: Sender, flight: Flight, label: Label, saved: pa.Table, losers: Mapping[int, _Loser]
    ) -> dict[int, Outcome]:
        """Write the winners, and give the outcomes of the losers whose winner did not get through."""
        lease, positions = sender.turn.lease, list(losers)
        crossing = self.back.crossing(sender.turn, label, saved, saved)
        arrivals = crossing.arrivals
        arrivals.forced = {index: each.columns for index, each in enumerate(losers.values())}
        winners = Flight(parts_at(flight.parts, positions), rows_at(flight.batch, pa.array(positions)))
        winners.absorb(ROWS, Outcomes(arrivals.stopped, pa.table(arrivals.rows)))
        if winners.parts:
            rulings = [Ruling(wins=True, by_hand=True, shown=each.shown) for each in losers.values()]
            self.back.order(lease.ledger, crossing, rulings, decides=False)
            writer = self.back.writer(label.deletes, crossing.other.columns)
            intent = intent_for(lease, writer, winners.parts)
            sender.write(intent, writer, winners.batch, sender.request(intent, writer, winners.batch))
        return {
            positions[index]: outcome for index, outcome in (arrivals.stopped | crossing.exceptions).items()
        }
