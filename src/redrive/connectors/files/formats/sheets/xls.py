"""The xls workbooks of Excel 97 to 2003."""

import io
from collections.abc import Iterator
from typing import IO, Any

import xlrd

from redrive.connectors.files.formats.header import Row
from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.formats.sheets.cells import Spelling, spelling_of
from redrive.connectors.files.formats.sheets.table import Sheet, note_merged_cells, read_sheets
from redrive.model.source import Piece

MAX_XLS_BYTES = 64 * 2**20
"""xlrd holds the whole workbook in memory."""


def read(stream: IO[bytes], reading: Reading) -> Iterator[Piece]:
    content = stream.read(MAX_XLS_BYTES + 1)
    if len(content) > MAX_XLS_BYTES:
        raise reading.error(f"an xls workbook may be {MAX_XLS_BYTES // 2**20} MiB at most. Save it as xlsx.")
    if not content:
        raise reading.error("it is empty, and so not an xls workbook.")
    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except Exception as error:  # xlrd meets damage with whatever exception comes first.
        raise reading.error(
            f"it is damaged, or is not an xls workbook ({error}). "
            "Some programs give that ending to HTML or CSV: save it again as xlsx, or set format."
        ) from error
    codes = {number: format.format_str for number, format in book.format_map.items()}
    spellings = [
        spelling_of(xf.format_key, codes.get(xf.format_key), bool(book.datemode)) for xf in book.xf_list
    ]
    sheets = (Sheet(s.name, bool(s.visibility), _rows(s, spellings, reading)) for s in book.sheets())
    return read_sheets(sheets, reading)


def _rows(sheet: Any, spellings: list[Spelling], reading: Reading) -> Iterator[Row]:
    for index in range(sheet.nrows):
        yield Row(index + 1, [_text(cell, spellings) for cell in sheet.row(index)])
    if merged := [first for first, after, _, _ in sheet.merged_cells if after - first > 1]:
        note_merged_cells(reading, min(merged) + 1)


def _text(cell: Any, spellings: list[Spelling]) -> str:
    match cell.ctype:
        case xlrd.XL_CELL_NUMBER | xlrd.XL_CELL_DATE:
            spell: Spelling = spellings[cell.xf_index]
            return spell(repr(cell.value).removesuffix(".0"))
        case xlrd.XL_CELL_BOOLEAN:
            return "true" if cell.value else "false"
        case xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
    return str(cell.value)
