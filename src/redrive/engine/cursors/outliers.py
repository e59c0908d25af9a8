"""Keeps a few numbers that are far too high from hiding the rows that come after them."""

from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

MOST_OUTLIERS = 1_000


class HighestNumbers:
    """The highest distinct values of a number cursor."""

    def __init__(self, base: int | None) -> None:
        """`base` is that of the last run. It counts as a value even if its row has gone."""
        self._values = pa.array([] if base is None else [base], pa.int64())
        self.lowest = base
        """No further value can bring the base below this."""

    def add(self, numbers: pa.Array) -> None:
        numbers = numbers if self.lowest is None else numbers.filter(pc.greater(numbers, self.lowest))
        values = pc.unique(pa.concat_arrays([self._values, numbers.drop_null()]))
        self._values = values.take(pc.top_k_unstable(values, MOST_OUTLIERS)) if len(values) else values
        if len(self._values) == MOST_OUTLIERS:
            self.lowest = pc.min(self._values).as_py()

    def base(self) -> int | None:
        """Find the number above which new rows may come: the first that has a gap above it, or the last."""
        values = sorted(self._values.to_pylist())
        return next((low for low, high in pairwise(values) if high > low + 1), max(values, default=None))
