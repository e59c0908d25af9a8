"""Numbers, times, statuses and values as a person reads them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from redrive.cli.screen import Part
from redrive.model.statuses import Status
from redrive.model.views import Counts, to_json
from redrive.model.words import elapsed, plural

_COLOURS = {
    "green": ("succeeded", "resolved", "ok"),
    "red": ("failed", "broken"),
    "yellow": ("partial", "skipped", "cancelled", "unresolved", "halted", "off"),
    "blue": ("running", "queued", "scheduled", "pending"),
}


def colour(word: str) -> str:
    return next((name for name, words in _COLOURS.items() if word in words), "")


def status(word: str) -> Part:
    return (str(word), colour(word))


def figure(number: int, of: str = "") -> Part:
    """For a table, where a zero is only noise."""
    return (f"{number:,}" if number else "", colour(of))


def tally(counts: Counts) -> list[Part]:
    """`100 records: 60 succeeded, 40 failed`."""
    parts: list[Part] = [plural(counts.total, "record")]
    for each in Status:
        if counts[each]:
            parts += [", " if len(parts) > 1 else ": ", (f"{counts[each]:,} {each}", colour(each))]
    return parts


def runs(ids: Sequence[int]) -> str:
    if len(ids) > 3:
        return plural(len(ids), "run")
    return f"run{'' if len(ids) == 1 else 's'} {', '.join(map(str, ids))}"


def moment(time: datetime) -> str:
    """In the reader's own time zone."""
    return f"{time.astimezone():%Y-%m-%d %H:%M}"


def duration(start: datetime, end: datetime) -> str:
    return elapsed(end - start)


def value(given: Any) -> Part:
    if given is None or given == "":
        return ("null" if given is None else '""', "dim")
    return given if isinstance(given, str) else to_json(given)


def values(record: Mapping[str, Any], longest: int = 160) -> str:
    """The start of a record, on one line."""
    return shorten(", ".join(f"{name}={to_json(given)}" for name, given in record.items()), longest)


def shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
