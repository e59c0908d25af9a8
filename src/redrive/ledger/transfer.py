"""Copies a whole ledger to and from a SQLite file, which is what a backup holds, whatever its tables are."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from redrive.ledger.database import Database
from redrive.ledger.ledger import Ledger

_ROWS_AT_ONCE = 50
"""Few, because a row may hold a whole event."""


def copy_out(ledger: Ledger, folder: Path) -> Ledger:
    """A ledger in that empty folder, as this one was at one moment. Writers are not held up."""
    source = ledger.database
    if source.is_sqlite:
        source.run("vacuum into ?", str(folder / "ledger.db"))
        return Ledger.open(folder, None, ledger.clock)
    with closing(Ledger.open(folder, None, ledger.clock)) as copy, source.transaction():
        source.run("set transaction isolation level repeatable read, read only")
        _take_time(source)
        with copy.database.transaction():
            for table in _tables(copy.database):
                copy.database.run(f"delete from {table}")
                source.run(f"declare copied no scroll cursor for select * from {table}")
                while rows := source.rows(f"fetch {_ROWS_AT_ONCE} from copied"):
                    copy.database.insert(table, *rows)
                source.run("close copied")
    return Ledger.open(folder, None, ledger.clock)


@contextmanager
def alone(database: Database, like: Database) -> Iterator[None]:
    """A transaction during which nobody else can change any of the tables that the SQLite ledger has."""
    with database.transaction():
        if not database.is_sqlite:
            _take_time(database)
            database.run(f"lock table {', '.join(_tables(like))} in exclusive mode")
        yield


def copy_in(copy: Database, database: Database) -> None:
    """Makes a ledger equal to a SQLite one of the same format, down to the next id of each table."""
    tables = _tables(copy)
    with database.transaction():
        for table in reversed(tables):
            database.run(f"delete from {table}")
        database.load(tables, copy)
        for row in copy.rows("select name, seq from sqlite_sequence"):
            set_last_id(database, row["name"], row["seq"])
        if not database.is_sqlite:  # Or the first queries would be planned for empty tables.
            database.run(f"analyze {', '.join(tables)}")


def set_last_id(database: Database, table: str, id: int) -> None:
    if database.is_sqlite:
        database.run("delete from sqlite_sequence where name = ?", table)
        database.run("insert into sqlite_sequence values (?, ?)", table, id)
    else:  # Unlike setval, this is undone with its transaction.
        database.run(f"alter table {table} alter id restart with {id + 1}")


def _tables(sqlite: Database) -> list[str]:
    sql = "select name from sqlite_master where type = 'table' and name not like 'sqlite%' order by rowid"
    return [row["name"] for row in sqlite.rows(sql)]


def _take_time(postgresql: Database) -> None:
    """Keeps this transaction from being ended as that of a frozen worker, or by the role's time limit."""
    postgresql.run("set local idle_in_transaction_session_timeout = 0; set local statement_timeout = 0")
    postgresql.run("set local application_name = 'redrive backup'")
