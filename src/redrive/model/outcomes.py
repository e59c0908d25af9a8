"""What a step says about a batch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from redrive.model.errors import IntegrationError
from redrive.model.statuses import ErrorKind, Status

if TYPE_CHECKING:
    import pyarrow as pa


class Outcome(NamedTuple):
    """Why one record did not pass a step."""

    reason: str = ""
    """A phrase that holds no record value: `is not a number`. With `column`, it makes the cause."""
    message: str = ""
    """What a person reads, with the value and the target's own words: `amount "12.3x4" is not a number.`"""
    column: str | None = None
    """The column or constraint at fault."""
    kind: ErrorKind | None = ErrorKind.DATA
    status: Status = Status.FAILED
    early: bool = False
    """Its parent may come later in the same table, so it is tried again before the run ends."""
    memo: str | None = None
    """A target's note to itself, which comes back when the record is sent again. It holds no secret, and no
    values but those in the message."""
    due: datetime | None = None
    """When a record that is `pending` in a delay, or `scheduled`, goes on."""


FILTERED = Outcome(kind=None, status=Status.FILTERED)
SKIPPED = Outcome(kind=None, status=Status.SKIPPED)
SUPERSEDED = Outcome(kind=None, status=Status.SUPERSEDED)

AWAITS_PARENT = "its parent has not loaded"
"""The reason of a skipped record that follows its parent as soon as a replay loads that."""

EDITED_TWICE = "differs on the two sides"
EDITED_AND_DELETED = "was deleted on one side and edited on the other"
EDITED_OR_REPLACED = "may be another row under an id that was used again"
DELETED_WITH_DEPENDENTS = "was deleted on one side, and has rows that depend on it on the other"
MISLINKED = "refers to different rows on the two sides"
DELETED_OR_LOST = "is missing from a table whose counter has gone back"
SYNC_CONFLICTS = (
    EDITED_TWICE,
    EDITED_AND_DELETED,
    EDITED_OR_REPLACED,
    DELETED_WITH_DEPENDENTS,
    MISLINKED,
    DELETED_OR_LOST,
)
"""The reasons of the records that `resolve` settles. Each has a `ConflictMemo`."""


class ConflictMemo(NamedTuple):
    """It is kept as JSON."""

    versions: dict[str, Any]
    """The fields of `views.Versions`."""
    digests: list[tuple[int, int]]
    """By column, of the values that it shows of the receiving side."""


@dataclass(frozen=True)
class Outcomes:
    """Sparse: a record that is not among the exceptions has passed."""

    exceptions: Mapping[int, Outcome] = field(default_factory=dict)
    """By position in the batch, from 0."""
    output: pa.Table | None = None
    """One row for each record of the batch. The rows of exceptions may hold anything."""
    stop: IntegrationError | None = None
    """Ends the run once these outcomes are recorded. Records that were not tried are `SKIPPED` exceptions."""


def quote(value: object, limit: int = 80) -> str:
    """A value as messages show it: in double quotes, on one line, and cut if long."""
    text = str(value)
    shown = text[:limit]
    if not shown.isprintable():
        shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in shown)
    return f'"{shown}…"' if len(text) > limit else f'"{shown}"'
