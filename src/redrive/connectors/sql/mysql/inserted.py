"""Finding the row that an INSERT has made, since MySQL has no RETURNING.

An auto-increment names the row. Without one, the rows that look like it are read before the insert and
after it, and it is the one that is new.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from redrive.connectors.sql.mysql.catalogue import AUTO_INCREMENT
from redrive.connectors.sql.mysql.literals import NULL, Row, equations, insert_statement
from redrive.connectors.sql.table import quoted
from redrive.model.types import Kind

if TYPE_CHECKING:
    from redrive.connectors.sql.mysql.writer import MysqlWriter

Returned = Sequence[str | None]

_UNLIKE_THEIR_LITERALS = (Kind.JSON, Kind.FLOAT, Kind.ARRAY, Kind.OTHER)


class Inserter:
    """Inserts rows one at a time, and gives back some of the columns of each."""

    def __init__(self, writer: MysqlWriter, returning: Sequence[str]) -> None:
        self._session, self._table = writer.session, writer.table
        self._returning = returning
        self._query = f"select {', '.join(map(writer.text, returning))} from {writer.table.name.sql} t"
        self._counter = next(
            (
                name
                for name, kept in writer.table.storage.items()
                if kept.counter == AUTO_INCREMENT and writer.table.is_unique([name])
            ),
            None,
        )
        self._last_likeness: tuple[str, ...] | None = None

    def insert(self, row: Row) -> Returned | None:
        """Return the new row's values, or None if it cannot be told from the others and was taken back."""
        row = row if self._counter else {**self._drawn_keys(row), **row}
        for likeness in self._likenesses(row):
            with self._session.savepoint("redrive_insert") as undo:
                new = self._insert(row, likeness)
                if len(new) == 1:
                    self._last_likeness = likeness
                    return new[0]
                if not self._table.transactional:
                    return [None] * len(self._returning)
                undo()
        return None

    def _drawn_keys(self, row: Row) -> Row:
        """Work out the defaults that give a row its unique id, so that an index can find the row."""
        drawn = {}
        for name, kept in self._table.storage.items():
            if kept.default and name not in row:
                ((id,),) = self._session.rows(f"select {kept.default}")
                drawn[name] = f"x'{id.hex()}'" if isinstance(id, bytes) else self._session.literal(str(id))
        return drawn

    def _likenesses(self, row: Row) -> Iterator[tuple[str, ...] | None]:
        """Yield sets of columns to look for the row by, cheapest first. None stands for the auto-increment.

        A trigger may change any value, and may be hidden from this user, so only trying tells which will do.
        """
        if self._counter:
            yield None
        kinds = {name: self._table.columns[name].type.kind for name in row}
        plain = tuple(name for name in row if kinds[name] not in _UNLIKE_THEIR_LITERALS)
        filled = {name for name in plain if row[name] != NULL}
        keys = [each.columns for each in self._table.uniques if each.whole and filled >= set(each.columns)]
        likenesses = dict.fromkeys([*keys, plain, *((name,) for name in plain), ()])
        yield from sorted(likenesses, key=lambda each: not each or each != self._last_likeness)

    def _insert(self, row: Row, likeness: tuple[str, ...] | None) -> list[Returned]:
        """Insert the row, and return those that have appeared with its values in these columns."""
        session, statement = self._session, insert_statement(self._table.name, row)
        if likeness is None:
            session.run(statement)
            return [*session.rows(f"{self._query} where {quoted(str(self._counter))} = {session.insert_id}")]
        alike = f"{self._query} where {equations(likeness, row, '<=>') or 'true'}"
        before = Counter(session.rows(alike))
        session.run(statement)
        return [*(Counter(session.rows(alike)) - before).elements()]
