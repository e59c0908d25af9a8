"""Which files of the snapshot store a ledger needs."""

from collections.abc import Callable

from redrive.ledger import cursors, key_files, pieces
from redrive.ledger.database import Row
from redrive.ledger.ledger import Ledger
from redrive.ledger.store import IN_A_FILE, file_of
from redrive.model.refs import Ref


def _piece(row: Row) -> Ref:
    return Ref(row["origin"], row["object"], row["piece"])


def _seen(row: Row) -> str:
    place = cursors.Place(row["integration"], row["object"], row["side"])
    return cursors.file_name(place, row["run"], row["chunk"])


TABLES: dict[str, tuple[str, Callable[[Row], str]]] = {
    "key_files": ("true", lambda row: key_files.file_name(row["intent"])),
    "seen": (
        "(integration, object, side, run) in (select integration, object, side, seen_by from cursors)",
        _seen,
    ),
    "passes": ("has_output = 1", lambda row: pieces.file_name(_piece(row), f"-{row['intent']}")),
    "pieces": (
        "event is null and origin in (select id from runs where state is not null)",
        lambda row: pieces.file_name(_piece(row)),
    ),
}
"""Each table that has files: which of its rows count, and their names. The shortest-lived come first."""


def files(ledger: Ledger) -> list[str]:
    """Not those of a capture that is incomplete, which would be discarded."""
    return [
        file
        for table, (condition, name) in TABLES.items()
        for row in ledger.database.rows(f"select * from {table} where {IN_A_FILE} and {condition}")
        if (file := file_of(name(row), row["content"]))
    ]
