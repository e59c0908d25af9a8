"""Decides whether two lookups or writes, made for different records, may happen in either order.

They may only where their footprints prove it, or where the records are about different rows of one table.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import pyarrow as pa

from redrive.model.footprint import Footprint, Reference, Tables
from redrive.model.target import Operation
from redrive.model.types import Column, Kind
from redrive.steps.digests import comparable

Key = frozenset[tuple[Column, str]]
"""Columns of a table, each with the expression that gives a record's value for it.

Records with different values are about different rows. The empty key tells no records apart.
"""

NO_KEY: Key = frozenset()

_COMPARED_BY_THE_DATABASE = (Kind.FLOAT, Kind.JSON, Kind.ARRAY, Kind.OTHER)


class _Unknown(Enum):
    VALUE = auto()
    """A value that may equal any other."""


Value = str | _Unknown | None
UNKNOWN = _Unknown.VALUE


@dataclass(frozen=True)
class Access:
    """A lookup or a write that is made for each record."""

    connection: str | None
    footprint: Footprint
    operation: Operation | None = None
    """None for a lookup."""
    key: Key = NO_KEY
    """What every row that it touches has."""
    mapping: Mapping[str, str] = field(default_factory=dict)
    """The expression for each column that it writes."""
    satisfied: frozenset[Reference] = frozenset()
    """The foreign keys whose parent row the record itself has found or written."""


def dependencies(one: Access, other: Access) -> set[Key]:
    """Return the keys by which two records must differ for the accesses to be independent.

    The set is empty if they always are, and holds `NO_KEY` if they never are.
    """
    if not share_a_system(one, other):
        return set()
    if reaches(one, other) or reaches(other, one):
        return {NO_KEY}
    keys = {*_foreign_keys(one, other), *_foreign_keys(other, one)}
    if share_a_table(one, other) and (one.operation or other.operation):
        key = one.key & other.key if one.footprint.literal and other.footprint.literal else NO_KEY
        # Rows with different keys can still compete for a value in another unique index.
        for index in one.footprint.uniques & other.footprint.uniques:
            key = frozenset(part for part in key if part[0].name in index)
        keys.add(key)
    return keys


def share_a_system(one: Access, other: Access) -> bool:
    """Tell whether two accesses may be to the same database or API, by whichever connections."""
    ours, theirs = one.footprint.systems, other.footprint.systems
    is_one_connection = one.connection is not None and one.connection == other.connection
    return is_one_connection or ours is None or theirs is None or not ours.isdisjoint(theirs)


def share_a_table(one: Access, other: Access) -> bool:
    return one.footprint.table is not None and one.footprint.table == other.footprint.table


def reaches(one: Access, other: Access) -> bool:
    """Tell whether what one access changes meets the other anywhere but in the tables that both name."""
    ours, theirs = one.footprint, other.footprint
    named = frozenset(filter(None, (theirs.table, *(each.table for each in theirs.references))))
    if any(_overlap(ours.writes, tables) for tables in (named, theirs.reads, theirs.writes)):
        return True
    return bool(one.operation and ours.table and _overlap(frozenset([ours.table]), theirs.reads))


def _overlap(one: Tables, other: Tables) -> bool:
    if one is None or other is None:
        return frozenset() not in (one, other)
    return not one.isdisjoint(other)


def _foreign_keys(child: Access, parent: Access) -> Iterator[Key]:
    """Yield a key for each foreign key of the child that a row added by the parent may come to satisfy.

    A parent that removes or changes a referenced value has the child's table among its `reads`.
    """
    if parent.operation not in (Operation.INSERT, Operation.UPSERT):
        return
    for reference in child.footprint.references - child.satisfied:
        if reference.table == parent.footprint.table:
            pairs = zip(reference.parent_columns, map(child.mapping.get, reference.columns), strict=False)
            wanted = set(pairs) if child.footprint.literal and parent.footprint.literal else set()
            yield frozenset(
                (column, source) for column, source in parent.key if (column.name, source) in wanted
            )


def key_values(values: pa.Array, column: Column) -> list[Value]:
    """Return a text for each value. Values with different texts are certain to differ in the column."""
    missing = UNKNOWN if column.has_default else None
    is_known = column.collation is not None or column.type.kind not in _COMPARED_BY_THE_DATABASE
    texts = comparable(values, column).to_pylist()
    return [missing if text is None else text if is_known else UNKNOWN for text in texts]


def joined(columns: Sequence[Sequence[Value]]) -> list[Value]:
    """Combine the values of a key's columns. A key with a NULL in it equals no other."""
    return [
        UNKNOWN if UNKNOWN in row else None if None in row else repr(row)
        for row in zip(*columns, strict=True)
    ]


def batch_starts(sought: Sequence[Value], touched: Sequence[Value]) -> list[int]:
    """Return the position of each record that seeks a key which an earlier one of its batch has touched."""
    starts, seen = [], set[Value]()
    for position, (wanted, own) in enumerate(zip(sought, touched, strict=True)):
        if seen and wanted is not None and (wanted is UNKNOWN or wanted in seen or UNKNOWN in seen):
            starts.append(position)
            seen.clear()
        if own is not None:
            seen.add(own)
    return starts
