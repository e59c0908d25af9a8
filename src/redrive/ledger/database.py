"""One connection to the ledger's database, the same to use on SQLite and on PostgreSQL."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from redrive import libpq
from redrive.definitions.folder import TAKEOVER_AFTER
from redrive.ledger.fragments import listed, marks
from redrive.ledger.stored import storable
from redrive.model.clock import system_clock
from redrive.model.errors import IntegrationError

Row = Mapping[str, Any]
Values = tuple[object, ...]

_ENDABLE = (
    "select oid from pg_roles where (pg_has_role(oid, 'usage') or pg_has_role('pg_signal_backend', 'usage'))"
    " and (not rolsuper or current_setting('is_superuser')::boolean)"
)
"""The users whose sessions this one may end. Trying to end any other is an error."""

_ROWS_AT_ONCE = 200

_WRITERS: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)
"""SQLite makes a second writer sleep and try again. Within a process, a lock lets it start at once."""

_CLOCKS: dict[Path | str, tuple[float, float]] = {}
"""For each server, how far its clock is ahead of `time.monotonic`, and when that was asked."""
_CLOCK_SECONDS = 10


class Database:
    """Statements use `?` for parameters. Threads may share it: a transaction has it to itself."""

    def __init__(self, address: Path | str, patience: timedelta = TAKEOVER_AFTER) -> None:
        """PostgreSQL ends a transaction that has waited for its process for longer than `patience`."""
        self.is_sqlite = isinstance(address, Path)
        self._address = address
        self._patience = patience
        self._lock = threading.RLock()
        self._writing = _WRITERS[address] if isinstance(address, Path) else threading.Lock()
        self._in_transaction = False
        self.fenced: set[object] = set()
        """The leases that have been checked in the current transaction."""
        self._faults: tuple[type[Exception], ...] = (sqlite3.DatabaseError,)
        if not self.is_sqlite:
            from redrive.ledger import postgresql

            self._faults = postgresql.FAULTS
        self._connection = self._connect()

    def reconnect(self) -> bool:
        """False if the connection was not lost."""
        with self._lock:
            if self.is_sqlite or self._in_transaction or not self._connection.broken:
                return False
            self._connection = self._connect()
            return True

    def now(self) -> datetime:
        """By the database's clock, which is the only one that all machines share."""
        if self.is_sqlite:
            return system_clock()
        known = _CLOCKS.get(self._address)
        if not known or time.monotonic() > known[1] + _CLOCK_SECONDS:
            (row,) = self.rows("select extract(epoch from clock_timestamp())::float8 as seconds")
            ahead = row["seconds"] - time.monotonic()
            # A slow answer makes the server's clock seem behind. That must not turn the time back.
            ahead = known[0] if known and 0 < known[0] - ahead < 0.25 else ahead
            known = _CLOCKS[self._address] = (ahead, time.monotonic())
        return datetime.fromtimestamp(time.monotonic() + known[0], UTC)

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        names, found = self._execute(sql, parameters)
        return list(map(dict, map(zip, repeat(names), found)))

    def tuples(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Rows without their names, for those that come by the thousand."""
        return self._execute(sql, parameters)[1]

    def row(self, sql: str, *parameters: object) -> Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def run(self, sql: str, *parameters: object) -> None:
        self._execute(sql, parameters)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self.transaction():
            try:
                self._connection.cursor().executemany(self._marked(sql), [storable(row) for row in rows])
            except self._faults as error:
                raise _unusable(error) from error

    def with_values(self, sql: str, rows: Sequence[Sequence[object]], *parameters: object) -> list[Row]:
        """Runs a statement with the rows in place of `{values}`, which follows its other parameters.

        Many rows a statement, because each statement lets go of the GIL and must wait to get it back.
        """
        if not rows:
            return []
        one, returned = f"({marks(rows[0])})", []
        with self.transaction():
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[start : start + _ROWS_AT_ONCE]
                values = f"values {', '.join([one] * len(some))}"
                returned += self.rows(sql.format(values=values), *parameters, *chain.from_iterable(some))
        return returned

    def insert(self, table: str, *rows: Row) -> None:
        names = list(rows[0]) if rows else []
        self.insert_many(table, names, [[row[name] for name in names] for row in rows])

    def insert_many(
        self, table: str, names: Sequence[str], rows: Sequence[Sequence[object]], then: str = ""
    ) -> list[Row]:
        """In their order. `then` ends the statement, as `returning` or `on conflict` does.

        A value that all rows share is sent once, since binding is most of what a small row costs.
        """
        returned = []
        with self.transaction() if rows else nullcontext():
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                some = rows[start : start + _ROWS_AT_ONCE]
                chosen, shared, varying = [], [], list[Sequence[object]]([range(len(some))])
                for column in zip(*some, strict=True):
                    if column.count(column[0]) == len(column):
                        shared.append(column[0])
                        chosen.append("?")
                    else:
                        varying.append(column)
                        chosen.append(f"column{len(varying)}")
                # Without a `where`, SQLite would take `on conflict` for the start of a join.
                select = f"select {', '.join(chosen)} from ({{values}}) given where true"
                sql = f"insert into {table} ({', '.join(names)}) {select} {then}"
                returned += self.with_values(sql, list(zip(*varying, strict=True)), *shared)
        return returned

    def update(self, table: str, names: Iterable[str], ids: Mapping[Values, Sequence[int]]) -> None:
        """Sets those columns. `ids` has, for each set of values, the rows that are to get it."""
        sql = f"update {table} set {', '.join(f'{name} = ?' for name in names)} where id"
        with self.transaction():
            if lone := [(*values, *own) for values, own in ids.items() if len(own) == 1]:
                self.run_many(f"{sql} = ?", lone)
            for values, own in ids.items():
                if len(own) > 1:
                    self.run(f"{sql} in ({listed(own)})", *values)

    def load(self, tables: Iterable[str], sqlite: Database) -> None:
        """Adds all rows of those tables of a SQLite ledger in the same format. Once for each connection."""
        with self.transaction():
            if self.is_sqlite:
                self.run("attach ? as other", str(sqlite._address))
                for table in tables:
                    self.run(f"insert into {table} select * from other.{table}")
                return
            try:
                for table in tables:
                    with self._connection.cursor().copy(f"copy {table} from stdin") as copy:
                        for row in sqlite._connection.execute(f"select * from {table}"):
                            copy.write_row(row)
            except self._faults + sqlite._faults as error:
                raise _unusable(error) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Joins the transaction that this thread is already in."""
        with self._lock:
            if self._in_transaction:
                yield
                return
            self._replace_if_dropped()
            self._writing.acquire()
            try:
                self._in_transaction = True
                self.run("begin immediate" if self.is_sqlite else self._connection.begin)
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

    def lock(self, *names: str) -> None:
        """Waits for other transactions that have locked any of them. SQLite's take turns anyway."""
        if names and not self.is_sqlite:
            keys = "select distinct hashtextextended(name, 0) as key from unnest(?::text[]) name order by 1"
            self.run(f"select pg_advisory_xact_lock(key) from ({keys}) keys", list(names))

    def evict_stalled(self) -> None:
        """Ends the transactions of frozen processes. The server's own timeout misses one in mid-statement."""
        if not self.is_sqlite:
            from redrive.ledger.postgresql import APPLICATION

            self.run(
                "select pg_terminate_backend(pid) from pg_stat_activity"
                f" where datname = current_database() and usesysid in ({_ENDABLE}) and application_name = ?"
                " and xact_start is not null and wait_event_type = 'Client'"
                " and state_change < clock_timestamp() - ?",
                APPLICATION,
                self._patience,
            )

    def scrub(self) -> None:
        """Takes deleted rows off the disk. PostgreSQL leaves that to its own vacuum."""
        if self.is_sqlite:
            self.run("pragma wal_checkpoint(truncate)")

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> Any:
        try:
            if isinstance(self._address, Path):
                return _sqlite(self._address)
            from redrive.ledger import postgresql

            return postgresql.connect(self._address, self._patience)
        except self._faults as error:
            raise _unusable(error, temporary=not libpq.is_lasting(str(error))) from error

    def _replace_if_dropped(self) -> None:
        """Connect again if a server or a pooler has ended the session for being idle."""
        if not self.is_sqlite and self._connection.was_dropped():
            self._connection = self._connect()

    def _execute(self, sql: str, parameters: Sequence[object]) -> tuple[list[str], list[tuple[Any, ...]]]:
        with self._lock:
            if not (self.is_sqlite or self._in_transaction):
                if self._connection.is_pooled:  # Only a transaction can have our settings.
                    with self.transaction():
                        return self._execute(sql, parameters)
                self._replace_if_dropped()
            try:
                cursor = self._connection.execute(self._marked(sql), storable(parameters))
                names = [column[0] for column in cursor.description or ()]
                return names, cursor.fetchall() if names else []
            except self._faults as error:
                raise _unusable(error) from error

    def _marked(self, sql: str) -> str:
        return sql if self.is_sqlite else sql.replace("?", "%s")


def _unusable(error: Exception, temporary: bool = True) -> IntegrationError:
    words = " ".join(str(error).split())
    unusable = IntegrationError(f"The ledger cannot be used: {words}", temporary=temporary)
    return libpq.pooler_error("The ledger cannot be used. Its pooler", error) or unusable


def _sqlite(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    connection.executescript("pragma synchronous = full; pragma secure_delete = on")
    return connection
