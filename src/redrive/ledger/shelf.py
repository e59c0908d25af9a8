"""Where the snapshot store's files lie: what any such place does, and a folder."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from redrive.model.errors import IntegrationError


class Shelf(Protocol):
    """Names have `/` between folders. Every failure is an IntegrationError."""

    def address(self, name: str = "") -> str: ...

    def names(self, folder: str) -> list[str]:
        """Of all the files in it, at any depth."""

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def write(self, name: str, content: bytes) -> None:
        """It is durable when this returns."""

    def remove(self, names: Iterable[str]) -> None:
        """For good. Those that are gone already are no fault."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class FolderShelf:
    folder: Path

    def address(self, name: str = "") -> str:
        return str(self.folder / name)

    def names(self, folder: str) -> list[str]:
        def unless_gone(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        with self._explained("list", folder):
            return [
                Path(parent, file).relative_to(self.folder).as_posix()
                for parent, _, files in os.walk(self.folder / folder, onerror=unless_gone)
                for file in files
            ]

    def read(self, name: str) -> bytes | None:
        with self._explained("read", name), suppress(FileNotFoundError):
            return (self.folder / name).read_bytes()
        return None

    def write(self, name: str, content: bytes) -> None:
        path = self.folder / name
        with self._explained("write", name):
            new_folders = [folder for folder in reversed(path.parents) if not folder.exists()]
            for folder in new_folders:
                folder.mkdir(mode=0o700, exist_ok=True)
            try:
                path.touch(mode=0o600)
                with path.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError:
                path.unlink(missing_ok=True)
                raise
            for entry in (path, *new_folders):
                sync_folder(entry.parent)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            path = self.folder / name
            with self._explained("delete", name):
                path.unlink(missing_ok=True)
            # A folder with a run's number in its name goes with its last file. `keys` must stay, since
            # another integration may be about to write to it.
            if any(map(str.isdigit, path.parent.name)) and path.parent != self.folder:
                with suppress(OSError):
                    path.parent.rmdir()

    def close(self) -> None:
        """Nothing stays open."""

    @contextmanager
    def _explained(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise IntegrationError(
                f"Cannot {verb} {self.address(name)} in the snapshot store: {error.strerror or error}.",
                temporary=not isinstance(error, PermissionError),
            ) from error


def sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Elsewhere a folder cannot be opened.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
