"""Writes converted rows in each of the formats that a file target offers."""

import json
from collections.abc import Sequence
from typing import IO, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.files.settings import Format, TargetSettings, separator_of
from redrive.model.types import Column, Kind
from redrive.values.conversion import Values, as_json, convert
from redrive.values.converted import may_contain
from redrive.values.text import canonical_text

# What a spreadsheet program would run. Signed numbers and phone numbers call nothing, so they are spared.
_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"^\s*[-+][-+0-9 ().,/%]*([eE][-+]?[0-9]+)?$"


class Writer(Protocol):
    def write(self, arrays: Sequence[pa.Array]) -> None:
        """Takes an array for each column."""

    def close(self) -> Sequence[str]:
        """Ends the file and leaves its stream open. Returns what the user should know about it."""


def open_writer(
    stream: IO[bytes], columns: Sequence[Column], format: Format, settings: TargetSettings
) -> Writer:
    if format is Format.PARQUET:
        return _Parquet(stream, columns)
    if format is Format.JSONL:
        return _JsonLines(stream, columns)
    return _Csv(
        stream, columns, settings.separator or separator_of(settings.file), settings.formulas == "escape"
    )


def nulls(column: Column, length: int) -> pa.Array:
    """In the Arrow type that the column's values come in."""
    return convert(Values(pa.nulls(length, pa.string())), column.type, column.name)[0]


class _Parquet:
    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        from pyarrow.parquet import ParquetWriter

        self._schema = pa.schema((column.name, _stored_type(column)) for column in columns)
        self._writer = ParquetWriter(stream, self._schema)

    def write(self, arrays: Sequence[pa.Array]) -> None:
        self._writer.write_table(pa.table(list(arrays), self._schema.names).cast(self._schema))

    def close(self) -> Sequence[str]:
        self._writer.close()
        return ()


def _stored_type(column: Column) -> pa.DataType:
    type = column.type
    if type.kind in (Kind.JSON, Kind.ARRAY):
        return pa.json_()
    if type.kind is Kind.INTEGER and type.bits in (8, 16, 32):
        return pa.type_for_alias(f"{'u' * type.unsigned}int{type.bits}")
    return nulls(column, 0).type


class _JsonLines:
    def __init__(self, stream: IO[bytes], columns: Sequence[Column]) -> None:
        self._stream = stream
        self._columns = columns

    def write(self, arrays: Sequence[pa.Array]) -> None:
        parts: list[str | pa.Array] = []
        for column, array in zip(self._columns, arrays, strict=True):
            values = as_json(canonical_text(array, column.type), column.type.kind).fill_null("null")
            if may_contain(values, "\n", "\r"):  # The layout of a document: its strings hold only escapes.
                values = pc.replace_substring_regex(values, r"[\r\n]+", " ")
            parts += ("," if parts else "{") + json.dumps(column.name, ensure_ascii=False) + ":", values
        _write_all(self._stream, pc.binary_join_element_wise(*parts, "}\n", ""))

    def close(self) -> Sequence[str]:
        return ()


class _Csv:
    def __init__(self, stream: IO[bytes], columns: Sequence[Column], separator: str, escapes: bool) -> None:
        self._stream = stream
        self._columns = columns
        self._separator = separator
        self._escapes = escapes
        self._escaped = 0
        self._write_lines([self._defused(pa.array([column.name])) for column in columns])

    def write(self, arrays: Sequence[pa.Array]) -> None:
        texts = []
        for column, array in zip(self._columns, arrays, strict=True):
            text = canonical_text(array, column.type)
            texts.append(self._defused(text) if column.type.kind in (Kind.TEXT, Kind.OTHER) else text)
        self._write_lines(texts)

    def close(self) -> Sequence[str]:
        note = (
            f"{self._escaped:,} of its cells would run as formulas in a spreadsheet, and were given a "
            "leading '. If only programs read the file, set formulas: keep."
        )
        return [note] if self._escaped else []

    def _defused(self, text: pa.Array) -> pa.Array:
        if not self._escapes or not (risky := pc.match_substring_regex(text, _FORMULA)).true_count:
            return text
        risky = pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS))
        self._escaped += risky.true_count
        return pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)

    def _write_lines(self, texts: Sequence[pa.Array]) -> None:
        lines = pc.binary_join_element_wise(*map(self._quoted, texts), self._separator)
        # A NULL in a file of one column would make a blank line, which most readers pass over.
        lines = pc.if_else(pc.equal(lines, ""), '""', lines) if len(texts) == 1 else lines
        _write_all(self._stream, pc.binary_join_element_wise(lines, "\n", ""))

    def _quoted(self, text: pa.Array) -> pa.Array:
        """An empty text is quoted and NULL is not, which is how PostgreSQL tells them apart."""
        needs = pc.equal(text, "")
        # A spreadsheet may split at a semicolon or tab instead, and so find a formula inside a cell.
        for mark in {self._separator, *'"\r\n;\t'}:
            if may_contain(text, mark):
                needs = pc.or_(needs, pc.match_substring(text, mark))
        if needs.true_count:
            quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
            text = pc.if_else(needs, quoted, text)
        return text.fill_null("")


def _write_all(stream: IO[bytes], lines: pa.Array) -> None:
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")
    stream.write(whole[0].as_buffer())
