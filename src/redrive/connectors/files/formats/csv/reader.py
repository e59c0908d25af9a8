"""Reads a CSV file a block of whole records at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO

from redrive.connectors.files.formats.csv.block import POOL, Block, Parsed, parse
from redrive.connectors.files.formats.csv.grammar import QUOTED_CELL
from redrive.connectors.files.formats.csv.layout import Layout, read_layout
from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.formats.text import (
    Text,
    count_line_ends,
    grown,
    require_text,
    too_long,
    whole_lines,
)
from redrive.model.source import MAX_RECORD_BYTES, PIECE_BYTES, Piece

BLOCK_BYTES = PIECE_BYTES
MAX_CELLS = PIECE_BYTES
"""Blank and short lines are filled up to the header's width, so a block's size does not bound its memory."""


def read(stream: IO[bytes], reading: Reading) -> Iterator[Piece]:
    text = Text(stream, reading)
    layout = read_layout(text, reading)
    if layout is None:
        reading.note(f"{reading.name} is empty.")
        return
    found = warned = False
    for piece, suspect in _parse_ahead(_blocks(text, layout, reading), layout):
        if suspect and not warned:
            warned = True
            reading.note(
                f"{reading.name} line {suspect}: a quoted cell runs over lines that look like records. "
                "If they are, the quote on this line is a stray one."
            )
        if piece.values.num_rows:
            found = True
            yield piece
    if not found:
        yield piece


def _blocks(text: Text, layout: Layout, reading: Reading) -> Iterator[Block]:
    """At least one block, and each ends where a record does."""
    line = layout.first_line
    size = usual_size = BLOCK_BYTES
    while True:
        data = text.read(size)
        last = len(data) < size
        end, repairs = layout.grammar.scan(data, len(data) if last else whole_lines(data), last)
        text.unread(data[end:])
        if not end and not last:
            if size > MAX_RECORD_BYTES:
                raise too_long(reading, line, " Look for a quote that is not closed.")
            size = grown(size)
            continue
        data = data[:end]
        require_text(data, line, reading)
        block = Block(data, repairs, line, count_line_ends(data), last)
        if usual_size * layout.width > MAX_CELLS and _is_crowded(block, layout):
            text.unread(data)
            size = usual_size = MAX_CELLS // layout.width
            continue
        yield block
        if last:
            return
        line, size = line + block.line_ends, usual_size


def _is_crowded(block: Block, layout: Layout) -> bool:
    most = MAX_CELLS // layout.width
    return block.line_ends > most and count_line_ends(QUOTED_CELL.sub(b"", block.data)) > most


def _parse_ahead(blocks: Iterator[Block], layout: Layout) -> Iterator[Parsed]:
    """Arrow parses without the interpreter's lock, so it works while the next block is being cut."""
    first = next(blocks)
    if first.last:
        yield parse(first, layout)
        return
    with ThreadPoolExecutor(1) as worker:
        parsing = worker.submit(parse, first, layout)
        del first
        for block in blocks:
            parsed, parsing = parsing, worker.submit(parse, block, layout)
            yield parsed.result()
        yield parsing.result()
    POOL.release_unused()
