"""One task's or step's mapping: what it comes to, and changes to it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from redrive.definitions import document, rewriting
from redrive.definitions.integration import Definition
from redrive.definitions.rewriting import ABSENT
from redrive.engine.authoring import outline
from redrive.engine.authoring.outline import Placed
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.imports.tasks import TaskRoute
from redrive.engine.plans.route import Route, routes_of
from redrive.ledger.snapshots import Snapshot
from redrive.model.authoring import Columns, MappedColumn
from redrive.model.errors import DefinitionError, RedriveError, UsageError, suggest
from redrive.model.events import EVENT, EVENTS
from redrive.model.selection import LARGEST_NUMBER
from redrive.model.source import Capture
from redrive.model.target import Shape
from redrive.model.types import Column
from redrive.steps.matching import alike
from redrive.steps.rules import is_name


class _Header(Snapshot):
    """An object's fields and no records, so it costs nothing to plan for and settles nothing."""

    def remember(self, topic: str, decision: str) -> None:
        pass


def header(context: Context, name: str, route: Route) -> Snapshot:
    """With the fields that were last captured, or else those of a local file, or else none."""
    known = _Header(context.ledger, name, LARGEST_NUMBER, route.object, "", ()).with_known_fields()
    if known.fields or not (isinstance(route, TaskRoute) and route.reads_local_files):
        return known
    return replace(known, fields=next((piece.fields for piece in route.source.read(Capture())), ()))


def describe(context: Context, name: str, part: str) -> Columns:
    definition = context.folder.definition(name)
    placed, errors = outline.find(definition, part), []
    fields: list[str] = []
    shape = None
    with Connections(context.folder, dry_run=True) as connections:
        try:
            fields = _fields(context, definition, placed, connections)
        except RedriveError as error:
            errors.append(str(error))
        try:
            if placed.rules[-1] == "mapping":
                shape = connections.target(definition.section.at(*placed.rules[:-1], "target")).describe()
        except RedriveError as error:
            errors.append(str(error))
    by_name = fields if placed.part.type == "task" else []
    named = [_named(each) if by_name else f"{EVENT}.{_named(each)}" for each in fields]
    columns = _columns(placed, definition, shape, by_name)
    problem = context.folder.secrets.redact(errors[0]) if errors else None
    return Columns(columns, named, bool(shape and not shape.open), problem)


def change(
    context: Context, name: str, part: str, rules: Mapping[str, str], reading: Mapping[str, str]
) -> str:
    """The definition's text with these rules and reading options. An empty one is taken out."""
    definition = context.folder.definition(name)
    placed, text, file = outline.find(definition, part), definition.text, definition.section.file
    old, options = placed.part.rules or {}, placed.part.reading or {}
    given = {column: rule.strip() for column, rule in rules.items() if column}
    if any(given.values()) and not old and _sends_only_what_is_mapped(placed):
        with Connections(context.folder, dry_run=True) as connections:
            everything = {each: _named(each) for each in _fields(context, definition, placed, connections)}
        given = everything | {column: rule for column, rule in given.items() if rule}
    for column, rule in sorted(given.items(), key=lambda each: not each[1]):
        key = _key_for(column, old) if placed.part.settings.keys() & _TABLES else column
        if rule != old.get(key, "").strip():
            text = rewriting.put(text, file, (*placed.rules, key), _value(column, rule))
    for option, value in reading.items():
        if option not in options:
            raise UsageError(f'{part} has no reading option "{option}".{suggest(option, options)}')
        if value.strip() != options[option].strip():
            text = rewriting.put(text, file, (*placed.path, "source", option), _value(option, value.strip()))
    return text


_TABLES = {"target table", "write target table"}


def _sends_only_what_is_mapped(placed: Placed) -> bool:
    """An API or a file gets every field while there is no mapping. A first rule must not drop the rest."""
    return placed.part.type == "task" and not placed.part.settings.keys() & _TABLES


def _fields(context: Context, definition: Definition, placed: Placed, connections: Connections) -> list[str]:
    route = routes_of(definition, connections).get(placed.part.name if placed.part.type == "task" else EVENTS)
    assert route
    return [field.name for field in header(context, definition.name, route).fields]


def _columns(
    placed: Placed, definition: Definition, shape: Shape | None, fields: list[str]
) -> list[MappedColumn]:
    rules, shape = placed.part.rules or {}, shape or Shape()
    given = definition.section.at(*placed.rules[:-1]).values.get("key") or shape.primary_key
    key = [str(each) for each in ([given] if isinstance(given, str) else given)]
    if rules and _sends_only_what_is_mapped(placed):
        fields = []
    known = [each for each in shape.columns if not each.computed]
    names = [each.name for each in known] or fields
    unknown = [*([] if known else fields), *(each for each in rules if not alike(each, names))]
    return [
        MappedColumn(
            column.name,
            (column.type.native or column.type.kind).lower() if column in known else "",
            required=not (column.nullable or column.has_default),
            key=bool(alike(column.name, key)),
            rule=rules.get(_key_for(column.name, rules, names), ""),
            field=next(map(_named, alike(column.name, fields)), None),
        )
        for column in (*known, *map(Column, unknown))
    ]


def _key_for(column: str, rules: Iterable[str], others: Iterable[str] = ()) -> str:
    """A rule may spell its column in another way, unless that is another column's name."""
    return next(iter(alike(column, set(rules) - (set(others) - {column}))), column)


def _named(field: str) -> str:
    """A file's header must not turn into a keyword or a secret's name."""
    return field if is_name(field) else '"{}"'.format(field.replace('"', '""').replace("${", "$${"))


def _value(name: str, typed: str) -> Any:
    """Text is an expression, but for YAML in brackets, such as a lookup."""
    if not typed.startswith(("{", "[")):
        return typed or ABSENT
    with suppress(DefinitionError):
        return document.parse(f"value: {typed}", name).values["value"]
    raise DefinitionError(f"{name}: what starts with a bracket must be YAML, such as {{constant: web}}.")
