"""Arrow values as text."""

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import Kind, ValueType
from redrive.values.text import canonical_text

_KINDS = {
    Kind.BYTES: pa.types.is_binary,
    Kind.DECIMAL: pa.types.is_decimal,
    Kind.FLOAT: pa.types.is_floating,
    Kind.TIME: pa.types.is_time,
    Kind.INSTANT: lambda sent: pa.types.is_timestamp(sent) and sent.tz,
    Kind.TIMESTAMP: pa.types.is_timestamp,
}


def as_text(values: pa.Array) -> pa.Array:
    """The canonical text of values whose Arrow type tells their kind."""
    kind = next((kind for kind, test in _KINDS.items() if test(values.type)), Kind.OTHER)
    return canonical_text(values, ValueType(kind))


def as_singles(values: pa.Array) -> pa.Array:
    """The 32-bit floats that these doubles spell. A direct cast would round a second time."""
    return values.cast(pa.string()).cast(pa.float32())


def joined(*parts: pa.Array | str) -> pa.Array:
    """Row by row. NULL where any part is."""
    return pc.binary_join_element_wise(*parts, "")


def positions(mask: pa.Array) -> list[int]:
    found: list[int] = pc.indices_nonzero(mask).to_pylist()
    return found
