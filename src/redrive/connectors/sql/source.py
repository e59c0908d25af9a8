"""A table or a query as a source."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.scanner import Scanner, Scanners
from redrive.connectors.sql.table import Table, TableName, table_name
from redrive.definitions.overlap import Overlap
from redrive.definitions.section import Section, Settings
from redrive.model.errors import IntegrationError, suggest
from redrive.model.outcomes import quote
from redrive.model.source import MAX_RECORD_BYTES, Capture, Horizon, Piece, Tracking, Unreadable
from redrive.model.types import Field, Form, plain_name

_TOKENS = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)|'[^']*'|"[^"]*"|`[^`]*`|\$(\w*)\$.*?\$\2\$|\S""", re.S
)
_MOST_SNAPSHOTS = 5


class SourceSettings(Settings):
    table: str | None = None
    """A table or a view: `name` or `schema.name`."""
    query: str | None = None
    """One `SELECT`, in place of `table`."""
    cursor: str | None = None
    """The column that rises whenever a row changes. Then only changes are read."""
    overlap: Overlap | None = None
    """How far back from LastSyncTime a run reads again. Default: `10m`, or `1000`."""


@dataclass(frozen=True)
class _View:
    """What the open transaction sees."""

    relation: str
    fields: tuple[Field, ...]
    key: tuple[str, ...]
    caseless: frozenset[str]


class SqlSource:
    kind = "sql"
    gathers = False
    _scanner: Scanner
    """Its own while it is frozen."""

    def __init__(self, scanners: Scanners, section: Section) -> None:
        settings = section.parse(SourceSettings)
        if (settings.table is None) == (settings.query is None):
            raise section.error('a database source needs either "table" or "query".')
        if settings.overlap is not None and settings.cursor is None:
            raise section.error('"overlap" needs a "cursor".', "overlap")
        self._scanners = scanners
        self._section = section
        self._table = None if settings.table is None else table_name(settings.table, section)
        self._query = _without_terminator(settings.query or "")
        self._name = str(self._table or f"the query at {section.where('query')}")
        self._view: _View | None = None
        self._horizon: Horizon | None = None
        self.tracking = Tracking(f"{scanners.address}#{self._table or ''}", settings.cursor, settings.overlap)

    def check(self) -> None:
        with self.frozen(), self._blaming():
            self._scanner.rows(f"select count(*) from (select * from {self._seen().relation} limit 0) x")

    def is_empty(self) -> bool:
        with self.frozen(), self._blaming():
            return not self._scanner.rows(f"select 1 from {self._seen().relation} limit 1")

    def fields(self) -> tuple[Field, ...]:
        with self.frozen():
            return self._seen().fields

    def key(self) -> tuple[str, ...]:
        with self.frozen():
            return self._seen().key

    @contextmanager
    def frozen(self) -> Iterator[None]:
        if self._view:
            yield
            return
        with self._scanners.borrow() as self._scanner:
            try:
                with self._snapshot() as self._view:
                    if self.tracking.cursor is not None:
                        self._cursor(self.tracking.cursor)
                    yield
            finally:
                self._view = None
                if not self._table:  # A query may have left variables or settings in its session.
                    self._scanner.disconnect()

    @contextmanager
    def _snapshot(self) -> Iterator[_View]:
        """Open a transaction whose snapshot is no older than the storage of the tables that it reads."""
        scanner = self._scanner
        for attempt in itertools.count(1):
            with self._blaming():
                if not scanner.exists():
                    raise IntegrationError(f"There is no database {scanner.address}.")
                if self.tracking.cursor is not None:
                    self._horizon = scanner.attempt(scanner.horizon)
            with scanner.reading():
                with self._blaming():
                    view = self._describe()
                    if self._table:  # Describing a query has locked its tables.
                        scanner.lock_tables(view.relation)
                    if (table := scanner.rewritten()) and attempt == _MOST_SNAPSHOTS:
                        raise _raced(table)
                if not table:
                    yield view
                    return

    def read(self, capture: Capture, names: Sequence[str] | None = None) -> Iterator[Piece]:
        with self.frozen(), self._blaming():
            condition = "true"
            if capture.horizon and self._horizon:
                capture.horizon(self._horizon)
            if capture.since is not None and self.tracking.cursor is not None:
                cursor = self._cursor(self.tracking.cursor)
                condition = self._scanner.changed(cursor.name, cursor.type, capture.since)
            yield from self._pieces(names, condition)

    def read_among(self, names: Sequence[str], name: str, texts: Collection[str]) -> Iterator[Piece]:
        with self.frozen(), self._blaming():
            (type,) = (field.type for field in self._seen().fields if field.name == name)
            yield from self._pieces(names, self._scanner.among(name, type, texts))

    def ignores_case(self, name: str) -> bool:
        with self.frozen():
            return name in self._seen().caseless

    def _pieces(self, names: Sequence[str] | None, condition: str) -> Iterator[Piece]:
        view, empty = self._seen(), True
        fields = tuple(field for field in view.fields if names is None or field.name in names)
        rest = f"from {view.relation}" + ("" if condition == "true" else f" where {condition}")
        for rows in self._scanner.stream([(field.name, field.type) for field in fields], rest):
            empty = False
            yield _piece(fields, rows)
        if table := self._scanner.rewritten():  # A function locks its tables only when it is called.
            raise _raced(table)
        if empty:
            yield Piece.empty(fields)

    def _seen(self) -> _View:
        assert self._view
        return self._view

    def _describe(self) -> _View:
        if self._table:
            table = self._scanner.table(self._table) or self._missing(self._table)
            columns = [(column.name, column.type) for column in table.columns.values()]
            relation, key = table.name.sql, _key(table)
            caseless = frozenset(name for name, column in table.columns.items() if column.ignores_case)
        else:
            columns = list(self._scanner.columns_of(self._query))
            relation, key, caseless = self._scanner.subquery(self._query), (), frozenset()
        names = [name for name, _ in columns]
        if not names:
            raise IntegrationError("It has no columns.")
        if len(set(names)) < len(names):
            twice = max(names, key=names.count)
            raise IntegrationError(f'It has two columns called "{twice}". Rename one with AS.')
        return _View(relation, tuple(Field(name, Form.TYPED, type) for name, type in columns), key, caseless)

    def _missing(self, table: TableName) -> Table:
        hint = suggest(table.name, self._scanner.tables(table.schema))
        raise IntegrationError(f"There is no such table in {self._scanner.address}.{hint}")

    def _cursor(self, name: str) -> Field:
        fields = {field.name: field for field in self._seen().fields}
        alike = (
            [name] if name in fields else [each for each in fields if plain_name(each) == plain_name(name)]
        )
        if len(alike) != 1:
            where = self._section.where("cursor")
            raise IntegrationError(f'{where}: {self._name} has no column "{name}".{suggest(name, fields)}')
        return fields[alike[0]]

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except IntegrationError as error:
            raise IntegrationError(f"Cannot read {self._name}. {error}", temporary=error.temporary) from None


