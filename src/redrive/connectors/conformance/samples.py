"""The records with which every connector is tried."""

from collections.abc import Iterable, Mapping
from typing import Any

from redrive.model.types import TEXT, Column, Kind, ValueType

Row = Mapping[str, Any]

KEY = ("code",)
COLUMNS = (
    Column("code", TEXT, nullable=False),
    Column("label", TEXT),
    Column("quantity", ValueType(Kind.INTEGER)),
)


def row(code: str, label: str | None = "plain", quantity: int | None = 1) -> Row:
    return {"code": code, "label": label, "quantity": quantity}


def rows(codes: Iterable[str]) -> list[Row]:
    return [row(code) for code in codes]


AWKWARD = (
    row("a", 'a "quote", it\'s \\ and\na line', 9007199254740993),
    row("b", "crème 東京 🙂", -(2**63)),
    row("c", "00742", 0),
    row("d", "NULL", None),
    row("e", None, 2**63 - 1),
)
"""What careless quoting, a float, or a guess at a type would change."""


def as_text(found: Iterable[Row]) -> list[tuple[str | None, ...]]:
    """So that a system may hand a number back as its digits."""
    return [tuple(None if (v := each.get(c.name)) is None else str(v) for c in COLUMNS) for each in found]
