"""Keeps the driver's copy of SQLite and Python's `sqlite3` from undoing each other's work on one file.

SQLite's locks belong to the process, so neither copy sees the other's, and closing any descriptor of a file
drops them all. A copy that thinks itself alone deletes the write-ahead log when it closes, and takes the
journal of an open transaction for the remains of a crash.
"""

import os
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from redrive.model.errors import IntegrationError

_READER_LOCKS = {"": (2**30 + 2, 510), "-shm": (128, 1)}
"""By a file's suffix, the start and length of what each connection in WAL mode locks while it is open."""

_DESCRIPTORS = Path("/dev/fd")

_files: dict[Path, "SharedFile"] = {}
_guard = threading.RLock()


@dataclass
class SharedFile:
    """A database file, as all of Redrive's sessions in this process use it."""

    path: Path
    _sessions: int = 0
    _descriptors: list[int] = field(default_factory=list)

    @classmethod
    def enter(cls, path: Path) -> "SharedFile":
        """Count a session that is about to connect, unless another copy of SQLite is using the file."""
        with _guard:
            file = _files.setdefault(path, cls(path))
            if not file._sessions:
                if file._times_open("-shm", "-wal", "-journal"):
                    raise IntegrationError(
                        f"This program has another connection to {path}, in WAL mode or in a transaction. "
                        "Redrive's driver cannot see its locks, so rows could be lost. "
                        "Close that connection first, or run Redrive in a process of its own."
                    )
                file._close_descriptors()
            file._sessions += 1
            return file

    def protect_log(self) -> None:
        """Repeat a reader's locks in a form that belongs to a descriptor, which both copies do see."""
        if sys.platform != "linux":
            return
        import fcntl

        with _guard, suppress(OSError):  # A file on a read-only disk has no shared memory.
            for suffix, (start, length) in () if self._descriptors else _READER_LOCKS.items():
                self._descriptors.append(descriptor := os.open(f"{self.path}{suffix}", os.O_RDONLY))
                lock = struct.pack("hhqqi", fcntl.F_RDLCK, os.SEEK_SET, start, length, 0)
                fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, lock)

    def leave(self, disconnect: Callable[[], None]) -> None:
        """End a session. The last one may clear the log away, unless the program has come to use it too."""
        with _guard:
            self._sessions -= 1
            if not self._sessions and self._times_open("-shm") <= 1:
                self._close_descriptors()
            disconnect()

    def _close_descriptors(self) -> None:
        while self._descriptors:
            os.close(self._descriptors.pop())

    def _times_open(self, *suffixes: str) -> int:
        """Count the descriptors that any copy of SQLite in this process has of these side files."""
        inodes = {_inode(f"{self.path}{suffix}") for suffix in suffixes} - {None}
        if not (inodes and _DESCRIPTORS.is_dir()):
            return 0
        descriptors = {int(each.name) for each in _DESCRIPTORS.iterdir()}.difference(self._descriptors)
        return sum(_inode(descriptor) in inodes for descriptor in descriptors)


def _inode(file: str | int) -> tuple[int, int] | None:
    try:
        status = os.fstat(file) if isinstance(file, int) else Path(file).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
