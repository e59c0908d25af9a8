"""Turn Parquet columns into canonical text, by their Arrow types and the annotations that Arrow drops."""

import struct
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from redrive.model.types import TEXT, Kind, ValueType
from redrive.values.conversion import as_json
from redrive.values.converted import each, may_contain
from redrive.values.documents import dump
from redrive.values.text import canonical_text

OUT_OF_RANGE = "<value.out.of.range"
"""A pattern for what Arrow writes in place of a date or a time that it has no text for."""

_PLAIN_KINDS = [
    (pa.types.is_boolean, Kind.BOOLEAN),
    (pa.types.is_date, Kind.DATE),
    (pa.types.is_time, Kind.TIME),
    (pa.types.is_binary, Kind.BYTES),
    (pa.types.is_large_binary, Kind.BYTES),
    (pa.types.is_binary_view, Kind.BYTES),
    (pa.types.is_fixed_size_binary, Kind.BYTES),
    (pa.types.is_nested, Kind.JSON),
]
_EXTENSION_KINDS = {"arrow.uuid": Kind.UUID, "arrow.json": Kind.JSON}
_SECONDS = {"s": Decimal(1), "ms": Decimal("1e-3"), "us": Decimal("1e-6"), "ns": Decimal("1e-9")}


def annotations(stored: pq.ParquetSchema, schema: pa.Schema) -> list[list[str]]:
    """Return the annotations of each column's leaves, in order. INT96 counts as one."""
    leaves = ("INT96" if leaf.physical_type == "INT96" else str(leaf.converted_type) for leaf in stored)
    return [list(islice(leaves, _count_leaves(type))) for type in schema.types]


def _count_leaves(type: pa.DataType) -> int:
    if isinstance(type, pa.BaseExtensionType):
        return _count_leaves(type.storage_type)
    return sum(_count_leaves(type.field(at).type) for at in range(type.num_fields)) or 1


def type_of(type: pa.DataType, annotation: str) -> ValueType:
    if isinstance(type, pa.BaseExtensionType):
        kind = _EXTENSION_KINDS.get(type.extension_name)
        return ValueType(kind) if kind else type_of(type.storage_type, annotation)
    if pa.types.is_dictionary(type):
        return type_of(type.value_type, annotation)
    if annotation in ("ENUM", "INTERVAL") and not pa.types.is_nested(type):
        return TEXT
    if pa.types.is_integer(type):
        return ValueType(Kind.INTEGER, type.bit_width, pa.types.is_unsigned_integer(type))
    if pa.types.is_floating(type):
        return ValueType(Kind.FLOAT, max(type.bit_width, 32))
    if pa.types.is_decimal(type):
        return ValueType(Kind.DECIMAL, precision=type.precision, scale=type.scale)
    if pa.types.is_timestamp(type):
        return ValueType(Kind.INSTANT if type.tz else Kind.TIMESTAMP)
    return next((ValueType(kind) for fits, kind in _PLAIN_KINDS if fits(type)), TEXT)


def text_of(array: pa.Array, leaves: Iterator[str]) -> pa.Array:
    """Return the array's canonical text. It takes one annotation from `leaves` for each of its leaves."""
    if not pa.types.is_nested(_stored(array).type):
        return _leaf_text(array, next(leaves))
    return pc.if_else(array.is_valid(), pa.array(_documents(array, leaves), pa.string()), None)


def with_nanoseconds(text: pa.Array, micros: pa.Array, wrapped: pa.Array) -> pa.Array:
    """Add the last three digits to timestamps. Both counts of nanoseconds wrap around alike."""
    rest = pc.subtract(wrapped.cast(pa.int64()), pc.multiply(micros.cast(pa.int64()), 1000))
    if not pc.max(rest).as_py():
        return text
    pairs = zip(text.to_pylist(), rest.to_pylist(), strict=True)
    return pa.array([_extended(time, digits) if digits else time for time, digits in pairs], pa.string())


def _extended(time: str, nanoseconds: int) -> str:
    whole, _, fraction = time.partition(".")
    return f"{whole}.{fraction:0<6}{nanoseconds:03}".rstrip("0")


def _stored(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        return _stored(array.storage)
    return _stored(array.dictionary_decode()) if pa.types.is_dictionary(array.type) else array


def _leaf_text(array: pa.Array, annotation: str) -> pa.Array:
    type = type_of(array.type, annotation)
    if type.kind is Kind.UUID:
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    array = _stored(array)
    if annotation == "INTERVAL":
        return each(_interval, pa.string())(array).array
    if pa.types.is_duration(array.type):
        seconds = pc.multiply(array.cast(pa.int64()).cast(pa.decimal128(19)), _SECONDS[array.type.unit])
        return pc.binary_join_element_wise("PT", canonical_text(seconds, ValueType(Kind.DECIMAL)), "S", "")
    text = canonical_text(array, type)
    return _with_ends(text, array) if pa.types.is_temporal(array.type) and may_contain(text, "<") else text


def _interval(stored: bytes) -> str:
    months, days, milliseconds = struct.unpack("<III", stored)
    return f"P{months}M{days}DT{milliseconds // 1000}.{milliseconds % 1000:03}S"


def _with_ends(text: pa.Array, times: pa.Array) -> pa.Array:
    """Spell the end of the day, and the extreme numbers by which databases write infinity."""
    numbers = times.view(pa.int32() if times.type.bit_width == 32 else pa.int64())
    if pa.types.is_time(times.type):
        return pc.if_else(pc.equal(numbers, int(86_400 / _SECONDS[times.type.unit])), "24:00:00", text)
    most = 2 ** (times.type.bit_width - 1) - 1
    text = pc.if_else(pc.less_equal(numbers, -most), "-infinity", text)
    return pc.if_else(pc.equal(numbers, most), "infinity", text)


def _documents(array: pa.Array, leaves: Iterator[str]) -> list[str]:
    """Return each value as JSON. Going by way of canonical text keeps every digit."""
    nested = _stored(array)
    if pa.types.is_struct(nested.type):
        keys = [dump(field.name) for field in nested.type]
        rows = zip(*(_documents(child, leaves) for child in nested.flatten()), strict=True)
        texts = ["{" + ",".join(map("{}:{}".format, keys, row)) + "}" for row in rows]
    elif pa.types.is_map(nested.type):
        entries = nested.cast(pa.list_(pa.struct([nested.type.key_field, nested.type.item_field])))
        names, values = entries.flatten().flatten()
        keys = as_json(text_of(names, leaves), Kind.TEXT).to_pylist()
        members = map("{}:{}".format, keys, _documents(values, leaves))
        texts = ["{" + items + "}" for items in _grouped(members, entries)]
    elif pa.types.is_nested(nested.type):
        texts = [f"[{items}]" for items in _grouped(iter(_documents(nested.flatten(), leaves)), nested)]
    else:
        annotation = next(leaves)
        texts = as_json(_leaf_text(array, annotation), type_of(array.type, annotation).kind).to_pylist()
    return [
        text if valid else "null" for text, valid in zip(texts, array.is_valid().to_pylist(), strict=True)
    ]


def _grouped(items: Iterator[str], lists: pa.Array) -> Iterator[str]:
    return (",".join(islice(items, length or 0)) for length in pc.list_value_length(lists).to_pylist())
