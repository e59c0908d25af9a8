"""A place that holds files: this machine, an SFTP server or a bucket."""

import hashlib
import tempfile
import uuid
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from redrive.model.errors import IntegrationError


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

    def stage(self, content: IO[bytes], path: str) -> str:
        """Stores the content where readers of `path` do not see it yet, and returns a token for it."""

    def commit(self, token: str, path: str, *, replace: bool) -> bool:
        """Makes staged content appear whole, using it up. False if the name is taken and `replace` is off."""

    def is_staged(self, token: str, path: str) -> bool: ...

    def discard(self, token: str, path: str) -> None:
        """Drops staged content, if it is still there."""

    def close(self) -> None: ...


def digest_of(stream: IO[bytes]) -> str:
    """The SHA-256 of the whole stream, which is left at its start."""
    digest = hashlib.sha256()
    stream.seek(0)
    while block := stream.read(2**18):
        digest.update(block)
    stream.seek(0)
    return digest.hexdigest()


def hidden_name() -> str:
    """For a file on its way. Masks, ours and other programs', pass over names like this."""
    return f".redrive-{uuid.uuid4().hex}.part"


def scratch_file(folder: Path) -> IO[bytes]:
    """A private file with no name, so that a crash leaves no records lying about."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return tempfile.TemporaryFile(dir=folder)
    except OSError as error:
        raise IntegrationError(f"Cannot make a working file in {folder}: {error.strerror}.") from error
