"""Refuses what would let an expression see more than its own record: the batch, files, or settings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from redrive.values.expressions.database import ExpressionError, complaint

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_ONE_RECORD = "An expression sees one record at a time."
_NOTHING_ELSE = "An expression sees nothing but its record."
_CONSTRUCTS = {
    "SUBQUERY": f"a subquery is not allowed. {_ONE_RECORD}",
    "WINDOW": f"a window function is not allowed. {_ONE_RECORD}",
    "STAR": "* is not allowed. Name a column.",
    "PARAMETER": "a parameter is not allowed.",
    "POSITIONAL_REFERENCE": "a column cannot be given by its position.",
    "DEFAULT": 'DEFAULT is not allowed. For a column of that name, write "default" in double quotes.',
}
_FUNCTIONS = re.compile(
    r"(__|pg_|has_|inet_|duckdb_|txid_|read_|current_(?!date$|local)).*|json_(de)?serialize_.*|json_execute.*"
    r"|getenv|getvariable|version|stats|vector_type|write_log|sleep_ms|setseed|(next|curr|set)val"
    r"|in_search_path|get_block_size|session_user|user|format_type|.*_description|parse_duckdb_log_message"
)


def check_construct(kind: str) -> None:
    """Takes the class of a node in DuckDB's syntax tree. Raises ExpressionError."""
    if kind in _CONSTRUCTS:
        raise ExpressionError(_CONSTRUCTS[kind])


def check_function(database: DuckDBPyConnection, tree: Mapping[str, Any], call: str) -> None:
    """Takes the node of a call, and its SQL with NULL for each argument. Raises ExpressionError."""
    import duckdb

    name = tree["function_name"].lower()
    if _FUNCTIONS.fullmatch(name):
        raise ExpressionError(f"{name}() is not allowed. {_NOTHING_ELSE}")
    if name in ("error", "assert_true"):
        raise ExpressionError(f"{name}() is not allowed, since it would stop the whole batch.")
    if tree["schema"] not in ("", "main") or tree["catalog"]:
        raise ExpressionError(f"write {name}({tree['schema']}) rather than {tree['schema']}.{name}().")
    if tree["is_operator"]:
        return
    try:
        database.sql(f"select 1 where ({call}) is null")
    except duckdb.CatalogException as error:
        hint = re.search(r' ?Did you mean "\w+"\?', str(error).replace("\n", " "))
        raise ExpressionError(f"there is no function {name}().{hint[0] if hint else ''}") from None
    except duckdb.Error as error:
        # Any other complaint may be about the stand-in arguments.
        if "table function" in str(error):
            raise ExpressionError(f"{name}() is not allowed. {_NOTHING_ELSE}") from None
        if re.search("contain aggregates|window|UNNEST", complaint(error)):
            raise ExpressionError(f"{name}() is not allowed. {_ONE_RECORD}") from None
