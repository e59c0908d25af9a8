"""The tables in which a run remembers the records that the next one will read again.

Each record has its `digest`, and a `number` if the run captured it. Where nothing may be delivered twice, it
also has its `order` on the cursor's scale, and near the cursor a short digest of each value: its cells.
They let it be known again after a column has been dropped or retyped.
"""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.cursors.fingerprints import texts_of
from redrive.model.source import Piece
from redrive.model.types import Field
from redrive.steps.digests import md5

_OTHERS = {"digest": pa.binary(16), "number": pa.int64(), "order": pa.int64(), "has_cells": pa.bool_()}


def cell_name(field: Field) -> str:
    return f"={field.name}"


def with_cells(table: pa.Table, piece: Piece) -> pa.Table:
    """Add the cells of the piece's records, of which the table has one row each."""
    for field, column in zip(piece.fields, piece.values.columns, strict=True):
        values = pc.dictionary_encode(texts_of(field, column))
        digests = pc.binary_slice(md5(values.dictionary), 0, 8).view(pa.uint64())
        table = table.append_column(cell_name(field), digests.take(values.indices))
    return table.append_column("has_cells", pa.repeat(True, len(table)))


def complete(table: pa.Table, fields: Iterable[Field]) -> pa.Table:
    """Give the table exactly the cells of these fields, and NULL for all that it does not know."""
    types = {"row": pa.int64(), **_OTHERS, **dict.fromkeys(map(cell_name, fields), pa.uint64())}
    held = set(table.column_names)
    return pa.table(
        {name: table[name] if name in held else pa.nulls(len(table), type) for name, type in types.items()}
    )
