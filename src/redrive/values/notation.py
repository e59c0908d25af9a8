"""How one column writes its numbers and dates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

POINT, COMMA = ".", ","
DAY_FIRST, MONTH_FIRST = "day first", "month first"


class Verdict(NamedTuple):
    """What a whole column says about a choice between two readings."""

    settled: str | None = None
    """How to read a value that could be read both ways. None if it must fail."""
    outvoted: str | None = None
    """The reading that only a minority of the column uses."""


@dataclass(frozen=True)
class Notation:
    """The verdicts cost a pass over the snapshot, so they are asked for only when a value needs one."""

    timezone: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    mark: Callable[[], Verdict] = Verdict
    order: Callable[[], Verdict] = Verdict
    saw_point: Callable[[], None] = lambda: None
    """Told when plain decimals were read without a verdict, which a later run may still want to know."""

    def canonical(self) -> Notation:
        """The notation of values that have a type of their own."""
        return Notation(self.timezone, decimal=POINT)
