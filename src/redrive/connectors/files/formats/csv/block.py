"""Turns a block of CSV text into a piece. Arrow splits the regular records, and Python only the odd ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from redrive.connectors.files.formats.csv.grammar import MOST_CELLS, Record, Repair
from redrive.connectors.files.formats.csv.layout import Layout
from redrive.connectors.files.formats.text import count_line_ends
from redrive.model.outcomes import quote
from redrive.model.source import Piece, Unreadable

POOL = pa.mimalloc_memory_pool()
"""For each column, the parser takes a block's worth of memory and gives most of it back. Under glibc's
allocator the gaps are never used again, so memory would grow with the file."""


@dataclass(frozen=True)
class Block:
    data: bytes
    repairs: Sequence[Repair]
    line: int
    line_ends: int
    last: bool


class Parsed(NamedTuple):
    piece: Piece
    suspect: int | None
    """The line of a well-formed record that may be several, joined by two stray quotes."""


def parse(block: Block, layout: Layout) -> Parsed:
    regular, refused = _split(block, layout)
    total = regular.num_rows + len(refused)
    order = _interleave(total, list(refused)) if refused else None
    starts, suspect = _find_starts(block, layout, regular, refused, order)
    lines = pc.add(starts[:-1], block.line)

    names = [field.name for field in layout.fields]
    values = regular.select(range(len(names))).rename_columns(names)
    overfull = _filled_rows(regular.columns[len(names) :], order)
    odd = _split_by_hand(block, layout, starts, [*refused, *overfull])
    if refused:
        rows = [[*odd[position][0].cells, *[None] * len(names)][: len(names)] for position in refused]
        columns = [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
        values = pa.concat_tables([values, pa.table(columns, names)]).take(order)
    faults = {at: fault for at in sorted(odd) if (fault := _judge(*odd[at], layout))}
    return Parsed(_without_blanks(Piece(layout.fields, values, lines, faults)), suspect)


def _split(block: Block, layout: Layout) -> tuple[pa.Table, dict[int, int]]:
    """The records that have the usual width; and by position, how many lines each of the others takes."""
    names = [str(position) for position in range(layout.width)]
    refused: dict[int, int] = {}

    def refuse(row: Any) -> str:
        refused[row.number - 2] = 1 + count_line_ends(row.text.encode())
        return "skip"

    data = _repaired(block, layout)
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(
            delimiter=layout.grammar.separator.decode(),
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=refuse,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        POOL,
    )
    return table.slice(1), refused


def _repaired(block: Block, layout: Layout) -> bytes:
    """The same lines as Arrow should see them, where a misquoted one is too wide, and so comes back to us.

    A blank line goes first, because Arrow refuses an empty text and drops a U+FEFF that starts one.
    """
    too_wide = layout.grammar.separator * layout.width
    parts: list[bytes | memoryview] = [b"\n"]
    data, position = memoryview(block.data), 0
    for start, end, cell in block.repairs:
        parts += data[position:start], cell or too_wide
        position = end
    return b"".join([*parts, data[position:]])


def _interleave(total: int, refused: Sequence[int]) -> pa.Array:
    """The indices that put the regular records, followed by the refused ones, back in the file's order."""
    order: list[int] = []
    for count, position in enumerate(refused):
        order += range(len(order) - count, position - count)
        order.append(total - len(refused) + count)
    order += range(len(order) - len(refused), total - len(refused))
    return pa.array(order, pa.int64())


