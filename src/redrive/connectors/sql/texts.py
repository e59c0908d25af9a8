"""Arrow values as canonical text."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc


def as_text(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_binary(kind):
        return pa.array([None if v is None else f"\\x{v.hex()}" for v in values.to_pylist()], pa.string())
    if pa.types.is_timestamp(kind) and kind.tz:
        return joined(as_text(values.cast(pa.timestamp("us"))), "+00:00")
    text = values.cast(pa.string())
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")  # Microseconds always come with a point.
    if pa.types.is_decimal(kind) and kind.scale > 6:  # Arrow writes the very small with an exponent.
        return pa.array([v and f"{Decimal(v):f}" for v in text.to_pylist()], pa.string())
    return text


def joined(*parts: pa.Array | str) -> pa.Array:
    """Row by row. NULL where any part is."""
    return pc.binary_join_element_wise(*parts, "")


def positions(mask: pa.Array) -> list[int]:
    found: list[int] = pc.indices_nonzero(mask).to_pylist()
    return found
