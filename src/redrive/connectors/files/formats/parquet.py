"""Parquet files. Their values are saved as the canonical text of their types."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from redrive.connectors.files.columns import distinct_names
from redrive.connectors.files.formats.reading import Reading
from redrive.model.source import MAX_RECORD_BYTES, PIECE_BYTES, Piece
from redrive.model.types import TEXT, Field, Form, Kind, ValueType
from redrive.values.conversion import as_json
from redrive.values.documents import dump
from redrive.values.text import canonical_text

_BATCH_ROWS = 2_048
"""Few, because a file's metadata does not tell how large its rows are once decoded."""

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


def read(stream: IO[bytes], reading: Reading) -> Iterator[Piece]:
    try:
        # Nanoseconds, the default for Spark's old timestamps, wrap around outside the years 1677 to 2262.
        file = pq.ParquetFile(
            stream,
            buffer_size=2**16,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",
            arrow_extensions_enabled=True,
            page_checksum_verification=True,
        )
        schema = file.schema_arrow
        reading.limit_columns(len(schema))
        names = distinct_names(schema.names)
        fields = tuple(Field(n, Form.TYPED, _type_of(t)) for n, t in zip(names, schema.types, strict=True))
        for table in _tables(file, _batch_rows(stream, file, reading)):
            texts = [_text(column.combine_chunks()) for column in table.columns]
            if table.nbytes > MAX_RECORD_BYTES:
                reading.limit_record(_longest(texts))
            values = pa.table(texts, names)
            values.validate(full=True)
            yield Piece(fields, values)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise reading.error(f"it cannot be read as Parquet: {error}") from error


def _batch_rows(stream: IO[bytes], file: pq.ParquetFile, reading: Reading) -> int:
    """Fewer where rows are long. A dictionary can make each of them as long as its longest text."""
    flat = [
        each.path for each in file.schema if each.physical_type == "BYTE_ARRAY" and each.path == each.name
    ]
    coded = pq.ParquetFile(
        stream, metadata=file.metadata, read_dictionary=flat, buffer_size=2**16, pre_buffer=False
    )
    longest = 1
    for at in range(file.num_row_groups):
        group = file.metadata.row_group(at)
        reading.limit_record(size := group.total_byte_size // max(group.num_rows, 1))
        for first in islice(coded.iter_batches(1, [at], flat, use_threads=False), 1):
            texts = (each.dictionary for each in first.columns if pa.types.is_dictionary(each.type))
            size += sum(pc.max(pc.binary_length(each)).as_py() or 0 for each in texts)
        longest = max(longest, size)
    return min(_BATCH_ROWS, MAX_RECORD_BYTES // longest + 1)


def _tables(file: pq.ParquetFile, batch_rows: int) -> Iterator[pa.Table]:
    batches: list[pa.RecordBatch] = []
    size = 0
    for batch in file.iter_batches(batch_rows, use_threads=False):
        if size >= PIECE_BYTES:
            yield pa.Table.from_batches(batches)
            batches, size = [], 0
        batches.append(batch)
        size += batch.nbytes + 8 * batch.num_rows * batch.num_columns  # Text is longer than numbers are.
    yield pa.Table.from_batches(batches, file.schema_arrow)


def _longest(texts: list[pa.Array]) -> int:
    lengths = [pc.binary_length(text).fill_null(0).to_pylist() for text in texts]
    return int(max(map(sum, zip(*lengths, strict=True))))


def _type_of(type: pa.DataType) -> ValueType:
    if isinstance(type, pa.BaseExtensionType):
        kind = _EXTENSION_KINDS.get(type.extension_name)
        return ValueType(kind) if kind else _type_of(type.storage_type)
    if pa.types.is_dictionary(type):
        return _type_of(type.value_type)
    if pa.types.is_integer(type):
        return ValueType(Kind.INTEGER, type.bit_width, pa.types.is_unsigned_integer(type))
    if pa.types.is_floating(type):
        return ValueType(Kind.FLOAT, max(type.bit_width, 32))
    if pa.types.is_decimal(type):
        return ValueType(Kind.DECIMAL, precision=type.precision, scale=type.scale)
    if pa.types.is_timestamp(type):
        return ValueType(Kind.INSTANT if type.tz else Kind.TIMESTAMP)
    return next((ValueType(kind) for fits, kind in _PLAIN_KINDS if fits(type)), TEXT)


def _text(array: pa.Array) -> pa.Array:
    type = _type_of(array.type)
    if type.kind is Kind.UUID:
        return pa.array([value and str(value) for value in array.to_pylist()], pa.string())
    if isinstance(array, pa.ExtensionArray):
        return _text(array.storage)
    if pa.types.is_dictionary(array.type):
        return _text(array.dictionary_decode())
    if pa.types.is_nested(array.type):
        return pc.if_else(array.is_valid(), pa.array(_documents(array), pa.string()), None)
    if pa.types.is_duration(array.type):
        seconds = pc.multiply(array.cast(pa.int64()).cast(pa.decimal128(19)), _SECONDS[array.type.unit])
        return pc.binary_join_element_wise("PT", canonical_text(seconds, ValueType(Kind.DECIMAL)), "S", "")
    return canonical_text(array, type)


def _documents(array: pa.Array) -> list[str]:
    """Each value as JSON. Going by way of canonical text keeps every digit."""
    if pa.types.is_struct(array.type):
        keys = [dump(field.name) for field in array.type]
        rows = zip(*map(_documents, array.flatten()), strict=True)
        texts = ["{" + ",".join(map("{}:{}".format, keys, row)) + "}" for row in rows]
    elif pa.types.is_map(array.type):
        entries = array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
        names, values = entries.flatten().flatten()
        members = map("{}:{}".format, _documents(_text(names)), _documents(values))
        texts = ["{" + items + "}" for items in _grouped(members, entries)]
    elif pa.types.is_nested(array.type):
        texts = [f"[{items}]" for items in _grouped(iter(_documents(array.flatten())), array)]
    else:
        texts = as_json(_text(array), _type_of(array.type).kind).to_pylist()
    return [
        text if valid else "null" for text, valid in zip(texts, array.is_valid().to_pylist(), strict=True)
    ]


def _grouped(items: Iterator[str], lists: pa.Array) -> Iterator[str]:
    return (",".join(islice(items, length or 0)) for length in pc.list_value_length(lists).to_pylist())
