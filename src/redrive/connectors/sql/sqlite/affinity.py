"""Values as SQLite is given them, and those that a column's affinity would change."""

import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.faults import Fault, marked
from redrive.connectors.sql.sqlite.types import EXACT_DIGITS
from redrive.connectors.sql.texts import as_text, positions
from redrive.model.types import Column, Kind

_NUMERIC = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"


def encode(column: Column, affinity: str, values: pa.Array) -> tuple[pa.Array, dict[int, Fault]]:
    kind, converts = column.type.kind, affinity not in ("TEXT", "BLOB")
    if kind is Kind.FLOAT:
        return values, marked(pc.is_nan(values), column.name, "would be stored as NULL by SQLite")
    if kind is Kind.BOOLEAN:
        return values.cast(pa.int64()), {}
    if kind is Kind.BYTES or (kind is Kind.INTEGER and converts):
        return values, {}
    if (
        converts
        and pa.types.is_decimal(values.type)
        and 0 <= values.type.scale <= values.type.precision <= EXACT_DIGITS
    ):
        return _doubles(values), {}
    text = as_text(values)
    if kind is Kind.DECIMAL and converts:
        return _decimals(column, text)
    if kind in (Kind.TEXT, Kind.JSON) and converts:
        numeric = positions(pc.match_substring_regex(text, _NUMERIC))
        changed = [position for position in numeric if not _reads_back(text[position].as_py(), affinity)]
        return text, _faults(column, changed, "would be changed into a number by the column's type")
    return text, {}


def _doubles(decimals: pa.Array) -> pa.Array:
    """One division of two exact doubles rounds correctly, which Arrow's own cast does not promise."""
    unscaled = decimals.view(pa.decimal128(decimals.type.precision, 0)).cast(pa.int64())
    return pc.divide(unscaled.cast(pa.float64()), float(10**decimals.type.scale))


def _decimals(column: Column, text: pa.Array) -> tuple[pa.Array, dict[int, Fault]]:
    long = pc.or_(pc.greater(pc.binary_length(text), EXACT_DIGITS), pc.ends_with(text, "N"))
    inexact, integers = [], {}
    for position, written in zip(positions(long), text.filter(long).to_pylist(), strict=True):
        number = Decimal(written)
        if number.is_finite() and number == int(number) and -(2**63) <= number < 2**63:
            if abs(number) > 2**53:
                integers[position] = str(int(number))
        elif Decimal(repr(float(number))) != number:
            inexact.append(position)
    faults = _faults(column, inexact, "has more digits than SQLite keeps in a numeric column")
    if not integers:
        return text.cast(pa.float64()), faults
    # SQLite reads an integer exactly only from text that has no point.
    return pa.array(
        [integers.get(p, written) for p, written in enumerate(text.to_pylist())], pa.string()
    ), faults


def _reads_back(text: str, affinity: str) -> bool:
    number = float(text)
    if affinity != "REAL" and number.is_integer():
        return abs(number) < 2**63 and bool(re.fullmatch("0|-?[1-9][0-9]*", text))
    return text == repr(number)


def _faults(column: Column, found: list[int], reason: str) -> dict[int, Fault]:
    return dict.fromkeys(found, Fault(reason, (column.name,)))
