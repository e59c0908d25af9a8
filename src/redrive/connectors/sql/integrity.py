"""What a catalogue says of a row's identity: whether its id can return, and which rows depend on it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from redrive.connectors.sql.session import Session
from redrive.connectors.sql.table import Table, TableName

S = TypeVar("S", bound=Session)


class OnDelete(Enum):
    """What a foreign key does to a row whose parent is deleted."""

    REFUSE = auto()
    CASCADE = auto()
    UNLINK = auto()
    """`set null` or `set default`."""

    @classmethod
    def of(cls, rule: str) -> "OnDelete":
        """Read a rule as SQL spells it."""
        return {"CASCADE": cls.CASCADE, "SET NULL": cls.UNLINK, "SET DEFAULT": cls.UNLINK}.get(
            rule, cls.REFUSE
        )


@dataclass(frozen=True)
class Referrer:
    """A foreign key, as the table that it points to sees it."""

    table: TableName
    columns: tuple[str, ...]
    parent_columns: tuple[str, ...]
    on_delete: OnDelete
    readable: bool = True
    """We may read all rows of `table`."""


@dataclass(frozen=True)
class Counter:
    """A rising counter that fills a column. Each part is None where the user may not read it."""

    highest: int | None
    """The last value that it has given."""
    storage: str | None
    """Changes when it is restarted or made anew, and may change on other occasions."""


@dataclass(frozen=True)
class Integrity(Generic[S]):
    """Each function is called inside a transaction."""

    referrers: Callable[[S, Table], Iterable[Referrer]]
    never_repeats: Callable[[S, Table, str], bool]
    """Whether the column is filled with values that no row has had before, not even a deleted one."""
    counter: Callable[[S, Table, str], Counter | None]
    latest: str = ""
    """Ends a query, so that it sees all that has been committed since its transaction began."""
