"""`restore`: puts a backup wherever the project's settings say. One ledger transaction makes it count."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

from redrive.definitions.folder import Folder
from redrive.engine.backups import archive, definitions, holding, resuming
from redrive.engine.backups.archive import Manifest
from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.machines import publishing
from redrive.engine.runs import cancelling
from redrive.ledger import audit, gaps, home, leases, transfer, workers
from redrive.ledger.database import Database
from redrive.ledger.ledger import Ledger, shelving
from redrive.ledger.shelf import FolderShelf, Shelf
from redrive.ledger.store import MARK, Store
from redrive.model.backups import Hold, Restore
from redrive.model.clock import Clock
from redrive.model.errors import IntegrationError, UsageError

_RETIRED = 2**31 - 1
"""A ledger's format that no Redrive will write to."""

_Files = list[tuple[Shelf, list[str]]]


def restore(file: Path, root: Path, clock: Clock, *, replacing: bool, nothing_since: bool) -> Restore:
    """Its `held` is for `catch_up` to fill."""
    with archive.opening(file) as (zip, manifest), ExitStack() as opened, ExitStack() as undo:
        root.mkdir(parents=True, exist_ok=True)
        definitions.put_settings(root, zip, undo)
        folder = Folder(root)
        ledger, *former = replaced = [opened.enter_context(closing(each)) for each in _present(folder, clock)]
        workspace = opened.enter_context(archive.workspace(folder.state))
        with zip.open(archive.LEDGER) as packed, (workspace / archive.LEDGER).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        copy = opened.enter_context(closing(Ledger.open(workspace, None, clock, shelving(folder))))
        store = copy.store if copy.store.is_named else ledger.store
        if not replacing:
            _require_empty(folder, replaced, store, definitions.differ(folder, zip, manifest))
        _require_idle(replaced)
        _put_snapshots(zip, manifest, store, FolderShelf(workspace / "overwritten"), undo)
        homes = {each.database.rows("select snapshots from ledger")[0]["snapshots"] for each in replaced}
        with ExitStack() as transactions:
            for each in (*former, ledger):
                transactions.enter_context(transfer.alone(each.database, copy.database))
            _require_idle(replaced)
            aside = definitions.put_integrations(folder, zip, manifest, undo)
            restored = Folder(root)
            publishing.start_over(restored, copy)
            resumed = resuming.prepare(copy, replaced, {*folder.files, *restored.files}, nothing_since)
            if store.is_named:
                _put_mark(store.shelf, home.stamp(copy), undo)
            copy.database.run("update ledger set snapshots = ?", store.address if store.is_named else None)
            transfer.copy_in(copy.database, ledger.database)
            for each in former:  # A frozen worker may still have it open.
                each.database.run("update ledger set version = ?", _RETIRED)
            # Listed now, since a process that waits for this transaction may save a snapshot right after it.
            orphans = _orphans(folder, ledger, store, manifest)
        undo.pop_all()
        _clear_away(folder, ledger, orphans)
        cleared = {shelf.address() for shelf, _ in orphans}
        return Restore(
            str(root),
            manifest.made_at,
            runs=copy.database.rows("select count(*) as runs from runs")[0]["runs"],
            ledger="sqlite" if ledger.database.is_sqlite else "postgresql",
            snapshots=store.address,
            set_aside=str(aside) if aside else None,
            left_behind=next(iter(homes - cleared - {None}), None),
            held=[],
            **vars(resumed),
        )


def catch_up(context: Context, restored: Restore) -> Restore:
    """Gives each integration the turn in which it asks its targets, and says what that has held."""
    held = []
    audit.note(context.ledger, context.actor, "restore", f"the backup of {restored.made_at.isoformat()}")
    for name in context.folder.files:
        with take_turn(context, name) as turn:
            records = gaps.count_held(turn.lease, holding.HELD.reason)
            hold = Hold(name, records, gaps.doubted_captures(context.ledger, name), turn.unanswered)
        if hold.records or hold.next_run or hold.unanswered:
            held.append(hold)
    for run in restored.purged:
        cancelling.purge(context, run)
    return replace(restored, held=held)


