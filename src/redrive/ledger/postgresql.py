"""A connection to the ledger's PostgreSQL server, which may be behind a pooler such as PgBouncer."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from redrive import libpq
from redrive.model.errors import IntegrationError

APPLICATION = "redrive ledger"
"""The name of the sessions that may be ended when they stall."""

FAULTS = (psycopg.OperationalError, psycopg.InternalError, psycopg.errors.InsufficientPrivilege)
"""The errors that come from the server's state or settings. Any other is a mistake in a statement."""

_KEEPALIVES: dict[str, Any] = {"keepalives_idle": 15, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
"""So that a server which has vanished is not waited for without end."""


class Connection(psycopg.Connection[tuple[Any, ...]]):
    is_pooled: bool
    """Whether each transaction may run in another session, which other clients use too."""
    local_settings: str
    """The statements with which each transaction must start. Without a pooler, the session has them."""

    @property
    def begin(self) -> str:
        """The statements that open a transaction."""
        return f"begin isolation level read committed; {self.local_settings}"

    def was_dropped(self) -> bool:
        """Say whether the server has hung up since the last statement ended, so that none was cut off."""
        if self.closed:
            return False
        with suppress(psycopg.OperationalError):
            self.pgconn.consume_input()  # The first call may get only the server's reason.
            self.pgconn.consume_input()
        return self.broken


def connect(url: str, patience: timedelta, **options: Any) -> Connection:
    """Connect in autocommit. The server ends a transaction that has waited for longer than `patience`."""
    try:
        options |= libpq.verification(conninfo_to_dict(url))
        connection = Connection.connect(url, autocommit=True, connect_timeout=10, **_KEEPALIVES, **options)
    except psycopg.ProgrammingError:  # Its words may quote the password.
        raise IntegrationError("ledger in redrive.yaml is not a URL that PostgreSQL can read.") from None
    try:
        _configure(connection, patience)
    except BaseException:
        connection.close()
        raise
    return connection


def _configure(connection: Connection, patience: timedelta) -> None:
    settings = {
        # Not at login: PgBouncer would hand it on to a client with no name, which might then be ended.
        "application_name": f"'{APPLICATION}'",
        "default_transaction_isolation": "'read committed'",  # What is read after a lock must be fresh.
        "jit": "off",  # Compiling a query of the history takes longer than running it.
        "idle_in_transaction_session_timeout": patience // timedelta(milliseconds=1),
        **libpq.no_transaction_timeout(connection),  # A backup or an upgrade is one transaction.
    }
    connection.is_pooled, connection.local_settings = libpq.is_pooled(connection), ""
    if connection.is_pooled:
        connection.prepare_threshold = None
        connection.local_settings = "".join(
            f"set local {name} = {value};" for name, value in settings.items()
        )
    else:
        connection.execute("".join(f"set {name} = {value};" for name, value in settings.items()))
