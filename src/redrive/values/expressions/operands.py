"""Hands converted values to DuckDB, each with the SQL type that holds it exactly.

A number gets its own scale, and a date its own type, so that nothing depends on the rest of the batch.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context, Decimal, Inexact

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import TEXT, Kind, ValueType
from redrive.values import documents
from redrive.values.conversion import MOMENTS, NUMBERS, Values, attempt
from redrive.values.converted import Converted, Fault, each, matches, merge
from redrive.values.dates import have_clocks, read_moments
from redrive.values.notation import COMMA, POINT
from redrive.values.numbers import MAX_PRECISION
from redrive.values.numerals import BOTH_WAYS
from redrive.values.text import canonical_text

# The uses that an expression can make of a value. An explicit cast adds any other type.
NUMBER = ValueType(Kind.DECIMAL)
MOMENT = ValueType(Kind.TIMESTAMP, native="date, wall time or instant, as written")
BIGINT = ValueType(Kind.INTEGER)
INTEGER = ValueType(Kind.INTEGER, bits=32)
DOUBLE = ValueType(Kind.FLOAT)
BOOLEAN = ValueType(Kind.BOOLEAN)
TIME = ValueType(Kind.TIME)
LIST = ValueType(Kind.ARRAY)

_SQL = {
    Kind.FLOAT: "DOUBLE",
    Kind.BOOLEAN: "BOOLEAN",
    Kind.DATE: "DATE",
    Kind.TIME: "TIME",
    Kind.TIMESTAMP: "TIMESTAMP",
    Kind.INSTANT: "TIMESTAMP WITH TIME ZONE",
    Kind.UUID: "UUID",
    Kind.BYTES: "BLOB",
    Kind.JSON: "JSON",
}
_KINDS = {sql: kind for kind, sql in _SQL.items()} | {"VARCHAR": Kind.TEXT, "FLOAT": Kind.FLOAT}
_INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64}
_NARROWEST = 19
"""DuckDB multiplies narrower decimals in 64 bits, and overflows."""

_TOO_LONG = Fault(f"has more than {MAX_PRECISION} digits, too many to calculate with")


@dataclass(frozen=True)
class Operand:
    converted: Converted
    types: str | pa.Array
    """The SQL type of all the values, or of each."""


def prepare(values: Values, use: ValueType, planned: str = "DATE") -> Operand:
    """`planned` is the SQL type that the query expects. Where that is a timestamp, a date is its midnight."""
    if use == TEXT:
        return Operand(Converted(_as_written(values)), "VARCHAR")
    if use == MOMENT:
        return _moments(values, planned)
    if use == LIST:
        return Operand(each(_list, pa.list_(pa.string()))(values.text), "VARCHAR[]")
    converted = attempt(values, use)
    return _numbers(converted) if use == NUMBER else Operand(converted, sql_type(use))


def sql_type(use: ValueType) -> str:
    """For NUMBER and MOMENT, a type that stands for all that their values may have."""
    if use.kind is Kind.INTEGER:
        return "U" * use.unsigned + next(name for name, bits in _INTEGER_BITS.items() if bits == use.bits)
    if use.kind is Kind.DECIMAL:
        return f"DECIMAL({use.precision},{use.scale})" if use.precision else f"DECIMAL({_NARROWEST},1)"
    return "VARCHAR[]" if use == LIST else _SQL.get(use.kind, "VARCHAR")


def value_type(sql: str) -> ValueType:
    """Our type for one of DuckDB's. Lists and structs are JSON, and what we have no kind for is OTHER."""
    if sql.endswith("]"):
        return LIST
    if sql.startswith(("STRUCT", "MAP")):
        return ValueType(Kind.JSON)
    if sized := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", sql):
        return ValueType(Kind.DECIMAL, precision=int(sized[1]), scale=int(sized[2]))
    if sql.removeprefix("U") in _INTEGER_BITS:
        return ValueType(Kind.INTEGER, bits=_INTEGER_BITS[sql.removeprefix("U")], unsigned=sql[0] == "U")
    if sql.endswith("HUGEINT"):
        return ValueType(Kind.DECIMAL, precision=MAX_PRECISION, scale=0)
    kind = _KINDS.get(sql, Kind.TIMESTAMP if sql.startswith("TIMESTAMP_") else Kind.OTHER)
    return ValueType(kind, bits=32 if sql == "FLOAT" else 64)


