"""A session with PostgreSQL, and the sorting of its errors."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from redrive import libpq
from redrive.connectors.sql.connection import ServerSettings
from redrive.connectors.sql.session import Disconnected, Overtime, Refusal, Rejected, Session
from redrive.connectors.sql.table import TableName
from redrive.connectors.sql.unreachable import cannot_connect
from redrive.connectors.sql.url import ServerUrl
from redrive.model.location import Location

if TYPE_CHECKING:
    import psycopg

_APPLICATION = "redrive"
_TEMPORARY_STATES = (
    *("08", "57", "25P03", "25P04", "HV00N"),  # The connection broke, or the server ends it.
    *("53", "58", "HV001"),  # The server lacks a resource, or its system has failed.
    *("40000", "40001", "40003", "40P01", "55006", "55P03", "72000"),  # Another transaction is in the way.
    "25006",  # The server is read-only, as in a failover.
)
RUN_STATES = (
    *_TEMPORARY_STATES,
    *("28", "42501"),  # A right is missing.
    *("3D000", "3F000", "42P01", "42703"),  # So is a database, a schema, a table or a column.
    *("25P02", "3B"),  # The transaction is not as we left it.
    *("XX001", "XX002"),  # Stored data is damaged.
)
"""The SQLSTATEs, and classes of them, that are no record's fault. Any other fails the row that raises it."""


