"""A project's ledger: its database, its snapshot store and its clock."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from redrive.ledger.database import Database
from redrive.ledger.schema import migrate
from redrive.ledger.store import Store
from redrive.model.clock import Clock
from redrive.model.errors import IntegrationError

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

    @classmethod
    def open(cls, folder: Path, url: str | None, clock: Clock) -> Ledger:
        """On PostgreSQL if there is a URL, and otherwise on SQLite in the folder."""
        file = folder / "ledger.db"
        try:
            if not ((folder / "locks").exists() and (url or file.exists())):
                _start(folder, None if url else file)
        except OSError as error:
            raise IntegrationError(f"Redrive keeps its ledger in {folder}: {error.strerror}.") from None
        database = Database(url or file)
        return cls(migrate(database), folder, database, Store(folder / "snapshots"), clock)

    def copy(self, integrations: Sequence[str], folder: Path) -> Ledger:
        """A ledger to throw away, which knows all that this one does about those integrations."""
        copy = Ledger.open(folder, None, self.clock)
        with copy.database.transaction():
            tables = copy.database.rows("select name from sqlite_master where type = 'table'")
            for table in (row["name"] for row in tables):
                columns = {row["name"] for row in copy.database.rows(f"pragma table_info({table})")}
                condition = next((sql for column, sql in _BELONGING.items() if column in columns), None)
                for name in integrations if condition else ():
                    copy.database.insert(
                        table, *self.database.rows(f"select * from {table} where {condition}", name)
                    )
            copy.database.run("update integrations set holder = null")
        return replace(copy, id=self.id, store=replace(copy.store, base=self.store.folder))

    def close(self) -> None:
        self.database.close()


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
