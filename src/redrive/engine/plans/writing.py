"""A target with its operation, key and mapping: the end of an import's task, or a flow's `write` step."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from redrive.definitions.section import Section
from redrive.definitions.writing import WriteSettings
from redrive.engine.connections import Connections
from redrive.engine.plans.plan import Cut, Plan, smallest_batch
from redrive.model.batch import Snapshot
from redrive.model.errors import IntegrationError, suggest
from redrive.model.target import Operation, Shape
from redrive.model.types import Column
from redrive.steps.digests import Digests
from redrive.steps.lookup import Lookup
from redrive.steps.mapping import Mapping, check_rules
from redrive.steps.matching import alike
from redrive.steps.proposal import propose_columns
from redrive.steps.rules import links_among
from redrive.steps.step import Step
from redrive.steps.versions import has_order
from redrive.steps.writer import Writer
from redrive.values.reader import Reader


class _Proposal(NamedTuple):
    snapshot: Snapshot
    rules: Section
    columns: list[Column]


class Writing:
    """Where methods take `rules`, they are `self.rules` with each lookup and relation bound."""

    def __init__(
        self,
        name: str,
        settings: WriteSettings,
        section: Section,
        connections: Connections,
        *,
        partial: bool = False,
    ) -> None:
        """`name` is the user's for this step, if there is one.

        With `partial`, a JSON key that a record lacks is not written. Otherwise it is written as NULL.
        """
        if settings.version is not None and settings.operation not in (Operation.UPDATE, Operation.UPSERT):
            message = f'"version" is for an update or an upsert, but the operation is {settings.operation}.'
            raise section.error(message, "version")
        self._name = name
        self._settings = settings
        self._section = section
        self.operation = settings.operation
        self.rules = section.at("mapping") if settings.mapping else section.absent("mapping")
        check_rules(self.rules)
        self.target = connections.target(section.at("target"))
        self._partial = partial and not self.target.publishes
        self.connection = settings.target.get("connection")
        self.lookups = {
            column: Lookup(self.rules.at(column, "lookup"), connections.target, self.connection)
            for column in links_among(self.rules, "lookup")
        }
        self._proposal: _Proposal | None = None

    @cached_property
    def shape(self) -> Shape | None:
        """None for a target that is yet to be created."""
        shape, creates = self.target.describe(), self.operation in (Operation.INSERT, Operation.UPSERT)
        if shape is None and not (creates and self.target.may_create):
            hint = ', or add "create: true" to the target' if creates else ""
            where = self._section.where("target")
            raise IntegrationError(f"{where}: {self.target.name} does not exist. Create it{hint}.")
        return shape

    def forget_shape(self) -> None:
        """For a table that another task or step may have created since it was looked for."""
        self.__dict__.pop("shape", None)

    def check(self) -> list[str]:
        self._version(self.shape)
        if self.shape:
            self.key(self.shape)
        elif not self.target.publishes:
            return [f"{self.target.name} does not exist yet. The first run will create it."]
        return []

    def refers_to(self, other: Writing) -> bool:
        """Whether one of its table's foreign keys points at the other's."""
        parents = self.shape.parents if self.shape else ()
        return self.connection == other.connection and other.target.name in parents

    def is_at(self, lookup: Lookup) -> bool:
        """Whether it writes the table in which a lookup looks."""
        place, table = lookup.place.values, str(self._settings.target.get("table")).casefold()
        return place["connection"] == self.connection and str(place.get("table", "")).casefold() == table

    def expected_shape(self, reader: Reader, rules: Section) -> Shape:
        """As it is, or as it would be created."""
        if self.shape:
            return self.shape
        # Proposing reads the whole snapshot, and a run needs it for its checks and again to create the table.
        last = self._proposal
        if not (last and last.snapshot is reader.snapshot and last.rules == rules):
            last = self._proposal = _Proposal(reader.snapshot, rules, propose_columns(rules, reader))
        columns = last.columns
        key = self._named_key(columns)
        columns = [replace(column, nullable=False) if column.name in key else column for column in columns]
        return Shape(tuple(columns), key, (key,) if key else ())

    def create(self, reader: Reader, rules: Section) -> None:
        self.forget_shape()
        if self.shape is None:
            proposal = self.expected_shape(reader, rules)
            self.target.create(proposal.columns, proposal.primary_key)
            self.forget_shape()

    def mapping(self, reader: Reader, rules: Section, shape: Shape) -> tuple[Mapping, tuple[str, ...]]:
        """With the key, unless that is a primary key which an insert leaves for the target to generate."""
        key, version = self.key(shape), self._version(shape)
        mapping = Mapping(
            f"{self._name}:mapping",
            rules,
            reader,
            shape,
            target=self.target.name,
            operation=self.operation,
            key=() if self.operation is Operation.INSERT and not self._settings.key else key,
            keep_on_null=self._keeps,
            partial=self._partial,
            version=version,
        )
        mapped = {column.name for column in mapping.columns}
        if version and version not in mapped and reader.fields:
            message = f'the version column "{version}" has no source. Give it one under mapping.'
            raise self._section.error(message, "version")
        return mapping, key if mapped.issuperset(key) else ()

    def plan(self, object: str, reader: Reader, rules: Section, returning: Iterable[str] = ()) -> Plan:
        mapping, key = self.mapping(reader, rules, shape := self.expected_shape(reader, rules))
        mapped = {column.name for column in mapping.columns}
        protected = self.target.publishes or any(mapped.issuperset(unique) for unique in shape.unique_keys)
        can_repeat = self.operation is Operation.INSERT and not (protected or self._name)
        digests = self._digests(mapping, key, [field.name for field in reader.fields] if can_repeat else [])
        writer = self._writer(mapping, key, digests, returning)
        steps: tuple[Step | Cut | Writer, ...] = (mapping, digests) if writer.digests else (mapping,)
        if self._partial and not self.target.takes_partial_rows:
            steps += (Cut(writer.starts),)
        steps += (writer,)
        notes = tuple(f"{object}: {note}" for note in (*mapping.notes, *shape.notes))
        reads = (*mapping.reads, *digests.row)
        return Plan(object, steps, reads, notes, smallest_batch=smallest_batch([self.target]))

    def key_plan(self, object: str, reader: Reader, rules: Section) -> Plan | None:
        if not self.shape:
            return None
        mapping, key = self.mapping(reader, rules, self.shape)
        if not key:
            return None
        keys = mapping.only([*key, mapping.version] if mapping.version else key)
        digests = self._digests(keys, key, ())
        return Plan(object, (keys, digests, self._writer(mapping, key, digests, ())), keys.reads)

    def key(self, shape: Shape) -> tuple[str, ...]:
        key = (self._settings.key if shape.open else self._named_key(shape.columns)) or shape.primary_key
        if not key and self.operation is not Operation.INSERT:
            message = f'{self.operation} needs "key", because {self.target.name} has no primary key.'
            raise self._section.error(message, "operation")
        return key

    @property
    def _keeps(self) -> bool:
        return self._settings.on_null == "keep" and self.operation is not Operation.INSERT

    def _named_key(self, columns: Iterable[Column]) -> tuple[str, ...]:
        columns = list(columns)
        return tuple(dict.fromkeys(self._column(given, columns, "key").name for given in self._settings.key))

    def _column(self, given: str, columns: Iterable[Column], setting: str) -> Column:
        named = {column.name: column for column in columns}
        if len(found := alike(given, named)) != 1:
            message = f'{self.target.name} has no column "{given}".{suggest(given, named)}'
            raise self._section.error(message, setting)
        return named[found[0]]

    def _version(self, shape: Shape | None) -> str | None:
        """Gives the target's name for the version column, or raises if it cannot serve as one."""
        if (given := self._settings.version) is None:
            return None
        if not self.target.compares_versions:
            raise self._section.error(
                f"{self.target.name} cannot compare a version and write in one step, as a table with "
                'transactions can. Remove "version".',
                "version",
            )
        if shape is None:
            return None
        column = self._column(given, shape.columns, "version")
        if column.name in self.key(shape):
            message = f'"{column.name}" is part of the key, so it cannot also be the version.'
        elif column.computed:
            message = f'"{column.name}" is computed by {self.target.name}, so no record can bring a version.'
        elif not has_order(column):
            message = f'"{column.name}" cannot be the version. Choose a column of numbers, times or text.'
        else:
            return column.name
        raise self._section.error(message, "version")

    def _digests(self, mapping: Mapping, key: tuple[str, ...], row: Iterable[str]) -> Digests:
        columns = tuple(column for column in mapping.columns if column.name in key)
        others = tuple(column.name for column in mapping.columns if column.name not in key)
        optional = others if self._keeps else ()
        return Digests(f"{self._name}:digests", mapping.name, columns, tuple(row), optional, mapping.version)

    def _writer(
        self, mapping: Mapping, key: tuple[str, ...], digests: Digests, returning: Iterable[str]
    ) -> Writer:
        return Writer(
            f"{self._name}:write",
            self.target,
            self.operation,
            mapping.columns,
            mapping.name,
            key,
            keep_on_null=self._keeps,
            returning=tuple(returning),
            digests=digests.name if digests.key or digests.row else None,
            version=mapping.version,
        )
