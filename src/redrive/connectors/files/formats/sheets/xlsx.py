"""Excel's xlsx workbooks.

The libraries for it either blank out error cells, or cannot tell an empty cell from a formula with no
saved value in one pass, so the few elements that hold values are read here.
"""

import posixpath
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import accumulate
from typing import IO
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from redrive.connectors.files.formats.header import Row
from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.formats.sheets.archive import elements, local_name, open_archive
from redrive.connectors.files.formats.sheets.cells import UNSAVED, Spelling, number_text, spelling_of
from redrive.connectors.files.formats.sheets.table import Sheet, note_merged_cells, read_sheets
from redrive.connectors.files.store import scratch_file
from redrive.model.source import Piece

_TRUE = ("1", "true")
_ESCAPES = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")


@dataclass(frozen=True)
class _Book:
    string: Callable[[int], str]
    """A shared text, by its number."""
    spellings: dict[str | None, Spelling]
    """By a cell's style attribute."""
    uncalculated: bool
    """Written by a program that cannot calculate, and may have put 0 for every formula's result."""


def read(stream: IO[bytes], reading: Reading) -> Iterator[Piece]:
    with open_archive(stream, reading, "xlsx") as archive, scratch_file(reading.scratch) as scratch:
        yield from read_sheets(_sheets(archive, reading, scratch), reading)


def _sheets(archive: ZipFile, reading: Reading, scratch: IO[bytes]) -> Iterator[Sheet]:
    workbook = dict(_relations(archive, "").values())["officeDocument"]
    relations = _relations(archive, workbook)
    parts = dict(relations.values())
    found = [element for _, element in elements(archive, workbook, {"workbookPr", "calcPr", "sheet"})]
    calendar_1904 = any(element.get("date1904") in _TRUE for element in found)
    shared = elements(archive, parts["sharedStrings"], {"si"}) if "sharedStrings" in parts else ()
    book = _Book(
        string=_on_disk((_text(element) for _, element in shared), scratch),
        spellings=_spellings(archive, parts["styles"], calendar_1904) if "styles" in parts else {},
        uncalculated=any(element.get("fullCalcOnLoad") in _TRUE for element in found),
    )
    for sheet in found:
        if local_name(sheet) == "sheet":
            link = {key.rpartition("}")[2]: value for key, value in sheet.items()}["id"]
            kind, member = relations.get(link, ("", ""))
            if kind == "worksheet":
                hidden = sheet.get("state", "visible") != "visible"
                yield Sheet(sheet.attrib["name"], hidden, _rows(archive, member, book, reading))


def _on_disk(texts: Iterable[str], file: IO[bytes]) -> Callable[[int], str]:
    """Finds each by its position. Together they may be most of the workbook, so they are not held."""
    bounds = array("I", accumulate((file.write(text.encode()) for text in texts), initial=0))

    @lru_cache(maxsize=4096)
    def find(position: int) -> str:
        start, end = bounds[position : position + 2]
        file.seek(start)
        return file.read(end - start).decode()

    return find


def _relations(archive: ZipFile, member: str) -> dict[str, tuple[str, str]]:
    """The kind and the member of each part that this one links to, by the link's id."""
    folder, name = posixpath.split(member)
    members = {name.lower(): name for name in archive.namelist()}
    relations = {}
    for _, link in elements(archive, posixpath.join(folder, "_rels", f"{name}.rels"), {"Relationship"}):
        path = posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        relations[link.attrib["Id"]] = (
            posixpath.basename(link.attrib["Type"]),
            members.get(path.lower(), path),
        )
    return relations


def _spellings(archive: ZipFile, member: str, calendar_1904: bool) -> dict[str | None, Spelling]:
    codes, numbers = {}, []
    for path, element in elements(archive, member, {"numFmt", "xf"}):
        if local_name(path[-1]) == "numFmts":
            codes[int(element.attrib["numFmtId"])] = element.get("formatCode")
        elif local_name(path[-1]) == "cellXfs":
            numbers.append(int(element.get("numFmtId", 0)))
    spellings = {number: spelling_of(number, codes.get(number), calendar_1904) for number in set(numbers)}
    by_style: dict[str | None, Spelling] = {str(at): spellings[number] for at, number in enumerate(numbers)}
    return by_style | {None: by_style.get("0", number_text)}


def _rows(archive: ZipFile, member: str, book: _Book, reading: Reading) -> Iterator[Row]:
    line, merged = 0, 0
    for _, element in elements(archive, member, {"row", "mergeCell"}):
        if element.tag.endswith("row"):
            line = int(element.get("r") or line + 1)
            yield Row(line, _cells(element, book))
        elif len(ends := set(map(int, re.findall(r"[0-9]+", element.attrib["ref"])))) > 1:
            merged = merged or min(ends)
    if merged:
        note_merged_cells(reading, merged)


def _cells(row: Element, book: _Book) -> list[str]:
    namespace = row.tag.removesuffix("row")
    value, formula = f"{namespace}v", f"{namespace}f"
    cells: list[str] = []
    position = -1
    for cell in row:
        reference = cell.get("r")
        position = _column(reference.rstrip("0123456789")) if reference else position + 1
        stored, kind = cell.findtext(value), cell.get("t")
        if (not stored or stored == "0") and cell.find(formula) is not None and _unsaved(stored, kind, book):
            text = UNSAVED
        elif not stored:
            text = "".join(map(_text, cell.iterfind(f"{namespace}is"))) if kind == "inlineStr" else ""
        elif kind == "s":
            text = book.string(int(stored))
        elif kind is None or kind == "n":
            text = book.spellings.get(cell.get("s"), number_text)(stored)
        else:
            text = ("true" if stored in _TRUE else "false") if kind == "b" else _unescaped(stored)
        if position == len(cells):
            cells.append(text)
        elif text:
            cells += [""] * (position + 1 - len(cells))
            cells[position] = text
    return cells


def _unsaved(stored: str | None, kind: str | None, book: _Book) -> bool:
    if stored == "0":
        return book.uncalculated and kind in (None, "n")
    return stored is None or kind != "str"


@cache
def _column(letters: str) -> int:
    if not re.fullmatch(r"[A-Z]{1,3}", letters):
        raise ValueError("a cell has no valid address")
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1])) - 1


def _text(string: Element) -> str:
    """Without the phonetic guides that Japanese text carries."""
    if len(string) == 1 and not len(string[0]):
        return _unescaped(string[0].text or "")
    return _unescaped(
        "".join(part.text or "" for part in string.findall("{*}t") + string.findall("{*}r/{*}t"))
    )


def _unescaped(text: str) -> str:
    """Characters that XML cannot hold are written like `_x000D_`, as UTF-16."""
    if "_x" not in text:
        return text
    return _ESCAPES.sub(lambda run: bytes.fromhex(re.sub("[_x]", "", run[0])).decode("utf-16-be"), text)
