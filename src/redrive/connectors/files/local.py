"""Files on this machine."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from redrive.connectors.connection import Connection, Site
from redrive.connectors.files.connection import FileConnection
from redrive.connectors.files.store import Entry, Stamp, hidden_name
from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError


def connect(settings: Section, site: Site) -> Connection:
    return FileConnection(LocalStore(site.root), site)


@dataclass(frozen=True)
class LocalStore:
    root: Path

    def address(self, path: str) -> str:
        return str(self._locate(path))

    def check(self) -> None:
        """This machine is always within reach."""

    def entries(self, folder: str) -> list[Entry] | None:
        with _explained("list", folder):
            try:
                with os.scandir(self._locate(folder)) as found:
                    return [Entry(e.name, e.is_dir()) for e in found if e.is_dir() or e.is_file()]
            except (FileNotFoundError, NotADirectoryError):
                return None

    def stamp(self, path: str) -> Stamp | None:
        with _explained("read", path):
            try:
                found = self._locate(path).stat()
            except (FileNotFoundError, NotADirectoryError):
                return None
        if not stat.S_ISREG(found.st_mode):
            raise IntegrationError(f"{path} is not a regular file. For a folder's files, write {path}/*.csv.")
        return Stamp(found.st_size, found.st_mtime, f"{found.st_ino} {found.st_ctime_ns}")

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with _explained("read", path), self._locate(path).open("rb") as stream:
            yield stream

    def stage(self, content: IO[bytes], path: str) -> str:
        staged = self._locate(path).with_name(hidden_name())
        with _explained("write", path):
            staged.parent.mkdir(parents=True, exist_ok=True)
            try:
                with staged.open("xb") as copy:
                    shutil.copyfileobj(content, copy)
                    copy.flush()
                    os.fsync(copy.fileno())
            except BaseException:
                staged.unlink(missing_ok=True)
                raise
            _sync(staged.parent)
        return staged.name

    def commit(self, token: str, path: str, *, replace: bool) -> bool:
        final = self._locate(path)
        with _explained("write", path):
            renamed = _rename(final.with_name(token), final, replace)
            _sync(final.parent)
        return renamed

    def is_staged(self, token: str, path: str) -> bool:
        with _explained("read", path):
            staged = self._locate(path).with_name(token)
            return staged.exists() and staged.stat().st_nlink == 1

    def discard(self, token: str, path: str) -> None:
        with _explained("write", path):
            self._locate(path).with_name(token).unlink(missing_ok=True)

    def close(self) -> None:
        """Nothing stays open."""

    def _locate(self, path: str) -> Path:
        return locate(self.root, path)


def locate(root: Path, path: str) -> Path:
    return Path.home() / path[2:] if path.startswith("~/") else root / path


def _rename(staged: Path, final: Path, replace: bool) -> bool:
    if not replace:
        try:
            # Unlike a rename, a link refuses a name that is taken.
            final.hardlink_to(staged)
        except OSError:
            # Either it is taken, or this is a file system without links.
            if os.path.lexists(final):
                return False
        else:
            staged.unlink()
            return True
    staged.replace(final)
    return True


def _sync(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise IntegrationError(f"Cannot {verb} {path or '.'}: {error.strerror or error}.") from error
