"""An import's tasks, bound to their sources and targets, and compiled to plans."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath

from redrive.definitions.integration import Definition, Task
from redrive.definitions.reading import Reading
from redrive.definitions.section import Section
from redrive.engine.connections import Connections
from redrive.engine.plan import Plan
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError, suggest
from redrive.model.target import Operation, Shape
from redrive.model.types import Column, plain_name
from redrive.steps.digests import Digests
from redrive.steps.filter import Filter, check_filter
from redrive.steps.mapping import Mapping, check_rules, propose_columns
from redrive.steps.step import Step
from redrive.steps.writer import Writer
from redrive.values.reader import Reader


class Route:
    """The way of one object's records from a source to a target. Making one opens no connection."""

    def __init__(self, task: Task, section: Section, connections: Connections, allow_repeats: bool) -> None:
        self._task = task
        self._section = section
        self._reading, source = section.at("source").split(Reading.model_fields)
        self._reading.parse(Reading)
        self._rules = (
            section.at("mapping")
            if task.mapping
            else replace(section, values={}, path=(*section.path, "mapping"))
        )
        check_rules(self._rules)
        if task.where is not None:
            check_filter(section, "where")
        self.object = task.name or _default_name(task, section)
        self.operation = task.operation
        self.allows_repeats = task.repeats == "allow" if task.repeats else allow_repeats
        self.source = connections.source(source)
        self.target = connections.target(section.at("target"))

    @cached_property
    def shape(self) -> Shape | None:
        """None for a target that is yet to be created."""
        shape = self.target.describe()
        if shape is None and not (self.target.may_create and self.operation in _CREATING):
            hint = ', or add "create: true" to the target' if self.operation in _CREATING else ""
            raise IntegrationError(
                f"{self._section.where('target')}: {self.target.name} does not exist. Create it{hint}."
            )
        return shape

    def check(self) -> None:
        """Raises what can be known without reading the source."""
        if self.shape:
            self._key(self.shape)

    def plan(self, snapshot: Snapshot) -> Plan:
        """Raises for all that would stop delivery, and changes nothing: a missing target is imagined."""
        reader = Reader(snapshot, self._reading)
        mapping, key = self._mapping(reader, shape := self.shape or self._proposal(reader))
        mapped = {column.name for column in mapping.columns}
        protected = any(mapped.issuperset(unique) for unique in shape.unique_keys)
        can_repeat = self.operation is Operation.INSERT and not (protected or self.target.publishes)
        digests = self._digests(mapping, key, [field.name for field in snapshot.fields] if can_repeat else [])
        steps: list[Step] = [mapping, digests] if digests.key or digests.row else [mapping]
        reads = [*mapping.reads, *digests.row]
        if self._task.where is not None:
            steps.insert(0, where := Filter(":where", self._section, "where", reader))
            reads += where.reads
        notes = tuple(f"{self.object}: {note}" for note in (*mapping.notes, *shape.notes))
        return Plan(self.object, (*steps, self._writer(mapping, key, digests in steps)), tuple(reads), notes)

    def key_plan(self, snapshot: Snapshot) -> Plan | None:
        """Works out keys alone, so that a record is known by its key even while another column is bad."""
        if not self.shape:
            return None
        mapping, key = self._mapping(Reader(snapshot, self._reading), self.shape)
        if not key:
            return None
        keys = mapping.only(key)
        steps = (keys, self._digests(keys, key, ()), self._writer(mapping, key, digested=True))
        return Plan(self.object, steps, keys.reads)

    def create_target(self, snapshot: Snapshot) -> bool:
        """Whether it was missing, in which case earlier plans are out of date."""
        if self.shape:
            return False
        del self.shape
        if self.shape is None:  # Another task may have created the same table since it was looked at.
            proposal = self._proposal(Reader(snapshot, self._reading))
            self.target.create(proposal.columns, proposal.primary_key)
            del self.shape
        return True

    def _proposal(self, reader: Reader) -> Shape:
        columns = propose_columns(self._rules, reader)
        key = self._named_key(columns)
        columns = [replace(column, nullable=False) if column.name in key else column for column in columns]
        return Shape(tuple(columns), key, (key,) if key else ())

    def _mapping(self, reader: Reader, shape: Shape) -> tuple[Mapping, tuple[str, ...]]:
        key = self._key(shape)
        # An insert may leave its primary key for the target to generate.
        optional = self.operation is Operation.INSERT and not self._task.key
        mapping = Mapping(
            *(":mapping", self._rules, reader, shape),
            target=self.target.name,
            operation=self.operation,
            key=() if optional else key,
            keep_on_null=self._task.on_null == "keep",
        )
        return mapping, key if {column.name for column in mapping.columns}.issuperset(key) else ()

    def _key(self, shape: Shape) -> tuple[str, ...]:
        key = (self._task.key if shape.open else self._named_key(shape.columns)) or shape.primary_key
        if not key and self.operation is not Operation.INSERT:
            message = f'{self.operation} needs "key", because {self.target.name} has no primary key.'
            raise self._section.error(message, "operation")
        return key

    def _named_key(self, columns: Iterable[Column]) -> tuple[str, ...]:
        names = [column.name for column in columns]
        key = []
        for given in self._task.key:
            alike = (
                [given]
                if given in names
                else [name for name in names if plain_name(name) == plain_name(given)]
            )
            if len(alike) != 1:
                raise self._section.error(
                    f'{self.target.name} has no column "{given}".{suggest(given, names)}', "key"
                )
            key += alike
        return tuple(dict.fromkeys(key))

    def _digests(self, mapping: Mapping, key: tuple[str, ...], row: Iterable[str]) -> Digests:
        columns = tuple(column for column in mapping.columns if column.name in key)
        others = tuple(column.name for column in mapping.columns if column.name not in key)
        keeps = self._task.on_null == "keep" and self.operation is not Operation.INSERT
        return Digests(":digests", mapping.name, columns, tuple(row), others if keeps else ())

    def _writer(self, mapping: Mapping, key: tuple[str, ...], digested: bool) -> Writer:
        return Writer(
            *(":write", self.target, self.operation, mapping.columns, mapping.name, key),
            keep_on_null=self._task.on_null == "keep",
            digests=":digests" if digested else None,
        )


_CREATING = (Operation.INSERT, Operation.UPSERT)


def routes_of(definition: Definition, connections: Connections) -> dict[str, Route]:
    """By object, in the order of the file."""
    routes: dict[str, Route] = {}
    for index, task in enumerate(definition.settings.tasks):
        section = definition.section.at("tasks", index)
        route = Route(task, section, connections, definition.settings.repeats == "allow")
        if routes.setdefault(route.object, route) is not route:
            raise section.error(f'two tasks are called "{route.object}". Give each its own "name".', "name")
    return routes


def _default_name(task: Task, section: Section) -> str:
    if table := task.target.get("table"):
        return str(table).rpartition(".")[2]
    place = PurePath(str(task.target.get("file") or task.target.get("path") or ""))
    if name := next(
        filter(None, (part.partition("{")[0].partition(".")[0].strip("/-_") for part in place.parts[::-1])),
        "",
    ):
        return name
    raise section.error('this task needs a "name".')
