"""What a connector offers to be read."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from redrive.model.types import Field

if TYPE_CHECKING:
    import pyarrow as pa

PIECE_BYTES = 8 * 2**20
"""About how much text a piece holds. A piece is also the largest batch."""

MAX_RECORD_BYTES = 64 * 2**20
MAX_COLUMNS = 2_000
MAX_JSON_DEPTH = 100

DELETIONS = "deletions"
"""The label of records that stand for deleted rows. They are delivered after all others of their run."""


@dataclass(frozen=True)
class SourceFile:
    name: str
    """As expressions see it in `_file`, and as messages show it."""
    digest: str
    """Of its exact bytes."""


@dataclass(frozen=True)
class Unreadable:
    """A record that could not be split into fields. Its row in the piece holds what could be made out."""

    reason: str
    """A phrase that holds no record value: `has more cells than the header`."""
    message: str
    text: str


@dataclass(frozen=True)
class Piece:
    """Consecutive records. A source with no records yields one empty piece if it knows its fields."""

    fields: tuple[Field, ...]
    """A name means the same field in every piece. A field that a piece lacks is NULL there, or `ABSENT`."""
    values: pa.Table
    """One string column for each field."""
    lines: pa.Array | None = None
    """int64: the line or row on which a person finds each record."""
    unreadable: dict[int, Unreadable] | None = None
    """By position in the piece, from 0."""
    file: SourceFile | None = None
    label: str | None = None
    """Sets apart the records of an object that need a plan of their own, such as `DELETIONS`."""

    @classmethod
    def empty(cls, fields: Sequence[Field]) -> Piece:
        import pyarrow as pa

        return cls(tuple(fields), pa.table({field.name: pa.array([], pa.string()) for field in fields}))

    def take(self, positions: pa.Array) -> Piece:
        """Those records alone."""
        faults = self.unreadable or {}
        kept = enumerate(positions.to_pylist()) if faults else ()
        return replace(
            self,
            values=self.values.take(positions),
            lines=None if self.lines is None else self.lines.take(positions),
            unreadable={new: faults[old] for new, old in kept if old in faults},
        )


@dataclass(frozen=True)
class Writers:
    """Transactions that are open in a source, and whose rows a read does not see yet."""

    oldest: int | None = None
    """The lowest of their ids. The source gives out ids in rising order."""
    newest: int | None = None
    names: frozenset[str] = frozenset()
    """Tells them apart where some have no id yet."""


@dataclass(frozen=True)
class Horizon:
    """A time by the source's clock, such that a read sees every change that is stamped earlier."""

    instant: datetime
    offset: timedelta = timedelta()
    """Of the source's own zone, in which wall times may be stamped."""
    writers: Writers = Writers()


@dataclass(frozen=True)
class Capture:
    """What a source may ask and tell while it is read."""

    wants: Callable[[SourceFile], bool] = lambda file: True
    """Ask before reading each file. The answer is no for one that was captured before."""
    note: Callable[[str], None] = lambda note: None
    """Adds a sentence to the run's notes."""
    since: str | None = None
    """Records whose cursor is below this integer or ISO 8601 time may be left out, but no others.
    A source that keeps its own state gets its last bookmark instead."""
    horizon: Callable[[Horizon], None] | None = None
    """Where it is given, a source that has a clock tells it before the first piece."""
    bookmark: Callable[[str], None] = lambda state: None
    """Takes the state from which a later read can go on."""
    once: bool = False
    """Whether the records are inserted with no cursor, so that a row must not come in two of its forms."""
    incomplete: Callable[[], None] = lambda: None
    """Call it if the read may lack a row, as when rows moved meanwhile. Nothing is then deleted by it."""
    replaces: Callable[[int], None] = lambda stale: None
    """Call it if the source says that this read holds all its rows, with how many first records are stale."""


class Source(Protocol):
    @property
    def kind(self) -> str:
        """`file`, `sql`, `http`, …. A snapshot is replayed only while its object's source is of this kind."""

    @property
    def gathers(self) -> bool:
        """Whether it is a file mask, which reads each file once however long the file stays."""

    def check(self) -> None:
        """Raises IntegrationError if a read could not start now."""

    def read(self, capture: Capture) -> Iterator[Piece]:
        """All the records, in order and in flat memory. Raises IntegrationError rather than end early."""


@dataclass(frozen=True)
class Tracking:
    """How to tell what has changed in a source. One that can say so has this as its `tracking`."""

    identity: str = ""
    """Free of secrets, and the same for as long as the same records are meant."""
    cursor: str | None = None
    """The field that rises whenever a record changes."""
    overlap: timedelta | int | None = None
    keeps_state: bool = False
    tombstone: str | None = None
    """The field that has a value in a record which says that its row was deleted."""
    needs_since: bool = False
    """Whether a read with no `since` may give only recent records, as some APIs do."""

    @property
    def is_incremental(self) -> bool:
        return self.cursor is not None or self.keeps_state


def tracking_of(source: Source) -> Tracking:
    return getattr(source, "tracking", Tracking())


@runtime_checkable
class Keyed(Protocol):
    """A source that knows what tells its records apart."""

    def key(self) -> tuple[str, ...]:
        """Empty if nothing does."""


@runtime_checkable
class Tabular(Source, Keyed, Protocol):
    """A source with declared fields, which can be read more than once as of one moment."""

    def fields(self) -> tuple[Field, ...]: ...

    def is_empty(self) -> bool: ...

    def read(self, capture: Capture, names: Sequence[str] | None = None) -> Iterator[Piece]:
        """With `names`, those fields alone."""

    def frozen(self) -> AbstractContextManager[None]:
        """All reads in the block see the same records."""


@runtime_checkable
class Searchable(Protocol):
    """A database, which can look for rows by their values."""

    def read_among(self, names: Sequence[str], name: str, texts: Collection[str]) -> Iterator[Piece]:
        """Read these fields of the rows whose field `name` is one of the texts, and perhaps of others."""

    def ignores_case(self, name: str) -> bool:
        """Tell whether the field is known to take `a` and `A` for the same."""
