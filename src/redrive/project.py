"""The public face of Redrive. The command line and the server are thin layers over it.

A method imports what only it needs, so that a short command does not wait for the code of all the others.
"""

from __future__ import annotations

import copy
import getpass
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, Unpack

from redrive.access.auditing import audited
from redrive.definitions.folder import Folder, find_root
from redrive.engine import chores
from redrive.engine.context import Context, in_force
from redrive.engine.runs import starting
from redrive.engine.unattended import queue, ticking
from redrive.history import runs
from redrive.ledger import audit, leases, workers
from redrive.ledger import queue as stored_queue
from redrive.ledger.ledger import Ledger
from redrive.model.clock import Clock, system_clock
from redrive.model.errors import UsageError
from redrive.model.events import Event
from redrive.model.progress import Watcher, unwatched
from redrive.model.selection import (
    HistoryFilters,
    RecordFilters,
    Selection,
    Words,
    choose_records,
    choose_runs,
    parse_record,
    parse_word,
)
from redrive.model.statuses import OPEN, REPLAYABLE, UNRESOLVED, AutoreplaySwitch, Status
from redrive.model.views import (
    Attempt,
    Cancelled,
    Cause,
    Check,
    Edited,
    Integration,
    Record,
    Replay,
    Run,
    Scope,
    Tick,
)
from redrive.model.workers import Backlog, Difference, Worker

if TYPE_CHECKING:
    from redrive.access.accounts import Accounts
    from redrive.engine.authoring.editor import Editor
    from redrive.engine.repairs.refusals import Consent
    from redrive.engine.unattended.duties import Duties
    from redrive.history.activity import Activity
    from redrive.history.pages import History
    from redrive.history.steps import StepView
    from redrive.model.backups import Backup, Restore
    from redrive.model.replicas import Cursor, Reconciliation


