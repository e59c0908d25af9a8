"""Parquet files. Their values are saved as the canonical text of their types."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from redrive.connectors.files.columns import distinct_names
from redrive.connectors.files.formats.parquet_values import (
    OUT_OF_RANGE,
    annotations,
    text_of,
    type_of,
    with_nanoseconds,
)
from redrive.connectors.files.formats.reading import Reading
from redrive.model.source import MAX_RECORD_BYTES, PIECE_BYTES, Piece, Unreadable
from redrive.model.types import Field, Form, Kind
from redrive.values.converted import may_contain

_BATCH_ROWS = 2_048
"""Few, because a file's metadata does not tell how large its rows are once decoded."""

_VARIANT = re.compile(r"group field_id=\S+ (.+) \(Variant")
"""In a schema's text, which alone shows the annotations of groups."""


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
        if variant := _VARIANT.search(str(file.schema)):
            raise reading.error(f'"{variant[1]}" is a VARIANT, which cannot be read. Export it as JSON.')
        notes = annotations(file.schema, schema)
        fields = tuple(
            Field(name, Form.TYPED, type_of(type, own[0]))
            for name, type, own in zip(names, schema.types, notes, strict=True)
        )
        old = [
            at for at, own in enumerate(notes) if own == ["INT96"] and fields[at].type.kind is not Kind.JSON
        ]
        nanoseconds = _Nanoseconds(stream, file, [sum(map(len, notes[:at])) for at in old])
        for table in _tables(file, _batch_rows(stream, file, reading)):
            columns = [column.combine_chunks() for column in table.columns]
            texts = [text_of(column, iter(own)) for column, own in zip(columns, notes, strict=True)]
            for at, wrapped in zip(old, nanoseconds.take(len(table)), strict=False):
                texts[at] = with_nanoseconds(texts[at], columns[at], wrapped)
            if table.nbytes > MAX_RECORD_BYTES:
                reading.limit_record(_longest(texts))
            values = pa.table(texts, names)
            values.validate(full=True)
            yield Piece(fields, values, unreadable=_out_of_range(fields, texts) or None)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise reading.error(f"it cannot be read as Parquet: {error}") from error


class _Nanoseconds:
    """Reads INT96 columns a second time, for the digits that microseconds leave out."""

    def __init__(self, stream: IO[bytes], file: pq.ParquetFile, leaves: list[int]) -> None:
        self._batches: Iterator[pa.RecordBatch] = iter(())
        self._waiting: list[pa.RecordBatch] = []
        if leaves:
            self._file = pq.ParquetFile(stream, metadata=file.metadata, buffer_size=2**16, pre_buffer=False)
            groups = range(file.num_row_groups)
            self._batches = self._file.reader.iter_batches(_BATCH_ROWS, groups, leaves, use_threads=False)

    def take(self, count: int) -> list[pa.Array]:
        """Return each column's next values."""
        while sum(map(len, self._waiting)) < count and (batch := next(self._batches, None)) is not None:
            self._waiting.append(batch)
        if not self._waiting:
            return []
        table = pa.Table.from_batches(self._waiting)
        self._waiting = table.slice(count).to_batches()
        return [column.combine_chunks() for column in table.slice(0, count).columns]


def _out_of_range(fields: tuple[Field, ...], texts: list[pa.Array]) -> dict[int, Unreadable]:
    found: dict[int, Unreadable] = {}
    for field, text in zip(fields, texts, strict=True):
        if field.type.kind is not Kind.TEXT and may_contain(text, "<"):
            fault = Unreadable("has a time that is out of range", f"{field.name} is out of range.", "")
            hits = pc.indices_nonzero(pc.match_substring_regex(text, OUT_OF_RANGE))
            found |= dict.fromkeys(hits.to_pylist(), fault)
    return found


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
