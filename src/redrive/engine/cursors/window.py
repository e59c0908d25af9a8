"""Which cursor values a run reads, and where LastSyncTime stands after it."""

from collections.abc import Sequence
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.cursors import holds, marks
from redrive.engine.cursors.marks import Mark, Style
from redrive.engine.cursors.outliers import NO_BASE, HighestNumbers
from redrive.ledger.cursors import Hold, StoredCursor
from redrive.model.clock import system_clock
from redrive.model.errors import IntegrationError
from redrive.model.source import Horizon, Piece, Tracking
from redrive.model.types import Field, Form
from redrive.steps.matching import alike
from redrive.values import documents
from redrive.values.converted import whole

OVERLAP = timedelta(minutes=10)
NUMBER_OVERLAP = 1_000


class Window:
    def __init__(
        self, object: str, tracking: Tracking, cursor: StoredCursor, least: int | None, is_open: bool
    ) -> None:
        """Nothing below `least` is read again, whatever the overlap. An open window takes in every record."""
        self._is_open = is_open
        self._object = object
        self._tracking = tracking
        self._least = least
        self._begin(cursor)
        self._highest: Mark | None = None
        """Of the values that are not past the horizon."""
        self._sample: Mark | None = None
        self._horizon = Horizon(system_clock())

    def _begin(self, cursor: StoredCursor) -> None:
        has_mark = self._tracking.cursor is not None
        self._start = Mark.parse(cursor.position) if cursor.position and has_mark else None
        self._base = cursor.base if cursor.base is not None else self._start and self._start.order
        self._holds = cursor.holds
        self._numbers = HighestNumbers(self._base)

    def limit(self, horizon: Horizon) -> None:
        self._horizon = horizon

    @property
    def is_blind(self) -> bool:
        """Whether no record has had a value that could serve as a cursor."""
        return self._sample is None

    @property
    def holds_numbers(self) -> bool:
        mark = self._sample or self._start
        return bool(mark and mark.is_number)

    def is_cursor(self, field: Field) -> bool:
        cursor = self._tracking.cursor or ""
        return any(alike(name, [field.name]) for name in (cursor, cursor.partition(".")[0]))

    def since(self) -> Mark | None:
        """Where this run starts to read."""
        return self._floor(self._start, self._base, self._holds)

    def was_reached(self, orders: pa.Array) -> pa.Array:
        """Tell which of these values an earlier run may have read."""
        if not (start := self._start):
            return pa.repeat(True, len(orders))
        return pc.less_equal(orders, start.order).fill_null(True)

    def reached(self) -> Mark | None:
        """LastSyncTime, if the run were to end here."""
        known = filter(None, (self._highest, self._start))
        mark = max(known, key=lambda each: each.order, default=self._sample)
        return mark and mark.at(min(mark.order, self._cap(mark)))

    def next_base(self) -> int | None:
        """Give the value above which later rows are expected, if the run were to end here."""
        reached = self.reached()
        if not (reached and self.holds_numbers):
            return reached and reached.order
        if (base := self._numbers.base()) is None:
            return self._base
        # Until a row lies below the overlap, all may be too high, and a read from the start costs no more.
        floor = self._below(reached.at(base)).order
        is_open = floor > 0 and self._numbers.has_none_below(floor) and not self._tracking.needs_since
        return NO_BASE if is_open else base

    def next_holds(self) -> tuple[Hold, ...]:
        return holds.after_read(self._holds, self._horizon.writers, self._base)

    def next_since(self) -> Mark | None:
        return self._floor(self.reached(), self.next_base(), self.next_holds())

    def lowest_next_since(self) -> Mark | None:
        """Give a start for the next run that no further record can lower."""
        base = self._numbers.lowest if self.holds_numbers else self.next_base()
        return self._floor(self.reached(), base, self.next_holds())

    def see(self, piece: Piece) -> pa.Array:
        """Take in a piece of this read, and give each record's place as `place` does."""
        texts = _cursor_values(piece, self._tracking.cursor)
        if texts is None or not (sample := self._sample or self._find_sample(texts)):
            return pa.nulls(piece.values.num_rows, pa.int64())
        orders = marks.orders(texts, sample.is_number)
        # One record that is dated far ahead must not hide those that come after it.
        best = pc.max(orders.filter(pc.less_equal(orders, self._cap(sample)))).as_py()
        if best is not None and (self._highest is None or best > self._highest.order):
            self._highest = Mark.parse(texts[pc.index(orders, best).as_py()].as_py())
        self.count_in(orders)
        return orders

    def count_in(self, orders: pa.Array) -> None:
        """Note values that the source has had."""
        if self.holds_numbers:
            self._numbers.add(orders)

    def place(self, piece: Piece) -> pa.Array:
        """Give each record's place on the cursor's scale. It is NULL for those that every run reads."""
        texts = _cursor_values(piece, self._tracking.cursor)
        count = piece.values.num_rows
        return pa.nulls(count, pa.int64()) if texts is None else marks.orders(texts, self.holds_numbers)

    def _find_sample(self, texts: pa.Array) -> Mark | None:
        """The first usable value says whether the cursor is a number or a time."""
        was_number = bool(self._start and self._start.is_number)
        for some in (texts[:100], texts):
            for numeric in (was_number, not was_number):
                if len(usable := some.filter(marks.orders(some, numeric).is_valid())):
                    self._sample = Mark.parse(usable[0].as_py())
                    if self._start and numeric != was_number:
                        self._begin(StoredCursor())
                    return self._sample
        return None

    def _cap(self, like: Mark) -> int:
        if like.is_number:
            return 2**63 - 1
        # Nothing says whether wall times are stamped in UTC or in the source's zone. The earlier is safe.
        behind = timedelta() if like.style is Style.INSTANT else min(self._horizon.offset, timedelta())
        return marks.micros(self._horizon.instant + behind)

    def _floor(self, like: Mark | None, base: int | None, held: Sequence[Hold]) -> Mark | None:
        """Find where a read starts: the overlap below the base and every hold. None is the very start."""
        starts = [base, *(hold.start for hold in held)]
        if like is None or self._is_open:
            return None
        if None in starts or NO_BASE in starts:
            return None if self._least is None else like.at(self._least)
        return self._below(like.at(min(start for start in starts if start is not None)))

    def _below(self, mark: Mark) -> Mark:
        overlap = self._tracking.overlap
        if overlap is None:
            overlap = NUMBER_OVERLAP if mark.is_number else OVERLAP
        if overlap and isinstance(overlap, int) != mark.is_number:
            holds, wanted = ("numbers", "a count, such as 1000") if mark.is_number else ("times", "like 10m")
            raise IntegrationError(
                f"{self._object}: {self._tracking.cursor} holds {holds}, so overlap must be {wanted}."
            )
        order = mark.order - (overlap if isinstance(overlap, int) else overlap // timedelta.resolution)
        return mark.at(order if self._least is None else max(order, self._least))


def reaches(orders: pa.Array, floor: Mark | None) -> pa.Array:
    """Tell which records a read from there takes in."""
    if floor is None:
        return pa.repeat(True, len(orders))
    return pc.greater_equal(orders, floor.order).fill_null(True)


def _cursor_values(piece: Piece, cursor: str | None) -> pa.Array | None:
    """As plain text. In JSON, `a.b` is a field inside another."""
    if cursor is None:
        return None
    fields = {field.name: field for field in piece.fields}
    name, *path = [cursor] if alike(cursor, fields) else cursor.split(".")
    if len(found := alike(name, fields)) != 1:
        return None
    texts = whole(piece.values.column(list(fields).index(found[0])))
    if fields[found[0]].form is not Form.JSON:
        return None if path else texts
    if path:
        texts = documents.extract(documents.parse_all(texts), tuple(path)).array
    return documents.unpack(texts)[0].array
