"""Finds the header among the first rows of a CSV file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TypeVar

from redrive.connectors.files.columns import distinct_names
from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.settings import Header
from redrive.model.outcomes import quote
from redrive.model.types import SHEET_NUMBER

SAMPLE_ROWS = 60

_FIGURE = re.compile(rf"{SHEET_NUMBER}.*|[-+]?[0-9][-+0-9.,:/ TZ]*")
_YEAR = re.compile(rf"{SHEET_NUMBER}?(19|20)[0-9][0-9]")


@dataclass(frozen=True)
class Row:
    line: int
    cells: Sequence[str]

    @cached_property
    def filled(self) -> list[int]:
        """The positions of the cells that hold something."""
        return [position for position, cell in enumerate(self.cells) if cell.strip()]


@dataclass(frozen=True)
class Heading:
    labels: Sequence[str]
    """The header's cells, up to the last that is filled."""
    row: Row | None
    """None if the file has no header."""
    records: Sequence[Row]
    """The rest of the sample."""

    def names(self, width: int, reading: Reading) -> list[str]:
        reading.limit_columns(width)
        return distinct_names([*self.labels, *[""] * (width - len(self.labels))])


R = TypeVar("R", bound=Row)


def sample(rows: Iterable[R], header: Header) -> list[R]:
    """The first rows that hold something, from the header on if its line is given."""
    first = header if isinstance(header, int) else 1
    return list(
        islice((row for row in rows if row.line >= first and "".join(row.cells).strip()), SAMPLE_ROWS)
    )


def find_heading(rows: Sequence[Row], reading: Reading) -> Heading | None:
    """None if the sample is empty."""
    header = reading.settings.header
    if isinstance(header, tuple):
        return Heading(header, None, rows) if rows or header else None
    if header and not (rows and rows[0].line == header):
        raise reading.error("the option header points here, but no header starts on this line.", header)
    if not rows:
        return None
    index = 0 if header else _count_titles(rows)
    row, records = rows[index], rows[index + 1 :]
    if not header and records and _is_like(row, records[0]):
        raise reading.error(
            f"this looks like a record, not a header: {quote(', '.join(_labels(row)))}. Set header to the "
            "header's line number, or, if there is none, to a list of column names or to false.",
            row.line,
        )
    if index:
        reading.note(
            f"{reading.name}: the header was found on line {row.line}, and the text above it was passed over. "
            "If that is wrong, set header to the right line."
        )
    return Heading(_labels(row), row, records)


def usual(widths: Iterable[int]) -> int:
    """The width that accounts for the most cells, so that a few titles do not outvote a short table."""
    counts = Counter(widths)
    return max(counts, key=lambda width: width * counts[width], default=0)


def _labels(row: Row) -> list[str]:
    return [cell.removeprefix(SHEET_NUMBER) for cell in row.cells[: row.filled[-1] + 1]]


def _count_titles(rows: Sequence[Row]) -> int:
    filled = [row.filled for row in rows]
    margin = min(positions[0] for positions in filled)
    width = usual(positions[-1] + 1 - margin for positions in filled)
    for index, (row, positions) in enumerate(zip(rows[:-1], filled, strict=False)):
        first = row.cells[positions[0]].strip()
        set_apart = rows[index + 1].line > row.line + 1 + "".join(row.cells).count("\n")
        if positions == list(range(margin + 1, margin + width)):
            return index  # Only the column of row labels has no name.
        if len(positions) >= width:
            is_title = first.endswith(":") and not row.cells[positions[-1]].strip().endswith(":")
        else:
            remark = first.endswith(":") or first.startswith("#") or any(_figures(row))
            is_title = 2 * len(positions) <= width or set_apart or remark
        if not is_title:
            return index
    # Only a row that is wider than all before it can be the header of a table with no records.
    return len(rows) - 1 if len(filled[-1]) >= width > 1 and not any(_figures(rows[-1])) else 0


def _figures(row: Row) -> list[bool]:
    """Which cells hold a number, a date or a time."""
    return [bool(_FIGURE.fullmatch(cell.strip())) for cell in row.cells]


def _is_like(row: Row, record: Row) -> bool:
    """Whether the row has figures just where a record does. Years are common as names."""
    ours, theirs = _figures(row), _figures(record)
    years = sum(bool(_YEAR.fullmatch(cell.strip())) for cell in row.cells)
    if not any(ours) or years == sum(ours) > 1:
        return False
    return all(ours[position] == theirs[position] for position in set(row.filled) & set(record.filled))
