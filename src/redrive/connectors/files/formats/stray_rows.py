"""Rows that fit a table's columns but are not records: units, a repeated header, and totals."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.files.formats.figures import FIGURE
from redrive.model.source import Piece, Unreadable
from redrive.model.types import SHEET_NUMBER, Form, plain_name
from redrive.values.notation import COMMA, POINT, Notation
from redrive.values.numerals import respell

Strays = dict[int, str]
"""By position in a piece, what is wrong with each."""

_ROWS_AT_AN_END = 5
_LIKE_TOTALS = "looks like a row of totals"

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal):?", re.IGNORECASE)
_AMOUNT = re.compile(r"[^\w]*(\w{3} )?[0-9][^a-zA-Z]*( \w+)?")
_UNIT = re.compile(
    r"\(.+\)|\[.+\]|[%‰$€£¥#°]|°[CF]|(in )?(EUR|USD|GBP|CHF|JPY|CAD|AUD)|pcs\.?|units?|days|years"
    r"|[kcmµ]?[glm][23²³]?(/[hs])?|t|lbs?|oz|ft|in|mi|m?s|sec|min|h|[kM]?(Wh?|V|Hz|B)|[hk]?Pa"
    r"|(?i:[ymd]{2,4}([-./][ymd]{2,4}){2})"
)


def without_stray_rows(
    pieces: Iterable[Piece], rule: Literal["fail", "drop", "keep"], file: str, note: Callable[[str], None]
) -> Iterator[Piece]:
    """They fail as records, or are dropped with a note."""
    if rule == "keep":
        yield from pieces
        return
    for piece, strays in _with_strays(pieces):
        if not strays:
            yield piece
        elif rule == "fail":
            faults = {at: _fault(reason, _cells(piece, at)) for at, reason in strays.items()}
            yield replace(piece, unreadable=dict(sorted((faults | (piece.unreadable or {})).items())))
        else:
            lines = piece.lines.to_pylist() if piece.lines else []
            for at, reason in sorted(strays.items()):
                note(f"{file} line {lines[at]} {reason}, and was dropped.")
            yield piece.take(pa.array([at for at in range(len(lines)) if at not in strays], pa.int64()))


def _with_strays(pieces: Iterable[Piece]) -> Iterator[tuple[Piece, Strays]]:
    """A piece that ends in totals is held back, since they count only at the end of the file."""
    held: Piece | None = None
    strays: Strays = {}
    totals: Strays = {}
    for index, piece in enumerate(pieces):
        if held:
            yield held, strays
            held = None
        if not (piece.lines and len(piece.fields) > 1 and piece.fields[0].form in (Form.CELL, Form.SHEET)):
            yield piece, {}
            continue
        strays = _repeated_headers(piece) | ({} if index else _units(piece))
        if totals := _totals(piece) or ({} if index else _bare_totals(piece)):
            held = piece
        else:
            yield piece, strays
    if held:
        yield held, strays | totals


def _repeated_headers(piece: Piece) -> Strays:
    """As left by joining files end to end, or by a report's page breaks."""
    # Not the first column, which may start with a joined file's byte order mark.
    likely = pc.equal(piece.values.column(1), piece.fields[1].name).combine_chunks()
    if not likely.true_count:
        return {}
    names, positions = (
        [plain_name(each.name) for each in piece.fields],
        pc.indices_nonzero(likely).to_pylist(),
    )
    return {at: "repeats the header" for at in positions if list(map(plain_name, _cells(piece, at))) == names}


def _units(piece: Piece) -> Strays:
    """A first row with no figures, and with a unit wherever it has something above a column of them."""
    if any(map(FIGURE.fullmatch, _cells(piece, 0))):
        return {}
    rows = (_cells(piece, at) for at in range(min(piece.values.num_rows, _ROWS_AT_AN_END)))
    above_figures = [cell for cell, *below in zip(*rows, strict=True) if cell and _are_figures(below)]
    is_units = above_figures and all(map(_UNIT.fullmatch, above_figures))
    return {0: "looks like a row of units"} if is_units else {}


def _totals(piece: Piece) -> Strays:
    """A row of "Total" and amounts that is last, or followed only by remarks of one cell."""
    length = piece.values.num_rows
    for at in reversed(range(max(length - _ROWS_AT_AN_END, 0), length)):
        filled = ((column, cell) for column, cell in enumerate(_cells(piece, at)) if cell)
        column, label = next(filled, (0, ""))
        if _TOTAL.fullmatch(label):
            # In statistics, "Total" is a category like any other, and comes up again and again.
            recurs = pc.equal(piece.values.column(column), label).combine_chunks().true_count > 1
            if recurs or not all(_AMOUNT.fullmatch(cell) for _, cell in filled):
                return {}
            remarks = dict.fromkeys(range(at + 1, length), "comes after the totals")
            return {at: _LIKE_TOTALS} | remarks
        if any(filled):
            break
    return {}


def _bare_totals(piece: Piece) -> Strays:
    """A last row of amounts alone, with nothing in the first column, of which one is its column's sum."""
    last, labels = piece.values.num_rows - 1, piece.values.column(0)
    if last < 2 or (labels[last].as_py() or "").strip():
        return {}
    amounts = {at: cell for at, cell in enumerate(_cells(piece, last)) if cell}
    if pc.equal(labels[:last], "").combine_chunks().true_count or not all(
        map(_AMOUNT.fullmatch, amounts.values())
    ):
        return {}
    adds_up = any(_ends_in_sum(piece.values.column(at), mark) for at in amounts for mark in (POINT, COMMA))
    return {last: _LIKE_TOTALS} if adds_up else {}


def _ends_in_sum(cells: pa.ChunkedArray, mark: str) -> bool:
    """To within the rounding of a spreadsheet. What is not a number counts for nothing, as it does there."""
    text = pc.utf8_ltrim(cells.combine_chunks(), SHEET_NUMBER)
    *numerals, total = respell(text, Notation(decimal=mark)).array.to_pylist()
    numbers = list(filter(None, map(float, filter(None, numerals))))
    return total is not None and len(numbers) > 1 and math.isclose(sum(numbers), float(total), rel_tol=1e-12)


def _are_figures(cells: Sequence[str]) -> bool:
    return any(cells) and all(FIGURE.fullmatch(cell) for cell in cells if cell)


def _cells(piece: Piece, position: int) -> Iterator[str]:
    for column in piece.values.itercolumns():
        yield (column[position].as_py() or "").removeprefix(SHEET_NUMBER).strip()


def _fault(reason: str, cells: Iterable[str]) -> Unreadable:
    advice = "Dismiss it. For later runs, set stray_rows to drop, or to keep if it is a record."
    return Unreadable(reason, f"The line {reason}. {advice}", ",".join(cells))
