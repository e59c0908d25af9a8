"""The values that MySQL cannot be sent, or would change even in strict mode."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.faults import Fault, marked
from redrive.connectors.sql.mysql.types import labels
from redrive.connectors.sql.table import Storage
from redrive.connectors.sql.texts import as_text
from redrive.model.types import Column, Kind, ValueType

_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*"|(-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,9})?)')
_NOT_FINITE = "is not a finite number, which MySQL needs"


def unfit(column: Column, kept: Storage, values: pa.Array) -> dict[int, Fault]:
    found = _flaw(column.type, kept, values)
    return marked(found[0], column.name, found[1]) if found else {}


def _flaw(type: ValueType, kept: Storage, values: pa.Array) -> tuple[pa.Array, str] | None:
    """Which values have the flaw that this type is prone to, and what it is."""
    match kept.base:
        case "float" | "double" if type.kind is Kind.FLOAT:
            return pc.invert(pc.is_finite(values)), _NOT_FINITE
        case "float" | "double":
            return _rounded(
                as_text(values), kept.base, type.scale
            ), f"has more digits than a {kept.base} keeps"
        case "decimal" if values.type == pa.string():
            return pc.match_substring_regex(values, r"[^-.\d]"), _NOT_FINITE
        case "json":
            return _each(_has_long_number, values), "holds a number that MySQL's JSON type would round"
        case "year":
            return pc.and_(pc.greater(values, 0), pc.less(values, 100)), "is not a year of four digits"
        case "binary":
            return pc.not_equal(pc.binary_length(values), type.length), "would be padded with zeros"
        case "set":  # A number would be taken for a mask of members.
            members = {"", *labels(type.native)}
            strange = _each(lambda text: not members.issuperset(text.split(",")), values)
            return strange, "is not a list of the set's members"
        case "tinytext" | "text" | "mediumtext" if (kept.collation or "").startswith("utf8"):
            # The server would cut off the excess if that were spaces.
            return pc.greater(pc.binary_length(values), type.length), f"is longer than {type.length} bytes"
    return None


def _each(test: Callable[[Any], bool], values: pa.Array) -> pa.Array:
    return pa.array([value is not None and test(value) for value in values.to_pylist()], pa.bool_())


def _rounded(texts: pa.Array, base: str, scale: int | None) -> pa.Array:
    """A float with a scale is read back with that many places."""
    stored = texts.cast(pa.float64()).cast(pa.float32() if base == "float" else pa.float64(), safe=False)
    return pa.array(
        [
            text is not None and Decimal(text) not in (Decimal(f"{number:.{scale}f}"), Decimal(repr(number)))
            for text, number in zip(texts.to_pylist(), stored.to_pylist(), strict=True)
        ],
        pa.bool_(),
    )


def _has_long_number(document: str) -> bool:
    """One that neither a 64-bit integer nor a double holds."""
    numbers = (Decimal(number) for number in _STRING_OR_NUMBER.findall(document) if number)
    return any(
        Decimal(repr(float(n))) != n and not (n.as_tuple().exponent == 0 and -(2**63) <= n < 2**64)
        for n in numbers
    )
