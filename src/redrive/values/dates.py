"""Reads dates and times from text, before anything is known of the column that they are for."""

from __future__ import annotations

import re
from datetime import date
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from redrive.values import layouts
from redrive.values.converted import Converted, Converter, Fault, distinctly, each, matches, refusing, split
from redrive.values.notation import DAY_FIRST, MONTH_FIRST, Notation, Verdict

SECOND = 1_000_000
DAY = 86_400 * SECOND

MOMENT = pa.struct({"micros": pa.int64(), "shifted": pa.bool_()})
"""`shifted` is NULL for a wall time. Else `micros` is in UTC, and it tells whether the offset was not 0."""

NOT_A_DATE = Fault("is not a date")
NOT_A_TIME = Fault("is not a time of day")
_ADVICE = 'Set date_format on the source, such as "%d/%m/%Y" or "%m/%d/%Y".'
AMBIGUOUS = Fault("could have the day or the month first", _ADVICE)
_SHORT_YEAR = Fault("has a two-digit year", 'Set date_format on the source, such as "%d/%m/%y".')
_SERIAL = NOT_A_DATE._replace(
    advice="If it is a spreadsheet's count of days, add it to date '1899-12-30' in a mapping."
)
_OUTVOTED = Fault("has its day and month in another order than the rest of its column", _ADVICE)
_TOO_FINE = Fault("has a fraction of a second finer than a microsecond")

_EPOCH = date(1970, 1, 1).toordinal()
_LOW, _HIGH, _MARK = r"(?:0?[1-9]|1[0-2])", r"(?:1[3-9]|2\d|3[01])", r"(?:[-/]|\. ?)"
_ONLY = {
    DAY_FIRST: rf"\s*{_HIGH}{_MARK}{_LOW}{_MARK}\d{{4}}(?:\D.*)?",
    MONTH_FIRST: rf"\s*{_LOW}{_MARK}{_HIGH}{_MARK}\d{{4}}(?:\D.*)?",
}


def count_orders(text: pa.Array) -> dict[str, int]:
    """How many values can be read in one order only, by that order."""
    return {order: matches(text, pattern).true_count for order, pattern in _ONLY.items()}


def read_moments(text: pa.Array, notation: Notation) -> Converted:
    """An array of `MOMENT`."""
    if not notation.date_format:
        return _iso(text, notation)
    layout = layouts.layout_of(notation.date_format)
    mismatch = Fault(f'does not match date_format "{notation.date_format}"')

    def otherwise(text: pa.Array) -> Converted:
        if layouts.swaps_iso(notation.date_format or ""):
            return refusing(mismatch, MOMENT)(text)
        return _iso(text, notation, mismatch)

    def formatted(text: pa.Array) -> Converted:
        return distinctly(_tidy(text), lambda text: _assemble(_parts(text, layout)))

    return split(text, matches(_tidy(text), layout), formatted, otherwise)


def read_clocks(text: pa.Array) -> Converted:
    """Microseconds since midnight."""

    def read(text: pa.Array) -> Converted:
        parts = _parts(text, layouts.CLOCK)
        has_offset = pc.not_equal(parts["offset"], "")
        return _clock(parts, NOT_A_TIME).refuse(has_offset, Fault("has an offset, which would be lost"))

    return Converted(_tidy(text)).require(layouts.CLOCK, NOT_A_TIME).then(lambda t: distinctly(t, read))


def has_remainder(micros: pa.Array, unit: int) -> pa.Array:
    return pc.not_equal(pc.multiply(pc.divide(micros, unit), unit), micros)


def have_clocks(text: pa.Array, micros: pa.Array) -> pa.Array:
    """Which of the moments, read from this text, were written with a time of day."""
    return pc.or_(pc.match_substring(text, ":"), has_remainder(micros, DAY)).fill_null(False)


def _tidy(text: pa.Array) -> pa.Array:
    return pc.ascii_lower(pc.utf8_trim_whitespace(text))


def _moments(micros: pa.Array, shifted: pa.Array | None = None) -> pa.Array:
    shifted = pa.nulls(len(micros), pa.bool_()) if shifted is None else shifted
    return pa.StructArray.from_arrays([micros, shifted], type=MOMENT, mask=micros.is_null())


def _iso(text: pa.Array, notation: Notation, unknown: Fault = NOT_A_DATE) -> Converted:
    def walls(text: pa.Array) -> Converted:
        return Converted(_moments(text.cast(pa.timestamp("us")).cast(pa.int64())))

    def instants(text: pa.Array) -> Converted:
        micros = text.cast(pa.timestamp("us", "UTC")).cast(pa.int64())
        return Converted(_moments(micros, pc.invert(matches(text, r".*(?:Z|[+-]00(?::?00)?)"))))

    def others(text: pa.Array) -> Converted:
        spelt = partial(_spelt, notation=notation, unknown=unknown)
        return split(
            text, matches(text, layouts.ISO_INSTANT), instants, lambda t: distinctly(_tidy(t), spelt)
        )

    try:
        # A cast that fails is slow, so a few values go first.
        walls(text[:200])
        return walls(text)
    except pa.ArrowInvalid:
        return split(text, matches(text, layouts.ISO_WALL), walls, others)


