"""What the ledger and the connector must both know about connecting to PostgreSQL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from redrive.model.errors import IntegrationError

if TYPE_CHECKING:
    import psycopg

_PROTOCOL_VIOLATION = "08P01"
"""The SQLSTATE of all that PgBouncer says itself."""
_LASTING = (
    "authentication failed",
    "does not exist",
    "pg_hba.conf",
    "no password",
    "permission denied",
    "invalid",
    "certificate",
    "does not support SSL",
    "no such database",  # PgBouncer's words, as are the rest.
    "no such user",
    "unsupported startup parameter",
)


def verification(options: Mapping[str, Any]) -> dict[str, str]:
    """Return the option that makes libpq verify the server against the CA that it was given, if any.

    By default libpq goes on without TLS when a certificate is wrong. With `sslmode=require`, it skips the
    check when the CA's file is missing.
    """
    from psycopg import pq

    defaults = {
        option.keyword.decode(): (option.val or b"").decode() for option in pq.Conninfo.get_defaults()
    }
    given = {**defaults, **options}  # The defaults hold what the PG variables say.
    if not given["sslrootcert"]:
        return {}
    if given["sslmode"] not in ("allow", "prefer", "require"):
        return {}
    # libpq takes nothing less for the system's CAs, and a service's file may ask for nothing less.
    checks_name = given["sslrootcert"] == "system" or ("service" in options and "sslmode" not in options)
    return {"sslmode": "verify-full" if checks_name else "verify-ca"}


def is_lasting(words: str) -> bool:
    """Say whether a failure to connect will repeat. libpq gives no SQLSTATE for one, only words."""
    return any(phrase in words for phrase in _LASTING)


def pooler_error(speaker: str, error: Exception) -> IntegrationError | None:
    """Explain PgBouncer's refusal to start a transaction. Return None for any other error."""
    words = " ".join(str(error).split())
    if getattr(error, "sqlstate", None) != _PROTOCOL_VIOLATION:
        return None
    if "statement pooling mode" in words:
        advice = "Redrive needs transactions, so set PgBouncer's pool_mode to transaction or session."
        return IntegrationError(f"{speaker} said: {words}. {advice}")
    if "query_wait_timeout" in words:
        advice = "PgBouncer had no connection to spare. Raise its pool size: a run may need several at once."
        return IntegrationError(f"{speaker} said: {words}. {advice}", temporary=True)
    return None


def is_pooled(connection: psycopg.Connection[Any]) -> bool:
    """Say whether other clients may share the server's session. A pooler greets with a made-up process id."""
    return connection.execute("select pg_backend_pid()").fetchall() != [(connection.info.backend_pid,)]


def no_transaction_timeout(connection: psycopg.Connection[Any]) -> dict[str, str]:
    """Return the setting that lifts the limit on a transaction's length, which PostgreSQL has from 17."""
    return {"transaction_timeout": "0"} if connection.info.server_version >= 170_000 else {}
