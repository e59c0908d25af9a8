"""The step with effects: it hands mapped rows to a target."""

from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.batch import Batch
from redrive.model.location import Location
from redrive.model.target import Operation, Target, absence_of, absences
from redrive.model.types import Column

KEY_PREFIX = "key "
"""Starts the name of a key that is not among the columns written, as a request's is not."""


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
    version: str | None = None
    respelled: tuple[str, ...] = ()
    replaces: bool = False
    """It decides the whole row, and not only its columns."""
    scope: frozenset[str] = frozenset()
    """What the step adds to the scope of its target's location."""

    @property
    def location(self) -> Location:
        location = self.target.location()
        return replace(location, scope=location.scope | self.scope)

    @property
    def key_columns(self) -> list[Column]:
        named = {column.name: column for column in self.columns}
        return [named.get(name) or Column(name) for name in self.key]

    @property
    def changes(self) -> frozenset[str]:
        """The columns, apart from the key, for which a record brings a value."""
        return frozenset(each.name for each in self.columns) - {
            each.removeprefix(KEY_PREFIX) for each in self.key
        }

    @property
    def sets(self) -> frozenset[str] | None:
        """The columns that it changes, or None if it decides the whole row."""
        if self.replaces or self.operation is Operation.DELETE:
            return None
        return frozenset(column.name for column in self.columns)

    def starts(self, batch: Batch) -> list[int]:
        """Lists the positions at which a new write must start, for a target that takes no partial rows."""
        if self.target.takes_partial_rows:
            return []
        masks = (mask.combine_chunks() for mask in absences(batch.outputs[self.rows]).values())
        changes = (pc.indices_nonzero(pc.not_equal(mask[:-1], mask[1:])).to_pylist() for mask in masks)
        return sorted({position + 1 for some in changes for position in some})

    def payload(self, batch: Batch) -> tuple[tuple[Column, ...], pa.Table]:
        """Gives the columns and rows to write. A target that takes no partial rows sees no absent column."""
        rows = batch.outputs[self.rows]
        absent = {} if self.target.takes_partial_rows else absences(rows)
        lacked = [name for name, mask in absent.items() if not mask.combine_chunks().false_count]
        columns = tuple(column for column in self.columns if column.name not in lacked)
        return columns, rows.drop_columns([*lacked, *map(absence_of, absent)])