def _present(folder: Folder, clock: Clock) -> list[Ledger]:
    """The ledger that the settings name, and then the SQLite one that it is taking the place of."""
    try:
        ledgers = [Ledger.of(folder, clock)]
        if folder.ledger_url() and _is_in_service(folder.state / archive.LEDGER):
            ledgers.append(Ledger.open(folder.state, None, clock))
    except IntegrationError as error:
        hint = "If it is damaged, move .redrive away or name an empty database, and restore again."
        raise IntegrationError(f"{str(error).rstrip('.')}. {hint}") from None
    return ledgers


def _is_in_service(sqlite: Path) -> bool:
    """A move that was killed may have retired it, and not yet deleted it."""
    if not sqlite.exists():
        return False
    with closing(Database(sqlite)) as database:
        is_begun = database.row("select 1 from sqlite_master where name = 'ledger'")
        return bool(is_begun and database.row("select 1 from ledger where version <> ?", _RETIRED))


def _require_empty(folder: Folder, ledgers: Sequence[Ledger], store: Store, has_definitions: bool) -> None:
    used = "select 1 from runs union all select 1 from users union all select 1 from tokens limit 1"
    found = {
        "a ledger that is in use": any(each.database.row(used) for each in ledgers),
        f"snapshots in {store.address}": set(store.shelf.names("")) - {MARK},
        "other definitions": has_definitions,
    }
    if what := [name for name, is_there in found.items() if is_there]:
        raise UsageError(f"{folder.root} has {' and '.join(what)}. To give that up, add --replace.")


def _require_idle(ledgers: Sequence[Ledger]) -> None:
    for ledger in ledgers:
        busy = [f"process {each.process} on {each.host}" for each in workers.alive(ledger)]
        if busy := busy or [f"a command on {name}" for name in leases.held(ledger)]:
            raise UsageError(
                f"The project is in use by {', '.join(busy)}. Stop all servers, workers and commands first. "
                f"One that was killed counts for up to {ledger.takeover_after.total_seconds():.0f} seconds."
            )


def _put_snapshots(
    zip: ZipFile, manifest: Manifest, store: Store, saved: FolderShelf, undo: ExitStack
) -> None:
    """Another project's ledger may have other files under the same names, and needs them if this fails."""
    shelf, added = store.shelf, list[str]()
    present = set(shelf.names(""))
    undo.callback(shelf.remove, added)
    for name in manifest.snapshots:
        content, old = zip.read(archive.SNAPSHOTS + name), shelf.read(name) if name in present else None
        if old is None:
            added.append(name)
        elif old != content:
            saved.write(name, old)
            undo.callback(_put_back, name, saved, shelf)
        if old != content:
            shelf.write(name, content)


def _put_back(name: str, saved: Shelf, shelf: Shelf) -> None:
    shelf.write(name, saved.read(name) or b"")


def _put_mark(shelf: Shelf, stamp: bytes, undo: ExitStack) -> None:
    if (old := shelf.read(MARK)) is None:
        undo.callback(shelf.remove, [MARK])
    else:
        undo.callback(shelf.write, MARK, old)
    shelf.write(MARK, stamp)


def _orphans(folder: Folder, replaced: Ledger, store: Store, manifest: Manifest) -> _Files:
    """In each store that is in sight, the files that no ledger would ever erase."""
    beside = FolderShelf(folder.state / "snapshots")
    shelves = {each.address(): each for each in (beside, replaced.store.shelf, store.shelf)}
    kept = {store.address: {MARK, *manifest.snapshots}}
    return [
        (shelf, [name for name in shelf.names("") if name not in kept.get(address, ())])
        for address, shelf in shelves.items()
    ]


def _clear_away(folder: Folder, replaced: Ledger, orphans: _Files) -> None:
    replaced.database.scrub()
    if not replaced.database.is_sqlite:
        for path in folder.state.glob(f"{archive.LEDGER}*"):
            path.unlink()
    for shelf, names in orphans:
        shelf.remove(names)
