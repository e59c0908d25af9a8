"""Why a record of a sync was not written, for a person to act on."""

import json
from collections.abc import Callable, Iterable, Mapping

import pyarrow as pa

from redrive.engine.sync.merging import Digests
from redrive.engine.sync.sides import Side
from redrive.model.outcomes import EDITED_AND_DELETED, EDITED_TWICE, ConflictMemo, Outcome, quote
from redrive.model.statuses import ErrorKind, Status

Values = Mapping[str, str | None]

_LONGEST = 500

LOST = Outcome(
    "lost a conflict", "It lost a conflict, and the other side's version stands.", None, ErrorKind.CONFLICT
)._replace(status=Status.SUPERSEDED)


def values(side: Side, columns: Iterable[int], texts: pa.Table, at: int) -> Values:
    """Of one row, in the order of the side's columns."""
    chosen = set(columns)
    return {each.name: texts[each.name][at].as_py() for tag, each in side.columns.items() if tag in chosen}


def conflict(versions: Mapping[str, Values | None], shown: Digests, redact: Callable[[str], str]) -> Outcome:
    """`versions` has the fields of `views.Versions`, and `shown` the receiving side's digests."""
    safe = {
        part: row and {name: text and _cut(redact(text)) for name, text in row.items()}
        for part, row in versions.items()
    }
    key, source, target = (
        "deleted the row" if (row := safe[part]) is None else _listed(row)
        for part in ("key", "source", "target")
    )
    message = (
        f"{key}: the source has {source}, and the target has {target}. "
        "Nothing was overwritten. Choose with: redrive resolve --keep source, or --keep target"
    )
    memo = json.dumps(ConflictMemo(safe, list(shown.items())))
    if not (safe["source"] and safe["target"]):
        return Outcome(EDITED_AND_DELETED, message, None, ErrorKind.CONFLICT, memo=memo)
    return Outcome(EDITED_TWICE, message, next(iter(safe["source"])), ErrorKind.CONFLICT, memo=memo)


def no_key(side: Side) -> Outcome:
    names = ", ".join(side.columns[tag].name for tag in side.key)
    return Outcome(
        "is empty, but is the key", f"A row of the {side.name} has no {names} to pair it by.", names
    )


def several(side: Side, texts: pa.Table, at: int, other: Side) -> Outcome:
    reason = f"matches more than one row of the {other.name}"
    return Outcome(reason, f"{_listed(values(side, side.key, texts, at))} {reason}.")


def key_taken(side: Side, texts: pa.Table, at: int) -> Outcome:
    reason = f"is already the key of another row of the {side.name}"
    return Outcome(reason, f"{_listed(values(side, side.key, texts, at))} {reason}.")


def _listed(row: Values) -> str:
    """`name "Ann", phone (empty)`"""
    return ", ".join(f"{name} {'(empty)' if t is None else quote(t, _LONGEST)}" for name, t in row.items())


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
