"""How a changed row is saved in a snapshot, and found there again."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from redrive.engine.sync.sides import Side
from redrive.ledger.ledger import Ledger
from redrive.ledger.pairings import OPPOSITE, Pairings
from redrive.model.errors import UsageError
from redrive.model.source import DELETIONS, Piece
from redrive.model.target import Operation
from redrive.model.types import Field, Form

FROM, CHANGE = Field("_from", Form.TYPED), Field("_change", Form.TYPED)

Row = tuple[str, str | None]
"""A side, and an id there."""


class Label(NamedTuple):
    side: str
    """Where the change was made."""
    reading: int
    deletes: bool = False

    @classmethod
    def parse(cls, text: str | None) -> "Label":
        kind, side, reading = str(text).split()
        return cls(side, int(reading), kind == DELETIONS)

    def __str__(self) -> str:
        return f"{DELETIONS if self.deletes else 'rows'} {self.side} {self.reading}"


@dataclass(frozen=True, eq=False)
class Tables:
    """An object's two sides."""

    object: str
    sides: dict[str, Side]
    scope: Callable[[Ledger], str]
    """Gives what its pairs are remembered under."""

    def facing(self, side: str) -> tuple[Side, Side]:
        return self.sides[side], self.sides[OPPOSITE[side]]

    def pairings(self, ledger: Ledger, side: str) -> Pairings:
        return Pairings(ledger, self.scope(ledger), side)


def as_piece(label: Label, changes: list[Operation], *rows: tuple[Side, pa.Table]) -> Piece:
    """The sides' columns may differ in type, so each is saved under its side's name: `source.email`."""
    columns = {FROM: pa.repeat(label.side, len(changes)), CHANGE: pa.array(changes, pa.string())}
    for side, texts in rows:
        for column in side.read_columns:
            if column.name in texts.column_names:
                columns[Field(f"{side.name}.{column.name}", Form.TYPED, column.type)] = texts[column.name]
    values = pa.table(list(columns.values()), names=[field.name for field in columns])
    return Piece(tuple(columns), values, label=str(label))


def require_own_fields(record: str, captured: Mapping[str, str | None], edited: Iterable[str]) -> None:
    """Refuse an edit to a field of the other side, which the record never writes."""
    side = str(captured[FROM.name])
    for name in edited:
        if name.startswith(f"{OPPOSITE[side]}."):
            raise UsageError(
                f"{record} is the {side}'s record, so a value for {name} would have no effect. "
                f'Edit a field that starts with "{side}.", or the {OPPOSITE[side]}\'s record.'
            )


def texts_of(side: Side, saved: pa.Table) -> pa.Table:
    """That side's columns, under their own names."""
    names = {f"{side.name}.{name}": name for name in side.read_names}
    present = [name for name in names if name in saved.column_names]
    return saved.select(present).rename_columns([names[name] for name in present])
