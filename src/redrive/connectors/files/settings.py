"""What a definition may say about a file source."""

import codecs
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PlainValidator

from redrive.definitions.section import Settings
from redrive.definitions.units import Duration


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"
    JSONL = "jsonl"
    PARQUET = "parquet"
    XLSX = "xlsx"
    XLS = "xls"
    ODS = "ods"


_ENDINGS = {format.value: format for format in Format} | {
    **dict.fromkeys(["tsv", "tab", "psv", "txt"], Format.CSV),
    "ndjson": Format.JSONL,
    "xlsm": Format.XLSX,
}


def format_of(path: str) -> Format | None:
    """The format that a file's name gives away, looking past `.gz`."""
    return _ENDINGS.get(PurePosixPath(path.lower().removesuffix(".gz")).suffix[1:])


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


Separator = Annotated[str, AfterValidator(_separator)]


class SourceSettings(Settings):
    file: str = Field(min_length=1, pattern=r"^[^\x00]*$")
    format: Format | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] = "utf-8"
    separator: Separator | None = None
    header: Annotated[Header, PlainValidator(_header)] = None
    sheet: str | None = None
    records: str | None = None
    min_age: Duration | None = None
    if_none: Literal["pass", "fail"] = "pass"
