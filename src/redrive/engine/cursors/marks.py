"""Cursor values, which are whole numbers or ISO 8601 times, on one scale."""

from __future__ import annotations

import re
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import Kind, ValueType
from redrive.values.conversion import Values, attempt
from redrive.values.converted import blank, may_contain
from redrive.values.dates import DAY

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Style(Enum):
    NUMBER = auto()
    DATE = auto()
    WALL = auto()
    INSTANT = auto()


class Mark(NamedTuple):
    order: int
    """The number itself, or microseconds since 1970. A wall time counts as if it were in UTC."""
    style: Style

    @classmethod
    def parse(cls, text: str) -> Mark | None:
        for numeric in (False, True):
            if (order := orders(pa.array([text]), numeric)[0].as_py()) is not None:
                return cls(order, Style.NUMBER if numeric else style_of_time(text))
        return None

    @property
    def is_number(self) -> bool:
        return self.style is Style.NUMBER

    def at(self, order: int) -> Mark:
        """The highest mark of this style that is no higher, or else the lowest there is."""
        order = max(order, -(2**63) if self.is_number else _EARLIEST)
        return Mark(order - order % DAY if self.style is Style.DATE else order, self.style)

    def __str__(self) -> str:
        if self.is_number:
            return str(self.order)
        moment = _EPOCH + timedelta(microseconds=self.order)
        if self.style is Style.DATE:
            return moment.date().isoformat()
        return (moment.replace(tzinfo=None) if self.style is Style.WALL else moment).isoformat()


def micros(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta.resolution


_EARLIEST = micros(datetime.min.replace(tzinfo=UTC))


def style_of_time(text: str) -> Style:
    if not (clock := text.strip()[10:]):
        return Style.DATE
    return Style.INSTANT if re.search(r"(?i)[+-]\d|z|utc|gmt", clock) else Style.WALL


def orders(texts: pa.Array, numeric: bool) -> pa.Array:
    """Each value's place on the scale: NULL where it has none, and rounded down where it is too fine."""
    if numeric:
        whole = pc.replace_substring_regex(texts, r"\.\d*$", "") if may_contain(texts, ".") else texts
        return attempt(Values(whole, Kind.DECIMAL), ValueType(Kind.INTEGER)).array

    def read(texts: pa.Array) -> tuple[pa.Array, bool]:
        result = attempt(Values(texts, Kind.INSTANT), ValueType(Kind.INSTANT))
        return result.array.cast(pa.int64()), bool(result.faults)

    # A source sorts any other layout differently than time does.
    texts = blank(texts, pc.not_equal(pc.find_substring(texts, "-"), 4).fill_null(False))
    found, faulty = read(texts)
    return read(pc.replace_substring_regex(texts, r"(\.\d{6})\d+", r"\1"))[0] if faulty else found
