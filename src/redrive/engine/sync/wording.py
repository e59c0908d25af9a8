"""Why a record of a sync was not written, for a person to act on."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

import pyarrow as pa

from redrive.engine.sync.dependents import Dependent
from redrive.engine.sync.references import DELETED, Missing, Reference
from redrive.engine.sync.sides import Side
from redrive.ledger.pairings import OPPOSITE
from redrive.model.outcomes import (
    AWAITS_PARENT,
    DELETED_OR_LOST,
    EDITED_OR_REPLACED,
    EDITED_TWICE,
    MISLINKED,
    ConflictMemo,
    Outcome,
    quote,
)
from redrive.model.statuses import ErrorKind, Status

Values = Mapping[str, str | None]

_LONGEST = 500

LOST = Outcome(
    "lost a conflict", "It lost a conflict, and the other side's version stands.", None, ErrorKind.CONFLICT
)._replace(status=Status.SUPERSEDED)

ROW_IS_GONE = Outcome(
    "its row has been deleted since",
    "Its row has been deleted since it was read, so there is nothing to write.",
    kind=None,
    status=Status.FILTERED,
)
ROW_IS_BACK = Outcome(
    "its row is back",
    "Its row has been put back since it was found deleted, so there is nothing to delete.",
    kind=None,
    status=Status.FILTERED,
)

_EXPLANATIONS = {
    EDITED_OR_REPLACED: "Its table can use an id again, or its counter seems to have been reset, so this may "
    "be an edit or another row. "
    "If it is another row, give it an id that no row has had, and run the sync again.",
    DELETED_OR_LOST: "That table's counter has gone back, as after a TRUNCATE or a restore, so the row may "
    "have been lost rather than deleted.",
    MISLINKED: "The same value leads to different rows on the two sides.",
}


def values(side: Side, columns: Iterable[int], texts: pa.Table, at: int) -> Values:
    """Of one row, in the order of the side's columns."""
    chosen = set(columns)
    return {each.name: texts[each.name][at].as_py() for tag, each in side.columns.items() if tag in chosen}


def conflict(
    reason: str,
    versions: Mapping[str, Values | None],
    shown: list[tuple[int, int]],
    redact: Callable[[str], str],
    explanation: str = "",
) -> Outcome:
    """Word a conflict. `versions` has the fields of `views.Versions`, and `shown` those of `Ruling.shown`."""
    safe = {
        part: row and {name: text and _cut(redact(text)) for name, text in row.items()}
        for part, row in versions.items()
    }
    key, source, target = (
        "deleted the row" if (row := safe[part]) is None else _listed(row)
        for part in ("key", "source", "target")
    )
    sentences = (
        f"{key}: the source has {source}, and the target has {target}.",
        explanation or _EXPLANATIONS.get(reason),
        "Nothing was overwritten. Choose with: redrive resolve --keep source, or --keep target",
    )
    column = next(iter(safe["source"] or ()), None) if reason in (EDITED_TWICE, MISLINKED) else None
    memo = json.dumps(ConflictMemo(safe, shown))
    return Outcome(reason, " ".join(filter(None, sentences)), column, ErrorKind.CONFLICT, memo=memo)


def held_by(dependents: Collection[Dependent], side: str) -> str:
    """Say which rows of a side hold up a deletion, and what each choice would do."""
    deleter = OPPOSITE[side]
    if vital := [each for each in dependents if each.is_vital]:
        return (
            f"Deleting it there would also delete rows that the {deleter} still has: {_counted(vital)}. "
            "It can be deleted only once those have been deleted, or given another parent."
        )
    if taken := [each for each in dependents if each.is_taken]:
        what = f"Deleting it there would also delete rows that have not been synced: {_counted(taken)}."
        effect = "deletes them too"
    else:
        what = f"Rows that are not in step with the {deleter} refer to it there: {_counted(dependents)}."
        effect = "deletes it all the same, if their foreign key allows that"
    return f"{what} Keeping the {deleter}'s version {effect}, and keeping the {side}'s puts the row back."


def unsaved(dependents: Collection[Dependent]) -> str:
    return (
        f"Deleting it there would also delete rows that no run has saved yet: {_counted(dependents)}. "
        "Run the sync first, with --again if their cursor has not moved."
    )


def awaits_parent(reference: Reference, side: str, texts: pa.Table, at: int, missing: Missing) -> Outcome:
    own, other = reference.child.facing(side)
    why = missing.why.format(own=side, other=other.name)
    advice = " Put that row back, or give this one another parent." if missing.why == DELETED else ""
    message = (
        f"{_listed(values(own, reference.tags, texts, at))} refers to a row of {reference.parent.object} "
        f"that {why}, so this record waits for it.{advice}"
    )
    column, is_own = reference.columns(side)[0].name, reference.parent is reference.child
    return Outcome(AWAITS_PARENT, message, column, status=Status.SKIPPED, early=is_own)


def outdated_correction(side: Side) -> Outcome:
    return Outcome(
        "was corrected, but its row has changed since",
        f"Its row in the {side.name} has changed since it was read, so the correction was not written. "
        "Run the sync again, and correct the newer record.",
    )


def corrected_id(side: Side) -> Outcome:
    names = ", ".join(side.id_names)
    return Outcome(
        "is the primary key, and cannot be corrected",
        f"{names} is the primary key in the {side.name}. Change it in the table, and run the sync again.",
        names,
    )


def no_key(side: Side) -> Outcome:
    names = ", ".join(side.columns[tag].name for tag in side.key)
    return Outcome(
        "is empty, but is the key", f"A row of the {side.name} has no {names} to pair it by.", names
    )


def several(side: Side, texts: pa.Table, at: int, other: Side) -> Outcome:
    reason = f"matches more than one row of the {other.name}"
    return Outcome(reason, f"{_listed(values(side, side.key, texts, at))} {reason}.")


def key_taken(side: Side, texts: pa.Table, at: int, where: Side) -> Outcome:
    reason = f"is already the key of another row of the {where.name}"
    return Outcome(reason, f"{_listed(values(side, side.key, texts, at))} {reason}.")


def _listed(row: Values) -> str:
    """`name "Ann", phone (empty)`"""
    return ", ".join(f"{name} {'(empty)' if t is None else quote(t, _LONGEST)}" for name, t in row.items())


def _counted(dependents: Iterable[Dependent]) -> str:
    """`2 of orders, 1 of notes`"""
    counts = Counter(each.table for each in dependents)
    return ", ".join(f"{count:,} of {table}" for table, count in sorted(counts.items()))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
