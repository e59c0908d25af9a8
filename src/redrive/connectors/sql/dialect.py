"""What sets one database apart from the others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from redrive.connectors.sql import creation
from redrive.connectors.sql.footprints import Catalogue
from redrive.connectors.sql.integrity import Integrity
from redrive.connectors.sql.session import Session
from redrive.connectors.sql.table import Table, TableName
from redrive.connectors.sql.writer import Writer
from redrive.model.types import Column

S = TypeVar("S", bound=Session)


@dataclass(frozen=True)
class Dialect(Generic[S]):
    """Each function is called inside a transaction."""

    read_table: Callable[[S, TableName], Table | None]
    create_table: Callable[[S, TableName, Sequence[Column], Sequence[str]], None]
    add_column: Callable[[S, TableName, Column], None]
    may_keep: Callable[[S, TableName], bool]
    """Whether we may read and write a table of our own under this name, creating it if need be."""
    writer: Callable[[S, Table], Writer]
    integrity: Integrity[S]
    catalogue: Callable[[S], Catalogue[S]]
    unique_index: Callable[[TableName, Sequence[str]], str] = creation.unique_index
    long_text: str = "text"
    table_options: str = ""
    unless_present: str = "on conflict do nothing"
    """Ends an INSERT into a table keyed by `id`, so that a second waits for the first and does nothing."""
    lacks_schema: Callable[[S, str], bool] = lambda session, schema: False
