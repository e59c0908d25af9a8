"""Pieces of SQL for many values at once, the same to use on SQLite and on PostgreSQL."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING

import msgspec

if TYPE_CHECKING:
    from redrive.ledger.database import Database


def marks(values: Sized) -> str:
    return ", ".join("?" * len(values))


def listed(ids: Iterable[int]) -> str:
    """Written out, because there is no limit on their number as there is on parameters."""
    return ", ".join(map(str, map(int, ids))) or "null"


def gathered(database: Database, column: str) -> str:
    """An aggregate for `numbers_in`. One long text crosses into Python far faster than its rows would."""
    return f"group_concat({column})" if database.is_sqlite else f"string_agg({column}::text, ',')"


def packed(database: Database, columns: str) -> str:
    """Those columns as one JSON array. Rows that are alike then have one text, which is decoded once."""
    return f"json_array({columns})" if database.is_sqlite else f"json_build_array({columns})::text"


def numbers_in(text: str | None) -> list[int]:
    return msgspec.json.decode(f"[{text or ''}]", type=list[int])
