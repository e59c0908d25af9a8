"""Text to integers, decimals and floats, exactly."""

from __future__ import annotations

import math
import struct
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import ValueType
from redrive.values.converted import Converted, Converter, Fault, each, matches, may_contain, split
from redrive.values.notation import COMMA, POINT, Notation
from redrive.values.numerals import BOTH_WAYS, respell

MAX_PRECISION = 38
"""Of Arrow's decimal128 and of DuckDB's DECIMAL."""

_NOT_WHOLE = Fault("is not a whole number")
_CANONICAL = r"0(?:\.\d+)?|-?[1-9]\d*(?:\.\d+)?|-0\.0*[1-9]\d*"
_NOT_FINITE = r"(?i:nan|[+-]?inf(?:inity)?)"


def to_integer(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    low, high = (
        (0, 2**type.bits - 1) if type.unsigned else (-(2 ** (type.bits - 1)), 2 ** (type.bits - 1) - 1)
    )
    arrow = pa.uint64() if high >= 2**63 else pa.int64()
    out_of_range = Fault(f"is not between {low} and {high}")

    def within_range(numbers: pa.Array) -> Converted:
        result, ends = Converted(numbers), pc.min_max(numbers).as_py()
        if ends["min"] is not None and ends["min"] < low:
            result = result.refuse(pc.less(numbers, pa.scalar(low, numbers.type)), out_of_range)
        if ends["max"] is not None and ends["max"] > high:
            result = result.refuse(pc.greater(numbers, pa.scalar(high, numbers.type)), out_of_range)
        return result.map(lambda numbers: numbers.cast(arrow))

    def unusual(text: pa.Array) -> Converted:
        digits = _limit(to_numerals(text, notation), 20, 0, out_of_range)
        return digits.then(lambda text: within_range(text.cast(pa.decimal128(21, 0))))

    # Arrow's own cast would take `0x1F`.
    plain = pc.and_(pc.ascii_is_decimal(text), pc.less(pc.binary_length(text), 19))
    if plain.false_count > len(text) // 20:
        plain = matches(text, r"-?\d{1,18}")
    return split(text, plain, lambda text: within_range(text.cast(pa.int64())), unusual)


def to_decimal(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    if type.precision is None:
        plain = matches(text, _CANONICAL)
        if type.scale is not None:
            return _limit(to_numerals(text, notation), None, type.scale, _NOT_WHOLE)
        return _read(text, plain, notation, Converted, partial(to_numerals, notation=notation))

    scale = type.scale or 0
    digits = type.precision - scale
    too_large = Fault(f"is too large for decimal({type.precision},{scale})")

    def cast(text: pa.Array) -> Converted:
        fits = type.precision is not None and type.precision <= MAX_PRECISION
        return Converted(text.cast(pa.decimal128(type.precision, scale)) if fits else text)

    def unusual(text: pa.Array) -> Converted:
        return _limit(to_numerals(text, notation), digits, scale, too_large).then(cast)

    if digits < 1 or scale < 0 or type.precision > MAX_PRECISION:
        return unusual(text)
    # Arrow's own cast would wrap around on a number of 39 digits.
    plain = matches(text, rf"-?\d{{1,{digits}}}" + (rf"(?:\.\d{{1,{scale}}})?" if scale else ""))
    return _read(text, plain, notation, cast, unusual, thousandths=scale >= 3)


def to_float(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    def cast(text: pa.Array) -> Converted:
        return Converted(text.cast(pa.float64()))

    def checked(text: pa.Array) -> Converted:
        printed = text.cast(pa.float32() if type.bits == 32 else pa.float64(), safe=False).cast(pa.string())
        return split(text, pc.equal(printed, text), cast, each(partial(_float, bits=type.bits), pa.float64()))

    def unusual(text: pa.Array) -> Converted:
        special = each(float, pa.float64())
        return split(text, matches(text, _NOT_FINITE), special, lambda t: respell(t, notation).then(checked))

    def bare(text: pa.Array) -> Converted:
        # So few digits always survive the trip through a float.
        short = pc.less_equal(pc.binary_length(text), 6 if type.bits == 32 else 15)
        return split(text, short, cast, checked)

    return _read(text, matches(text, r"-?\d+(?:\.\d+)?"), notation, bare, unusual)


def to_numerals(text: pa.Array, notation: Notation) -> Converted:
    """Canonical decimal text, with as many decimal places as were written."""

    def unpad(text: pa.Array) -> Converted:
        text = pc.replace_substring_regex(text, r"^(-?)0+(\d)", r"\1\2")
        return split(text, matches(text, _CANONICAL), Converted, each(_expand, pa.string()))

    return respell(text, notation).then(lambda text: split(text, matches(text, _CANONICAL), Converted, unpad))


def _expand(numeral: str) -> str:
    number = Decimal(numeral)
    return format(number if number else number.copy_abs(), "f")


def _read(
    text: pa.Array,
    plain: pa.Array,
    notation: Notation,
    bare: Converter,
    unusual: Converter,
    thousandths: bool = True,
) -> Converted:
    """Gives `bare` the plain values, but for those whose point may be a thousands mark."""
    if notation.decimal == COMMA:
        plain = pc.and_not(plain, pc.match_substring(text, POINT))
    elif not notation.decimal and may_contain(text, POINT):
        notation.saw_point()
        both_ways = matches(text, BOTH_WAYS) if thousandths else None
        if both_ways is not None and both_ways.true_count and notation.mark().settled != POINT:
            plain = pc.and_not(plain, both_ways)
    return split(text, plain, bare, unusual)


def _limit(numerals: Converted, digits: int | None, scale: int, too_large: Fault) -> Converted:
    """Refuses what has more digits before or after the point, and drops the zeros past the scale."""
    if numerals.array.null_count == len(numerals.array):
        return numerals
    places = max(scale, 0)
    too_fine = _NOT_WHOLE
    if scale > 0:
        noun = "place" if scale == 1 else "places"
        too_fine = Fault(f"has more than {scale} decimal {noun}", "A mapping can round() it.")
    numerals = numerals.require(rf"-?\d+(?:\.\d{{0,{places}}}0*)?", too_fine)
    if scale < 0:
        numerals = numerals.require(
            rf"(?:0|-?\d+0{{{-scale}}})(?:\..*)?", Fault(f"is not a multiple of 1e{-scale}")
        )
    if digits is not None:
        fits = rf"-?\d{{1,{digits}}}(?:\..*)?" if digits > 0 else rf"-?0(?:\.(?:0{{{-digits}}}.*|0*))?"
        numerals = numerals.require(fits, too_large)
    if not pc.match_substring_regex(numerals.array, rf"\.\d{{{places}}}0").true_count:
        return numerals
    pattern, kept = (rf"(\.\d{{{places}}})0+$", r"\1") if places else (r"\.0+$", "")
    return numerals.map(lambda text: pc.replace_substring_regex(text, pattern, kept))


def _float(numeral: str, bits: int) -> float | Fault:
    """The float, if printing it gives back the value that was written."""
    written, number = Decimal(numeral), float(numeral)
    try:
        stored: float = struct.unpack("f", struct.pack("f", number))[0] if bits == 32 else number
    except OverflowError:
        stored = math.inf
    if math.isinf(stored) or (written and not stored):
        return Fault(f"is out of range for a {bits}-bit float")
    digits = len("".join(map(str, written.as_tuple().digits)).rstrip("0")) or 1
    if written in (Decimal(f"{stored:.{digits - 1}e}"), Decimal(repr(stored))):
        return number
    return Fault(f"has more digits than a {bits}-bit float keeps", "A mapping can round() it.")
