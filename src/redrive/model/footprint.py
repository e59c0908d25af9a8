"""What a lookup or a write can touch, as far as its target can prove."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from redrive.model.target import Operation, Target

Tables = frozenset[str] | None
"""Tables and sequences of one system, each under one name. None stands for all of them."""


@dataclass(frozen=True)
class Reference:
    """A foreign key that a write makes the database check."""

    table: str
    columns: tuple[str, ...]
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class Footprint:
    """What is not stated is not known, so the defaults say that everything in the system is touched."""

    systems: frozenset[str] | None
    """Names for the database or API. Two footprints with no name in common are in different systems.

    None stands for every system.
    """
    table: str | None = None
    """The table that is looked in or written."""
    reads: Tables = None
    """What is read on the way, through views, triggers and functions."""
    writes: Tables = None
    """What is changed on the way, through triggers, rules, cascades and sequences."""
    references: frozenset[Reference] = frozenset()
    uniques: frozenset[frozenset[str]] = frozenset()
    """The columns of each unique index in which a write may take or free a value.

    An index that does not compare its columns as the table does has no columns here.
    """
    literal: bool = False
    """The rows touched in `table` are exactly those that have the given values."""
    notes: tuple[str, ...] = ()
    """What the user could do to let more be proved."""


@runtime_checkable
class Traceable(Protocol):
    """A target whose catalogue tells what its lookups and writes touch."""

    def footprint(
        self, operation: Operation | None, columns: Collection[str], key: Collection[str]
    ) -> Footprint: ...


def footprint_of(
    target: Target,
    operation: Operation | None = None,
    columns: Collection[str] = (),
    key: Collection[str] = (),
) -> Footprint:
    """Return the footprint of a write of these columns, or without an operation that of a lookup."""
    if isinstance(target, Traceable):
        return target.footprint(operation, columns, key)
    return Footprint(frozenset([target.identity()]), writes=None if operation else frozenset())
