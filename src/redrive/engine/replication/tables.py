"""A replication's objects: those that its file lists, or else all of its source's tables."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from redrive.connectors.sql.connection import SqlConnection
from redrive.connectors.sql.table import spelled, table_name
from redrive.definitions.integration import Definition
from redrive.definitions.reading import Reading
from redrive.definitions.replication import ObjectSettings, Replication
from redrive.definitions.section import Section
from redrive.engine.connections import Connections
from redrive.engine.plans.route import Route, Routes
from redrive.engine.replication.feed import Feed
from redrive.engine.replication.replica import Replica
from redrive.engine.replication.route import TableRoute
from redrive.model.errors import IntegrationError
from redrive.model.source import tracking_of


def routes(definition: Definition, connections: Connections) -> Routes:
    settings, file = definition.settings, definition.section
    assert isinstance(settings, Replication)
    if settings.objects is None:
        return _AllTables(file, settings, connections)
    if settings.exclude:
        raise file.error('"exclude" narrows down all tables, so it cannot go with "objects".', "exclude")
    listed: dict[str, TableRoute] = {}
    for index, given in enumerate(settings.objects):
        entry = replace(file, values=given, path=("objects", index))
        route = _route(file, settings, entry, connections)
        if listed.setdefault(route.object, route) is not route:
            raise entry.error(f'two objects are called "{route.object}". Give each its own "target_table".')
    _require_own_tables(listed.values(), file)
    return Routes(listed.values())


def _require_own_tables(routes: Iterable[TableRoute], file: Section) -> None:
    """In one table, each object would overwrite and delete the other's rows. A database may ignore case."""
    owners: dict[str, TableRoute] = {}
    for route in routes:
        table = str(table_name(route.replica.table, file))
        if (first := owners.setdefault(table.lower(), route)) is not route:
            raise file.error(
                f'"{first.object}" and "{route.object}" would share the table {table}. '
                'Give each its own "target_table" under "objects".',
                "target",
            )


class _AllTables(Routes):
    def __init__(self, file: Section, settings: Replication, connections: Connections) -> None:
        super().__init__(())
        self._file = file
        self._settings = settings
        self._connections = connections
        self._source = connections.of(file.at("source"))
        connections.of(file.at("target"))

    def all(self) -> list[Route]:
        schema = self._settings.source.get("schema")
        tables = self._source.tables(None if schema is None else str(schema))
        if tables is None:
            raise self._file.error(
                'this source has no tables, so list what to read under "objects".', "source"
            )
        names = [table_name(table, self._file).name for table in tables]
        routes = [route for route in map(self.get, names) if isinstance(route, TableRoute)]
        if not routes:
            raise IntegrationError(f"{self._file.where('source')}: the source has no tables to replicate.")
        _require_own_tables(routes, self._file)
        return [*routes]

    def get(self, object: str) -> Route | None:
        if any(fnmatchcase(object, pattern) for pattern in self._settings.exclude):
            return None
        if object not in self._routes:
            entry = replace(self._file, values={"table": spelled(object)}, path=("source",))
            self._routes[object] = _route(self._file, self._settings, entry, self._connections)
        return self._routes[object]


def _route(file: Section, replication: Replication, entry: Section, connections: Connections) -> TableRoute:
    own, rest = entry.split(ObjectSettings.model_fields)
    settings = own.parse(ObjectSettings)
    reading, section = _with_defaults(rest, file.at("source")).split(Reading.model_fields)
    reading.parse(Reading)
    source = connections.source(section)
    if source.kind == "file":
        raise file.error(
            "a replication reads a database, an API or a tap. Load files by an import.", "source"
        )
    table = settings.target_table or spelled(settings.name or _default_name(section))
    place = {
        "connection": replication.target.connection,
        "table": _within(replication.target.schema_name, table),
    }
    target = replace(file.at("target"), values=place)
    if not isinstance(connections.of(target), SqlConnection):
        raise file.error("a replication's target must be a database.", "target")
    replica = Replica(entry, target, reading, settings.deletes or replication.deletes, connections)
    if "table" in section.values and tracking_of(source).identity == tracking_of(replica.contents).identity:
        raise file.error(f'{table} would be copied onto itself. Give it a "target_table".', "target")
    object = settings.name or table_name(table, entry).name
    return TableRoute(Feed(object, source, replica, settings.key))


def _with_defaults(entry: Section, shared: Section) -> Section:
    """An object's source: the keys of `source:`, and its own. Each keeps the line that it is written on."""
    values = {**shared.values, **entry.values}
    if (schema := values.pop("schema", None)) is not None and "table" in values:
        values["table"] = _within(str(schema), str(values["table"]))
    depth = len(shared.path)
    lines = {
        entry.path + path[depth:]: line for path, line in shared.lines.items() if path[:depth] == shared.path
    }
    return replace(entry, values=values, lines={**lines, **entry.lines})


def _within(schema: str | None, table: str) -> str:
    is_qualified = "." in table and not (table.count('"') == 2 and table[0] == table[-1] == '"')
    return table if is_qualified or not schema else f"{spelled(schema)}.{table}"


def _default_name(source: Section) -> str:
    values: Mapping[str, Any] = source.values
    if "table" in values:
        return table_name(str(values["table"]), source).name
    path = str(values.get("path") or "").partition("?")[0].strip("/")
    if name := values.get("stream") or path.rpartition("/")[2].partition(".")[0]:
        return str(name)
    raise source.error('this object needs a "name".')