def _find_starts(
    block: Block, layout: Layout, regular: pa.Table, refused: dict[int, int], order: pa.Array | None
) -> tuple[pa.Array, int | None]:
    """The line of the block, from 0, on which each record starts, and one past the last; and any suspect."""
    total = regular.num_rows + len(refused)
    if total == block.line_ends + (block.data[-1:] not in b"\r\n"):
        return pa.arange(0, total + 1), None
    heights = pa.repeat(1, regular.num_rows)
    suspects = pa.repeat(False, regular.num_rows)
    for column in regular.columns:
        cells = column.combine_chunks()
        if (breaks := _count_breaks(cells)) is not None:
            heights = pc.add(heights, breaks)
            if layout.width > 2:
                marks = pc.count_substring(cells, layout.grammar.separator.decode())
                like_records = pc.equal(marks, pc.multiply(breaks, layout.width - 1))
                suspects = pc.or_(suspects, pc.and_(pc.greater(breaks, 0), like_records))
    if refused:
        heights = pa.concat_arrays([heights, pa.array(refused.values(), pa.int64())]).take(order)
        suspects = pa.concat_arrays([suspects, pa.repeat(False, len(refused))]).take(order)
    starts = pc.cumulative_sum(pa.concat_arrays([pa.array([0]), heights]))
    suspect = pc.index(suspects, True).as_py()
    return starts, block.line + starts[suspect].as_py() if suspect >= 0 else None


def _count_breaks(cells: pa.Array) -> pa.Array | None:
    """The line ends in each cell, or None if no cell has any."""
    text = cells.buffers()[2].to_pybytes()
    if b"\r" in text:
        ends = pc.add(pc.count_substring(cells, "\n"), pc.count_substring(cells, "\r"))
        return pc.subtract(ends, pc.count_substring(cells, "\r\n"))
    return pc.count_substring(cells, "\n") if b"\n" in text else None


def _is_blank(cells: pa.ChunkedArray) -> pa.Array:
    return pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)).fill_null(True).combine_chunks()


def _filled_rows(surplus: Sequence[pa.ChunkedArray], order: pa.Array | None) -> list[int]:
    """The positions of the records that hold something where the others have a trailing separator."""
    rows = {row for cells in surplus for row in pc.indices_nonzero(pc.invert(_is_blank(cells))).to_pylist()}
    if order is None or not rows:
        return list(rows)
    return list(pc.index_in(pa.array(rows, pa.int64()), order).to_pylist())


def _split_by_hand(
    block: Block, layout: Layout, starts: pa.Array, positions: Sequence[int]
) -> dict[int, tuple[Record, bytes]]:
    if not positions:
        return {}
    lines = block.data.splitlines(keepends=True)
    firsts, afters = starts.take(positions).to_pylist(), starts[1:].take(positions).to_pylist()
    texts = (
        b"".join(lines[first:after]).rstrip(b"\r\n") for first, after in zip(firsts, afters, strict=True)
    )
    return {at: (layout.grammar.split(text), text) for at, text in zip(positions, texts, strict=True)}


def _judge(record: Record, raw: bytes, layout: Layout) -> Unreadable | None:
    """None for a blank line, and for one that lacks only the file's usual trailing separator."""
    cells, expected = record.cells, len(layout.fields)
    if record.misquoted:
        reason, detail = "has a quote that is not closed at the end of its cell", ""
    elif not "".join(cells).strip() or (len(cells) == expected and cells[-1].strip()):
        return None
    else:
        more = len(cells) > layout.width or bool("".join(cells[expected:]).strip())
        reason = f"has {'more' if more else 'fewer'} cells than the header"
        found = len(cells) if more else len(cells) - (layout.width - expected) * (not cells[-1].strip())
        detail = f" ({found}, not {expected})" if found <= MOST_CELLS else ""
        if breaks := count_line_ends(raw):
            detail += f", and a quote makes it run over {breaks + 1:,} lines"
    text = raw.decode()
    return Unreadable(reason, f"The line {reason}{detail}: {quote(text)}.", text)


def _without_blanks(piece: Piece) -> Piece:
    faults = piece.unreadable or {}
    blank = None
    for cells in piece.values.columns:
        blank = _is_blank(cells) if blank is None else pc.and_(blank, _is_blank(cells))
        if not blank.true_count:
            return piece
    keep = pc.or_(pc.invert(blank), pc.is_in(pa.arange(0, len(piece.values)), pa.array(faults, pa.int64())))
    moved = pc.cumulative_sum(keep.cast(pa.int64())).take(pa.array(faults, pa.int64())).to_pylist()
    faults = {count - 1: fault for count, fault in zip(moved, faults.values(), strict=True)}
    return Piece(piece.fields, piece.values.filter(keep), pc.filter(piece.lines, keep), faults)
