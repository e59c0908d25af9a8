"""The public face of Redrive. The command line is a thin layer over it."""

from __future__ import annotations

import getpass
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Self, TextIO, Unpack

from redrive.definitions import scaffold
from redrive.definitions.folder import Folder, find_root
from redrive.engine import checks, chores, editing, original, rehearsal, replay
from redrive.engine.context import Context
from redrive.history import causes, export, integrations, records, runs
from redrive.ledger import leases
from redrive.ledger.ledger import Ledger
from redrive.model.clock import Clock, system_clock
from redrive.model.progress import Watcher, unwatched
from redrive.model.selection import (
    HistoryFilters,
    RecordFilters,
    Words,
    choose_records,
    choose_runs,
    parse_record,
)
from redrive.model.statuses import UNRESOLVED, Status
from redrive.model.views import Attempt, Cause, Check, Edited, Integration, Record, Replay, Run, Scope, Tick

_LISTED = UNRESOLVED | {Status.SCHEDULED}


class Project:
    """A folder of definitions and its ledger. Every call sees the files as they are then.

    A request that makes no sense raises UsageError, and a broken file DefinitionError. A run that fails
    is returned like any other. Ctrl-C during a run or a replay raises Interrupted, with the result.
    """

    def __init__(self, root: Path, clock: Clock = system_clock, user: str | None = None) -> None:
        self.root = root
        self._user = user or _login()
        folder = Folder(root)
        self._ledger = Ledger.open(folder.state, folder.ledger_url(), clock)

    @classmethod
    def open(cls, path: str | Path = ".", *, clock: Clock = system_clock, user: str | None = None) -> Self:
        """The project in this folder, or in the nearest one above it."""
        return cls(find_root(Path(path)), clock, user)

    @classmethod
    def init(cls, path: str | Path = ".") -> Self:
        """Starts an empty project."""
        scaffold.create_project(Path(path))
        return cls.open(path)

    def close(self) -> None:
        self._ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Integrations

    def add_import(self, file: str | Path, to: str, table: str, key: tuple[str, ...] = ()) -> str:
        """Writes an integration that loads a file into a table, and names it. A key makes it upsert."""
        return scaffold.add_import(self.root, Path(file), to, table, key)

    def integrations(self) -> list[Integration]:
        context = self._context()
        return integrations.overview(self._ledger, context.folder)

    def check(self, name: str | None = None) -> list[Check]:
        """Validates definitions and tries their connections, without changing anything."""
        context = self._context()
        return [checks.check(context, each) for each in ([name] if name else context.folder.files)]

    def on(self, name: str) -> None:
        self._context().folder.require(name)
        leases.switch(self._ledger, name, enabled=True, actor=self._user)

    def off(self, name: str) -> None:
        """Refuses its runs and replays until it is switched on."""
        self._context().folder.require(name)
        leases.switch(self._ledger, name, enabled=False, actor=self._user)

    # Runs

    def run(
        self, name: str, *, dry_run: bool = False, again: bool = False, watch: Watcher = unwatched
    ) -> Run:
        """Captures the integration's sources and delivers them. `again` loads what was loaded before."""
        return (rehearsal.run if dry_run else original.run)(self._context(watch), name, again)

    def runs(
        self, *, status: Words | None = None, limit: int | None = None, **filters: Unpack[HistoryFilters]
    ) -> Iterator[Run]:
        """Newest first."""
        return runs.find(self._context().ledger, choose_runs((), status, **filters), limit)

    def show(self, run: int) -> Run:
        return runs.get(self._context().ledger, run)

    def purge(self, run: int) -> Run:
        """Erases a run's saved values now. Its counts stay."""
        return chores.purge(self._context(), run)

    def tick(self) -> Tick:
        """Does all that is due."""
        return chores.tidy(Context(Folder(self.root), self._ledger, self._user))

    # Records

    def records(
        self, *run: int, search: str | None = None, **filters: Unpack[RecordFilters]
    ) -> Iterator[Record]:
        """Unresolved records, unless others are asked for. Of a replay run: that replay's results."""
        return records.find(self._context().ledger, choose_records(run, filters, _LISTED), search)

    def export(
        self, file: TextIO, *run: int, search: str | None = None, **filters: Unpack[RecordFilters]
    ) -> None:
        """Writes the same records as CSV, which `edit_from` takes back."""
        export.write(self._context().ledger, choose_records(run, filters, _LISTED), search, file)

    def attempts(self, run: int, record: str) -> list[Attempt]:
        """All that has happened to `OBJECT:NUMBER`, oldest first."""
        return records.attempts(self._context().ledger, choose_records([run], {"records": record}, ()))

    def causes(self, *run: int, **filters: Unpack[RecordFilters]) -> list[Cause]:
        """Unresolved records grouped by cause, largest first."""
        return causes.find(self._context().ledger, choose_records(run, filters, _LISTED))

    # Repairs

    def scope(self, *run: int, in_doubt: bool = False, **filters: Unpack[RecordFilters]) -> Scope:
        """What `replay` would take now."""
        return replay.scope(self._context(), choose_records(run, filters, UNRESOLVED), in_doubt)

    def replay(
        self,
        *run: int,
        dry_run: bool = False,
        in_doubt: bool = False,
        watch: Watcher = unwatched,
        **filters: Unpack[RecordFilters],
    ) -> Replay:
        """Sends saved records through the current definition: failed and skipped ones, unless told."""
        selection = choose_records(run, filters, UNRESOLVED)
        return (rehearsal.replay if dry_run else replay.replay)(self._context(watch), selection, in_doubt)

    def edit(self, run: int, record: str, values: Mapping[str, str | None]) -> Edited:
        """Corrects saved values of `OBJECT:NUMBER` for its next replay. The originals are kept."""
        return editing.edit(self._context(), run, {parse_record(record): values})

    def edit_from(self, run: int, file: str | Path) -> Edited:
        """Takes the corrections in an exported CSV file."""
        return editing.edit_from(self._context(), run, Path(file))

    def dismiss(self, *run: int, dry_run: bool = False, **filters: Unpack[RecordFilters]) -> Scope:
        """Gives records up. They stay saved, and can still be replayed on request."""
        return editing.dismiss(self._context(), choose_records(run, filters, UNRESOLVED), dry_run)

    def _context(self, watch: Watcher = unwatched) -> Context:
        """Every call starts here, so that none sees a dead run as running or reads expired values."""
        context = Context(Folder(self.root), self._ledger, self._user, watch)
        chores.tidy(context)
        return context


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
