"""Why a database refuses a row, in words that do not depend on how the row was found out."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby, repeat
from typing import NamedTuple

import pyarrow as pa

from redrive.connectors.sql.table import ForeignKey, Table
from redrive.connectors.sql.texts import as_text, positions
from redrive.model.outcomes import SUPERSEDED, Outcome, quote
from redrive.model.target import absence_of


class Fault(NamedTuple):
    reason: str
    columns: tuple[str, ...] = ()
    """Those whose values explain it. With none, the record's key is shown."""
    constraint: str | None = None
    words: str = ""
    """The database's own."""
    early: bool = False
    revealing: bool = False
    """The words may quote the record's values."""

    def is_duplicate_of(self, key: Iterable[str]) -> bool:
        return self.reason == _DUPLICATE and set(self.columns) == set(key)


MISSING = Fault("matches no row to update")
SEVERAL = Fault("matches more than one row")
DROPPED = Fault("was dropped without an error, by a trigger or a rule of the table")
UNIDENTIFIED = Fault(
    "cannot be told from other rows once it is inserted, so what it returns is unknown. "
    "Write to a table with a generated id, or map a unique key"
)
STALE = Fault("has a lower version than the stored row")
"""It is no failure: the record is superseded."""
_REFUSED = "was refused"
_DUPLICATE = "is already in the table"


def duplicate(name: str, columns: tuple[str, ...], words: str) -> Fault:
    return Fault(_DUPLICATE, columns, name, words)


def excluded(name: str, columns: tuple[str, ...], words: str) -> Fault:
    return Fault(f"conflicts with another row under {name}", columns, name, words)


def broken_check(name: str, columns: tuple[str, ...], words: str) -> Fault:
    return Fault(f"breaks the check {name}", columns, name, words)


def empty(column: str, words: str) -> Fault:
    return Fault("needs a value", (column,), None, words)


def orphan(table: Table, key: ForeignKey, words: str) -> Fault:
    return Fault(f"has no match in {key.parent.name}", key.columns, key.name, words, key.parent == table.name)


def still_needed(table: Table, child: str, name: str | None, words: str) -> Fault:
    return Fault(f"is still referred to from {child}", (), name, words, child == table.name.name)


def unfit(column: str, words: str) -> Fault:
    return Fault("does not fit the column's type", (column,), None, words, revealing=True)


def marked(wrong: pa.Array, column: str, reason: str) -> dict[int, Fault]:
    """For each position at which `wrong` is true."""
    return dict.fromkeys(positions(wrong), Fault(reason, (column,)))


def refused(words: str) -> Fault:
    """By a trigger, or for a reason that we cannot name."""
    return Fault(_REFUSED, words=words, revealing=True)


def with_reasons(faults: Mapping[int, Fault], rows: pa.Table) -> dict[int, Fault]:
    """Gives each refusal its trigger's words, less the values, so that like refusals share a cause."""
    unnamed = [position for position, fault in faults.items() if fault.reason == _REFUSED]
    named = dict(faults)
    names = [name for name in rows.column_names if not name.startswith(absence_of(""))]
    columns = (_texts(rows, name, unnamed) for name in names if unnamed)
    for position, *values in zip(unnamed, *columns, strict=True):
        fault = faults[position]
        named[position] = fault._replace(reason=f"{_REFUSED}: {_without_values(fault.words, values)}")
    return named


def _without_values(words: str, values: Iterable[str | None]) -> str:
    for value in sorted(filter(None, values), key=len, reverse=True):
        if value.lower() in words.lower() and not _NUMBER.fullmatch(value):
            words = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "…", words, flags=re.IGNORECASE)
    words = re.sub(r""""[^"]*"|(?<!\w)'[^']*'|<NULL>""", "…", words)
    return " ".join(_NUMBER.sub("…", words).split())[:200]


_NUMBER = re.compile(r"(?<!\w)[-+]?\d\w*(?:[-+.,:]\d+)*")


def explain(faults: Mapping[int, Fault], rows: pa.Table | None, key: Sequence[str]) -> dict[int, Outcome]:
    """The outcomes of faults. Their messages quote each record's values, if its row is at hand."""
    known = set(rows.column_names if rows is not None else ())
    shown = cache(lambda name: dict(zip(faults, _shown(name, _texts(rows, name, faults)), strict=True)))
    outcomes: dict[int, Outcome] = {}
    for fault, places in grouped(faults).items():
        if fault == STALE:
            outcomes |= dict.fromkeys(places, SUPERSEDED)
            continue
        column = fault.columns[0] if len(fault.columns) == 1 else fault.constraint
        values = [map(shown(name).get, places) for name in fault.columns or key if name in known]
        subjects = (
            map(", ".join, zip(*values, strict=True))
            if values
            else repeat(", ".join(fault.columns) or "The record")
        )
        ending = _ending(fault)
        for position, subject in zip(places, subjects, strict=False):
            outcomes[position] = Outcome(fault.reason, f"{subject} {ending}", column, early=fault.early)
    return {position: outcomes[position] for position in sorted(outcomes)}


def grouped(faults: Mapping[int, Fault]) -> dict[Fault, list[int]]:
    groups: dict[Fault, list[int]] = defaultdict(list)
    for fault, alike in groupby(faults, faults.__getitem__):
        groups[fault].extend(alike)
    return groups


def _ending(fault: Fault) -> str:
    if not fault.words:
        return f"{fault.reason}."
    reason = _REFUSED if fault.reason.startswith(_REFUSED) else fault.reason
    return f"{reason}. The database said: {fault.words[:1000]}"


def _shown(name: str, values: Iterable[str | None]) -> list[str]:
    return [f"{name} {'(empty)' if value is None else quote(value)}" for value in values]


def _texts(rows: pa.Table, name: str, places: Iterable[int]) -> list[str | None]:
    texts: list[str | None] = as_text(rows[name].take(pa.array(list(places), pa.int64()))).to_pylist()
    return texts
