"""A place that holds files: this machine, an SFTP server or a bucket."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Protocol


class Entry(NamedTuple):
    name: str
    is_folder: bool


@dataclass(frozen=True)
class Stamp:
    """Changes when its file does."""

    size: int
    modified: float
    """Seconds since 1970."""
    version: str = ""


class Store(Protocol):
    """Paths are as the definition spells them. Every failure is an IntegrationError."""

    def address(self, path: str) -> str:
        """The path in full, free of secrets."""

    def check(self) -> None:
        """Raises if the store cannot be reached."""

    def entries(self, folder: str) -> Iterable[Entry] | None:
        """None if there is no such folder."""

    def stamp(self, path: str) -> Stamp | None:
        """None if there is no such file."""

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """The file's bytes on this machine, where seeking is cheap."""

    def publish(self, staged: Path, path: str, *, replace: bool) -> bool:
        """Makes a copy of `staged` appear whole. False if the name is taken and `replace` is off."""

    def close(self) -> None: ...