class Project:
    """A folder of definitions and its ledger. Every call sees the files as they are then.

    A request that makes no sense raises UsageError, and a broken file DefinitionError. A run that fails
    is returned like any other. Ctrl-C during a run or a replay raises Interrupted, with the result.
    """

    def __init__(
        self, root: Path, clock: Clock = system_clock, user: str | None = None, settings: Folder | None = None
    ) -> None:
        """`settings` name the ledger and the snapshot store. Otherwise they are read now."""
        self.root = root
        self._user = user or _login()
        self._patience: float | None = None
        self._ledger = Ledger.of(settings or Folder(root), clock)

    @classmethod
    def open(cls, path: str | Path = ".", *, clock: Clock = system_clock, user: str | None = None) -> Self:
        """The project in this folder, or in the nearest one above it."""
        return cls(find_root(Path(path)), clock, user)

    @classmethod
    def init(cls, path: str | Path = ".") -> Self:
        """Starts an empty project."""
        from redrive.definitions import scaffold

        scaffold.create_project(Path(path))
        return cls.open(path)

    @classmethod
    def restore(
        cls,
        file: str | Path,
        path: str | Path = ".",
        *,
        replace: bool = False,
        nothing_since: bool = False,
        clock: Clock = system_clock,
    ) -> Restore:
        """Puts a backup into that folder, and wherever `ledger` and `snapshots` say. Then open it anew.

        `replace` gives up a project that is there. `nothing_since` says that nothing ran after the backup.
        """
        from redrive.engine.backups import restoring

        root = Path(path).resolve()
        restored = restoring.restore(Path(file), root, clock, replacing=replace, nothing_since=nothing_since)
        with cls(root, clock) as project:
            return restoring.catch_up(project._context(), restored)

    def backup(self, file: str | Path) -> Backup:
        """Writes the ledger, the snapshots and the definitions to one file, while work goes on."""
        from redrive.engine.backups import saving

        return saving.save(Folder(self.root), self._ledger, Path(file))

    def close(self) -> None:
        self._ledger.close()

    def refresh(self) -> None:
        """Connects again if the ledger has restarted."""
        self._ledger.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def as_user(self, name: str, *, patience: float | None = None) -> Self:
        """The same open project, with what is done through it recorded under this name.

        With `patience`, a call waits only so many seconds for a busy integration, and then raises BusyError.
        """
        other = copy.copy(self)
        other._user, other._patience = name, patience
        return other

    @property
    def accounts(self) -> Accounts:
        """Users, tokens, login links and the audit trail."""
        from redrive.access.accounts import Accounts

        return Accounts(self._ledger, self._user)

    @property
    def history(self) -> History:
        """Runs, records and causes a page at a time; replay jobs; exports."""
        from redrive.history.pages import History

        return History(lambda: self._context().ledger)

    @property
    def editor(self) -> Editor:
        """Reads, tries and saves definitions, and stores uploads."""
        from redrive.engine.authoring.editor import Editor

        return Editor(self._context)

    # Integrations

    def add_import(
        self,
        file: str | Path,
        to: str,
        table: str,
        key: tuple[str, ...] = (),
        encoding: str | None = None,
        *,
        publish: bool = True,
    ) -> str:
        """Writes an integration that loads a file into a table, and names it. A key makes it upsert.

        On a PostgreSQL ledger it is put in force with its connection, unless `publish` is false.
        """
        from redrive.engine.authoring import importing

        return importing.add(self._context(), Path(file), to, table, key, encoding, publish)

    def write_schemas(self) -> list[str]:
        """Lets editors complete and check the YAML files. It names those that got a new first line for it."""
        from redrive.engine.authoring import schemas

        return schemas.install(Folder(self.root))

    def integrations(self) -> list[Integration]:
        from redrive.history import integrations

        return integrations.overview(self._ledger, self._context().folder)

    def integration(self, name: str) -> Integration:
        from redrive.history import integrations

        return integrations.get(self._ledger, self._context().folder, name)

    def check(self, name: str | None = None) -> list[Check]:
        """Validates this folder's definitions and tries their connections, without changing anything."""
        from redrive.engine import checks

        return checks.check_folder(self._context(), name)

    def differences(self) -> list[Difference]:
        """List how this folder differs from the definitions in force, which it can only on PostgreSQL."""
        from redrive.engine.machines import publishing

        self.refresh()
        return publishing.differences(Folder(self.root), self._ledger)

    def publish(self, *name: str, dry_run: bool = False) -> list[Difference]:
        """Puts this folder's definitions in force on every machine: the named ones, or all that it has."""
        from redrive.engine.machines import publishing

        return publishing.publish(Context(self._folder(), self._ledger, self._user), name, dry_run)

    @audited("on")
    def on(self, name: str) -> None:
        self._context().folder.require(name)
        leases.switch(self._ledger, name, enabled=True, actor=self._user)

    @audited("off")
    def off(self, name: str) -> None:
        """Refuses its runs, replays and webhooks until it is switched on."""
        self._context().folder.require(name)
        leases.switch(self._ledger, name, enabled=False, actor=self._user)

    def is_on(self, name: str) -> bool:
        return leases.is_enabled(self._ledger, name)

    @audited("autoreplay", only_with="position")
    def autoreplay(self, position: str | None = None) -> AutoreplaySwitch:
        """Sets the project's switch to `on`, `off` or `default`, and tells where it stands."""
        if position is not None:
            switch = parse_word(AutoreplaySwitch, position, "position of the switch")
            stored_queue.set_autoreplay_switch(self._ledger, switch, self._user)
        return stored_queue.autoreplay_switch(self._ledger)

    # Runs

    @audited("run")
    def run(
        self,
        name: str,
        *,
        dry_run: bool = False,
        again: bool = False,
        event: Mapping[str, object] | bytes | None = None,
        background: bool = False,
        unpublished: bool = False,
        watch: Watcher = unwatched,
    ) -> Run:
        """Captures the integration's sources and delivers them, or queues that for a worker.

        `again` loads what was loaded before. `event` takes the place of a flow's trigger: a mapping,
        or a JSON object as bytes. A dry run with `unpublished` tries this folder's own files.
        """
        if not (event is None or isinstance(event, bytes)):
            event = queue.as_body(event)
        context = self._context(watch)
        if unpublished:
            from redrive.engine.machines import publishing

            if not dry_run:
                raise UsageError("Only a dry run can use unpublished files. To run them, publish them first.")
            context = publishing.with_drafts(context)
        context.folder.warn_if_differing(name)
        if dry_run:
            from redrive.engine.runs import dry_runs

            return dry_runs.run(context, name, again, event)
        if background:
            return starting.enqueue(context, name, again, event)
        with ticking.notifying(context, name):
            return starting.run(context, name, again, event)

    def runs(
        self, *, status: Words | None = None, limit: int | None = None, **filters: Unpack[HistoryFilters]
    ) -> Iterator[Run]:
        """Newest first."""
        return runs.find(
            self._context().ledger, choose_runs(self._ledger.clock(), (), status, **filters), limit
        )

    def activity(self) -> list[Activity]:
        """How many runs each integration has, by kind and status."""
        from redrive.history import activity

        return activity.of_all(self._context().ledger)

    def show(self, run: int) -> Run:
        return runs.get(self._context().ledger, run)

    @audited("cancel")
    def cancel(self, *run: int, **filters: Unpack[RecordFilters]) -> Cancelled:
        """Stops queued and running runs, and takes scheduled records back from Autoreplay."""
        from redrive.engine.runs import cancelling

        context, selection = self._context(), self._to_change(run, filters, Status)
        with ticking.notifying(context, None):
            return cancelling.cancel(context, selection)

    @audited("purge")
    def purge(self, run: int) -> Run:
        """Erases a run's saved values now. Its counts stay."""
        from redrive.engine.runs import cancelling

        return cancelling.purge(self._context(), run)

    # Records

    def records(
        self, *run: int, search: str | None = None, **filters: Unpack[RecordFilters]
    ) -> Iterator[Record]:
        """Unresolved records, unless others are asked for. Of a replay run: that replay's results."""
        from redrive.history import records

        return records.find(self._context().ledger, self._chosen(run, filters), search)

    def attempts(self, run: int, record: str) -> list[Attempt]:
        """All that has happened to `OBJECT:NUMBER`, oldest first."""
        from redrive.history import records

        return records.attempts(self._context().ledger, self._chosen([run], {"records": record}))

    def steps(self, run: int, record: str = "events:1") -> list[StepView]:
        """Each step of a flow that the record has reached, with its input and output."""
        from redrive.history import records, steps

        ledger = self._context().ledger
        return steps.of_record(ledger, records.locate(ledger, run, record))

    def causes(self, *run: int, **filters: Unpack[RecordFilters]) -> list[Cause]:
        """Unresolved records grouped by cause, largest first."""
        from redrive.history import causes

        return causes.find(self._context().ledger, self._chosen(run, filters))

    # Repairs

    def scope(
        self,
        *run: int,
        in_doubt: bool = False,
        from_start: bool = False,
        new_target: bool = False,
        **filters: Unpack[RecordFilters],
    ) -> Scope:
        """What `replay` would take now."""
        from redrive.engine.repairs import replay

        return replay.scope(self._context(), *self._to_replay(run, filters, in_doubt, from_start, new_target))

    @audited("replay")
    def replay(
        self,
        *run: int,
        dry_run: bool = False,
        in_doubt: bool = False,
        from_start: bool = False,
        new_target: bool = False,
        background: bool = False,
        once: str | None = None,
        watch: Watcher = unwatched,
        **filters: Unpack[RecordFilters],
    ) -> Replay:
        """Sends saved records through the current definition: failed and skipped ones, unless told.

        `in_doubt` takes records whose write may have happened. `from_start` runs all of a flow's steps again.
        `new_target` allows another database or API than the run's own, which is then remembered.
        In the background, a request with the `once` of an earlier one only gets that one's job.
        """
        from redrive.engine.repairs import replay
        from redrive.engine.runs import dry_runs

        context = self._context(watch)
        request = (context, *self._to_replay(run, filters, in_doubt, from_start, new_target))
        if dry_run:
            return dry_runs.replay(*request)
        if background:
            return replay.enqueue(*request, once)
        with ticking.notifying(context, None):
            return replay.replay(*request)

    @audited("edit")
    def edit(self, run: int, record: str, values: Mapping[str, object]) -> Edited:
        """Corrects saved values of `OBJECT:NUMBER` for its next replay. The originals are kept."""
        from redrive.engine.repairs import editing

        return editing.edit(self._context(), run, [{parse_record(record): editing.Correction(values)}])

    @audited("edit")
    def edit_from(self, run: int, file: str | Path) -> Edited:
        """Takes the corrections in an exported CSV file."""
        from redrive.engine.repairs import editing, reimport

        context = self._context()
        return editing.edit(context, run, reimport.corrections_in(context, run, Path(file)))

    @audited("dismiss")
    def dismiss(self, *run: int, dry_run: bool = False, **filters: Unpack[RecordFilters]) -> Scope:
        """Gives records up. They stay saved, and can still be replayed on request."""
        from redrive.engine.repairs import dismissing

        return dismissing.dismiss(self._context(), self._to_change(run, filters, UNRESOLVED), dry_run)

    # Replication and sync

    def cursors(self, name: str, *, object: str | None = None) -> list[Cursor]:
        """Each object's LastSyncTime."""
        from redrive.engine.cursors import moving

        return moving.show_cursors(self._context(), name, object)

    @audited("cursor")
    def set_cursor(self, name: str, value: str | None, *, object: str | None = None) -> list[Cursor]:
        from redrive.engine.cursors import moving

        return moving.move_cursor(self._context(), name, value, object)

    def reset_cursor(self, name: str, *, object: str | None = None) -> list[Cursor]:
        """The next run reads everything."""
        return self.set_cursor(name, None, object=object)

    @audited("repair", only_with="repair")
    def reconcile(self, name: str, *, repair: bool = False, watch: Watcher = unwatched) -> Reconciliation:
        """Compares source and target by key and content. `repair` delivers the differences as a run."""
        from redrive.engine.replication import reconciling

        return reconciling.reconcile(self._context(watch), name, repair)

    @audited("resolve")
    def resolve(
        self,
        *run: int,
        keep: Literal["source", "target"],
        watch: Watcher = unwatched,
        **filters: Unpack[RecordFilters],
    ) -> Replay:
        """Settles a sync's conflicts in favour of one side."""
        from redrive.engine.sync import resolving

        if keep not in ("source", "target"):
            raise UsageError(f'Keep "source" or "target", not "{keep}".')
        return resolving.resolve(self._context(watch), self._to_change(run, filters, UNRESOLVED), keep)

    # Unattended work

    @property
    def duties(self) -> Duties:
        """The parts of `tick`, for a worker to call as it goes."""
        from redrive.engine.unattended.duties import Duties

        return Duties(self._ledger, self._user, self._folder)

    def tick(self, *, watch: Watcher = unwatched) -> Tick:
        """Does all that is due: schedules, queued runs, Autoreplay, delays, expiry and notices."""
        return ticking.tick(Context(self._folder(), self._ledger, self._user, watch, is_worker=True))

    def receive(self, name: str, events: Sequence[Event]) -> list[int]:
        """Queues a run for each of a flow's events. They are durable when this returns."""
        return self.duties.receive(self.definitions(), name, events)

    def definitions(self) -> Folder:
        """Those in force, for checking a call. A broken redrive.yaml counts as it last was sound."""
        return self._folder(forgiving=True)

    def workers(self) -> list[Worker]:
        """The live workers and servers, oldest first."""
        return workers.alive(self._ledger)

    def backlog(self) -> Backlog:
        return stored_queue.backlog(self._ledger)

    def _note(self, action: str, subject: str, detail: str) -> None:
        audit.note(self._ledger, self._user, action, subject, detail)

    def _to_replay(
        self, run: Sequence[int], filters: RecordFilters, in_doubt: bool, from_start: bool, new_target: bool
    ) -> tuple[Selection, Consent]:
        """Whoever names a run to start over means all of it."""
        from redrive.engine.repairs.refusals import Consent

        usually = REPLAYABLE | {Status.SUCCEEDED} if from_start and run else UNRESOLVED
        return self._to_change(run, filters, usually), Consent(in_doubt, from_start, new_target)

    def _to_change(self, run: Sequence[int], filters: RecordFilters, usually: Iterable[Status]) -> Selection:
        """A misspelt name would choose nothing, and look like success."""
        name = filters.get("integration")
        if name and not next(self.runs(integration=name, limit=1), None):
            self._folder().require(name)
        return self._chosen(run, filters, usually)

    def _chosen(
        self, run: Sequence[int], filters: RecordFilters, usually: Iterable[Status] = OPEN
    ) -> Selection:
        return choose_records(self._ledger.clock(), run, filters, usually)

    def _folder(self, forgiving: bool = False) -> Folder:
        self.refresh()
        return in_force(Folder(self.root, forgiving=forgiving), self._ledger)

    def _context(self, watch: Watcher = unwatched) -> Context:
        """Every command starts here, so that none sees a dead run as running or reads expired values."""
        context = Context(self._folder(), self._ledger, self._user, watch, patience=self._patience)
        chores.tidy(context)
        return context


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
