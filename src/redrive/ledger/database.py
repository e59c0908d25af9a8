"""One connection to the ledger's database, the same to use on SQLite and on PostgreSQL."""

from __future__ import annotations

import sqlite3
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from redrive.model.errors import IntegrationError

Row = Mapping[str, Any]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ROWS_AT_ONCE = 200

_WRITERS: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
"""SQLite makes a second writer sleep and try again. Within a process, a lock lets it start at once."""


class Database:
    """Statements use `?` for parameters. Threads may share it: a transaction has it to itself."""

    def __init__(self, address: Path | str) -> None:
        self.is_sqlite = isinstance(address, Path)
        self._lock = threading.RLock()
        self._writing = _WRITERS[address] if isinstance(address, Path) else threading.Lock()
        self._in_transaction = False
        self.fenced: set[object] = set()
        """The leases that have been checked in the current transaction."""
        self._faults: type[Exception] = sqlite3.DatabaseError
        if not self.is_sqlite:
            import psycopg

            self._faults = psycopg.OperationalError
        try:
            self._connection: Any = _sqlite(address) if isinstance(address, Path) else _postgresql(address)
        except self._faults as error:
            raise _unusable(error) from error

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self._lock:
            try:
                cursor = self._connection.execute(self._marked(sql), _storable(parameters))
                names = [column[0] for column in cursor.description or ()]
                return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()] if names else []
            except self._faults as error:
                raise _unusable(error) from error

    def row(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def run(self, sql: str, *parameters: object) -> None:
        self.rows(sql, *parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            try:
                self._connection.cursor().executemany(self._marked(sql), [_storable(row) for row in rows])
            except self._faults as error:
                raise _unusable(error) from error

    def insert(self, table: str, *rows: Row) -> None:
        """Many rows a statement, because each statement lets go of the GIL and must wait to get it back."""
        if not rows:
            return
        names = list(rows[0].keys())
        one = f"({marks(names)})"
        with self.transaction():
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[start : start + _ROWS_AT_ONCE]
                sql = f"insert into {table} ({', '.join(names)}) values {', '.join([one] * len(some))}"
                self.run(sql, *(row[name] for row in some for name in names))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Joins the transaction that this thread is already in."""
        with self._lock:
            if self._in_transaction:
                yield
                return
            self._writing.acquire()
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
                self._writing.release()

    def scrub(self) -> None:
        """Takes deleted rows off the disk. PostgreSQL leaves that to its own vacuum."""
        if self.is_sqlite:
            self.run("pragma wal_checkpoint(truncate)")

    def close(self) -> None:
        self._connection.close()

    def _marked(self, sql: str) -> str:
        return sql if self.is_sqlite else sql.replace("?", "%s")


def _unusable(error: Exception) -> IntegrationError:
    return IntegrationError(f"The ledger cannot be used: {error}", temporary=True)


def marks(values: Sized) -> str:
    return ", ".join("?" * len(values))


def listed(ids: Iterable[int]) -> str:
    """Written out, because there is no limit on their number as there is on parameters."""
    return ", ".join(str(int(id)) for id in ids) or "null"


def as_time(stored: int) -> datetime:
    return _EPOCH + timedelta(microseconds=stored)


def _storable(parameters: Sequence[object]) -> list[object]:
    return [value if value is None or type(value) in (int, bytes) else _stored(value) for value in parameters]


def _stored(value: object) -> object:
    if isinstance(value, str):
        # PostgreSQL holds no NUL in text, and neither database holds the lone surrogates of odd file names.
        return value.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
    if isinstance(value, datetime):
        return (value - _EPOCH) // timedelta.resolution
    return int(value) if isinstance(value, bool) else value


def _sqlite(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    connection.executescript("pragma synchronous = full; pragma secure_delete = on")
    return connection


def _postgresql(url: str) -> Any:
    import psycopg

    return psycopg.connect(url, autocommit=True, connect_timeout=10)