def use_of(kind: Kind) -> ValueType | None:
    """How values are read in order to meet one of this kind. None if DuckDB must judge."""
    if kind in NUMBERS:
        return DOUBLE if kind is Kind.FLOAT else NUMBER
    if kind in MOMENTS:
        return MOMENT
    return ValueType(kind) if kind in (Kind.TEXT, Kind.BOOLEAN, Kind.TIME, Kind.UUID, Kind.BYTES) else None


def _as_written(values: Values) -> pa.Array:
    """The text, with a workbook's or JSON's own numbers in the decimal mark of the texts around them.

    What an expression makes of text is read by that mark, which would turn the number 1.234 into 1234.
    """
    text, notation = values.text, values.notation
    if not values.among_texts or values.kinds is Kind.TEXT:
        return text
    at_risk = matches(text, documents.NUMBER if notation.decimal else BOTH_WAYS)
    at_risk = pc.and_(at_risk, pc.equal(values.kinds, Kind.DECIMAL.value))
    if not at_risk.true_count or (notation.decimal or notation.mark().settled) != COMMA:
        return text
    return pc.if_else(at_risk.fill_null(False), pc.replace_substring(text, POINT, COMMA), text)


def _numbers(numerals: Converted) -> Operand:
    text = numerals.array
    point, length = pc.find_substring(text, "."), pc.binary_length(text)
    has_point = pc.greater_equal(point, 0)
    scale = pc.if_else(has_point, pc.subtract(pc.subtract(length, point), 1), 0)
    digits = pc.subtract(pc.binary_length(pc.ascii_ltrim(text, "-0")), has_point.cast(pa.int32()))
    too_long = pc.greater(digits, MAX_PRECISION)
    numerals = numerals.refuse(too_long, _TOO_LONG)
    codes = pc.add(pc.multiply(scale, 2), pc.greater(digits, _NARROWEST).cast(pa.int64()))
    codes = pc.if_else(too_long, 0, codes).fill_null(0)

    def name(code: int) -> str:
        return f"DECIMAL({MAX_PRECISION if code % 2 else _NARROWEST},{code // 2})"

    return Operand(numerals, _simplest(each(name, pa.string())(codes).array))


def _moments(values: Values, planned: str) -> Operand:
    positions, parts = [], []
    for kind, places, text in values.by_kind():
        positions.append(places)
        parts.append(
            read_moments(text, values.notation if kind is Kind.TEXT else values.notation.canonical())
        )
    moments = merge(positions, parts)
    micros, shifted = moments.array.flatten()
    walls = micros.cast(pa.timestamp("us"))
    types = pc.if_else(have_clocks(values.text, micros), _SQL[Kind.TIMESTAMP], planned)
    if shifted.null_count == len(shifted):
        return Operand(Converted(walls, moments.faults), _simplest(types))
    text = canonical_text(walls, ValueType(Kind.TIMESTAMP))
    text = pc.binary_join_element_wise(text, pc.if_else(shifted.is_valid(), "+00", ""), "")
    types = pc.if_else(shifted.is_valid(), _SQL[Kind.INSTANT], types)
    return Operand(Converted(text, moments.faults), _simplest(types))


def _simplest(types: pa.Array) -> str | pa.Array:
    found = pc.unique(types)
    return found[0].as_py() if len(found) == 1 else types


def _list(text: str) -> list[str | None] | Fault:
    items = documents.parse(text)
    if not isinstance(items, list):
        return documents.NOT_AN_ARRAY
    return [item if item is None or isinstance(item, str) else documents.dump(item) for item in items]


_EXACT = Context(prec=MAX_PRECISION, traps=[Inexact])


def quotient(dividend: str, divisor: str, whole: bool) -> str:
    """Exact if the division comes out even, and otherwise to 15 digits, or to 4 places if that is more.

    DuckDB would divide as floats, which makes 12.3 / 3 a little more than 4.1.
    """
    left, right = Decimal(dividend), Decimal(divisor)
    whole_digits = max(left.adjusted() - right.adjusted() + 1, 1)
    if whole:
        result = (
            Context(prec=whole_digits, rounding=ROUND_DOWN).divide(left, right).to_integral_value(ROUND_DOWN)
        )
    else:
        try:
            result = _EXACT.divide(left, right)
        except Inexact:
            result = Context(prec=max(15, whole_digits + 4)).divide(left, right)
    return format(result if result else result.copy_abs(), "f")