class PostgresqlSession(Session):
    _connection: psycopg.Connection[tuple[Any, ...]]
    version: int
    """The server's major version, known once it has been connected to."""

    def __init__(self, settings: ServerSettings, url: ServerUrl, dry_run: bool) -> None:
        options = url.options
        hosts = ((options["host"], options.get("port", "")),) if "host" in options else url.hosts
        database = options.get("dbname") or url.database or url.user
        super().__init__(replace(url, hosts=hosts, database=database).address("postgresql", 5432), dry_run)
        self._settings = settings
        self._url = url
        self._lock_timeout = f"{settings.lock_timeout.total_seconds() * 1000:.0f}"
        self._deferred: list[str] = []

    def _connect(self) -> None:
        import psycopg

        url = self._url
        hosts, ports = (",".join(parts) for parts in zip(*url.hosts, strict=True))
        given = {
            "host": hosts,
            "port": ports,
            "user": url.user,
            "password": url.password,
            "dbname": url.database,
        }
        options: dict[str, Any] = {
            "connect_timeout": max(2, round(self._settings.connect_timeout.total_seconds())),
            "keepalives_idle": 30,
            "keepalives_interval": 10,
            "keepalives_count": 3,
            **{name: value for name, value in given.items() if value},
            **url.options,
            **libpq.verification(url.options),
            "client_encoding": "utf8",
        }
        try:
            self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **options)
        except psycopg.Error as error:
            words = " ".join(str(error).split())
            raise cannot_connect(self.address, words, temporary=not libpq.is_lasting(words)) from None
        self.version = self._connection.info.server_version // 10_000
        if "application_name" not in url.options:
            # Not at login, and only in a session that is our own: PgBouncer hands a name on to other clients.
            own = f"pg_backend_pid() = {self._connection.info.backend_pid}"
            self.run(f"select set_config('application_name', '{_APPLICATION}', false) where {own}")

    def _disconnect(self) -> None:
        self._deferred.clear()
        self._connection.close()

    def _begin(self, writing: bool) -> None:
        idle = 0 if self.dry_run else self._settings.idle_timeout.total_seconds()
        self._start("read committed", {"idle_in_transaction_session_timeout": f"{idle * 1000:.0f}"})

    def _start(self, mode: str, own: dict[str, str]) -> None:
        # Settings are local to the transaction, so that they hold behind a pooler and leak to nobody.
        settings = {
            "lock_timeout": self._lock_timeout,
            "datestyle": "ISO",
            "intervalstyle": "postgres",
            "bytea_output": "hex",
            "extra_float_digits": "1",
            "standard_conforming_strings": "on",
            "jit": "off",
            "work_mem": "32MB",
            # A read or a dry run is one transaction, and a batch that outlasted the limit would never load.
            **libpq.no_transaction_timeout(self._connection),
            **own,
        }
        if "application_name" not in self._url.options:
            settings["application_name"] = _APPLICATION
        assignments = "".join(f"set local {name} = '{value}';" for name, value in settings.items())
        self.defer(f"begin isolation level {mode}; {assignments} set constraints all immediate")

    @contextmanager
    def without_lock_waits(self) -> Iterator[None]:
        self.defer("set local lock_timeout = 1")  # After an error, the caller's rollback undoes this.
        yield
        self.defer(f"set local lock_timeout = {self._lock_timeout}")

    def sign(self, write_id: str) -> None:
        self.defer("select pg_advisory_xact_lock_shared({}, {})".format(*_lock_keys(write_id)))

    def evict(self, write_id: str) -> None:
        """A process that is frozen in mid-COPY is not idle, so its transaction would stay open for ever."""
        self.run(
            "select pg_terminate_backend(pid) from pg_locks join pg_stat_activity using (pid)"
            " where locktype = 'advisory' and (classid, objid) = ({}, {}) and usename = current_user"
            " and pid <> pg_backend_pid()".format(*_lock_keys(write_id))
        )

    def is_at_work(self, write_id: str) -> bool:
        signed = "locktype = 'advisory' and (classid, objid) = ({}, {})".format(*_lock_keys(write_id))
        return bool(
            self.rows(f"select from pg_locks group by pid having bool_or({signed}) and bool_and(granted)")
        )

    def defer(self, statement: str) -> None:
        self._deferred.append(statement)

    def flush(self) -> None:
        if self._deferred:
            self._send()

    def location(self, name: TableName) -> Location:
        return replace(super().location(name), systems=frozenset([self.address, self._instance]))

    @cached_property
    def _instance(self) -> str:
        """Names the running database as every route to it does, and as no copy of it does."""
        started = "extract(epoch from pg_postmaster_start_time())"
        return str(self.read(lambda: self.rows(f"select current_database() || ' since ' || {started}"))[0][0])

    def run(self, statement: str) -> int:
        return self._send(statement).set_result(-1).rowcount

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.answers(query)[0]

    def answers(self, *queries: str) -> list[list[tuple[Any, ...]]]:
        """The rows of each, in one round trip."""
        cursor = self._send(*queries)
        with self._translating():
            return [cursor.set_result(index).fetchall() for index in range(-len(queries), 0)]

    def _send(self, *statements: str) -> psycopg.Cursor[tuple[Any, ...]]:
        """Sends them behind those that were deferred, in as few messages as is safe.

        The server decodes and parses a whole message before it runs any of it. So a character that its
        encoding lacks would stop the savepoint before it too, and `_start` would be too late for a backslash.
        """
        parts, self._deferred = [*self._deferred, ";".join(statements)], []
        messages = [parts[0]]
        for part in filter(None, parts[1:]):
            if part.isascii() and "\\" not in part:
                messages[-1] += f";{part}"
            else:
                messages.append(part)
        with self._translating():
            return [self._connection.execute(message.encode()) for message in messages][-1]

    def copy(self, statement: str, data: Iterable[bytes | memoryview]) -> None:
        """The server works on each piece of data while the next is being made."""
        self.flush()
        with self._translating(), self._connection.cursor().copy(statement.encode()) as copy:
            for piece in data:
                copy.write(piece)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        import psycopg

        try:
            yield
        except psycopg.Error as error:
            # Never the detail: it quotes stored rows.
            words = error.diag.message_primary or " ".join(str(error).split())
            state = error.sqlstate or "XX000"
            if refusal := libpq.pooler_error(self.address, error):
                raise refusal from None
            if self._connection.closed or error.sqlstate is None:
                raise Disconnected(f"The connection to {self.address} was lost: {words}") from None
            # A cancellation by hand has the same state, and a trigger can raise that too.
            interrupted = state == "57014" and error.diag.source_function == "ProcessInterrupts"
            if interrupted and "user request" not in words:
                raise Overtime(self.address, words) from None
            if state.startswith(RUN_STATES):
                raise Rejected(self.address, words, temporary=state.startswith(_TEMPORARY_STATES)) from None
            raise Refusal(words, speaker=self.address) from None


def _lock_keys(write_id: str) -> tuple[int, int]:
    return divmod(int.from_bytes(hashlib.sha256(write_id.encode()).digest()[:8]) >> 2, 2**31)
