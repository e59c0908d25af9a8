"""What a definition may say about a file as a source or a target."""

import codecs
import re
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, PlainValidator

from redrive.definitions.section import Section, Settings
from redrive.definitions.units import Duration


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"
    JSONL = "jsonl"
    PARQUET = "parquet"
    XLSX = "xlsx"
    XLS = "xls"
    ODS = "ods"


WRITTEN = (Format.CSV, Format.JSONL, Format.PARQUET)

_ENDINGS = {format.value: format for format in Format} | {
    **dict.fromkeys(["tsv", "tab", "psv", "txt"], Format.CSV),
    "ndjson": Format.JSONL,
    "xlsm": Format.XLSX,
}


def format_of(path: str) -> Format | None:
    """The format that a file's name gives away, looking past `.gz`."""
    return _ENDINGS.get(PurePosixPath(path.lower().removesuffix(".gz")).suffix[1:])


def separator_of(path: str) -> str:
    return "\t" if path.lower().removesuffix(".gz").endswith((".tsv", ".tab")) else ","


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'"{name}" is not known. Common ones are utf-8, cp1252 and utf-16.') from None
    return codecs.lookup(name).name.removesuffix("-sig")


def _separator(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n\0':
        raise ValueError('it must be one ASCII punctuation mark, such as ";", or the word tab.')
    return text


Header = int | tuple[str, ...] | None
"""The line that holds the names; or the names, for a file that has no such line; or None to find the line."""


def _header(value: object) -> Header:
    if isinstance(value, bool):
        return 1 if value else ()
    if isinstance(value, int) and value > 0:
        return value
    if isinstance(value, list) and value and all(isinstance(name, str | int) for name in value):
        return tuple(map(str, value))
    raise ValueError("it must be the header's line number, false, or a list of column names.")


def _path(path: str) -> str:
    if "://" in path:
        raise ValueError("it must be a path. Put the server's URL in a connection, and name that.")
    if not path or path.endswith("/") or "\0" in path:
        raise ValueError("it must end in a file's name, such as data/orders.csv.")
    return path


def _file_name(path: str) -> str:
    if unknown := re.search(r"[*?]|\{(?!date\}|time\})[^}]*\}?", path):
        raise ValueError(f"a target's name cannot hold {unknown[0]}. It may hold {{date}} and {{time}}.")
    return path


Separator = Annotated[str, AfterValidator(_separator)]


class SourceSettings(Settings):
    file: Annotated[str, AfterValidator(_path)]
    """A path, or a mask such as `data/orders-*.csv`."""
    format: Format | None = None
    """How the file is read. Default: by the ending, else `csv`."""
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    """Such as `cp1252` or `utf-16`. It is never guessed."""
    separator: Separator | None = None
    """One ASCII mark, or `tab`. Default: detected."""
    header: Annotated[Header, PlainValidator(_header)] = None
    """The header's line number. For a file with none: the names, or `false`. Default: detected."""
    stray_rows: Literal["fail", "drop", "keep"] = "fail"
    """What becomes of rows of units, totals and repeated headers."""
    sheet: str | None = None
    """A sheet's name. Default: the only table."""
    records: str | None = None
    """The dotted path to the list in a JSON document, or `.` if the document is one record."""
    min_age: Duration | None = None
    """Leaves a file alone until it has not changed for this long."""
    if_none: Literal["continue", "fail"] = "continue"
    """What a run does when a mask finds no file that is ready."""


class TargetSettings(Settings):
    file: Annotated[str, AfterValidator(_path), AfterValidator(_file_name)]
    """A path, which may hold `{date}` and `{time}`."""
    format: Format | None = None
    """How the file is written. Default: by the ending."""
    separator: Separator | None = None
    """One ASCII mark, or `tab`. Default: `,`, or tab for `.tsv`."""
    formulas: Literal["escape", "keep"] = "escape"
    """`escape` puts `'` before a CSV text that a spreadsheet would run."""
    if_exists: Literal["number", "replace", "fail"] = "number"
    """What to do if the name is taken. `number` writes `orders_002.csv` beside `orders.csv`."""


_WORKBOOKS = (Format.XLSX, Format.XLS, Format.ODS)
_FORMATS_BY_OPTION = {
    "encoding": (Format.CSV, Format.JSON, Format.JSONL),
    "separator": (Format.CSV,),
    "formulas": (Format.CSV,),
    "header": (Format.CSV, *_WORKBOOKS),
    "stray_rows": (Format.CSV, *_WORKBOOKS),
    "sheet": _WORKBOOKS,
    "records": (Format.JSON,),
}


def refuse_idle_options(section: Section, format: Format | None) -> None:
    """An option that the format would ignore is a mistake in one or the other."""
    for option, formats in _FORMATS_BY_OPTION.items():
        if format and option in section.values and format not in formats:
            raise section.error(
                f"{option} does not apply to {format} files, only to {', '.join(formats)}.", option
            )
