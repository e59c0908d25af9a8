"""One connection to the ledger's database, the same to use on SQLite and on PostgreSQL."""

from __future__ import annotations

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from redrive.model.errors import IntegrationError

Row = Mapping[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Database:
    """Statements use `?` for parameters. Threads may share it: a transaction has it to itself."""

    def __init__(self, address: Path | str) -> None:
        self.is_sqlite = isinstance(address, Path)
        self._lock = threading.RLock()
        self._in_transaction = False
        self.fenced: set[object] = set()
        """The leases that have been checked in the current transaction."""
        self._faults: type[Exception] = sqlite3.DatabaseError
        if not self.is_sqlite:
            import psycopg

            self._faults = psycopg.OperationalError
        with self._guarded():
            self._connection: Any = _sqlite(address) if isinstance(address, Path) else _postgresql(address)

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._guarded():
            cursor = self._connection.execute(self._marked(sql), _storable(parameters))
            return cursor.fetchall() if cursor.description else []

    def row(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def run(self, sql: str, *parameters: object) -> None:
        self.rows(sql, *parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction(), self._guarded():
            self._connection.cursor().executemany(self._marked(sql), [_storable(row) for row in rows])

    def insert(self, table: str, *rows: Row) -> None:
        if rows:
            names = list(rows[0].keys())
            sql = f"insert into {table} ({', '.join(names)}) values ({marks(names)})"
            self.run_many(sql, ([row[name] for name in names] for row in rows))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Joins the transaction that this thread is already in."""
        with self._lock:
            if self._in_transaction:
                yield
                return
            try:
                self._in_transaction = True
                self.run("begin immediate" if self.is_sqlite else "begin")
                yield
                self.run("commit")
            except BaseException:
                with suppress(IntegrationError):  # The fault may have ended the transaction already.
                    self.run("rollback")
                raise
            finally:
                self._in_transaction = False
                self.fenced.clear()

    def scrub(self) -> None:
        """Takes deleted rows off the disk. PostgreSQL leaves that to its own vacuum."""
        if self.is_sqlite:
            self.run("pragma wal_checkpoint(truncate)")

    def close(self) -> None:
        self._connection.close()

    def _marked(self, sql: str) -> str:
        return sql if self.is_sqlite else sql.replace("?", "%s")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except self._faults as error:
                raise IntegrationError(f"The ledger cannot be used: {error}", temporary=True) from error


def marks(values: Iterable[object]) -> str:
    return ", ".join("?" for _ in values)


def as_time(stored: int) -> datetime:
    return _EPOCH + timedelta(microseconds=stored)


def _storable(parameters: Sequence[object]) -> list[object]:
    return [_stored(value) for value in parameters]


def _stored(value: object) -> object:
    if value is None or type(value) in (int, bytes):
        return value
    if isinstance(value, str):
        # PostgreSQL holds no NUL in text, and neither database holds the lone surrogates of odd file names.
        return value.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
    if isinstance(value, datetime):
        return (value - _EPOCH) // timedelta.resolution
    return int(value) if isinstance(value, bool) else value


def _sqlite(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    connection.row_factory = sqlite3.Row
    connection.executescript("pragma synchronous = full; pragma secure_delete = on")
    return connection


def _postgresql(url: str) -> Any:
    import psycopg
    from psycopg.rows import dict_row

    return psycopg.connect(url, autocommit=True, row_factory=dict_row, connect_timeout=10)
