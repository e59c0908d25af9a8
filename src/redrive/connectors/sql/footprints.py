"""Works out from a database's catalogue which tables a lookup or a write can reach.

The code of views, triggers and functions is not parsed. It is taken to use every table and function whose
name occurs in it, which can only overstate its reach. Code that builds statements, or that cannot be read,
reaches everything.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from redrive.connectors.sql.session import Session
from redrive.connectors.sql.table import Table, TableName
from redrive.model.footprint import Footprint, Reference
from redrive.model.target import Operation

S = TypeVar("S", bound=Session)

_CHANGES = re.compile(
    r"\b(insert|update|delete|merge|truncate|copy|refresh|create|alter|drop|replace(?!\s*\())\b",
    re.IGNORECASE,
)
_DYNAMIC = re.compile(r'\b(execute|prepare|\w+_to_xml\w*|ts_stat|ts_rewrite)\b|\bu&"', re.IGNORECASE)

Code = str | None
"""Statements as the catalogue has them. None stands for code that cannot be read."""


@dataclass(frozen=True)
class Relation:
    """A table, view or sequence. Tables that share rows, as partitions do, are one relation."""

    name: TableName
    is_view: bool = False
    is_sequence: bool = False
    is_remote: bool = False
    """Its rows are kept by another system, which may be any."""
    on_read: Sequence[Code] = ()
    """What runs when it is read: a view's query, or a row security policy."""
    on_write: Sequence[Code] = ()
    """What runs when it is written: triggers and rules."""
    expressions: Sequence[str] = ()
    """What a write evaluates that can reach a table only through a function, such as a check."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    parents: Sequence[TableName] = ()


class Child(NamedTuple):
    """A table with a foreign key to another."""

    name: TableName
    parent_columns: Sequence[str]
    cascades: bool


class Catalogue(ABC, Generic[S]):
    """What one dialect knows of how its objects are connected. It is used within one transaction."""

    def __init__(self, session: S) -> None:
        self.session = session

    @abstractmethod
    def systems(self, schema: str | None) -> frozenset[str]:
        """Return the names by which other connections know this database: see `Footprint.systems`."""

    @abstractmethod
    def default_schema(self) -> str | None:
        """Return the schema in which a table without one would be created."""

    @abstractmethod
    def relation(self, name: TableName) -> Relation:
        """Describe a relation that the catalogue has named."""

    @abstractmethod
    def children(self, name: TableName, changed: Collection[str] | None) -> Iterable[Child]:
        """List the tables that refer to this one. Those that refer to no `changed` column may be left out."""

    @abstractmethod
    def relations(self) -> Iterable[TableName]:
        """List all relations that users have made."""

    def advice(self, name: TableName) -> tuple[str, ...]:
        """Say which rights would show the code behind a table, if any are lacking."""
        return ()

    def routines(self) -> Iterable[tuple[str, Code]]:
        """List the name and the code of each function and procedure that may touch a table."""
        return ()


def trace(
    catalogue: Catalogue[S],
    name: TableName,
    table: Table | None,
    operation: Operation | None,
    columns: Collection[str],
    key: Collection[str],
) -> Footprint:
    """Trace a lookup, or a write of these columns. `table` is None if the table has yet to be created."""
    if table is None:
        planned = TableName(name.name, name.schema or catalogue.default_schema())
        nothing = frozenset[str]()
        uniques = frozenset([frozenset(key)] if key else ())
        return Footprint(
            catalogue.systems(name.schema), _id(planned), nothing, nothing, uniques=uniques, literal=True
        )
    tracer = _Tracer(catalogue)
    relation = tracer.relation(table.name)
    tracer.open(relation, writing=operation is not None)
    references, uniques = frozenset[Reference](), frozenset[frozenset[str]]()
    if operation:
        change = _Change(table, operation, set(columns), set(key))
        tracer.follow(relation, change)
        references = frozenset(
            Reference(_id(tracer.relation(each.parent).name), each.columns, each.parent_columns)
            for each in table.foreign_keys
            if change.fills(each.columns)
        )
        uniques = frozenset(
            frozenset(each.columns if each.plain else ())
            for each in table.uniques
            if change.contends(each.columns)
        )
    is_altered = operation and (table.reacts or any(each.rounds for each in table.storage.values()))
    return Footprint(
        None if tracer.is_remote else catalogue.systems(table.name.schema),
        _id(relation.name),
        frozenset(tracer.reads) if tracer.is_complete else None,
        frozenset(tracer.writes) if tracer.is_complete else None,
        references,
        uniques,
        literal=not (table.view or is_altered),
        notes=() if tracer.is_complete else catalogue.advice(table.name),
    )


def deletes_interact(catalogue: Catalogue[S], name: TableName) -> bool:
    """Tell whether what one row's delete cascades to could change the result of another's.

    That takes a table which a cascade changes, and which has triggers or is also reached by another key.
    """
    changed, reached = [name], Counter([name])
    for parent in changed:
        for child in catalogue.children(parent, None):
            reached[child.name] += 1
            if child.cascades and child.name not in changed:
                changed.append(child.name)
    return any(reached[each] > 1 or catalogue.relation(each).on_write for each in changed[1:])


@dataclass(frozen=True)
class _Change:
    """What a write does to the rows of its own table."""

    table: Table
    operation: Operation
    columns: set[str]
    key: set[str]

    @property
    def deletes(self) -> bool:
        return self.operation is Operation.DELETE

    @cached_property
    def updated(self) -> set[str]:
        """The columns that may change in a stored row."""
        if self.operation not in (Operation.UPDATE, Operation.UPSERT):
            return set()
        return (self.columns - self.key) | {
            name for name, each in self.table.columns.items() if each.computed
        }

    @cached_property
    def defaulted(self) -> set[str]:
        """The columns that the database may fill in a new row, where a record has no value for them."""
        if self.operation not in (Operation.INSERT, Operation.UPSERT):
            return set()
        given = self.key if self.operation is Operation.UPSERT else set()
        return {
            name for name, each in self.table.columns.items() if each.has_default or each.computed
        } - given

    def fills(self, columns: Iterable[str]) -> bool:
        """Tell whether a row may get a new value in any of these columns."""
        inserted = self.columns if self.operation in (Operation.INSERT, Operation.UPSERT) else set()
        return not (self.updated | inserted | self.defaulted).isdisjoint(columns)

    def contends(self, columns: Sequence[str]) -> bool:
        """Tell whether another write could change what happens in a unique index on these columns."""
        # A sequence never gives a value twice, but SQLite reuses the id of a deleted row.
        counters = {self.table.storage[name].counter for name in set(columns) - self.columns}
        return self.deletes or not columns or (self.fills(columns) and not counters - {None, "rowid"})


class _Tracer:
    """Follows a lookup or a write through the catalogue, and notes what it comes to."""

    def __init__(self, catalogue: Catalogue[S]) -> None:
        self.reads: set[str] = set()
        self.writes: set[str] = set()
        self.is_complete = True
        self.is_remote = False
        self._catalogue = catalogue
        self._known: dict[TableName, Relation] = {}
        self._seen: set[object] = set()

    def relation(self, name: TableName) -> Relation:
        if name not in self._known:
            self._known[name] = self._catalogue.relation(name)
        return self._known[name]

    def open(self, relation: Relation, writing: bool) -> None:
        """Run the code that any use of a relation runs, whichever rows it is about."""
        if relation.is_remote:
            self.is_remote, self.is_complete = True, False
        for code in relation.on_read:
            self._run(code, writing=writing and relation.is_view)
        if writing:
            for code in relation.on_write:
                self._run(code)
            self._evaluate(" ".join(relation.expressions))

    def follow(self, relation: Relation, change: _Change) -> None:
        """Note what a known change sets off: defaults, counters and the foreign keys that point here."""
        self._evaluate(" ".join(code for name, code in relation.defaults.items() if name in change.defaulted))
        if any(change.table.storage[name].counter for name in change.defaulted):
            self.writes.add(f"the counter of {_id(relation.name)}")
        if change.deletes or change.updated:
            self._cascade(change.table.name, None if change.deletes else change.updated)

    def _read(self, name: TableName) -> None:
        relation = self.relation(name)
        (self.writes if relation.is_sequence else self.reads).add(_id(relation.name))
        if self._is_new("read", relation.name):
            self.open(relation, writing=False)

    def _write(self, name: TableName) -> None:
        """Note a change of which nothing more is known."""
        relation = self.relation(name)
        self.writes.add(_id(relation.name))
        if self._is_new("write", relation.name):
            self.open(relation, writing=True)
            self._evaluate(" ".join(relation.defaults.values()))
            self.reads.update(_id(self.relation(parent).name) for parent in relation.parents)
            self._cascade(name, None)

    def _cascade(self, name: TableName, changed: set[str] | None) -> None:
        """`changed` is None where rows may be deleted."""
        folded = {each.casefold() for each in changed or ()}
        for child in self._catalogue.children(name, changed):
            if changed is None or not folded.isdisjoint(map(str.casefold, child.parent_columns)):
                self.reads.add(_id(self.relation(child.name).name))
                if child.cascades:
                    self._write(child.name)

    def _run(self, code: Code, writing: bool = False) -> None:
        if code is None or _DYNAMIC.search(code):
            self.is_complete = False
        elif self.is_complete:
            words, use = _words(code), self._write if writing or _CHANGES.search(code) else self._read
            for name, parts in self._relations:
                if parts <= words:
                    use(name)
            self._call(words)

    def _evaluate(self, expression: str) -> None:
        if "(" in expression:
            words = _words(expression)
            for name, parts in self._relations if "nextval" in words else ():
                if parts <= words and self.relation(name).is_sequence:
                    self._read(name)
            self._call(words)

    def _call(self, words: frozenset[str]) -> None:
        for parts, code in self._routines:
            if parts <= words and self._is_new("call", code):
                self._run(code)

    def _is_new(self, *visit: object) -> bool:
        is_new = visit not in self._seen
        self._seen.add(visit)
        return is_new

    @cached_property
    def _relations(self) -> list[tuple[TableName, frozenset[str]]]:
        return [(name, _words(name.name)) for name in self._catalogue.relations()]

    @cached_property
    def _routines(self) -> list[tuple[frozenset[str], Code]]:
        return [(_words(name), code) for name, code in self._catalogue.routines()]


def _words(text: str) -> frozenset[str]:
    """However a name is quoted or qualified, its words are among those of the code that uses it."""
    return frozenset(re.findall(r"\w+", text.casefold()))


def _id(name: TableName) -> str:
    return str(name).casefold()
