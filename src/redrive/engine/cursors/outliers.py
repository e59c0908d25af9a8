"""Keeps a few numbers that are far too high from hiding the rows that come after them."""

from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

MOST_OUTLIERS = 1_000
NO_BASE = -(2**63)
"""The base while every number so far may be too high, so that reads begin at the very start."""


class HighestNumbers:
    """The highest distinct values of a number cursor."""

    def __init__(self, base: int | None) -> None:
        """`base` is that of the last run. It counts as a value even if its row has gone."""
        base = None if base == NO_BASE else base
        self._least_of_all: int | None = None
        self._has_all = base is None
        self._values = pa.array([] if base is None else [base], pa.int64())
        self.lowest = base
        """No further value can bring the base below this."""

    def add(self, numbers: pa.Array) -> None:
        if self._has_all and (least := pc.min(numbers).as_py()) is not None:
            self._least_of_all = least if self._least_of_all is None else min(least, self._least_of_all)
        numbers = numbers if self.lowest is None else numbers.filter(pc.greater(numbers, self.lowest))
        values = pc.unique(pa.concat_arrays([self._values, numbers.drop_null()]))
        self._values = values.take(pc.top_k_unstable(values, MOST_OUTLIERS)) if len(values) else values
        if len(self._values) == MOST_OUTLIERS:
            self.lowest = pc.min(self._values).as_py()

    def base(self) -> int | None:
        """Find the number above which new rows may come: the first that has a gap above it, or the last."""
        values = sorted(self._values.to_pylist())
        return next((low for low, high in pairwise(values) if high > low + 1), max(values, default=None))

    def has_none_below(self, number: int) -> bool:
        """Tell whether the source was read from its start, and had no lower number."""
        return self._has_all and (self._least_of_all is None or self._least_of_all >= number)
