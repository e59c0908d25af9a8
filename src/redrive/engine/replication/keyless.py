"""A table with no key: its rows are told apart by their content, and equal rows by their turn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import as_set, record_digests, turns
from redrive.engine.cursors.spool import PieceSpool, Spool, shares
from redrive.model.source import Piece
from redrive.model.types import Field, Form, Kind, ValueType
from redrive.values.converted import whole

ROW = Field("_redrive_row", Form.TYPED, ValueType(Kind.TEXT, length=48))
"""The key that stands in: a digest of the row, and how many equal rows came before it."""


def with_row_keys(pieces: Iterable[Piece], folder: Path) -> Iterator[Piece]:
    """The same rows get the same keys, in whatever order they are read."""
    with PieceSpool(folder) as held, Spool(folder) as digests:
        for piece in pieces:
            digests.add_digests(record_digests(piece))
            held.add(piece)
        parts, positions = _turns_in_parts(digests).items(), count()
        for piece, table in zip(held, digests, strict=True):
            keys = [
                f"{digest.hex()}-{sum(part for part, rows in parts if at in rows)}"
                for digest, at in zip(table["digest"].to_pylist(), positions, strict=False)
            ]
            values = piece.values.append_column(ROW.name, pa.array(keys, pa.string()))
            yield replace(piece, fields=(*piece.fields, ROW), values=values)


def _turns_in_parts(digests: Spool) -> dict[int, BitMap]:
    """For each power of two, the rows whose turn includes it. That takes far less memory than a list."""
    rows = defaultdict[int, BitMap](BitMap)
    for (share,) in shares(digests):
        numbers = turns(whole(share["digest"])).cast(pa.int64())
        for part in (2**bit for bit in range((pc.max(numbers).as_py() or 0).bit_length())):
            rows[part] |= as_set(share["row"].filter(pc.not_equal(pc.bit_wise_and(numbers, part), 0)))
    return rows
