"""Records by which a source says that a row was deleted."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.batch import Batch
from redrive.model.outcomes import FILTERED, Outcomes
from redrive.model.types import ABSENT
from redrive.values.converted import whole


def is_tombstone(values: pa.Table, field: str) -> pa.Array:
    """Tell which records have a value in the field that marks deletions."""
    if field not in values.column_names:
        return pa.repeat(False, values.num_rows)
    return pc.invert(pc.is_in(whole(values[field]), pa.array([None, ABSENT, '""'], pa.string())))


@dataclass(frozen=True)
class SkipTombstones:
    """A filter for a task that would otherwise write a deleted row as if it were alive."""

    field: str
    name: str = ":tombstones"

    def apply(self, batch: Batch) -> Outcomes:
        positions = pc.indices_nonzero(is_tombstone(batch.values, self.field)).to_pylist()
        return Outcomes(dict.fromkeys(positions, FILTERED))
