"""A backup's file: a zip archive, whose checksums and closing directory show any damage or cut."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec
from filelock import FileLock, Timeout

from redrive.engine.backups import drafts
from redrive.model.errors import UsageError

FORMAT = 1

LEDGER = "ledger.db"
SNAPSHOTS = "snapshots/"
DEFINITIONS = "definitions/"
_MANIFEST = "backup.json"

_DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError, msgspec.DecodeError)


@dataclass(frozen=True)
class Manifest:
    format: int
    made_at: datetime
    snapshots: list[str]
    """The files that count. The archive may hold a few more, which were erased while it was written."""
    definitions: dict[str, float]
    """From the project's root, each with the time at which it was saved."""


@contextmanager
def creating(file: Path) -> Iterator[ZipFile]:
    """The file appears whole when the block ends, or not at all. Only its owner can read it."""
    with (
        drafts.replacing(file) as draft,
        ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive,
    ):
        yield archive


def seal(archive: ZipFile, manifest: Manifest) -> None:
    archive.writestr(_MANIFEST, msgspec.json.encode(manifest))


def is_backup(file: Path) -> bool:
    try:
        with ZipFile(file) as archive:
            return _MANIFEST in archive.namelist()
    except _DAMAGE:
        return False


@contextmanager
def opening(file: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Reads all of it first, and raises UsageError unless it is a sound backup."""
    with file.open("rb") as stream:
        try:
            archive = ZipFile(stream)
            manifest = _checked(archive, file)
        except _DAMAGE as error:
            raise UsageError(
                f"{file} is damaged, cut short or not a backup ({error}). Nothing was changed."
            ) from None
        with archive:
            yield archive, manifest


@contextmanager
def workspace(state: Path, patience: float = -1) -> Iterator[Path]:
    """A private folder for a copy of the ledger. What a killed process left in it goes too."""
    folder = state / "backup"
    with FileLock(state / "backup.lock", timeout=patience, mode=0o600):
        try:
            yield emptied(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def sweep(state: Path) -> None:
    """Delete the copy of the ledger that a killed backup or restore has left, whose records never expire."""
    if (state / "backup").exists():
        with suppress(Timeout, OSError), workspace(state, patience=0):
            pass


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    return folder


def _checked(archive: ZipFile, file: Path) -> Manifest:
    text = archive.read(_MANIFEST)
    if msgspec.json.decode(text, type=dict).get("format") != FORMAT:
        raise UsageError(f"{file} was written by a newer Redrive. Upgrade Redrive.")
    manifest = msgspec.json.decode(text, type=Manifest)
    if not all(map(_stays_inside, manifest.snapshots)) or not all(map(_is_definition, manifest.definitions)):
        raise ValueError("it names a file that no backup holds")
    for name in (
        LEDGER,
        *(SNAPSHOTS + name for name in manifest.snapshots),
        *(DEFINITIONS + name for name in {"redrive.yaml", *manifest.definitions}),
    ):
        with archive.open(name) as member:
            while member.read(2**20):
                pass  # Reaching its end compares its checksum.
    return manifest


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and ".." not in path.parts


def _is_definition(name: str) -> bool:
    return name == "redrive.yaml" or (_stays_inside(name) and name.startswith("integrations/"))
