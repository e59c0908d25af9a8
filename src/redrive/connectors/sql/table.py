"""What a database's catalogue says about a table, in terms that all dialects share."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from redrive.definitions.section import Section
from redrive.model.types import Column

_CALLED = re.compile(r'([\w"]+)\(')
_ORDERLESS = {"now", "timezone", "CURRENT_TIMESTAMP", "gen_random_uuid", "uuid_generate_v4"}
"""The usual functions in a default that take no notice of other rows."""


def quoted(*names: str) -> str:
    """An identifier, qualified if there are several names."""
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


@dataclass(frozen=True)
class TableName:
    name: str
    schema: str | None = None

    @property
    def sql(self) -> str:
        return quoted(self.schema, self.name) if self.schema else quoted(self.name)

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


def table_name(text: str, settings: Section) -> TableName:
    """Reads `table` or `schema.table`. A name with a dot in it goes in double quotes."""
    part = r'("[^"\0]+"|[^.\0]+)'
    found = re.fullmatch(part, text) or re.fullmatch(rf"{part}\.{part}", text)
    if not found:
        raise settings.error(f'table "{text}" must be a name, or schema.name.', "table")
    names = [name[1:-1] if name[0] == name[-1] == '"' else name for name in found.groups()]
    return TableName(*reversed(names))


def spelled(name: str, schema: str | None = None) -> str:
    """What `table_name` reads as that table."""
    return ".".join(f'"{part}"' if "." in part else part for part in (schema, name) if part)


@dataclass(frozen=True)
class Storage:
    """How the database keeps and compares a column's values."""

    base: str
    """PostgreSQL's type without domain or size, SQLite's affinity, or MySQL's type without size."""
    collation: str | None = None
    counter: str | None = None
    """The sequence, auto-increment or row id that fills the column."""
    default: str | None = None
    fixed: bool = False
    """An insert may set it, but no update can."""
    counter_moves: bool = True
    """We may move its counter past the ids that we load."""
    rounds: bool = False
    """The database rounds a value that is too fine for it, which only trying each row reveals."""

    @property
    def may_count(self) -> bool:
        """A default's function may draw from a sequence, or look at the rows so far."""
        return bool(self.counter) or not _ORDERLESS.issuperset(_CALLED.findall(self.default or ""))


@dataclass(frozen=True)
class Unique:
    """A unique index or an exclusion constraint."""

    name: str
    columns: tuple[str, ...]
    whole: bool = True
    """No two rows share these columns. An index that is partial, or on expressions, promises less."""
    plain: bool = True
    """Rows clash exactly when `=` holds between these columns."""
    aliases: tuple[str, ...] = ()
    """Its names in the table's partitions."""


@dataclass(frozen=True)
class Check:
    name: str
    columns: tuple[str, ...]
    expression: str


@dataclass(frozen=True)
class ForeignKey:
    name: str
    columns: tuple[str, ...]
    parent: TableName
    parent_columns: tuple[str, ...]
    readable: bool = True
    """We may read all of the parent's rows."""
    plain: bool = True
    """A row has a parent exactly when `=` holds between these columns."""


@dataclass(frozen=True)
class Table:
    name: TableName
    columns: Mapping[str, Column]
    storage: Mapping[str, Storage]
    primary_key: tuple[str, ...] = ()
    uniques: tuple[Unique, ...] = ()
    checks: tuple[Check, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    view: bool = False
    reacts: bool = False
    """Triggers, rules or the like make a write do more, or less, than it says."""
    readable: bool = True
    transactional: bool = True
    notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def refers_to_itself(self) -> bool:
        return any(key.parent == self.name for key in self.foreign_keys)

    @property
    def predictable(self) -> bool:
        """Whether its declared constraints alone decide what a write does, so rows can be written as sets."""
        rounds = any(kept.rounds for kept in self.storage.values())
        return self.transactional and not (self.view or self.reacts or self.refers_to_itself or rounds)

    def is_unique(self, names: Iterable[str]) -> bool:
        names = set(names)
        return any(unique.plain and names.issuperset(unique.columns) for unique in self.uniques)

    def generates_ids(self, written: Collection[str]) -> bool:
        """If so, the order of inserts may show in the table."""
        filled = (name for name, column in self.columns.items() if not (column.computed or name in written))
        return any(self.storage[name].may_count for name in filled)

    @cached_property
    def slots(self) -> Mapping[str, str]:
        """Each column's name in rows on their way to the table. It needs no quotes."""
        return {name: f"c{index}" for index, name in enumerate(self.columns)}
