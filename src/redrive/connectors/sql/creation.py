"""The statement that creates a table."""

import hashlib
from collections.abc import Callable, Sequence

from redrive.connectors.sql.table import TableName, listed, quoted
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import quote
from redrive.model.types import Column, ValueType


def check_names(
    table: TableName,
    columns: Sequence[Column],
    flaw: Callable[[str], str | None] = lambda name: None,
    fold: Callable[[str], object] = str,
) -> None:
    """Refuses names that the database would cut short, or take for one another."""
    for name in (table.name, *(column.name for column in columns)):
        if problem := flaw(name) if name and "\0" not in name else "is empty or holds a NUL character":
            raise IntegrationError(f"{table} cannot be created: the name {quote(name)} {problem}. Rename it.")
    seen: dict[object, str] = {}
    for column in columns:
        if (folded := fold(column.name)) in seen:
            raise IntegrationError(
                f"{table} cannot be created: the database takes {quote(seen[folded])} and "
                f"{quote(column.name)} for the same column. Rename one of them."
            )
        seen[folded] = column.name


def definition(columns: Sequence[Column], key: Sequence[str], declare: Callable[[Column], str]) -> str:
    """What follows the name in CREATE TABLE."""
    parts = [
        f"{quoted(column.name)} {declare(column)}"
        + ("" if column.nullable and column.name not in key else " not null")
        for column in columns
    ]
    if key:
        parts.append(f"primary key ({listed(key)})")
    return f"({', '.join(parts)})"


def unique_index(table: TableName, names: Sequence[str]) -> str:
    index = f"_redrive_{hashlib.sha256(repr((table.name, *names)).encode()).hexdigest()[:16]}"
    return f"create unique index {index} on {table.sql} ({listed(names)})"


def digits(decimal: ValueType) -> tuple[int | None, int]:
    """A precision and a scale within it. Only PostgreSQL takes a scale below 0 or above the precision."""
    scale = decimal.scale or 0
    return decimal.precision and max(decimal.precision - min(scale, 0), scale), max(scale, 0)


def sized(name: str, *sizes: int | None) -> str:
    """`numeric(12,2)`, or the bare name if the first size is not set."""
    return name if sizes[0] is None else f"{name}({','.join(str(size or 0) for size in sizes)})"
