"""Drops the records that were seen before, and remembers those that the next run will meet again.

The memory is a table of `digest` and `number`. A number marks a record as captured by the run that left
the memory, and so it counts as seen only if that run completed. A record that has changed is forgotten as
soon as its new form is captured, so it arrives if it changes back.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors import spool
from redrive.engine.cursors.fingerprints import among, as_set, record_digests, turns
from redrive.engine.cursors.marks import Mark
from redrive.engine.cursors.spool import PieceSpool, Spool, shares
from redrive.engine.cursors.window import Window
from redrive.model.source import Piece
from redrive.values.converted import whole


class Sieve(ExitStack):
    def __init__(self, folder: Path, window: Window, key: Sequence[str], keeps_all: bool) -> None:
        """`keeps_all` remembers the captured records that are below the next run's reach, too."""
        super().__init__()
        self.met_again = BitMap()
        """The numbers that came with the records of `before` which were read again."""
        self._window = window
        self._key = key
        self._keeps_all = keeps_all
        self._captured = 0
        self._folder = folder
        self._after = self.enter_context(Spool(folder))

    def sift(self, pieces: Iterable[Piece], before: Iterable[pa.Table]) -> Iterator[Piece]:
        """The records that are new or changed. One of `before` that has a number is let through again."""
        known = self.enter_context(Spool(self._folder))
        for table in before:
            known.add(table)
        placed = map(self._within_window, pieces)
        return self._compared(placed, known) if known.rows else self._all(placed)

    def memory(self) -> Iterator[pa.Table]:
        floor, waiting = self._floor(), []
        for table in self._after:
            stays = pc.or_(table["number"].is_null(), _reaches(table["order"], floor))
            waiting.append(table.filter(stays).select(["digest", "number"]))
            if sum(map(len, waiting)) >= spool.ROWS_AT_ONCE:
                yield pa.concat_tables(waiting)
                waiting = []
        if any(map(len, waiting)):
            yield pa.concat_tables(waiting)

    def _floor(self) -> Mark | None:
        floor = self._window.next_since()
        return None if self._keeps_all else floor

    def _within_window(self, piece: Piece) -> tuple[Piece, pa.Array]:
        """A source may give more than it was asked for."""
        orders = self._window.see(piece)
        inside = _reaches(orders, self._window.since())
        if not inside.false_count:
            return piece, orders
        return piece.take(pc.indices_nonzero(inside)), orders.filter(inside)

    def _all(self, placed: Iterable[tuple[Piece, pa.Array]]) -> Iterator[Piece]:
        """With nothing to compare with, only the records near the top need a digest."""
        for piece, orders in placed:
            yield piece
            near = pc.indices_nonzero(_reaches(orders, self._floor())).cast(pa.int64())
            digests = record_digests(piece if len(near) == len(orders) else piece.take(near), self._key)
            self._remember(digests, pc.add(near, self._captured + 1), orders.take(near))
            self._captured += len(orders)

    def _compared(self, placed: Iterable[tuple[Piece, pa.Array]], known: Spool) -> Iterator[Piece]:
        pieces, found = self.enter_context(PieceSpool(self._folder)), self.enter_context(Spool(self._folder))
        for piece, orders in placed:
            found.add_digests(record_digests(piece, self._key), order=orders)
            pieces.add(piece)
        fresh, start = self._fresh(found, known) if found.rows else BitMap(), 0
        for piece, table in zip(pieces, found, strict=True):
            positions = among(fresh, start, len(table))
            yield piece.take(positions)
            ranks = pc.index_in(pa.arange(0, len(table)), positions).cast(pa.int64())
            self._remember(table["digest"], pc.add(ranks, self._captured + 1), table["order"])
            self._captured, start = self._captured + len(positions), start + len(table)

    def _fresh(self, found: Spool, known: Spool) -> BitMap:
        fresh = BitMap()
        for now, before in shares(found, known):
            before = before.take(pc.sort_indices(before["number"].is_valid()))
            ours, theirs = whole(now["digest"]), whole(before["digest"])
            if not self._key and len(pc.unique(ours)) < len(ours):
                ours, theirs = _told_apart(ours), _told_apart(theirs)
            places = pc.index_in(ours, theirs)
            numbers = before["number"].take(places)
            fresh |= as_set(now["row"].filter(pc.or_(places.is_null(), numbers.is_valid())))
            self.met_again |= as_set(numbers)
        return fresh

    def _remember(self, digests: pa.Array, numbers: pa.Array, orders: pa.Array) -> None:
        self._after.add(pa.table({"digest": digests, "number": numbers, "order": orders}))


def _reaches(orders: pa.Array, floor: Mark | None) -> pa.Array:
    if floor is None:
        return pa.repeat(True, len(orders))
    return pc.greater_equal(orders, floor.order).fill_null(True)


def _told_apart(digests: pa.Array) -> pa.Array:
    """Numbers equal records in turn, so that a second one is new where only one was seen."""
    numbers = turns(digests).cast(pa.string()).view(pa.binary())
    return pc.binary_join_element_wise(digests.cast(pa.binary()), numbers, b"")
