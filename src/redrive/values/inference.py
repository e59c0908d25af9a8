"""Chooses a type for a new column: the most telling one that changes none of its values."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import TEXT, Kind, ValueType
from redrive.values import dates, layouts, numerals, strings
from redrive.values.conversion import DOCUMENTS, MOMENTS, NUMBERS, Values, attempt
from redrive.values.converted import matches, trim
from redrive.values.notation import Notation

# Digits that name something: `00742`, `+4912345`, `030 123 456`, `192.168.100.200`, `12E345`, `(212)`.
_CODE = (
    r"[-(]?0\d.*|\+[\d ]+|\d{1,3}(?: \d{3}){2,}|\d{1,3}(?:\.\d{3}){3}|\d+[eE]\d+|\d+[-.]|\(\d+\)|.{1000}.*"
)
_BOOLEAN_WORDS = pa.array(["true", "false", "yes", "no"])


class Inference:
    """Is shown all the values, a piece at a time."""

    def __init__(self) -> None:
        self._kinds: set[Kind] = set()

    @property
    def settled(self) -> bool:
        """Whether no further cell could change the answer."""
        return Kind.TEXT in self._kinds

    def see(self, values: Values) -> None:
        for kind, _, text in values.by_kind():
            text = text.drop_null()
            if not len(text):
                continue
            if kind is Kind.DECIMAL:
                self._kinds.add(_kind_of_numbers(text, values.notation.canonical()))
            elif kind is not Kind.TEXT:
                self._kinds.add(kind)
            elif not self.settled:
                self._kinds |= _kinds_of_text(text, values.notation, values.from_json)

    def type(self) -> ValueType | None:
        """None if there was no value."""
        kinds = self._kinds
        if not kinds:
            return None
        if len(kinds) == 1 and not kinds & DOCUMENTS:
            return ValueType(next(iter(kinds)))
        if kinds & DOCUMENTS:
            return ValueType(Kind.JSON)
        if kinds <= NUMBERS:
            return ValueType(Kind.DECIMAL)
        if kinds <= MOMENTS:
            return ValueType(Kind.INSTANT if Kind.INSTANT in kinds else Kind.TIMESTAMP)
        return TEXT


def _kinds_of_text(text: pa.Array, notation: Notation, from_json: bool) -> set[Kind]:
    # A few values rule out most kinds, and spare the rest from being tried.
    if len(text) > 50 and _kinds_of_text(text[:50], notation, from_json) == {Kind.TEXT}:
        return {Kind.TEXT}
    if not trim(text).equals(text):
        return {Kind.TEXT}
    formatted = notation.date_format and _all(pc.ascii_lower(text), layouts.layout_of(notation.date_format))
    if formatted and (kinds := _kinds_of_moments(text, notation)) != {Kind.TEXT}:
        return kinds
    if not from_json:  # There, "12" and "true" are strings on purpose.
        if _all(text, r"0|-?[1-9]\d{0,17}"):
            return {Kind.INTEGER}
        if not numerals.are_numbers(text).false_count:
            return {_kind_of_numbers(text, notation) if not matches(text, _CODE).true_count else Kind.TEXT}
        if not pc.is_in(pc.ascii_lower(text), _BOOLEAN_WORDS).false_count:
            return {Kind.BOOLEAN}
    if _all(text, strings.UUID) and pc.all(pc.equal(pc.ascii_lower(text), text)).as_py():
        return {Kind.UUID}
    if _all(text, r"\d\d:[0-5]\d:[0-5]\d(?:\.\d+)?") and not dates.read_clocks(text).faults:
        return {Kind.TIME}
    if pc.ascii_is_decimal(text).true_count:
        return {Kind.TEXT}
    return _kinds_of_moments(text, notation)


def _all(text: pa.Array, pattern: str) -> bool:
    return not matches(text, pattern).false_count


def _kind_of_numbers(text: pa.Array, notation: Notation) -> Kind:
    """A value that is only ambiguous still counts: its record fails, and passes once the option is set."""
    result = attempt(Values(text, notation=notation), ValueType(Kind.DECIMAL))
    if set(result.faults.values()) - {numerals.AMBIGUOUS}:
        return Kind.TEXT
    if result.faults or pc.match_substring(result.array, ".").true_count:
        return Kind.DECIMAL
    fits = not attempt(Values(result.array, Kind.DECIMAL), ValueType(Kind.INTEGER)).faults
    return Kind.INTEGER if fits else Kind.DECIMAL


def _kinds_of_moments(text: pa.Array, notation: Notation) -> set[Kind]:
    result = dates.read_moments(text, notation)
    if set(result.faults.values()) - {dates.AMBIGUOUS} or pc.starts_with(text, "0000").true_count:
        return {Kind.TEXT}
    micros, shifted = result.array.flatten()
    if shifted.null_count < len(shifted):
        return {Kind.INSTANT}
    has_clock = dates.have_clocks(text, micros).true_count
    return {Kind.TIMESTAMP if has_clock else Kind.DATE}
