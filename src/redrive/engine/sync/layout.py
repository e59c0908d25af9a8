"""Holds a pair of tables against its settings, and works out which columns are kept in step."""

import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from redrive.connectors.sql.connection import SqlConnection
from redrive.connectors.sql.locking import LockingTable
from redrive.connectors.sql.table import table_name
from redrive.definitions.section import Section
from redrive.definitions.sync import TablePair
from redrive.engine.sync.sides import Side
from redrive.model.errors import IntegrationError, suggest
from redrive.model.source import Tabular
from redrive.model.target import Shape
from redrive.model.types import Column
from redrive.steps.matching import alike

Link = tuple[Column, Column]
"""A column of the source, and its counterpart in the target."""


class End:
    """A table as the definition names it. Making one opens no connection."""

    def __init__(
        self, name: str, connection: SqlConnection[Any], settings: TablePair, section: Section
    ) -> None:
        own = (settings.target_table, settings.target_cursor) if name == "target" else (None, None)
        table, self._cursor = own[0] or settings.table, own[1] or settings.cursor
        self._cursor_setting = "target_cursor" if own[1] else "cursor"
        self._section = section
        self.name = name
        self._table_name = table_name(table, section)
        self.table = LockingTable(connection.session, connection.dialect, self._table_name)
        overlap = section.values.get("overlap") if self._cursor else None
        source = connection.source(
            replace(section, values={"table": table, "cursor": self._cursor, "overlap": overlap})
        )
        assert isinstance(source, Tabular)
        self.source = source

    @cached_property
    def shape(self) -> Shape:
        where = self._section.where("table")
        if (shape := self.table.describe()) is None:
            raise IntegrationError(f"{where}: {self} does not exist. A sync needs both of its tables.")
        if not self.table.definition.transactional:
            raise IntegrationError(f"{where}: {self} has no transactions, so a sync could overwrite an edit.")
        return shape

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.shape.columns}

    @cached_property
    def cursor(self) -> Column | None:
        return None if self._cursor is None else self.column(self._cursor, self._cursor_setting)

    def place_in(self, system: str) -> str:
        """Name the table by its database's name in the directory, which may end in the table's schema."""
        return f"{system.removesuffix(f'#{self._table_name.schema}')}#{self._table_name}"

    def column(self, name: str, *setting: str) -> Column:
        if len(found := alike(name, self.columns)) != 1:
            raise self._section.error(
                f'{self} has no column "{name}".{suggest(name, self.columns)}', *setting
            )
        return self.columns[found[0]]

    def fills(self, column: Column) -> bool:
        """Whether the column's values are this side's own business."""
        generated = column.has_default and column.name in self.shape.primary_key
        return generated or column.computed or column == self.cursor

    def side(self, columns: dict[int, Column], key: tuple[int, ...]) -> Side:
        names = {columns[tag].name for tag in key}
        unique = next((each for each in self.shape.unique_keys if names.issuperset(each)), ())
        if not (id := self.shape.primary_key or unique):
            raise self._section.error(f"{self} needs a primary key, or a unique index on the key.", "key")
        id_columns = tuple(self.columns[name] for name in id)
        recycles_ids = not (names.issubset(id) or self.table.never_reuses(id))
        return Side(self.name, self.table, self.source, columns, key, id_columns, self.cursor, recycles_ids)

    def unfilled(self, side: Side) -> list[str]:
        """The columns that no new row can do without, and that none would get."""
        given = (*side.columns.values(), self.cursor)
        return [
            column.name
            for column in self.shape.columns
            if not (column.nullable or column.has_default or column.computed or column in given)
        ]

    def __str__(self) -> str:
        return f"{self.table.name} in the {self.name}"


def lay_out(source: End, target: End, settings: TablePair, section: Section) -> dict[str, Side]:
    named = [
        (source.column(ours, "columns", ours), target.column(theirs, "columns", ours))
        for ours, theirs in (settings.columns or {}).items()
    ]
    if not (key_names := settings.key or source.shape.primary_key):
        raise section.error(f'"key" is needed, because {source} has no primary key.')
    key = [
        (ours, dict(named).get(ours) or target.column(ours.name, "key"))
        for ours in (source.column(name, "key") for name in key_names)
    ]
    links = {_tag(link): link for link in (*key, *(named or _namesakes(source, target)))}
    sides = {}
    for at, end in enumerate((source, target)):
        columns = {tag: link[at] for tag, link in links.items()}
        _check_writable(end, list(columns.values()), section)
        sides[end.name] = end.side(columns, tuple(map(_tag, key)))
    return sides


def _namesakes(source: End, target: End) -> Iterable[Link]:
    for ours in source.shape.columns:
        if len(found := alike(ours.name, target.columns)) == 1:
            theirs = target.columns[found[0]]
            if not (source.fills(ours) or target.fills(theirs)):
                yield ours, theirs


def _check_writable(end: End, columns: list[Column], section: Section) -> None:
    for column in columns:
        if column.computed:
            raise section.error(f'"{column.name}" is computed by {end}, and cannot be written.', "columns")
        if columns.count(column) > 1:
            raise section.error(f'"{column.name}" of {end} is paired with two columns.', "columns")


def _tag(link: Link) -> int:
    """It holds while other columns come and go, and is new when a column gets another counterpart."""
    return zlib.crc32("\0".join(column.name for column in link).encode())
