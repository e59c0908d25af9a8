"""Recognises records that were delivered before, though their digests no longer match.

An insert or an event must not be repeated because a column was added, dropped, renamed or retyped, or
because a value changed that goes nowhere.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors import memory
from redrive.engine.cursors.fingerprints import as_set, chosen, record_digests
from redrive.engine.cursors.layouts import LayoutChange
from redrive.engine.cursors.pairing import Pairing
from redrive.engine.cursors.spool import PieceSpool, Spool, shares
from redrive.engine.cursors.window import Window, reaches
from redrive.model.source import Piece
from redrive.model.types import Field
from redrive.steps.digests import SEPARATOR, md5
from redrive.values.converted import whole


@dataclass(frozen=True)
class Background:
    """What is known of an object besides its memory. The functions are called only when they are needed."""

    fields: tuple[Field, ...]
    """The source's, when the memory was made."""
    captured: Callable[[], Iterable[Piece]]
    """Gives the records of the snapshots that still exist, newest first."""
    key: Callable[[], Sequence[str]]
    """Gives the source's own key, if it has one."""
    unused: Callable[[tuple[Field, ...]], Collection[str]]
    """Names those of the fields that have no effect on what is delivered."""


@dataclass(frozen=True)
class Recognition:
    """Goes on pairing a read with the memory, after their whole digests have been compared."""

    background: Background
    window: Window
    pairing: Pairing
    pieces: PieceSpool
    found: Spool
    """Has a table of `row` and `order` for each piece."""
    remembered: Spool

    def pair(self) -> BitMap:
        """Pair what can be, and return the records of which it cannot be told whether they are new."""
        if not (self.pairing.new and self.pairing.missed):
            return BitMap()
        change = self._change()
        if change:
            read = (
                pa.table({"digest": record_digests(change.as_before(piece)), "row": table["row"]})
                for piece, table in self._new()
            )
            self._pair(read, (table.select(["digest", "row", "number"]) for table in self._missed(())))
        with Spool(self.pieces.folder) as missed:
            has_unknown = self._gather(change, missed)
            doubtful = self._pair_by_cells(change, missed) if missed.rows else BitMap()
        if has_unknown and len(change.untouched) < len(change.before):
            for _, table in self._new():
                doubtful |= as_set(table["row"].filter(self.window.was_reached(table["order"])))
        return doubtful

    def _change(self) -> LayoutChange:
        fields = self.pieces.fields
        change = LayoutChange(self.background.fields, fields)
        # A key that comes or goes in only some JSON records is a change to those records.
        is_general = change.is_declared or len(self.pairing.new) == self.pieces.rows
        return change if change and is_general else LayoutChange(fields, fields)

    def _gather(self, change: LayoutChange, missed: Spool) -> bool:
        """Collect the unpaired earlier records that this read could hold. Tell whether any lack cells."""

        def keep(table: pa.Table) -> None:
            missed.add(
                table.filter(pc.and_(table["has_cells"], reaches(table["order"], self.window.since())))
            )

        with Spool(missed.folder) as bare:
            for table in self._missed(change.before):
                keep(table)
                lacks = pc.and_(table["has_cells"].is_null(), reaches(table["order"], self.window.since()))
                bare.add(table.filter(lacks))
            if not (change and bare.rows):
                return False
            recalled = 0
            for table in self._recalled(bare, change.before):
                keep(table)
                recalled += len(table)
            return recalled < bare.rows

    def _recalled(self, bare: Spool, fields: tuple[Field, ...]) -> Iterator[pa.Table]:
        """Find the cells of those records in the snapshots that hold them."""
        with Spool(bare.folder) as captured:
            for piece in self.background.captured():
                table = pa.table({"digest": record_digests(piece), "order": self.window.place(piece)})
                captured.add(memory.complete(memory.with_cells(table, piece), fields))
                if captured.rows > 2 * self.remembered.rows:  # The memory is of the latest records.
                    break
            for ours, theirs in shares(bare, captured) if captured.rows else ():
                places = pc.index_in(ours["digest"], whole(theirs["digest"]))
                table = theirs.take(places).drop_columns(["row", "number"])
                table = table.append_column("row", ours["row"]).append_column("number", ours["number"])
                yield memory.complete(table.filter(places.is_valid()), fields)

    def _pair_by_cells(self, change: LayoutChange, missed: Spool) -> BitMap:
        """Compare all values that both sides have, and then only those that nothing else could change."""
        key, is_cursor = set(self.background.key()), self.window.is_cursor
        # Only a key or a number says that two records are one row, where they differ in what is unused.
        unused = self.background.unused(change.after) if key or self.window.holds_numbers else ()
        untouched = set(change.untouched)
        telling = {
            old: new
            for old, new in change.successors.items()
            if (new.name in key and old.type.kind is new.type.kind)
            or (new in untouched and (new.name not in unused or is_cursor(new)))
        }
        if change:
            self._pair_cells(change, change.successors, missed, by_order=True)
        if len(telling) == len(change.successors):
            return BitMap()
        # A time's new type may have shifted or rounded it.
        has_shifted = not self.window.holds_numbers and any(map(is_cursor, change.retyped))
        self._pair_cells(change, telling, missed, by_order=not (key and has_shifted))
        ignored = (new for old, new in change.successors.items() if old not in telling)
        return self.pairing.rivals if any(field.name not in unused for field in ignored) else BitMap()

    def _pair_cells(
        self, change: LayoutChange, fields: Mapping[Field, Field], missed: Spool, by_order: bool
    ) -> None:
        def digested(table: pa.Table, fields: Iterable[Field]) -> pa.Table:
            if not change.is_declared:  # Two JSON records may have no key in common but the cursor.
                table = table.filter(table["order"].is_valid())
            names = [*["order"] * by_order, *map(memory.cell_name, fields)]
            cells = (whole(table[name]).cast(pa.string()).fill_null("") for name in names)
            digests = md5(pc.binary_join_element_wise(pa.repeat("", len(table)), *cells, SEPARATOR))
            return pa.table({"digest": digests, "row": table["row"], "number": table["number"]})

        read = (
            memory.complete(memory.with_cells(table, piece), change.after) for piece, table in self._new()
        )
        self._pair(
            (digested(table, fields.values()) for table in read),
            (digested(table, fields) for table in self.pairing.missed_in(missed)),
        )

    def _pair(self, read: Iterable[pa.Table], remembered: Iterable[pa.Table]) -> None:
        with Spool(self.pieces.folder) as ours, Spool(self.pieces.folder) as theirs:
            for spool, tables in ((ours, read), (theirs, remembered)):
                for table in tables:
                    spool.add(table)
            self.pairing.pair(ours, theirs)

    def _new(self) -> Iterator[tuple[Piece, pa.Table]]:
        return zip(chosen(self.pieces, self.pairing.new), self.pairing.new_in(self.found), strict=True)

    def _missed(self, fields: tuple[Field, ...]) -> Iterator[pa.Table]:
        return (memory.complete(table, fields) for table in self.pairing.missed_in(self.remembered))
