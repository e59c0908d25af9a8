"""What `cursor` and `reconcile` answer."""

from dataclasses import dataclass

from redrive.model.views import Run


@dataclass(frozen=True)
class Cursor:
    object: str
    last_sync_time: str | None
    """An ISO 8601 time, a whole number or a tap's state. None where the next run reads everything."""
    side: str | None = None
    """Of a sync."""
    settable: bool = True
    """False for an object with no cursor column, which is compared in full."""


@dataclass(frozen=True)
class Compared:
    object: str
    missing: int
    """Rows that only the source has."""
    extra: int
    """Rows that only the target has."""
    different: int
    examples: list[str]
    """Some of their keys: `missing: id "4"`."""


@dataclass(frozen=True)
class Reconciliation:
    objects: list[Compared]
    """As they were before any repair."""
    run: Run | None = None
    """The repair, if one was asked for and there was anything to do."""
