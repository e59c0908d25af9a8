"""Checks the deferred foreign keys that a row's triggers and cascades touch, as soon as that row is done.

SQLite checks them only at COMMIT, by when a later row may have mended them. Temporary triggers note each
value that could be left without a parent, so the check takes no scan of the database.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from redrive.connectors.sql.session import Session
from redrive.connectors.sql.sqlite import catalogue
from redrive.connectors.sql.table import ForeignKey, listed, quoted

_NOTED = "_redrive_noted"


class DeferredKeys:
    def __init__(self, session: Session) -> None:
        self._session = session
        query = "select name from sqlite_schema where type = 'table' and sql like '%deferred%'"
        self._keys = {
            f"{_NOTED}_{table}_{number}": (child, key)
            for table, (child,) in enumerate(session.rows(query))
            for number, key in enumerate(catalogue.foreign_keys(session, child))
            if key.readable and catalogue.read_table(session, key.parent)
        }

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note the values for the length of a block. One that raises is undone, and the triggers with it."""
        triggers: dict[str, str] = {}
        for noted, (child, key) in self._keys.items():
            self._session.run(f"create temporary table {noted} ({listed(key.columns)})")
            triggers |= {f"{noted}_{at}": each for at, each in enumerate(_triggers(noted, child, key))}
        for name, definition in triggers.items():
            self._session.run(f"create temporary trigger {name} {definition}")
        yield
        for name in triggers:
            self._session.run(f"drop trigger temp.{name}")
        for noted in self._keys:
            self._session.run(f"drop table temp.{noted}")

    def breaches(self) -> Iterator[str]:
        """Give, for each key, the condition that a noted value has children and no parent."""
        for noted, (child, key) in self._keys.items():
            parents = f"select 1 from {key.parent.sql} t where {_has(key.parent_columns, key)}"
            children = f"select 1 from main.{quoted(child)} t where {_has(key.columns, key)}"
            yield f"exists (select 1 from {noted} n where not exists ({parents}) and exists ({children}))"

    def clearing(self) -> Iterator[str]:
        """Give the statements that forget the values before the next row."""
        return (f"delete from {noted}" for noted in self._keys)


def _triggers(noted: str, child: str, key: ForeignKey) -> Iterator[str]:
    for table, names, row, event in (
        (f"main.{quoted(child)}", key.columns, "new", "insert"),
        (key.parent.sql, key.parent_columns, "old", "delete"),
    ):
        note = f"begin insert into {noted} values ({', '.join(_of(row, names))}); end"
        changed = f"({', '.join(_of('old', names))}) is not ({', '.join(_of('new', names))})"
        yield f"after {event} on {table} {note}"
        yield f"after update on {table} when {changed} {note}"


def _has(names: Sequence[str], key: ForeignKey) -> str:
    return " and ".join(map("{} = {}".format, _of("t", names), _of("n", key.columns)))


def _of(row: str, names: Iterable[str]) -> list[str]:
    return [f"{row}.{quoted(name)}" for name in names]
