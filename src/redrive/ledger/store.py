"""Keeps Arrow tables: large ones as Parquet files, small ones as Arrow streams for the ledger to hold."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from redrive.model.errors import IntegrationError

FORMAT = 1
INLINE_BYTES = 32 * 2**10


@dataclass(frozen=True)
class Store:
    folder: Path
    base: Path | None = None
    """A dry run's store reads through to the real one, and changes only its own folder."""

    def put(self, name: str, table: pa.Table) -> bytes | None:
        """The content for the caller to keep, or None once it is safely in a file."""
        if table.nbytes <= INLINE_BYTES:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as stream:
                stream.write(table)
            return bytes(sink.getvalue())
        path = self.folder / name
        new_folders = [folder for folder in reversed(path.parents) if not folder.exists()]
        for folder in new_folders:
            folder.mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600)
        with path.open("wb") as file:
            file.write(_parquet(table))
            file.flush()
            os.fsync(file.fileno())
        for entry in (path, *new_folders):
            _sync_folder(entry.parent)
        return None

    def get(self, name: str, content: bytes | None, columns: Sequence[str] | None = None) -> pa.Table:
        """Of `columns`, those that the table has."""
        if content:
            table = pa.ipc.open_stream(content).read_all()
            unwanted = () if columns is None else set(table.column_names).difference(columns)
            return table.drop_columns(list(unwanted)) if unwanted else table
        path = self.folder / name
        if self.base and not path.exists():
            path = self.base / name
        try:
            with pq.ParquetFile(path, page_checksum_verification=True) as file:
                if int(file.schema_arrow.metadata[b"redrive"]) > FORMAT:
                    raise IntegrationError(f"{path} was written by a newer Redrive. Upgrade Redrive.")
                return file.read(columns, use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise IntegrationError(
                f"{path} is missing or damaged ({error}). Restore it from a backup."
            ) from None

    def delete(self, name: str) -> None:
        """A file, or a folder with all that is in it."""
        path = self.folder / name
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _parquet(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pq.write_table(
        table.replace_schema_metadata({"redrive": str(FORMAT)}),
        sink,
        compression="lz4",
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
        column_encoding={field.name: _encoding(field.type) for field in table.schema},
    )
    return sink.getvalue()


def _encoding(type: pa.DataType) -> str:
    return "DELTA_BINARY_PACKED" if pa.types.is_integer(type) else "PLAIN"


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Elsewhere a folder cannot be opened.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
