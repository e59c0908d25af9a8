"""The queue's connections to a ledger on PostgreSQL. DBOS's own would leave state in a pooler's sessions."""

from datetime import timedelta
from typing import Any, cast

from sqlalchemy import Connection, Engine, create_engine, event

from redrive.ledger import postgresql

# DBOS locks its session while it makes its tables. Behind a pooler, the unlocking may reach another session,
# so a row stands in for the lock. It lapses after a minute, in case its holder has died.
_IN_PLACE_OF = {
    "SELECT pg_try_advisory_lock(%(lock_id)s)": """
        insert into advisory_locks as held values (%(lock_id)s, extract(epoch from now()))
        on conflict (id) do update set taken_at = excluded.taken_at
        where held.taken_at < excluded.taken_at - 60 returning true
    """,
    "SELECT pg_advisory_unlock(%(lock_id)s)": "delete from advisory_locks where id = %(lock_id)s",
}


def engine(url: str, patience: timedelta, connections: int) -> Engine:
    """Make an engine that connects as the ledger does."""
    made = create_engine("postgresql+psycopg://", pool_size=connections, max_overflow=0, pool_pre_ping=True)

    @event.listens_for(made, "do_connect")
    def connect(dialect: object, record: object, arguments: object, options: dict[str, Any]) -> object:
        connection = postgresql.connect(url, patience, **options)
        connection.autocommit = False
        return connection

    event.listen(made, "begin", _begin)
    event.listen(made, "before_cursor_execute", _without_session_locks, retval=True)
    return made


def _begin(connection: Connection) -> None:
    driver = _driver(connection)
    if driver.is_pooled and not driver.autocommit:
        connection.exec_driver_sql(driver.local_settings)


def _without_session_locks(
    connection: Connection, cursor: object, statement: str, parameters: object, *_: object
) -> tuple[str, object]:
    return _IN_PLACE_OF.get(statement, statement) if _driver(connection).is_pooled else statement, parameters


def _driver(connection: Connection) -> postgresql.Connection:
    return cast(postgresql.Connection, connection.connection.driver_connection)
