"""What a connector offers to be written to."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from redrive.model.errors import IntegrationError
from redrive.model.location import Location
from redrive.model.outcomes import Outcomes
from redrive.model.types import Column

if TYPE_CHECKING:
    import pyarrow as pa


class Operation(StrEnum):
    INSERT = "insert"
    UPDATE = "update"
    UPSERT = "upsert"
    DELETE = "delete"


@dataclass(frozen=True)
class Shape:
    """What a target takes."""

    columns: tuple[Column, ...] = ()
    primary_key: tuple[str, ...] = ()
    unique_keys: tuple[tuple[str, ...], ...] = ()
    """Every set of columns that no two rows may share, the primary key included."""
    parents: frozenset[str] = frozenset()
    """The names of the targets that its foreign keys point to."""
    open: bool = False
    """It has no columns of its own, and takes whatever is mapped."""
    wants: tuple[str, ...] = ()
    """Expressions to work out for each record, such as the parts of a URL. Each arrives in `Write.rows`
    as a further text column, named by the expression in braces: `{lower(email)}`."""
    notes: tuple[str, ...] = ()
    """What the run should tell the user about this target."""


def absence_of(column: str) -> str:
    """Names the column of `Write.rows` that says which rows lack this one. No source has such a name."""
    return f"\ufdd2{column}"


def absences(rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    """Gives, for each column that some of the rows lack, a boolean for each row."""
    mark = absence_of("")
    return {name.removeprefix(mark): rows[name] for name in rows.column_names if name.startswith(mark)}


@dataclass(frozen=True)
class Write:
    """One batch of converted rows. The result must equal that of writing them one at a time, in order."""

    id: str
    """Unique. Writing the same id again changes nothing, and gives the same outcomes."""
    operation: Operation
    columns: tuple[Column, ...]
    rows: pa.Table
    """A column for each of `columns`, in the Arrow type of its kind. Every value fits its type."""
    key: tuple[str, ...] = ()
    """No key value is NULL, unless the operation is insert."""
    keep_on_null: bool = False
    """An update leaves the stored value alone where the row has NULL."""
    returning: tuple[str, ...] = ()
    """Columns of the stored rows to give back as the output, in canonical text."""
    cut: Callable[[Sequence[int]], int | None] = lambda failed: None
    """Given the positions that fail, in order: how many rows to keep, or None for all of them.
    The rows past that many must be left unwritten, and reported as `SKIPPED`.
    It need be asked only once a row has failed."""
    record_id: Callable[[int], str] = str
    """For a position, a text that is the same whenever that record is sent, and unlike any other's."""
    memos: Mapping[int, str] = field(default_factory=dict)
    """By position, the last `Outcome.memo` that the record was given."""
    log: Callable[[Any], None] = lambda entry: None
    """Stores a JSON value durably before it returns, for what a target cannot keep in its own receipts."""
    version: str | None = None
    """A column that is never NULL. A row is `SUPERSEDED` if the stored row has a higher value there."""
    respelled: tuple[str, ...] = ()
    """Columns of the key that an update sets too, since an equal key may be spelled in another way."""
    order: Sequence[int] | None = None
    """The positions in the order in which to write them. Only a target that has `precedences` gets one."""

    @property
    def absent(self) -> dict[str, pa.ChunkedArray]:
        """For each column that some rows lack, a boolean for each row. Their value in `rows` is NULL.

        An update leaves the stored value alone there, and an insert gives the column its default.
        """
        return absences(self.rows)


@dataclass(frozen=True)
class Precedence:
    """What a row has to do with the other rows of its table, in marks of the target's own choosing."""

    needs: frozenset[Hashable] = frozenset()
    meets: frozenset[Hashable] = frozenset()
    """The needs of other rows that writing this one helps to meet."""
    key: Hashable | None = None


class Target(ABC):
    """A table, file or endpoint. Record errors are returned; integration-level errors are raised."""

    name: str
    """How messages call it, and how `Shape.parents` does: `public.orders`."""

    may_create: bool = False
    """Whether the definition lets `create` be called when `describe` finds nothing."""

    publishes: bool = False
    """Whether writes take effect only together, at `finish`."""

    takes_partial_rows: bool = False
    """Whether it heeds `Write.absent`. If not, rows that lack different columns come in different writes."""

    compares_versions: bool = False
    """Whether it heeds `Write.version`, even while others write. It is asked after `describe`."""

    @abstractmethod
    def identity(self) -> str:
        """Free of secrets, and the same whenever the same receipts are reached."""

    @abstractmethod
    def describe(self) -> Shape | None:
        """None if it does not exist yet."""

    @abstractmethod
    def write(self, write: Write) -> Outcomes:
        """Raises InDoubtError if rows may have landed, and IntegrationError if none did."""

    @abstractmethod
    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        """The outcomes of a write that was cut off, or None if it did not land and now never can.

        Raises IntegrationError if that cannot be known.
        """

    def location(self) -> Location:
        """Says where its rows are, so that the records of steps which share them can supersede each other."""
        return Location(frozenset([self.identity()]), (self.name,))

    def create(self, columns: Sequence[Column], key: Sequence[str]) -> None:
        """Makes it exist, with columns that hold every value of the given types unchanged."""
        raise IntegrationError(f"{self.name} cannot be created.")

    def extend(self, columns: Sequence[Column], unique: Sequence[str] = ()) -> None:
        """Adds columns, which are NULL in the rows that it has, and then a unique index on `unique`."""
        raise IntegrationError(f"{self.name} cannot be given new columns.")

    def find(self, match: pa.Table, returning: Sequence[str]) -> pa.Table:
        """For each stored row that equals a row of `match`: that row's position, then `returning`.

        `match` has converted values under the target's column names. The result has an int64 column
        first, and then canonical text.
        """
        raise IntegrationError(f"{self.name} cannot be looked up in.")

    def precedences(self, operation: Operation, rows: pa.Table, key: Sequence[str]) -> list[Precedence]:
        """Say which of these `early` rows wait for which, so that one more write can take them all.

        With an empty answer they go round in their own order until none gets any further.
        """
        return []

    def finish(self, replay: bool) -> None:  # noqa: B027
        """Called after an object's last write, unless the run was stopped."""

    def forget(self, write_ids: Sequence[str]) -> None:  # noqa: B027
        """Drops the receipts of writes whose outcomes the ledger now holds."""

    def latest_turn(self, series: str, strays: Sequence[str]) -> int | None:
        """The turn of the latest write of a series (see `write_ids`), 0 for none, or None if it cannot tell.

        Those of the writes `strays` that have not landed now never can. It is asked after a restore.
        """
        return None
