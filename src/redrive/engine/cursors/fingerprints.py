"""Digests of records, and sets of their positions."""

from array import array
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.model.refs import as_array
from redrive.model.source import Piece
from redrive.model.types import Field, Form
from redrive.steps.digests import SEPARATOR, md5
from redrive.values.converted import whole
from redrive.values.documents import absent_as_null


def record_digests(piece: Piece) -> pa.Array:
    """Digest each record, alike in any order of its fields, and whether one is NULL or absent."""
    count = piece.values.num_rows
    texts = {
        field.name: texts_of(field, column)
        for field, column in zip(piece.fields, piece.values.columns, strict=True)
    }
    if faults := piece.unreadable:
        texts[SEPARATOR] = pa.array([faults[at].text if at in faults else None for at in range(count)])
    parts = [pa.repeat("", count)]
    for name, column in sorted(texts.items()):
        parts += [pc.if_else(column.is_valid(), name, None) if column.null_count else name, column]
    return md5(pc.binary_join_element_wise(*parts, SEPARATOR, null_handling="skip"))


def texts_of(field: Field, saved: pa.ChunkedArray) -> pa.Array:
    """Give a field's texts, with NULL for an absent key: whether a piece has the field depends on others."""
    return absent_as_null(whole(saved)) if field.form is Form.JSON else whole(saved)


def turns(digests: pa.Array) -> pa.Array:
    """For each, how many equal ones come before it."""
    return pc.subtract(pc.rank(digests, tiebreaker="first"), pc.rank(digests, tiebreaker="min"))


def as_set(positions: pa.Array | pa.ChunkedArray) -> BitMap:
    numbers = whole(positions).drop_null().cast(pa.uint32())
    return BitMap(array("I", numbers.buffers()[1].slice(4 * numbers.offset, 4 * len(numbers)).to_pybytes()))


def among(positions: BitMap, start: int, count: int) -> pa.Array:
    """Those from `start` on that fall within so many, counted from there."""
    return pc.subtract(as_array(positions & BitMap(range(start, start + count))), start)


def chosen(pieces: Iterable[Piece], positions: BitMap) -> Iterable[Piece]:
    """Those records alone, by their position among all the pieces."""
    start = 0
    for piece in pieces:
        yield piece.take(among(positions, start, piece.values.num_rows))
        start += piece.values.num_rows