def _spelt(text: pa.Array, notation: Notation, unknown: Fault) -> Converted:
    def unreadable(text: pa.Array) -> Converted:
        result = Converted(text)
        if not notation.date_format:
            result = result.refuse(matches(text, layouts.SHORT_YEAR), _SHORT_YEAR)
            result = result.refuse(matches(text, r"[1-6]\d{4}"), _SERIAL)
        return result.then(refusing(unknown, MOMENT))

    def attempt(layout: str, otherwise: Converter) -> Converter:
        def read(text: pa.Array) -> Converted:
            parts = _parts(text, layout)
            return _in_order(parts, notation) if layout is layouts.YEAR_LAST else _assemble(parts)

        return lambda text: split(text, matches(text, layout), read, otherwise)

    convert: Converter = unreadable
    for layout in (*layouts.NAMED, layouts.COMPACT, layouts.YEAR_FIRST, layouts.YEAR_LAST):
        convert = attempt(layout, convert)
    return convert(text)


def _parts(text: pa.Array, layout: str) -> dict[str, pa.Array]:
    """The layout's groups. A part that was left out is an empty text."""
    found = pc.extract_regex(text, f"^(?:{layout})$")
    return dict(zip(found.type.names, found.flatten(), strict=True))


def _number(parts: dict[str, pa.Array], name: str) -> pa.Array | int:
    return pc.ascii_lpad(parts[name], 1, "0").cast(pa.int64()) if name in parts else 0


def _in_order(parts: dict[str, pa.Array], notation: Notation) -> Converted:
    """Reads dates such as `05/08/2031`."""
    stated = layouts.order_of(notation.date_format) if notation.date_format else None
    verdict = Verdict(stated) if stated else notation.order()
    first, second = _number(parts, "day"), _number(parts, "month")
    only = {DAY_FIRST: pc.greater(first, 12), MONTH_FIRST: pc.greater(second, 12)}
    swap = pc.invert(only[DAY_FIRST]) if verdict.settled == MONTH_FIRST else only[MONTH_FIRST]
    day, month = (
        pc.if_else(swap, parts["month"], parts["day"]),
        pc.if_else(swap, parts["day"], parts["month"]),
    )
    result = _assemble(parts | {"day": day, "month": month})
    if stated:
        against = only[MONTH_FIRST if stated == DAY_FIRST else DAY_FIRST]
        return result.refuse(against, Fault(f'does not match date_format "{notation.date_format}"'))
    if verdict.outvoted:
        result = result.refuse(only[verdict.outvoted], _OUTVOTED)
    if not verdict.settled:
        result = result.refuse(pc.and_not(pc.not_equal(first, second), pc.or_(*only.values())), AMBIGUOUS)
    return result


def _assemble(parts: dict[str, pa.Array]) -> Converted:
    year = parts["year"] if "year" in parts else parts["short_year"]
    days = each(_midnight, pa.int64())(pc.binary_join_element_wise(year, parts["month"], parts["day"], " "))
    if "hour" not in parts:
        return days.map(_moments)
    clock = _clock(parts, NOT_A_DATE)
    offsets = each(_offset, pa.int64())(parts.get("offset", pa.nulls(len(year), pa.string())))
    micros = pc.subtract(pc.add(days.array, clock.array), offsets.array.fill_null(0))
    result = Converted(_moments(micros, pc.not_equal(offsets.array, 0)), clock.faults | days.faults)
    if offsets.faults:
        result = result.refuse(
            pc.and_(offsets.array.is_null(), pc.not_equal(parts["offset"], "")), NOT_A_DATE
        )
    return result


def _midnight(parts: str) -> int | Fault:
    year, month, day = parts.split()
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return (date(century + int(year), layouts.MONTHS[month], int(day)).toordinal() - _EPOCH) * DAY
    except (KeyError, ValueError):
        return NOT_A_DATE


def _offset(text: str) -> int | Fault | None:
    if not (found := re.search(r"([+-])(\d\d?)(?::?(\d\d)(?::(\d\d))?)?$", text)):
        return 0 if text else None
    hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:])
    if hours > 23 or minutes > 59 or seconds > 59:
        return NOT_A_DATE
    return (hours * 3600 + minutes * 60 + seconds) * (-SECOND if found[1] == "-" else SECOND)


def _clock(parts: dict[str, pa.Array], invalid: Fault) -> Converted:
    hour, minute, second = (_number(parts, name) for name in ("hour", "minute", "second"))
    wrong = pc.or_(pc.greater(hour, 23), pc.greater(pc.max_element_wise(minute, second), 59))
    if "half" in parts:
        twelve_hours = pc.not_equal(parts["half"], "")
        wrong = pc.or_(wrong, pc.and_(twelve_hours, pc.greater(hour, 12)))
        hour = pc.if_else(pc.and_(twelve_hours, pc.equal(hour, 12)), 0, hour)
        hour = pc.if_else(pc.equal(parts["half"], "p"), pc.add(hour, 12), hour)
    seconds = pc.add(pc.multiply(pc.add(pc.multiply(hour, 60), minute), 60), second)
    result = Converted(pc.multiply(seconds, SECOND)).refuse(wrong, invalid)
    if "fraction" not in parts:
        return result
    fraction = pc.ascii_rpad(pc.ascii_rtrim(parts["fraction"], "0"), 6, "0")
    micros = pc.utf8_slice_codeunits(fraction, 0, 6).cast(pa.int64())
    return result.map(partial(pc.add, micros)).refuse(pc.greater(pc.binary_length(fraction), 6), _TOO_FINE)
