"""What may serve as a version: a value by which the later of two records is the higher."""

from decimal import Decimal, InvalidOperation

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import Column, Kind
from redrive.values.conversion import MOMENTS, NUMBERS, Failures, blame
from redrive.values.converted import Converted, Fault, matches

_UNORDERED = Fault(
    "does not sort as text, so it cannot be the version",
    "Give the column a type for numbers or times, or map it to text of a fixed width, in UTC.",
)
_NUMBER = r"[-+]?[1-9]\d*(\.\d+)?"
_TIME_ELSEWHERE = r"\d{4}-.*:\d\d(\.\d+)? ?[-+](0[1-9]|1\d|00:?[1-9]).*"


def has_order(column: Column) -> bool:
    return column.type.kind in (*NUMBERS, *MOMENTS, Kind.TEXT) and not column.type.labels


def is_at_least(one: str, other: str, column: Column) -> bool:
    """Tells whether a version is known to be no lower than another. Both are as Python prints them."""
    if column.type.kind in NUMBERS:
        try:
            return Decimal(one) >= Decimal(other)
        except InvalidOperation:  # One is not a number, or the column has had another type.
            return False
    # Only the target knows the order of two texts.
    return one >= other if column.type.kind in MOMENTS else one == other


def unordered(values: pa.Array, column: Column) -> Failures:
    """Fails the texts whose order would mislead: `9` sorts after `10`, and an offset is not looked at."""
    if column.type.kind is not Kind.TEXT:
        return {}
    misleading = pc.or_(matches(values, _NUMBER), matches(values, _TIME_ELSEWHERE))
    return blame(Converted(values).refuse(misleading, _UNORDERED).faults, values, column.name)
