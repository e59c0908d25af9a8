"""Fails the values that a copy's column would take, but would not give back as its source has them.

An import reads `00742` as a number where its target wants one. A replication must not.
"""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import Kind, ValueType
from redrive.values.converted import Converted, Fault, matches
from redrive.values.notation import Notation
from redrive.values.text import canonical_text

_WOULD_CHANGE = Fault(
    "would be changed by the column's type",
    "Alter the column and replay, or allow the conversion by listing the field under types.",
)
_INTEGER = "0|-?[1-9][0-9]*"
_NUMERAL = r"-?(0|[1-9][0-9]*)(\.[0-9]+)?"
_MOMENT = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?"
_PLAIN = {
    Kind.INTEGER: _INTEGER,
    Kind.DECIMAL: _NUMERAL,
    Kind.FLOAT: _NUMERAL,
    Kind.BOOLEAN: "true|false|0|1",
    Kind.DATE: _MOMENT,
    Kind.TIMESTAMP: _MOMENT,
    Kind.INSTANT: _MOMENT,
    Kind.TIME: r"\d\d:\d\d.*",
    Kind.UUID: ".*",
}
"""The spellings that can only mean such a value. JSON and SQLite have no other way to hold many of them."""

_NUMBERS = {Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.BOOLEAN}
_MOMENTS = {Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT}


@dataclass(frozen=True)
class Origin:
    """The source's field, for values that are copied."""

    type: ValueType | None
    """None for a field of JSON records."""
    is_retyped: bool = False
    """It has had another type, for which the column was probably made."""


def check(
    result: Converted, text: pa.Array, kind: Kind, origin: Origin, type: ValueType, notation: Notation
) -> Converted:
    """Refuse those of the converted values that no longer say what `text`, which is of this kind, said."""
    changed = _changed(result.array, text, kind, origin, type, notation)
    if changed is False:
        return result
    return result.refuse(text.is_valid() if changed is True else changed, _WOULD_CHANGE)


def _changed(
    values: pa.Array, text: pa.Array, kind: Kind, origin: Origin, type: ValueType, notation: Notation
) -> pa.Array | bool:
    source, target = origin.type, type.kind
    if target is Kind.TEXT:
        return kind is Kind.BYTES or (is_padded(type) and pc.ends_with(text, " "))
    if target is Kind.BYTES:
        return kind is not target and (origin.is_retyped or (bool(source) and pc.starts_with(text, "\\x")))
    if target not in _PLAIN:  # The database may respell these, which cannot be seen beforehand.
        return bool(source and origin.is_retyped and _is_foreign(source, type))
    if kind is target or {kind, target} <= _NUMBERS or {kind, target} <= _MOMENTS:
        return False
    if (target in _NUMBERS and notation.decimal) or (target in _MOMENTS and notation.date_format):
        return False  # The definition says how to read them.
    if source is None and target not in _NUMBERS:
        return False  # A table that is made for an API takes its strings for dates in many layouts.
    respelled = pc.not_equal(canonical_text(values, type), text)
    return respelled if origin.is_retyped else pc.and_not(respelled, matches(text, _PLAIN[target]))


def is_padded(type: ValueType) -> bool:
    """Tell whether a column of this type forgets the spaces at the end of a text."""
    return type.native.startswith(("char(", "character("))


def _is_foreign(source: ValueType, type: ValueType) -> bool:
    if source.item and type.item:
        return source.item.kind is not type.item.kind and not {source.item.kind, type.item.kind} <= _NUMBERS
    if type.kind is Kind.JSON:  # Any other kind becomes the JSON value that stands for it.
        return source.kind in (Kind.TEXT, Kind.OTHER)
    return source.kind is not type.kind or (type.kind is Kind.OTHER and source.native != type.native)
