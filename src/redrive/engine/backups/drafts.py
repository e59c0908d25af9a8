"""Writes a file so that it appears whole, and a process that is killed leaves no part of it behind."""

import fcntl
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

_PREFIX = ".redrive-backup-"


@contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    """Yield a private draft, which takes the file's place when the block ends well."""
    _remove_abandoned(file.parent)
    name, folder = f"{_PREFIX}{uuid.uuid4().hex}", os.open(file.parent, os.O_RDONLY)
    try:
        with os.fdopen(_open(name, folder), "r+b") as draft:
            fcntl.flock(draft, fcntl.LOCK_EX)
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
            if not os.fstat(draft.fileno()).st_nlink:
                os.link(f"/proc/self/fd/{draft.fileno()}", name, dst_dir_fd=folder)
            (file.parent / name).replace(file)
        os.fsync(folder)
    finally:
        os.close(folder)
        (file.parent / name).unlink(missing_ok=True)


def _open(name: str, folder: int) -> int:
    """Open a file without a name, which goes with its process. Network file systems lack those."""
    try:
        return os.open(".", os.O_TMPFILE | os.O_RDWR, 0o600, dir_fd=folder)
    except (AttributeError, OSError):
        return os.open(name, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600, dir_fd=folder)


def _remove_abandoned(folder: Path) -> None:
    """Delete the drafts that no live process has locked."""
    for path in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError), path.open("r+b") as draft:
            fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()
