"""Keeps Arrow tables: large ones as files, small ones as bytes for the ledger to hold."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from redrive.ledger import streams
from redrive.ledger.shelf import Shelf
from redrive.model.errors import IntegrationError

INLINE_BYTES = 32 * 2**10

IN_A_FILE = "coalesce(length(content), 0) <= 20"
"""In SQL, that a row's table is not in the row: its `content` is then null, or a lease's number."""

MARK = "redrive-store"
"""A file that tells the store from an empty place, such as a share that is not mounted."""


@dataclass(frozen=True)
class Store:
    shelf: Shelf
    is_named: bool = False
    """By `snapshots:`. Otherwise it lies in the project's state folder."""
    base: Store | None = None
    """A dry run's store reads through to the real one, and changes only its own shelf."""

    @property
    def address(self) -> str:
        return self.shelf.address()

    def put(self, name: str, table: pa.Table, lease: int = 0) -> bytes | None:
        """Returns what the ledger must keep for `get`.

        Give the lease's number with a name that its next holder may use too. Each then has a file of its
        own, so that one who was given up for dead cannot overwrite the other's.
        """
        if table.nbytes <= INLINE_BYTES:
            return streams.encode(table)
        content = b"%d" % lease if lease else None
        self.write(str(file_of(name, content)), streams.encode(table))
        return content

    def get(self, name: str, content: bytes | None, columns: Sequence[str] | None = None) -> pa.Table:
        """Of `columns`, those that the table has."""
        if not (file := file_of(name, content)):
            return streams.decode(content or b"", f"{name} in the ledger", columns)
        if (stored := self.read(file)) is not None:
            return streams.decode(stored, self.shelf.address(file), columns)
        if self.base:
            return self.base.get(name, content, columns)
        self._require_mark()
        raise IntegrationError(
            f"{self.shelf.address(file)} is missing. If several machines share the ledger, "
            "set snapshots in redrive.yaml to one place for all. Otherwise restore it from a backup."
        )

    def names(self, folder: str = "") -> list[str]:
        self._require_mark()
        return [name for name in self.shelf.names(folder) if name != MARK]

    def read(self, name: str) -> bytes | None:
        return self.shelf.read(name)

    def write(self, name: str, content: bytes) -> None:
        self._require_mark()
        self.shelf.write(name, content)

    def remove(self, names: Sequence[str]) -> None:
        if names:
            self._require_mark()
            self.shelf.remove(names)

    def _require_mark(self) -> None:
        if self.is_named and self.read(MARK) is None:
            raise IntegrationError(
                f"The snapshot store is not at {self.address}. "
                "Check that it is mounted, and that snapshots in redrive.yaml is as on the other machines.",
                temporary=True,
            )


def file_of(name: str, content: bytes | None) -> str | None:
    """The file of a table that was put under this name. None if the ledger holds the table itself."""
    if not content:
        return name
    stem, suffix = posixpath.splitext(name)
    return f"{stem}.{content.decode()}{suffix}" if content.isdigit() else None
