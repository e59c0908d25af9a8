"""Hands a file to the reader of its format."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import IO, TYPE_CHECKING, cast

from redrive.connectors.files.formats.stray_rows import without_stray_rows
from redrive.connectors.files.settings import Format, SourceSettings, format_of
from redrive.model.errors import IntegrationError
from redrive.model.source import MAX_COLUMNS, MAX_RECORD_BYTES, Piece

if TYPE_CHECKING:
    from redrive.connectors.files.formats.csv.layout import Layout

_READERS = {
    Format.CSV: "csv.reader",
    Format.JSON: "json_document",
    Format.JSONL: "json_lines",
    Format.PARQUET: "parquet",
    Format.XLSX: "sheets.xlsx",
    Format.XLS: "sheets.xls",
    Format.ODS: "sheets.ods",
}
"""Modules with a function `read`, imported on first use because their libraries are slow to load."""

_TEXT_FORMATS = (Format.CSV, Format.JSON, Format.JSONL)
_GZIP = b"\x1f\x8b"
_ZIP = b"PK\x03\x04"
_SIGNATURES = {
    _ZIP: "a zip archive, as xlsx and ods workbooks are",
    b"\xd0\xcf\x11\xe0": "an xls workbook, or a workbook with a password",
    b"PAR1\x15": "a Parquet file",
}


@dataclass(frozen=True)
class Reading:
    """One file that is being read."""

    name: str
    settings: SourceSettings
    note: Callable[[str], None]
    scratch: Path = Path()
    """The folder for working files."""
    layouts: dict[bytes, "Layout"] = field(default_factory=dict)
    """Shared by the files of a mask: those of the CSV files so far, by their header lines."""

    def error(self, problem: str, line: int | None = None) -> IntegrationError:
        return IntegrationError(f"{self.name} line {line}: {problem}" if line else f"{self.name}: {problem}")

    def limit_columns(self, count: int) -> None:
        if count > MAX_COLUMNS:
            raise self.error(f"it has {count:,} columns, and the limit is {MAX_COLUMNS:,}.")

    def limit_record(self, size: int, line: int | None = None) -> None:
        if size > MAX_RECORD_BYTES:
            raise self.error(f"a record is over the limit of {MAX_RECORD_BYTES // 2**20} MiB.", line)


def read_file(stream: IO[bytes], reading: Reading) -> Iterator[Piece]:
    format = reading.settings.format or format_of(reading.name) or Format.CSV
    start = stream.read(8)
    stream.seek(0)
    if format is Format.XLS and start.startswith(_ZIP):
        format = Format.XLSX  # Exporters often keep the old ending.
    if start.startswith(_GZIP):
        if format not in _TEXT_FORMATS:
            raise reading.error(f"{format} is compressed already, and is not read through gzip. Unpack it.")
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    for signature, kind in _SIGNATURES.items():
        if format in _TEXT_FORMATS and start.startswith(signature):
            raise reading.error(f"it is not {format} but {kind}. Set format, or save it as {format}.")
    try:
        pieces = import_module(f"{__package__}.{_READERS[format]}").read(stream, reading)
        yield from without_stray_rows(pieces, reading.settings.stray_rows, reading.name, reading.note)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise reading.error(f"its compressed data is damaged or cut short ({error}).") from error
    except OSError as error:
        raise reading.error(f"it cannot be read: {error.strerror or error}.") from error
