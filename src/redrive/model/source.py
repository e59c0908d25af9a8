"""What a connector offers to be read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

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
    """A name means the same field in every piece. A field that a piece lacks is NULL there."""
    values: pa.Table
    """One string column for each field."""
    lines: pa.Array | None = None
    """int64: the line or row on which a person finds each record."""
    unreadable: dict[int, Unreadable] | None = None
    """By position in the piece, from 0."""
    file: SourceFile | None = None
    label: str | None = None
    """Sets apart the records of an object that need a plan of their own, such as `DELETIONS`."""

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
class Capture:
    """What a source may ask and tell while it is read."""

    wants: Callable[[SourceFile], bool] = lambda file: True
    """Ask before reading each file. The answer is no for one that was captured before."""
    note: Callable[[str], None] = lambda note: None
    """Adds a sentence to the run's notes."""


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
