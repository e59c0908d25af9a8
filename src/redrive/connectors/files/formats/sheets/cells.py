"""The text in which a workbook's numbers, dates and times are saved."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal
from functools import partial

from redrive.model.types import SHEET_NUMBER

UNSAVED = "\ufdd1"
"""Stands for a formula that was saved without its result."""

Spelling = Callable[[str], str]
"""From a number as the file stores it to the cell's text. Raises ValueError if it is not a number."""

_DAY_MS = 86_400_000

# The formats that a file names only by number. Their order of day and month does not matter here.
_BUILT_IN = {
    **dict.fromkeys(
        [*range(14, 18), *range(27, 32), *range(34, 37), *range(50, 59), *range(71, 75), 81], "d"
    ),
    **dict.fromkeys([*range(18, 22), 32, 33, 45, 47, 75, 76, 78, 80], "h"),
    **dict.fromkeys([22, 77], "d h"),
    **dict.fromkeys([46, 79], "[h]"),
}
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[(?!h+\]|m+\]|s+\])[^\]]*\]|general|am/pm|a/p')
_AMOUNT = re.compile(r"#|(^| )0([.,]0+)?( |$)")
"""Programs write `0.00 USD` with no quotes, and its letters are then not those of a date."""


def spelling_of(number: int, code: str | None, calendar_1904: bool) -> Spelling:
    """For cells with the number format that has this number and, unless it is built in, this code."""
    code = (code or _BUILT_IN.get(number, "")).lower()
    symbols = _LITERALS.sub("", code).partition(";")[0]
    if "[" in symbols:
        return _duration
    has_time = "h" in symbols or "s" in symbols
    has_date = "d" in symbols or "y" in symbols or ("m" in symbols and not has_time)
    if (has_date or has_time) and not _AMOUNT.search(symbols):
        return partial(_moment, has_date, has_time, calendar_1904)
    mask = re.sub(r'\[\$-[^\]]*\]|["\\]', "", code.partition(";")[0])
    return partial(_padded, mask) if re.fullmatch(r"0[-0 ]*0", mask) else number_text


def number_text(stored: str) -> str:
    """At Excel's 15 significant digits, which hide the error of binary fractions such as 0.1 + 0.2."""
    if len(stored) > 15 and stored.removeprefix("-").isdigit():
        return SHEET_NUMBER + stored  # A long id from another program: Excel would have rounded it itself.
    digits = f"{float(stored) or 0:.15g}"
    if "e" in digits:
        digits = f"{Decimal(digits):f}"
    return "#NUM!" if "n" in digits else SHEET_NUMBER + digits


def clock_text(milliseconds: int) -> str:
    seconds, fraction = divmod(abs(milliseconds), 1000)
    text = f"{'-' * (milliseconds < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{text}.{fraction:03}".rstrip("0") if fraction else text


def _padded(mask: str, stored: str) -> str:
    """A code such as a zip code, whose leading zeros exist only in its format."""
    text = number_text(stored)
    if not text[1:].isdigit():
        return text
    places = mask.count("0")
    digits = text[1:].zfill(places)
    return digits[:-places] + mask.replace("0", "{}").format(*digits[-places:])


def _duration(stored: str) -> str:
    days = float(stored)
    return clock_text(round(days * _DAY_MS)) if abs(days) < 1e9 else number_text(stored)


def _moment(has_date: bool, has_time: bool, calendar_1904: bool, stored: str) -> str:
    """A time or a day that the format hides is kept all the same."""
    serial = float(stored)
    last_day = 2_957_003 if calendar_1904 else 2_958_465  # 9999-12-31
    if not 0 <= serial <= last_day + 1 - 1 / _DAY_MS:
        return number_text(stored)
    days, milliseconds = divmod(round(serial * _DAY_MS), _DAY_MS)
    if not days and not (has_date and calendar_1904):
        return clock_text(milliseconds) if has_time else number_text(stored)
    if calendar_1904:
        day = str(date(1904, 1, 1) + timedelta(days))
    elif days == 60:
        day = "1900-02-29"  # Only Excel has this day, and it shifts those before it.
    else:
        day = str(date(1899, 12, 30) + timedelta(days + (days < 60)))
    return f"{day} {clock_text(milliseconds)}" if milliseconds or has_time else day