def _raced(table: str) -> IntegrationError:
    message = f"{table} was rewritten while it was read, so rows may have been missed. Run it again."
    return IntegrationError(message, temporary=True)


def _without_terminator(query: str) -> str:
    """Drops the semicolons that only comments follow, so that the query can stand in brackets."""
    end = None
    for token in _TOKENS.finditer(query):
        if token[0] == ";":
            end = token.start() if end is None else end
        elif not token["comment"]:
            end = None
    return query[:end].rstrip("; \t\r\n")


def _key(table: Table) -> tuple[str, ...]:
    """The primary key, or else a unique key that no NULL can slip through."""
    sound = (
        unique.columns
        for unique in table.uniques
        if unique.whole and not any(table.columns[name].nullable for name in unique.columns)
    )
    return table.primary_key or next(sound, ())


def _piece(fields: tuple[Field, ...], rows: pa.Table) -> Piece:
    if rows.nbytes > MAX_RECORD_BYTES:
        sizes = zip(
            *(pc.binary_length(column).fill_null(0).to_pylist() for column in rows.columns), strict=True
        )
        if max(map(sum, sizes)) > MAX_RECORD_BYTES:
            raise IntegrationError(f"A row is over {MAX_RECORD_BYTES >> 20} MiB, the limit for a record.")
    unreadable: dict[int, Unreadable] = {}
    texts = {
        field.name: _decoded(field.name, column, unreadable)
        for field, column in zip(fields, rows.columns, strict=True)
    }
    return Piece(fields, pa.table(texts), unreadable=unreadable or None)


def _decoded(name: str, column: pa.ChunkedArray, unreadable: dict[int, Unreadable]) -> pa.ChunkedArray:
    """SQLite stores any bytes as text."""
    with suppress(pa.ArrowInvalid):
        return column.cast(pa.string())
    texts = []
    for position, data in enumerate(column.to_pylist()):
        texts.append(text := None if data is None else data.decode(errors="backslashreplace"))
        if text is not None and text.encode() != data:
            reason = "is not UTF-8 text"
            unreadable.setdefault(position, Unreadable(reason, f"{name} {quote(text)} {reason}.", text))
    return pa.chunked_array([texts], pa.string())
