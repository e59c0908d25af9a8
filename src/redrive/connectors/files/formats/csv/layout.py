"""What the start of a CSV file says about the rest: separator, header and width."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from redrive.connectors.files.formats.csv.grammar import QUOTED_CELL, Grammar, grammar_of
from redrive.connectors.files.formats.header import Heading, Row, find_heading, sample, usual
from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.formats.text import Text, count_line_ends, require_text, whole_lines
from redrive.model.types import Field

HEAD_BYTES = 2**20
_SMALL_BYTES = 2**16
"""Finding the layout of such a file takes longer than reading its records."""

_SEPARATORS = ",;\t|"
_SEP_LINE = re.compile(rb'"?sep=([ -/:-@\[-`{-~\t])(?<!")"?[,;\t]*(?:\r\n?|\n|\Z)', re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    grammar: Grammar
    fields: tuple[Field, ...]
    width: int
    """How many cells a record has. Trailing separators make it more than the number of fields."""
    first_line: int


@dataclass(frozen=True)
class _Line(Row):
    end: int
    misquoted: bool


def read_layout(text: Text, reading: Reading) -> Layout | None:
    """Leaves the text at its first record. None if it holds nothing."""
    data = text.read(HEAD_BYTES)
    first_line = data[: data.find(b"\n") + 1]
    known = reading.layouts.get(first_line)
    if known and len(data) <= _SMALL_BYTES and _fits_every_line(known, data):
        text.unread(data[len(first_line) :])
        return known
    layout, start = _find_layout(data, reading)
    text.unread(data[start:])
    if layout and start == len(first_line) and _is_all_named(layout, first_line):
        reading.layouts[first_line] = layout
    return layout


def _fits_every_line(layout: Layout, data: bytes) -> bool:
    lines = QUOTED_CELL.sub(b"", data).splitlines()
    return all(line.count(layout.grammar.separator) == layout.width - 1 for line in lines)


def _is_all_named(layout: Layout, header: bytes) -> bool:
    """Whether a column with no name is a field depends on what the records hold."""
    cells = layout.grammar.split(header).cells
    return len(cells) == len(layout.fields) == layout.width > 1 and all(map(str.strip, cells))


def _find_layout(data: bytes, reading: Reading) -> tuple[Layout | None, int]:
    """And where the first record starts."""
    complete = len(data) < HEAD_BYTES
    head = data if complete else data[: whole_lines(data)]
    require_text(head, 1, reading)
    declared = _SEP_LINE.match(head)
    start = declared.end() if declared else 0
    given = reading.settings.separator or (declared and declared[1].decode())
    candidates = given or [mark for mark in _SEPARATORS if mark == "," or mark.encode() in head]
    header = reading.settings.header
    samples = {mark: sample(_lines(head, start, grammar_of(mark)), header) for mark in candidates}
    separator = _choose_separator(samples, reading)
    if not samples[separator] and not complete:
        raise reading.error(f"no header ends within its first {HEAD_BYTES // 2**20} MiB. Is it a CSV file?")
    heading = find_heading(samples[separator], reading)
    if heading is None:
        return None, 0
    if isinstance(heading.row, _Line):
        if heading.row.misquoted:
            problem = "a quote in the header is not closed at the end of its cell. Fix it, or set separator."
            raise reading.error(problem, heading.row.line)
        start = heading.row.end
    count, width = _measure(heading)
    fields = tuple(Field(name) for name in heading.names(count, reading))
    return Layout(grammar_of(separator), fields, width, 1 + count_line_ends(data[:start])), start


def _lines(head: bytes, start: int, grammar: Grammar) -> Iterator[_Line]:
    line = 2 if start else 1
    while start < len(head):
        cells, end, misquoted = grammar.split(head, start)
        yield _Line(line, cells, end, misquoted)
        line += count_line_ends(head[start:end])
        start = end


def _choose_separator(samples: dict[str, list[_Line]], reading: Reading) -> str:
    scores = {mark: _score(lines) for mark, lines in samples.items()}
    best, *others = sorted(scores, key=scores.__getitem__, reverse=True)
    if others and any(scores[best]) and scores[others[0]] == scores[best]:
        raise reading.error(f"both {best!r} and {others[0]!r} could separate its cells. Set separator.")
    return best


def _score(lines: Sequence[_Line]) -> tuple[bool, int, int]:
    """Whether the separator fits from the first line to the last, how evenly, and the number of cells."""
    all_widths = [len(line.cells) for line in lines if not line.misquoted]
    widths = [width for width in all_widths if width > 1]
    if not widths:
        return False, 0, 0
    titles = all_widths.index(widths[0])
    if titles and usual(all_widths) == 1 and not 1 < len(all_widths) - titles < 2 * len(widths):
        return False, 0, 0  # The mark merely occurs in some values of a single column.
    width = usual(widths)
    throughout = len(widths) == len(lines) and widths[0] == width and width in widths[1:]
    # A header and its records may differ by a trailing separator.
    evenness = sum(2 if other == width else abs(other - width) == 1 for other in widths)
    return throughout, evenness, width


def _measure(heading: Heading) -> tuple[int, int]:
    """How many fields there are, and how many cells a record has."""
    records = heading.records
    count = len(heading.labels) or usual(len(row.cells) for row in records)
    if not heading.row:
        written = count
    else:
        # A column at the end that has no name is real only if it holds something.
        written = len(heading.row.cells)
        if written > count:
            count = max([count, *(row.filled[-1] + 1 for row in records if len(row.cells) == written)])
    # Empty cells at the end are dropped only where that is the file's habit. In a single record they are
    # as likely to mean that an unquoted separator has pushed its values to the right.
    widths = Counter(len(row.cells) for row in records if len(row.cells) >= count > row.filled[-1])
    widths[written] += 1
    return count, max(widths, key=lambda width: (widths[width], width == written))
