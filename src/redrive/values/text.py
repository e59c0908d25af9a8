"""From converted values back to their canonical text."""

from __future__ import annotations

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import Kind, ValueType
from redrive.values.converted import Converted, each, may_contain, split, whole

_NOT_FINITE = {"nan": "NaN", "-nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def canonical_text(array: pa.Array | pa.ChunkedArray, type: ValueType) -> pa.Array:
    """A string array that converts back to the same values. An instant is written in UTC."""
    array = whole(array)
    if pa.types.is_string(array.type):
        return array
    match type.kind:
        case Kind.BYTES:
            return each(lambda data: "\\x" + data.hex(), pa.string())(array).array
        case Kind.DECIMAL | Kind.FLOAT:
            return _numerals(array.cast(pa.string()))
        case Kind.TIME:
            return _drop_zeros(array.cast(pa.time64(_unit(array))).cast(pa.string()))
        case Kind.TIMESTAMP | Kind.INSTANT:
            text = _drop_zeros(array.cast(pa.timestamp(_unit(array))).cast(pa.string()))
            return pc.binary_join_element_wise(text, "+00:00", "") if type.kind is Kind.INSTANT else text
    return array.cast(pa.string())


def _unit(times: pa.Array) -> str:
    """One that is written with a fraction, so that `_drop_zeros` stops at its point."""
    return "ns" if times.type.unit == "ns" else "us"


def _drop_zeros(times: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_rtrim(times, "0"), ".")


def _numerals(text: pa.Array) -> pa.Array:
    """Arrow turns to an exponent early: small decimals as `1.0E-8`, twelve-digit floats as `1.2e+11`."""
    if not may_contain(text, "e", "E", "n"):
        return text
    return split(text, pc.match_substring_regex(text, "[eEn]"), each(_respell, pa.string()), Converted).array


def _respell(numeral: str) -> str:
    if "E" in numeral:
        return format(Decimal(numeral), "f")
    return _NOT_FINITE.get(numeral) or repr(float(numeral)).removesuffix(".0")
