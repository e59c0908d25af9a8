"""The DuckDB connection in which users' expressions run."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from redrive.model.errors import RedriveError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class ExpressionError(RedriveError):
    """An expression makes no sense. Whoever knows its file and line turns this into a DefinitionError."""


def complaint(error: Exception) -> str:
    """DuckDB's first sentence, without the rewritten SQL and the advice that follow it."""
    sentence = re.split(r"\n|\. (?:You might|In order|Use TRY)", str(error))[0]
    return re.sub(r"^[\w ]+ Error: ", "", sentence).rstrip(".") + "."


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def connect(timezone: str = "UTC") -> DuckDBPyConnection:
    """An empty database that cannot reach files, the network or extensions, and cannot be told to."""
    import duckdb

    connection = duckdb.connect(
        config={
            "enable_external_access": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "temp_directory": "",
            "threads": 1,
        }
    )
    connection.execute(
        f"set global TimeZone = {literal(timezone)}; set global Calendar = 'gregorian';"
        "set global ieee_floating_point_ops = false; set enable_progress_bar = false;"
        "set lock_configuration = true"
    )
    return connection
