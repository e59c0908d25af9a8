"""Corrections to saved values. They lie beside the snapshot, which never changes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time
from redrive.model.refs import Part, Ref

Values = Mapping[str, str | None]


@dataclass(frozen=True)
class StoredEdit:
    """A record's corrections, oldest first, and who made the last."""

    steps: tuple[Values, ...]
    by: str
    at: datetime

    @property
    def values(self) -> Values:
        return self.as_of(None)

    def as_of(self, count: int | None) -> Values:
        """What the first so many corrections amount to."""
        return {name: value for step in self.steps[:count] for name, value in step.items()}


def add(lease: Lease, corrections: Mapping[Ref, Values], actor: str) -> None:
    sql = "insert into edits (origin, object, number, changes, made_by, made_at) values (?, ?, ?, ?, ?, ?)"
    now = lease.ledger.clock()
    with lease.transaction():
        rows = [(*ref, json.dumps(values), actor, now) for ref, values in corrections.items()]
        lease.ledger.database.run_many(sql, rows)


def of_part(ledger: Ledger, part: Part) -> dict[int, StoredEdit]:
    """By position in the part."""
    piece, numbers = part
    edits: dict[int, StoredEdit] = {}
    for row in ledger.database.rows(
        "select * from edits where origin = ? and object = ? and number between ? and ? order by id",
        piece.run,
        piece.object,
        numbers.min(),
        numbers.max(),
    ):
        if row["number"] in numbers:
            position = numbers.rank(row["number"]) - 1
            steps = (*(edits[position].steps if position in edits else ()), json.loads(row["changes"]))
            edits[position] = StoredEdit(steps, row["made_by"], as_time(row["made_at"]))
    return edits


def apply(values: pa.Table, edits: Mapping[int, StoredEdit]) -> pa.Table:
    edited = {name for edit in edits.values() for name in edit.values}
    for place, name in enumerate(values.column_names):
        if name in edited:
            column = values.column(place).to_pylist()
            for position, edit in edits.items():
                column[position] = edit.values.get(name, column[position])
            values = values.set_column(place, name, pa.array(column, pa.string()))
    return values
