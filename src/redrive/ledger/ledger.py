"""A project's ledger: its database, its snapshot store and its clock."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from filelock import FileLock

from redrive.definitions.folder import TAKEOVER_AFTER, Folder
from redrive.ledger.database import Database
from redrive.ledger.fragments import listed
from redrive.ledger.schema import migrate, require_known
from redrive.ledger.shelf import FolderShelf, Shelf
from redrive.ledger.store import Store
from redrive.model.clock import Clock, system_clock
from redrive.model.errors import IntegrationError, file_trouble

_BELONGING = {
    "integration": "integration = ?",
    "origin": "origin in (select id from runs where integration = ?)",
    "intent": "intent in (select id from intents where integration = ?)",
}
"""How a table's rows are tied to an integration: by the first of these columns that it has."""


@dataclass(frozen=True)
class Ledger:
    id: str
    folder: Path
    database: Database
    store: Store
    clock: Clock
    takeover_after: timedelta
    """How long this process may be silent before others give it up for dead."""

    @classmethod
    def of(cls, folder: Folder, clock: Clock) -> Ledger:
        """The one that the project's settings name."""
        with folder.secrets.redacting():
            return cls.open(
                folder.state, folder.ledger_url(), clock, shelving(folder), folder.takeover_after()
            )

    @classmethod
    def open(
        cls,
        folder: Path,
        url: str | None,
        clock: Clock,
        shelving: Callable[[str], Shelf] | None = None,
        takeover_after: timedelta = TAKEOVER_AFTER,
    ) -> Ledger:
        """On PostgreSQL if there is a URL, and otherwise on SQLite in the folder.

        `shelving` gives the snapshot store's place for the ledger's id, so that projects can share one.
        """
        file = folder / "ledger.db"
        try:
            if not ((folder / "locks").exists() and (url or file.exists())):
                _start(folder, None if url else file)
        except OSError as error:
            raise IntegrationError(f"Redrive keeps its ledger in {folder}: {file_trouble(error)}") from None
        database = Database(url or file, takeover_after)
        try:
            id = migrate(database)
        except BaseException:
            database.close()
            raise
        store = Store(shelving(id), is_named=True) if shelving else Store(FolderShelf(folder / "snapshots"))
        return cls(
            id, folder, database, store, database.now if clock is system_clock else clock, takeover_after
        )

    def refresh(self) -> None:
        """Connects again if the database has restarted. Raises OutdatedError if it has been upgraded."""
        try:
            require_known(self.database)
        except IntegrationError:
            if not self.database.reconnect():
                raise
            require_known(self.database)

    def copy(self, integrations: Sequence[str], folder: Path, origins: Sequence[int] = ()) -> Ledger:
        """A ledger to throw away, which knows all that this one does about those integrations.

        With `origins`, its only runs are those and their replays.
        """
        copy = Ledger.open(folder, None, self.clock)
        with copy.database.transaction():
            tables = copy.database.rows("select name from sqlite_master where type = 'table'")
            for table in (row["name"] for row in tables):
                columns = {row["name"] for row in copy.database.rows(f"pragma table_info({table})")}
                condition = next((sql for column, sql in _BELONGING.items() if column in columns), None)
                if condition and origins:
                    condition += f" and {_of_origins(table, columns, origins)}"
                for name in integrations if condition else ():
                    copy.database.insert(
                        table, *self.database.rows(f"select * from {table} where {condition}", name)
                    )
            copy.database.run("update integrations set holder = null")
            copy.database.run("update runs set job = null")  # Its own jobs are numbered from 1.
        return replace(copy, id=self.id, store=replace(copy.store, base=self.store))

    def close(self) -> None:
        self.database.close()
        self.store.shelf.close()


def _of_origins(table: str, columns: set[str], origins: Sequence[int]) -> str:
    """The rows that a replay of those runs can depend on."""
    if table == "runs":
        return f"coalesce(replay_of, id) in ({listed(origins)})"
    if table in ("key_files", "written_keys"):
        oldest = f"select capture, id from runs where id in ({listed(origins)}) order by capture, id limit 1"
        return f"({'newest_capture, newest_run' if table == 'key_files' else 'capture, run'}) >= ({oldest})"
    if "origin" in columns and table != "decisions":
        return f"origin in ({listed(origins)})"
    return "false" if table in ("seen", "waiting_keys", "polled", "notices", "told") else "true"


def shelving(folder: Folder) -> Callable[[str], Shelf] | None:
    if (place := folder.snapshots()) is None:
        return None
    if isinstance(place, Path):
        return lambda id: FolderShelf(place / id)
    try:
        from redrive.bucket import Bucket
        from redrive.ledger.bucket_shelf import BucketShelf
    except ModuleNotFoundError:
        raise place.error("snapshots on S3 need one more package: pip install 'redrive[s3]'") from None
    bucket = Bucket(place, folder.secrets.conceal)
    return lambda id: BucketShelf(bucket, id)


def _start(folder: Path, file: Path | None) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # SQLite does not wait its turn to change the journal mode, so two first commands need a lock.
    with FileLock(folder / "start.lock", mode=0o600):
        (folder / ".gitignore").touch(mode=0o600)
        (folder / ".gitignore").write_text("*\n")
        if file and not file.exists():
            file.touch(mode=0o600)
            database = Database(file)
            database.run("pragma journal_mode = wal")
            database.close()
        (folder / "locks").mkdir(mode=0o700, exist_ok=True)
