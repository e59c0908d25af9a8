"""The ways in which people write numbers, and their rewriting as bare numerals such as `-1234.5e3`."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from redrive.values.converted import Converted, Fault, matches, may_contain, trim
from redrive.values.notation import COMMA, POINT, Notation

NOT_A_NUMBER = Fault("is not a number")
_WITH_SIGN = NOT_A_NUMBER._replace(advice="A mapping can replace() the sign.")
_ADVICE = 'Set decimal: "." or decimal: "," on the source.'
AMBIGUOUS = Fault("could have a decimal mark or a thousands mark", _ADVICE)
_OUTVOTED = Fault("has another decimal mark than the rest of its column", _ADVICE)

_SPACERS = " \u00a0\u202f\u2009'’"
_EXPONENT = r"(?:[eE][+-]?\d{1,4})?"
_FIGURES = r"[\d\p{Zs}.,'’()+-]*"
_SIGNED = rf"{_FIGURES}(?:\p{{Sc}}{_FIGURES}\d|\d{_FIGURES}\p{{Sc}}){_FIGURES}"
"""With a currency's sign. Not a percentage, whose meaning would change without it."""

BOTH_WAYS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
"""`1.234` and `1,234`: the only spellings whose value depends on the decimal mark."""


def _spelling(mark: str, thousands: str) -> str:
    grouped = [rf"[1-9]\d{{0,2}}(?:[{each}]\d{{3}})+" for each in (thousands, _SPACERS)]
    if thousands == COMMA:
        grouped.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")  # Lakhs and crores.
    return rf"[+-]?(?:(?:{'|'.join(grouped)})(?:[{mark}]\d+)?|(?:\d+[{mark}]?\d*|[{mark}]\d+){_EXPONENT})"


SPELLINGS = {POINT: _spelling(POINT, COMMA), COMMA: _spelling(COMMA, POINT)}


def lead_with_sign(text: pa.Array) -> pa.Array:
    """`(12)`, `12-` and a typographic minus as `-12`, without spaces around."""
    text = trim(text)
    if may_contain(text, "−"):
        text = pc.replace_substring(text, "−", "-")
    if pc.ends_with(text, ")").true_count or pc.ends_with(text, "-").true_count:
        text = pc.replace_substring_regex(text, r"^(?:\((.+)\)|(.+)-)$", r"-\1\2")
    return text


def are_numbers(text: pa.Array) -> pa.Array:
    """Which values are numbers, with either decimal mark."""
    return matches(lead_with_sign(text), "|".join(SPELLINGS.values()))


def count_marks(text: pa.Array) -> dict[str, int]:
    """How many values can be read with one decimal mark only, by that mark."""
    text = lead_with_sign(text)
    point, comma = matches(text, SPELLINGS[POINT]), matches(text, SPELLINGS[COMMA])
    return {POINT: pc.and_not(point, comma).true_count, COMMA: pc.and_not(comma, point).true_count}


def respell(text: pa.Array, notation: Notation) -> Converted:
    """Bare numerals: no plus sign, no thousands marks, and a decimal point."""
    text = lead_with_sign(text)
    point, comma = matches(text, SPELLINGS[POINT]), matches(text, SPELLINGS[COMMA])
    result, unreadable = Converted(text), pc.invert(pc.or_(point, comma))
    if unreadable.true_count:
        result = result.refuse(matches(text, _SIGNED), _WITH_SIGN).refuse(unreadable, NOT_A_NUMBER)
    if result.array.null_count == len(text):
        return result
    if notation.decimal:
        fits = comma if notation.decimal == COMMA else point
        result = result.refuse(pc.invert(fits), Fault(f'is not a number with decimal: "{notation.decimal}"'))
        settled: str | None = notation.decimal
    else:
        result, settled = _consult_column(result, point, comma, notation)
    by_comma = comma if settled == COMMA else pc.and_not(comma, point)
    return result.map(lambda text: _strip(text, by_comma))


def _consult_column(
    result: Converted, point: pa.Array, comma: pa.Array, notation: Notation
) -> tuple[Converted, str | None]:
    text = result.array
    both_ways = matches(text, BOTH_WAYS)
    only_comma = pc.and_not(comma, point)
    # A bare `12.5` means the same in any column, and is how a person will type a correction.
    only_point = pc.and_(pc.and_not(point, comma), pc.match_substring(text, COMMA))
    if not (both_ways.true_count or only_comma.true_count or only_point.true_count):
        return result, None
    verdict = notation.mark()
    if verdict.outvoted:
        result = result.refuse(only_comma if verdict.outvoted == COMMA else only_point, _OUTVOTED)
    if not verdict.settled:
        result = result.refuse(both_ways, AMBIGUOUS)
    return result, verdict.settled


def _strip(text: pa.Array, by_comma: pa.Array) -> pa.Array:
    for spacer in _SPACERS:
        if may_contain(text, spacer):
            text = pc.replace_substring(text, spacer, "")
    text = pc.ascii_ltrim(text, "+")
    if not by_comma.true_count:
        return pc.replace_substring(text, COMMA, "")
    swapped = pc.replace_substring(pc.replace_substring(text, POINT, ""), COMMA, POINT)
    return pc.if_else(by_comma, swapped, pc.replace_substring(text, COMMA, ""))
