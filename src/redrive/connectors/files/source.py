"""A file, or the files of a mask, as a source."""

import os
import posixpath
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from redrive.connectors.files.columns import SharedColumns
from redrive.connectors.files.formats.reading import Reading, read_file
from redrive.connectors.files.masks import is_mask, matches, split_mask
from redrive.connectors.files.settings import SourceSettings
from redrive.connectors.files.store import Stamp, Store, digest_of
from redrive.model.errors import IntegrationError
from redrive.model.source import Capture, Piece, SourceFile

_MOST_NOTES = 20
"""A mask may match thousands of files that all have the same quirk."""


@dataclass(frozen=True)
class FileSource:
    store: Store
    settings: SourceSettings
    scratch: Path

    @property
    def kind(self) -> str:
        return "file"

    @property
    def gathers(self) -> bool:
        return is_mask(self.settings.file)

    def check(self) -> None:
        self._find(lambda note: None)

    def read(self, capture: Capture) -> Iterator[Piece]:
        notes: list[str] = []
        columns = SharedColumns()
        shared = Reading("", self.settings, notes.append, self.scratch)
        for name, path in self._find(capture.note).items():
            reading = replace(shared, name=_printable(name))
            for piece in self._read_file(path, reading, capture):
                yield columns.align(piece, reading.name)
        for note in notes[:_MOST_NOTES]:
            capture.note(note)
        if len(notes) > _MOST_NOTES:
            capture.note(f"{len(notes) - _MOST_NOTES:,} more notes about files are not shown.")

    def _find(self, note: Callable[[str], None]) -> dict[str, str]:
        """The paths of the files that are ready, by their names."""
        wanted = self.settings.file
        folder, rest = split_mask(wanted)
        names = matches(self.store, folder, rest) if self.gathers else [rest]
        paths = {name: posixpath.join(folder, name) for name in names}
        if not self.gathers:
            self._stamp(wanted)
        ready = {name: path for name, path in paths.items() if self._old_enough(path)}
        if young := len(paths) - len(ready):
            problem = (
                f"{young:,} of the files at {wanted} changed within min_age, and must wait for a later run."
            )
        elif not paths:
            missing = self.store.entries(folder) is None
            problem = f"No file matches {wanted}" + (f": there is no folder {folder}." if missing else ".")
        else:
            return ready
        if not ready and (self.settings.if_none == "fail" or not self.gathers):
            raise IntegrationError(problem, temporary=True)
        note(problem)
        return ready

    def _old_enough(self, path: str) -> bool:
        age = self.settings.min_age
        if not age:
            return True
        stamp = self.store.stamp(path)
        return stamp is not None and time.time() - stamp.modified >= age.total_seconds()

    def _stamp(self, path: str) -> Stamp:
        if stamp := self.store.stamp(path):
            return stamp
        message = f"There is no file {path} (looked for {self.store.address(path)})."
        raise IntegrationError(message, temporary=self.gathers)

    def _read_file(self, path: str, reading: Reading, capture: Capture) -> Iterator[Piece]:
        before = self._stamp(path)
        with self.store.open(path) as stream:
            file = SourceFile(reading.name, digest_of(stream))
            if not capture.wants(file):
                return
            try:
                for piece in read_file(stream, reading):
                    yield replace(piece, file=file)
            except IntegrationError:
                # Half a file looks damaged, and its being written is the better explanation.
                self._require_unchanged(path, before)
                raise
        self._require_unchanged(path, before)

    def _require_unchanged(self, path: str, before: Stamp) -> None:
        if self.store.stamp(path) != before:
            raise IntegrationError(
                f"{path} changed while it was being read. Run again once it is complete, "
                "or set min_age to leave fresh files alone.",
                temporary=True,
            )


def _printable(name: str) -> str:
    """The name with escapes for any bytes that are not text, which nothing downstream could store."""
    return os.fsencode(name).decode(errors="backslashreplace")
