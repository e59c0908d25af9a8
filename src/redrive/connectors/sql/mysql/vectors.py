"""Vectors as JSON arrays. They travel as packed floats, since the server's own text keeps only six digits."""

import json
import re

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.texts import as_singles, as_text, joined
from redrive.model.types import Column, Kind, ValueType

TYPE = ValueType(Kind.ARRAY, item=ValueType(Kind.FLOAT, bits=32))

_FLOAT_BYTES = 4
_NUMBERS = re.compile(r"\[[-+\d.eE,\s]*\d\s*\]")


def is_vector(type: ValueType) -> bool:
    return type.native.startswith("vector")


def from_hex(texts: pa.Array) -> pa.Array:
    """Return the JSON arrays of vectors that the server gave as hexadecimal digits."""
    packed = [bytes.fromhex(text or "") for text in texts.cast(pa.string()).to_pylist()]
    data = b"".join(packed)
    floats = pa.Array.from_buffers(pa.float32(), len(data) // _FLOAT_BYTES, [None, pa.py_buffer(data)])
    numerals = as_text(floats)
    items = pc.if_else(pc.is_finite(floats), numerals, joined('"', numerals, '"'))  # JSON has no NaN.
    ends = pc.cumulative_sum(pa.array([0, *(len(each) // _FLOAT_BYTES for each in packed)], pa.int32()))
    return joined("[", pc.binary_join(pa.ListArray.from_arrays(ends, items, mask=texts.is_null()), ","), "]")


def encode(column: Column, arrays: pa.Array) -> tuple[pa.Array, dict[int, Fault]]:
    """Pack JSON arrays as the server stores them, and return the faults of those that are no vectors."""
    packed: list[bytes | None] = [None] * len(arrays)
    faults = {}
    for position, text in enumerate(arrays.to_pylist()):
        if text is None:
            continue
        if _NUMBERS.fullmatch(text):
            singles = as_singles(pa.array(json.loads(text, parse_int=float), pa.float64()))
            packed[position] = singles.buffers()[1][: _FLOAT_BYTES * len(singles)].to_pybytes()
        else:
            faults[position] = Fault("is not a list of one or more finite numbers", (column.name,))
    return pa.array(packed, pa.binary()), faults
