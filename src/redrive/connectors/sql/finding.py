"""Looking up many rows at once."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.session import Overtime, Refusal
from redrive.connectors.sql.writer import Writer, without
from redrive.values.converted import whole


def encode(writer: Writer, values: pa.Table) -> tuple[pa.Table, dict[int, Fault]]:
    """The rows as a writer takes them, and the first fault of each that the table cannot hold."""
    columns = {"pos": pa.arange(0, len(values)).cast(pa.int32())}
    faults: dict[int, Fault] = {}
    for name, column in zip(values.column_names, values.columns, strict=True):
        columns[writer.table.slots[name]], found = writer.encode(name, whole(column))
        faults = found | faults
    rows = pa.table(columns)
    return rows, writer.oversized(rows) | faults


def look_up(writer: Writer, match: pa.Table, returning: Sequence[str], ending: str = "") -> pa.Table:
    """What `Target.find` gives."""
    found = find(writer, without(*encode(writer, match)), returning, ending)
    positions, *columns = zip(*found, strict=True) if found else [()] * (len(returning) + 1)
    texts = map(writer.respelled, returning, (pa.array(column, pa.string()) for column in columns))
    return pa.table([pa.array(positions, pa.int64()), *texts], names=["_position", *returning])


def find(writer: Writer, rows: pa.Table, returning: Sequence[str], ending: str = "") -> list[tuple[Any, ...]]:
    """For each stored row that equals one of these: its `pos`, and then `returning` as text."""
    if not len(rows):
        return []
    wanted = ", ".join(["s.pos", *map(writer.text, returning)])
    join = (
        f"join {writer.table.name.sql} t on {writer.join(writer.names(rows), rows)} order by s.pos {ending}"
    )
    try:
        with writer.session.savepoint("redrive_find"):
            return [
                row
                for source in writer.lookups(rows)
                for row in writer.session.rows(f"select {wanted} from {source} s {join}")
            ]
    except (Refusal, Overtime):
        if len(rows) == 1:
            if _is_readable(writer, rows):
                raise
            return []  # A text that the column's type cannot read equals no stored value.
    half = len(rows) // 2
    return [row for part in (rows[:half], rows[half:]) for row in find(writer, part, returning, ending)]


def _is_readable(writer: Writer, row: pa.Table) -> bool:
    """Tell whether the database can read a row's values as the types of their columns."""
    values = ", ".join(f"{writer.value(name)} is null" for name in writer.names(row))
    try:
        with writer.session.savepoint("redrive_find"):
            writer.session.rows(f"select {values} from {next(writer.lookups(row))} s")
    except Refusal:
        return False
    return True
