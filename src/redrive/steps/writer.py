"""The step with effects: it hands mapped rows to a target."""

from dataclasses import dataclass

from redrive.model.target import Operation, Target
from redrive.model.types import Column


@dataclass(frozen=True)
class Writer:
    name: str
    target: Target
    operation: Operation
    columns: tuple[Column, ...]
    rows: str
    """The step whose output it writes."""
    key: tuple[str, ...] = ()
    keep_on_null: bool = False
    returning: tuple[str, ...] = ()
    digests: str | None = None
    """The `Digests` step, if records have a key or must be told from repeats."""

    @property
    def sets(self) -> frozenset[str] | None:
        """The columns that it changes, or None if it decides the whole row."""
        if self.operation in (Operation.INSERT, Operation.DELETE):
            return None
        return frozenset(column.name for column in self.columns)
