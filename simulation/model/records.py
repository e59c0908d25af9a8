"""Records, and the rule that an old record never overwrites a newer one."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

Row = dict[str, Any]
Age = tuple[int, int]
"""How many captures came before a record's own, and its number in that capture."""


class Status(StrEnum):
    PENDING = "pending"
    SUCCEEDED = "succeeded"
    UNRESOLVED = "unresolved"
    """Failed, skipped or scheduled."""
    FILTERED = "filtered"
    SUPERSEDED = "superseded"
    DISMISSED = "dismissed"


@dataclass
class Record:
    run: int
    label: str
    age: Age
    values: Row
    """As they were captured, with edits."""
    status: Status = Status.PENDING
    outputs: dict[str, Any] = field(default_factory=dict)
    """What each step of a flow that it has passed gave."""

    def __str__(self) -> str:
        return f"{self.label} of run {self.run}, {self.values}"


@dataclass(frozen=True)
class Write:
    key: Hashable
    age: Age
    columns: frozenset[str] | None
    """None for a write that decides the whole row."""
    version: int = 0


class Writes:
    """Everything that an integration has written to one table."""

    def __init__(self) -> None:
        self._by_key: defaultdict[Hashable, list[Write]] = defaultdict(list)

    def add(self, write: Write) -> None:
        self._by_key[write.key].append(write)

    def objection(self, write: Write) -> Status | None:
        """Return the status of a record that newer ones have overtaken, or None if it may be written."""
        newer = [
            each.columns
            for each in self._by_key[write.key]
            if each.age > write.age and each.version >= write.version
        ]
        if not newer:
            return None
        partial = [columns for columns in newer if columns is not None]
        if write.columns is None or len(partial) < len(newer) or not write.columns.difference(*partial):
            return Status.SUPERSEDED
        return Status.UNRESOLVED
