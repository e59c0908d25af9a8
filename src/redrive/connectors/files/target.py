"""A file as a target. Its rows are gathered privately, and appear together."""

import gzip
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from typing import IO, Any, cast

import pyarrow as pa

from redrive.connectors.connection import Site
from redrive.connectors.files.publication import Attempt, publish, was_published, withdraw_unless_published
from redrive.connectors.files.settings import Format, TargetSettings
from redrive.connectors.files.store import Store, scratch_file
from redrive.connectors.files.writers import Writer, nulls, open_writer
from redrive.model.clock import Clock, system_clock
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import SKIPPED, Outcome, Outcomes
from redrive.model.target import Operation, Shape, Target, Write
from redrive.model.types import Column
from redrive.values.text import canonical_text


@dataclass(frozen=True)
class _Draft:
    content: IO[bytes]
    sink: IO[bytes]
    """The content, or the compressor in front of it."""
    writer: Writer


@dataclass(frozen=True)
class _Taken:
    """A write whose rows are in the draft."""

    kept: int
    total: int
    log: Callable[[Any], None]


class FileTarget(Target):
    may_create = True
    publishes = True

    def __init__(
        self, store: Store, settings: TargetSettings, format: Format, site: Site, clock: Clock = system_clock
    ) -> None:
        self.name = settings.file
        self._store = store
        self._settings = settings
        self._format = format
        self._site = site
        self._clock = clock
        self._columns: tuple[Column, ...] | None = None
        self._notes: list[str] = []
        self._finished = False
        self._draft: _Draft | None = None
        self._resources = ExitStack()
        self._taken: dict[str, _Taken] = {}
        self._settled: dict[str, bool] = {}
        """Whether each attempt that was cut off got published, by its token."""

    def identity(self) -> str:
        return self._store.address(self.name)

    def describe(self) -> Shape | None:
        """After `finish`, the notes say where the file went."""
        return None if self._columns is None else Shape(self._columns, notes=tuple(self._notes))

    def create(self, columns: Sequence[Column], key: Sequence[str]) -> None:
        self._columns = tuple(columns)

    def write(self, write: Write) -> Outcomes:
        if write.operation is not Operation.INSERT:
            raise IntegrationError(f"{self.name} is a file, and takes only insert, not {write.operation}.")
        if write.id not in self._taken:
            total, limit = write.rows.num_rows, write.cut([])
            rows = write.rows.slice(0, limit)
            self._columns = self._columns or write.columns
            if rows.num_rows and not self._columns:
                raise IntegrationError(
                    f"The records for {self.name} have no fields to write. Check the source."
                )
            if rows.num_rows and not self._site.dry_run:
                given = dict(zip(rows.column_names, rows.columns, strict=True))
                arrays = [
                    given[c.name].combine_chunks() if c.name in given else nulls(c, len(rows))
                    for c in self._columns
                ]
                with self._drafting() as draft:
                    draft.writer.write(arrays)
            self._taken[write.id] = _Taken(rows.num_rows, total, write.log)
        taken = self._taken[write.id]
        return Outcomes(_skipped(taken.kept, taken.total), _returned(write))

    def finish(self, replay: bool) -> None:
        has_rows = any(taken.kept for taken in self._taken.values())
        may_be_empty = not (replay or self._finished)
        self._finished = True
        if self._site.dry_run or not self._columns or not (has_rows or may_be_empty):
            return
        try:
            with self._drafting() as draft:
                remarks = draft.writer.close()
                if draft.sink is not draft.content:
                    draft.sink.close()
                path = self._publish(draft.content, replay)
            self._notes += [f"Wrote {self._store.address(path)}.", *(f"{path}: {r}" for r in remarks)]
        finally:
            self.close()

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        if not log:
            return None
        attempt = log[-1]["attempt"]
        # Withdrawing uses up the evidence, and the answer holds for every write of the attempt.
        if (token := attempt["token"]) not in self._settled:
            decide = was_published if self._site.dry_run else withdraw_unless_published
            self._settled[token] = decide(self._store, attempt)
        return Outcomes(_skipped(log[-1]["kept"], log[-1]["total"])) if self._settled[token] else None

    def close(self) -> None:
        """Drops the rows that have not been published."""
        with suppress(OSError):
            self._resources.close()
        self._draft, self._taken = None, {}

    @contextmanager
    def _drafting(self) -> Iterator[_Draft]:
        try:
            if self._draft is None:
                content = sink = self._resources.enter_context(scratch_file(self._site.state))
                if self.name.lower().endswith(".gz"):
                    packer = gzip.GzipFile("", "wb", compresslevel=4, fileobj=content, mtime=0)
                    sink = cast(IO[bytes], self._resources.enter_context(packer))
                writer = open_writer(sink, self._columns or (), self._format, self._settings)
                self._resources.callback(writer.close)
                self._draft = _Draft(content, sink, writer)
            yield self._draft
        except OSError as error:
            raise IntegrationError(f"Cannot gather the rows of {self.name}: {error}.") from error

    def _publish(self, content: IO[bytes], replay: bool) -> str:
        now = self._clock()
        path = self.name.replace("{date}", f"{now:%Y-%m-%d}").replace("{time}", f"{now:%H%M%S}")
        # A replay has only some of the records, so its file goes beside the original's, never over it.
        rule = "number" if replay else self._settings.if_exists
        names = _numbered(path)
        while not publish(self._store, content, path := next(names), rule == "replace", self._log):
            if rule == "fail":
                raise IntegrationError(
                    f"{path} exists already, and if_exists is fail. A replay writes a file beside it."
                )
        return path

    def _log(self, attempt: Attempt) -> None:
        for taken in self._taken.values():
            taken.log({"attempt": attempt, "kept": taken.kept, "total": taken.total})


def _numbered(path: str) -> Iterator[str]:
    """`a.csv.gz`, `a_002.csv.gz`, …: name order is then the order of writing."""
    yield path
    stem, ending = posixpath.splitext(path)
    if ending.lower() == ".gz":
        stem, inner = posixpath.splitext(stem)
        ending = inner + ending
    yield from (f"{stem}_{number:03}{ending}" for number in count(2))


def _skipped(kept: int, total: int) -> dict[int, Outcome]:
    return dict.fromkeys(range(kept, total), SKIPPED)


def _returned(write: Write) -> pa.Table | None:
    if not write.returning:
        return None
    types = {column.name: column.type for column in write.columns}
    return pa.table({name: canonical_text(write.rows[name], types[name]) for name in write.returning})
