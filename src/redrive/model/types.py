"""The types of values, as sources declare them and targets require them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


class Kind(StrEnum):
    """Each kind has a canonical text, in which it is saved, and an Arrow type, in which targets get it."""

    TEXT = "text"  # string
    INTEGER = "integer"  # `-12`; int64, or uint64 when unsigned and 64 bits
    DECIMAL = "decimal"  # `-12.50`; decimal128 when precision is set and at most 38, else canonical text
    FLOAT = "float"  # `1.5`, `1e+20`, `NaN`, `Infinity`; float64
    BOOLEAN = "boolean"  # `true`, `false`; bool
    DATE = "date"  # `2031-08-05`; date32
    TIME = "time"  # `08:00:00.25`; time64[us]
    TIMESTAMP = "timestamp"  # A wall time: `2031-08-05 08:00:00.25`; timestamp[us]
    INSTANT = "instant"  # `2031-08-05 08:00:00.25+09:00`; timestamp[us, UTC]
    BYTES = "bytes"  # `\x00ff`; binary
    UUID = "uuid"  # Lower case, with hyphens; string
    JSON = "json"  # A JSON document; string
    ARRAY = "array"  # A JSON array; string
    OTHER = "other"  # The database's own text, which the database alone can judge; string


@dataclass(frozen=True)
class ValueType:
    kind: Kind
    bits: int = 64
    """Of an integer or a float."""
    unsigned: bool = False
    precision: int | None = None
    """The most digits in a decimal."""
    scale: int | None = None
    """The most digits after the point, in a decimal or in the seconds of a time."""
    length: int | None = None
    """The most characters in a text, or bytes in bytes."""
    labels: tuple[str, ...] = ()
    """The only texts that an enum takes."""
    item: ValueType | None = None
    """Of an array."""
    holds_nul: bool = True
    """Whether a text may hold the character U+0000."""
    native: str = ""
    """The database's own name for the type."""


TEXT = ValueType(Kind.TEXT)


class Form(StrEnum):
    """How to read a field's saved text."""

    CELL = "cell"
    """As a person or a program wrote it in a text file. `trim`, `nulls`, `decimal` and the rest apply."""
    SHEET = "sheet"
    """A workbook's cell: like CELL, but `#N/A` and the other error values fail the record, and a number
    cell is saved as `SHEET_NUMBER` plus its canonical text, which no decimal mark can make ambiguous."""
    JSON = "json"
    """One JSON value, as written: `"12"`, `12`, `{"a": 1}`. Null is NULL, and a missing key `ABSENT`."""
    TYPED = "typed"
    """The canonical text of the field's type."""


ABSENT = ""
"""The saved text of a JSON key that a record lacks. No JSON value is written so."""

SHEET_NUMBER = "\ufdd0"
"""A Unicode noncharacter: reserved for a program's own use, so never part of a cell's text."""


@dataclass(frozen=True)
class Field:
    """A column of a source. Every field is saved as text, so that a replay can read it another way."""

    name: str
    form: Form = Form.CELL
    type: ValueType = TEXT


@dataclass(frozen=True)
class Collation:
    """A target's own rule for which values of a column are the same key."""

    name: str
    """Keys can be compared only with those that were made under the same name."""
    keys: Callable[[pa.Array], pa.Array] = field(compare=False, repr=False)
    """Turns canonical texts into texts that are equal exactly where the values are. NULL stays NULL."""


@dataclass(frozen=True)
class Column:
    """A column of a target."""

    name: str
    type: ValueType = TEXT
    nullable: bool = True
    has_default: bool = False
    """The target fills it when a write leaves it out: a default, an identity or a row id."""
    computed: bool = False
    """It cannot be written."""
    ignores_case: bool = False
    """`a` and `A` are the same key."""
    ignores_padding: bool = False
    """`a` and `a ` are the same key."""
    only_ascii_case: bool = False
    """Though case is ignored, `é` and `É` are two keys."""
    collation: Collation | None = None
    """If it is set, it alone says which keys are the same, whatever the three flags above suggest."""


def plain_name(name: str) -> str:
    """A name without its case, spaces and punctuation, which is how columns are matched."""
    return "".join(filter(str.isalnum, name.casefold()))
