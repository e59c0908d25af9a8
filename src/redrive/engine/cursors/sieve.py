"""Drops the records that were seen before, and remembers those that the next run will meet again.

In the memory, a number marks a record as captured by the run that left it, and so it counts as seen only if
that run completed. A record that has changed is forgotten as soon as its new form is captured, so it arrives
if it changes back.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors import spool
from redrive.engine.cursors.fingerprints import among, as_set, record_digests
from redrive.engine.cursors.memory import with_cells
from redrive.engine.cursors.pairing import Pairing
from redrive.engine.cursors.recognition import Background, Recognition
from redrive.engine.cursors.spool import PieceSpool, Spool
from redrive.engine.cursors.window import Window, reaches
from redrive.model.source import Piece
from redrive.values.converted import whole


class Sieve(ExitStack):
    def __init__(self, folder: Path, window: Window, once: Background | None) -> None:
        """`once` is given for records that must not be delivered twice."""
        super().__init__()
        self.met_again = BitMap()
        """The numbers that came with the records of `before` which were read again."""
        self.doubtful = BitMap()
        """The numbers of the captured records that may have been delivered before."""
        self._window = window
        self._once = once
        self._captured = 0
        self._folder = folder
        self._after = self._spool()

    def sift(self, pieces: Iterable[Piece], before: Iterable[pa.Table]) -> Iterator[Piece]:
        """Give the records that are new or changed, and those of `before` that have a number."""
        known, remembered = self._spool(), self._spool()
        for table in before:
            if self._once:
                remembered.add(table.append_column("row", pa.arange(known.rows, known.rows + len(table))))
            known.add_digests(table["digest"], number=table["number"])
        placed = map(self._within_window, pieces)
        return self._compared(placed, known, remembered) if known.rows else self._all(placed)

    def memory(self) -> Iterator[pa.Table]:
        floor, waiting = self._window.next_since(), []
        for table in self._after:
            if not self._once:  # Else all that was captured stays, since the run may yet fail.
                stays = pc.or_(table["number"].is_null(), reaches(table["order"], floor))
                table = table.filter(stays).select(["digest", "number"])
            waiting.append(table)
            if sum(map(len, waiting)) >= spool.ROWS_AT_ONCE:
                yield pa.concat_tables(waiting, promote_options="default")
                waiting = []
        if any(map(len, waiting)):
            yield pa.concat_tables(waiting, promote_options="default")

    def _spool(self) -> Spool:
        return self.enter_context(Spool(self._folder))

    def _within_window(self, piece: Piece) -> tuple[Piece, pa.Array]:
        """Drop what a source gives beyond what it was asked for."""
        orders = self._window.see(piece)
        inside = reaches(orders, self._window.since())
        if not inside.false_count:
            return piece, orders
        return piece.take(pc.indices_nonzero(inside)), orders.filter(inside)

    def _all(self, placed: Iterable[tuple[Piece, pa.Array]]) -> Iterator[Piece]:
        """Give every record. With nothing to compare with, only those near the top need a digest."""
        for piece, orders in placed:
            yield piece
            floor = None if self._once else self._window.lowest_next_since()
            near = pc.indices_nonzero(reaches(orders, floor)).cast(pa.int64())
            piece = piece if len(near) == len(orders) else piece.take(near)
            self._remember(piece, record_digests(piece), pc.add(near, self._captured + 1), orders.take(near))
            self._captured += len(orders)

    def _compared(
        self, placed: Iterable[tuple[Piece, pa.Array]], known: Spool, remembered: Spool
    ) -> Iterator[Piece]:
        pieces, found = self.enter_context(PieceSpool(self._folder)), self._spool()
        for piece, orders in placed:
            found.add_digests(record_digests(piece), order=orders)
            pieces.add(piece)
        pairing, doubtful = Pairing(found.rows, known.rows), BitMap()
        pairing.pair(found, known)
        if self._once:
            doubtful = Recognition(self._once, self._window, pairing, pieces, found, remembered).pair()
            self._keep_absent(pairing, found, remembered)
        self.met_again = pairing.numbers
        fresh, start = pairing.new | pairing.undelivered | doubtful, 0
        for piece, table in zip(pieces, found, strict=True):
            positions = among(fresh, start, len(table))
            yield piece.take(positions)
            ranks = pc.index_in(pa.arange(0, len(table)), positions).cast(pa.int64())
            numbers = pc.add(ranks, self._captured + 1)
            self._remember(piece, table["digest"], numbers, table["order"])
            self.doubtful |= as_set(numbers.take(among(doubtful, start, len(table))))
            self._captured, start = self._captured + len(positions), start + len(table)

    def _keep_absent(self, pairing: Pairing, found: Spool, remembered: Spool) -> None:
        """Go on remembering records that this read lacked, as while their table is being reloaded.

        One whose cursor value a new record has may have changed into that record, and is forgotten.
        """
        for table in pairing.missed_in(remembered):
            if "order" not in table.column_names:
                continue
            is_near = pc.and_(table["order"].is_valid(), reaches(table["order"], self._window.since()))
            table = table.filter(pc.and_(is_near, table["number"].is_null())).drop_columns("row")
            for new in pairing.new_in(found) if len(table) else ():
                table = table.filter(pc.invert(pc.is_in(table["order"], whole(new["order"]))))
            self._window.count_in(whole(table["order"]))
            self._after.add(table)

    def _remember(self, piece: Piece, digests: pa.Array, numbers: pa.Array, orders: pa.Array) -> None:
        table = pa.table({"digest": digests, "number": numbers, "order": orders})
        if (
            self._once
        ):  # A captured record far below the top matters only after a failure, and has its snapshot.
            is_near = whole(pc.or_(numbers.is_null(), reaches(orders, self._window.lowest_next_since())))
            self._after.add(with_cells(table.filter(is_near), piece.take(pc.indices_nonzero(is_near))))
            table = table.filter(pc.invert(is_near))
        self._after.add(table)
