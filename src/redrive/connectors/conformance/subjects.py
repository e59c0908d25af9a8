"""What an author tells the suites about a connector. Tests of what it does not offer are skipped."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from redrive.connectors.conformance.samples import Row
from redrive.connectors.connection import Connector


@dataclass(frozen=True, kw_only=True)
class Subject:
    connector: Connector
    connection: Mapping[str, Any]
    """As under `connections:` in redrive.yaml."""
    settings: Mapping[str, Any]
    """As under a task's `source:` or `target:`, without `connection`."""


@dataclass(frozen=True, kw_only=True)
class SourceSubject(Subject):
    fill: Callable[[Sequence[Row]], object]
    """Puts these records in the empty source. They are in the order of their `code`."""
    ruin: Callable[[], object]
    """Makes it impossible to read to the end."""
    append_unreadable: Callable[[], object] | None = None
    """Adds, after the others, one record that cannot be split into fields."""


@dataclass(frozen=True, kw_only=True)
class TargetSubject(Subject):
    stored: Callable[[], Iterable[Row]]
    """All that the target holds, in any order, read without the connector."""
    operations: Collection[str] = ("insert",)
    refuses: Row | None = None
    """Values that make the target refuse a record, such as `{"quantity": -1}`."""
    finds: bool = False
    """It can be looked up in by `code`."""
    returns: bool = False
    """It gives back columns of what it wrote."""
    secrets: Collection[str] = ()
    """Those in the settings, which its name and identity must not show."""
