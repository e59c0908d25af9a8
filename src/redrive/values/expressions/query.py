"""Runs a planned term on records whose operands have the same types."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from redrive.model.types import Kind
from redrive.values import documents
from redrive.values.converted import whole
from redrive.values.expressions.database import ExpressionError, complaint
from redrive.values.expressions.operands import value_type
from redrive.values.expressions.terms import Term
from redrive.values.text import canonical_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def run(
    database: DuckDBPyConnection, term: Term, table: pa.Table, columns: Mapping[str, str]
) -> tuple[pa.Array, Kind, pa.Array]:
    """The canonical text of the results, their kind, and a mask of the rows on which the term failed.

    `columns` has the SQL that makes each of the term's inputs out of the table. Raises ExpressionError.
    """
    import duckdb

    try:
        # Steps that share the database may run on different threads.
        with database.cursor() as cursor:
            rows = cursor.from_arrow(table).project(", ".join(f"{sql} as {n}" for n, sql in columns.items()))
            type = value_type(str(rows.project(term.sql).types[0]))
            sql = f"cast({term.sql} as varchar)" if type.kind is Kind.OTHER else term.sql
            # TRY gives NULL for an error. The struct tells that from a result of NULL.
            results = whole(rows.project(f"try(struct_pack(result := {sql}))").to_arrow_table().column(0))
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise ExpressionError(complaint(error)) from None
    (array,) = results.flatten()
    if pa.types.is_nested(array.type):
        found = [
            None if each is None else documents.dump(documents.from_python(each))
            for each in array.to_pylist(maps_as_pydicts="strict")
        ]
        return pa.array(found, pa.string()), type.kind, results.is_null()
    return canonical_text(array, type), Kind.TEXT if type.kind is Kind.OTHER else type.kind, results.is_null()
