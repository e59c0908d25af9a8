"""Rows of a table that fit its columns but are not records."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import pyarrow.compute as pc

from redrive.model.source import Piece, Unreadable
from redrive.model.types import Form, plain_name

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)


def with_stray_rows_marked(
    pieces: Iterable[Piece], file: str, note: Callable[[str], None]
) -> Iterator[Piece]:
    """A repeated header fails as a record. Only the user can tell a row of totals, so that gets a note."""
    totals = None
    for piece in pieces:
        if (
            (lines := piece.lines)
            and len(piece.fields) > 1
            and piece.fields[0].form in (Form.CELL, Form.SHEET)
        ):
            if repeats := _repeated_headers(piece):
                piece = replace(piece, unreadable=dict(sorted((repeats | (piece.unreadable or {})).items())))
            totals = lines[-1] if _ends_with_totals(piece) else None
        yield piece
    if totals is not None:
        note(
            f"{file} line {totals}: the last record looks like a row of totals. "
            "If it is, leave it out with where."
        )


def _repeated_headers(piece: Piece) -> dict[int, Unreadable]:
    """As left by joining files end to end, or by a report's page breaks."""
    names = [plain_name(field.name) for field in piece.fields]
    # Not the first column, which may start with a joined file's byte order mark.
    likely = pc.equal(piece.values.column(1), piece.fields[1].name).combine_chunks()
    if not likely.true_count:
        return {}
    positions = pc.indices_nonzero(likely)
    rows = zip(*(column.to_pylist() for column in piece.values.take(positions).columns), strict=True)
    return {
        position: Unreadable("repeats the header", "The line repeats the header. Dismiss it.", ",".join(row))
        for position, row in zip(positions.to_pylist(), rows, strict=True)
        if None not in row and list(map(plain_name, row)) == names
    }


def _ends_with_totals(piece: Piece) -> bool:
    cells = ((column[-1].as_py() or "").strip() for column in piece.values.itercolumns())
    return bool(_TOTAL.fullmatch(next(filter(None, cells), "")))
