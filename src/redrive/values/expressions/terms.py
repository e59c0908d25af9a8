"""The pieces of SQL that an expression is rewritten into, and what they need from the batch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa

from redrive.model.types import Kind, ValueType
from redrive.values.conversion import Values
from redrive.values.expressions.database import ExpressionError, complaint, literal
from redrive.values.expressions.operands import prepare, value_type
from redrive.values.expressions.syntax import Node
from redrive.values.notation import Notation

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

NULL = '"NULL"'
"""DuckDB's name for the type of a bare NULL."""


@dataclass(frozen=True)
class Input:
    """A column that is worked out and converted by us before the query runs."""

    name: str
    node: Node
    use: ValueType
    type: str
    """An SQL type to plan with. Each value brings its own."""
    guarded: bool
    """Only some records may get as far as using it, so its faults are raised from within the query."""

    @property
    def sql(self) -> str:
        # TRY cannot be combined with error(), so a fault is raised by dividing by zero.
        return f"(case when 1 // {self.name}_sound = 1 then {self.name} end)" if self.guarded else self.name


@dataclass(frozen=True)
class Term:
    sql: str
    type: str
    inputs: tuple[Input, ...] = ()

    @property
    def kind(self) -> Kind | None:
        """None for NULL."""
        return None if self.type == NULL else value_type(self.type).kind


def inputs_of(terms: Iterable[Term]) -> tuple[Input, ...]:
    return tuple(dict.fromkeys(each for term in terms for each in term.inputs))


def bind(database: DuckDBPyConnection, sql: str, parts: Iterable[Term]) -> Term:
    """The term for SQL made of these parts, with the type that DuckDB finds. Raises ExpressionError."""
    import duckdb

    inputs = inputs_of(parts)
    columns = "".join(f", null::{each.type} as {each.name}, 1 as {each.name}_sound" for each in inputs)
    try:
        with database.cursor() as cursor:
            return Term(sql, str(cursor.sql(f"select {sql} from (select 1{columns})").types[0]), inputs)
    except duckdb.Error as error:
        raise ExpressionError(complaint(error)) from None


@lru_cache(maxsize=1024)
def literal_as(string: Node, use: ValueType) -> Term | None:
    """A quoted string, converted by our rules. None if it cannot be."""
    operand = prepare(Values(pa.array([string.text]), notation=Notation().canonical()), use)
    if operand.converted.faults or use.kind in (Kind.ARRAY, Kind.BYTES):
        return None
    text = operand.converted.array.cast(pa.string())[0].as_py()
    return Term(f"cast({literal(text)} as {operand.types})", operand.types)


def align(terms: Sequence[Term]) -> list[Term]:
    """Gives decimals one scale. DuckDB rounds wide ones to find a common type, but not in a sum."""
    decimals = [term for term in terms if term.kind is Kind.DECIMAL]
    if len(decimals) < 2 or not inputs_of(decimals):
        return list(terms)
    by_type = {term.sql if term.inputs else term.type: term for term in decimals}
    zero = " + ".join(f"(case when false then {term.sql} else 0 end)" for term in by_type.values())
    return [replace(term, sql=f"({term.sql} + {zero})") if term in decimals else term for term in terms]
