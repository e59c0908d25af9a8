"""Looking up many rows at once."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.session import Refusal
from redrive.connectors.sql.writer import Writer


def encode(writer: Writer, values: pa.Table) -> tuple[pa.Table, dict[int, Fault]]:
    """The rows as a writer takes them, and the first fault of each that the table cannot hold."""
    columns = {"pos": pa.arange(0, len(values)).cast(pa.int32())}
    faults: dict[int, Fault] = {}
    for name, column in zip(values.column_names, values.columns, strict=True):
        whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        columns[writer.table.slots[name]], found = writer.encode(name, whole)
        faults = found | faults
    return pa.table(columns), faults


def find(writer: Writer, rows: pa.Table, returning: Sequence[str]) -> list[tuple[Any, ...]]:
    """For each stored row that equals one of these: its `pos`, and then `returning` as text."""
    if not len(rows):
        return []
    wanted = ", ".join(["s.pos", *map(writer.text, returning)])
    join = f"join {writer.table.name.sql} t on {writer.matches(writer.names(rows))}"
    try:
        with writer.session.savepoint("redrive_find"):
            return [
                row
                for source in writer.lookups(rows)
                for row in writer.session.rows(f"select {wanted} from {source} s {join} order by s.pos")
            ]
    except Refusal:
        # A text that the column's type cannot read equals no stored value, but spoils the query.
        if len(rows) == 1:
            writer.session.rows(
                f"select {', '.join(['1', *map(writer.text, returning)])} "
                f"from {writer.table.name.sql} t limit 1"
            )  # Raises if the table is at fault.
            return []
    half = len(rows) // 2
    return find(writer, rows.slice(0, half), returning) + find(writer, rows.slice(half), returning)
