"""The ways in which people write dates and times, as patterns with a named group for each part."""

from __future__ import annotations

import re
from functools import cache

from redrive.values.notation import DAY_FIRST, MONTH_FIRST

_MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
} | {"sept": 9}

_NAME = f"(?P<month>{'|'.join(name for name in MONTHS if name.isalpha())})"
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_HALF = r"(?P<half>[ap])\.?m\.?"
_OFFSET = r"(?P<offset>z|utc|gmt|(?:utc|gmt)?[+-]\d\d?(?::?\d\d(?::\d\d)?)?)"
_SPACE = "[ \u00a0\u202f]"

CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf"(?:{_SPACE}?{_HALF})?(?: ?{_OFFSET})?"
)
_AND_CLOCK = rf"(?:(?:t|,? +| at ){CLOCK})?"

YEAR_FIRST = rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_AND_CLOCK}"
YEAR_LAST = rf"(?P<day>\d\d?)(?:[-/]|\. ?)(?P<month>\d\d?)(?:[-/]|\. ?){_YEAR}{_AND_CLOCK}"
"""Its groups are named as if the day came first."""
COMPACT = rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d){_AND_CLOCK}"
NAMED = (
    rf"(?:{_WEEKDAY},? )?{_DAY}\.?[-/ ]?{_NAME}\.?,?[-/ ]?{_YEAR}{_AND_CLOCK}",
    rf"(?:{_WEEKDAY},? )?{_NAME}\.?[-/ ] ?{_DAY}(?:, ?|[-/ ]){_YEAR}{_AND_CLOCK}",
    rf"{_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}{_AND_CLOCK}",
)
SHORT_YEAR = r"\d\d?[-/. ](?:\d\d?|[a-z]{3,9})[-/. ]\d\d(?:[ t].*)?"

# These two take exactly what Arrow's cast takes, so that it can be used on whatever they match.
_LEAP_YEAR = r"\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00"
_ISO_DATE = (
    r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    rf"|(?:{_LEAP_YEAR})-02-29)"
)
_ISO_CLOCK = r"[T ](?:[01]\d|2[0-3])(?::[0-5]\d(?::[0-5]\d(?:\.\d{1,6})?)?)?"
ISO_WALL = rf"{_ISO_DATE}(?:{_ISO_CLOCK})?"
ISO_INSTANT = rf"{_ISO_DATE}{_ISO_CLOCK}(?:Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"

_DIRECTIVES = {
    "Y": _YEAR,
    "y": r"(?P<short_year>\d\d)",
    "b": _NAME,
    "B": _NAME,
    "a": _WEEKDAY,
    "A": _WEEKDAY,
    "f": r"(?P<fraction>\d+)",
    "p": _HALF,
    "z": _OFFSET,
    "%": "%",
}
_NUMBERS = {"d": "day", "e": "day", "m": "month", "H": "hour", "I": "hour", "M": "minute", "S": "second"}


@cache
def layout_of(date_format: str) -> str:
    """The pattern for a format in % directives. Unless it describes the time, any usual one may follow."""
    pattern = ""
    for token in re.finditer("%(.)|.", date_format):
        if not token[1]:
            pattern += f"{_SPACE}+" if token[0] == " " else re.escape(token[0].lower())
        elif token[1] in _NUMBERS:
            # With nothing between two numbers, `1112031` could be cut in two ways.
            before, after = date_format[: token.start()], date_format[token.end() :]
            packed = re.search("%[YydemHIMS]$", before) or re.match("%[YydemHIMS]", after)
            pattern += rf"(?P<{_NUMBERS[token[1]]}>\d\d{'' if packed else '?'})"
        else:
            pattern += _DIRECTIVES[token[1]]
    return pattern if re.search("%[HIMSfpz]", date_format) else pattern + _AND_CLOCK


def order_of(date_format: str) -> str | None:
    """The order that a format gives to dates with the year last. None for year, month, day."""
    parts = re.findall("%([YymbBde])", date_format)
    day, month = (next(i for i, part in enumerate(parts) if part in names) for names in ("de", "mbB"))
    return DAY_FIRST if day < month else MONTH_FIRST if month == 0 else None


def swaps_iso(date_format: str) -> bool:
    """Whether it has the year, then the day, then the month, so that nothing may be taken for ISO 8601."""
    return re.search("%[Yy].*%[de].*%m", date_format) is not None
