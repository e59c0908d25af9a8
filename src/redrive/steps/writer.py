"""The step with effects: it hands mapped rows to a target."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.batch import Batch
from redrive.model.target import Operation, Target, absence_of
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
    version: str | None = None

    @property
    def sets(self) -> frozenset[str] | None:
        """The columns that it changes, or None if it decides the whole row."""
        if self.operation in (Operation.INSERT, Operation.DELETE):
            return None
        return frozenset(column.name for column in self.columns)

    def starts(self, batch: Batch) -> list[int]:
        """Lists the positions at which a new write must start, for a target that takes no partial rows."""
        if self.target.takes_partial_rows:
            return []
        masks = self._absent(batch).values()
        changes = (pc.indices_nonzero(pc.not_equal(mask[:-1], mask[1:])).to_pylist() for mask in masks)
        return sorted({position + 1 for some in changes for position in some})

    def columns_in(self, batch: Batch) -> tuple[Column, ...]:
        """Leaves out the columns that every record lacks, for a target that takes no partial rows."""
        absent = {} if self.target.takes_partial_rows else self._absent(batch)
        return tuple(c for c in self.columns if c.name not in absent or absent[c.name].false_count)

    def _absent(self, batch: Batch) -> dict[str, pa.BooleanArray]:
        rows = batch.outputs[self.rows]
        marks = {column.name: absence_of(column.name) for column in self.columns}
        return {
            name: rows[mark].combine_chunks() for name, mark in marks.items() if mark in rows.schema.names
        }
