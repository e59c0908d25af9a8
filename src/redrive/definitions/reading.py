"""The options of a source that say how its saved text is read. They apply at delivery, so on replay too."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from redrive.definitions.section import Settings
from redrive.model.errors import suggest
from redrive.model.types import Kind, ValueType

TYPES = {kind.value: kind for kind in Kind if kind is not Kind.OTHER} | {
    "string": Kind.TEXT,
    "varchar": Kind.TEXT,
    "int": Kind.INTEGER,
    "bigint": Kind.INTEGER,
    "number": Kind.DECIMAL,
    "numeric": Kind.DECIMAL,
    "double": Kind.FLOAT,
    "bool": Kind.BOOLEAN,
    "datetime": Kind.TIMESTAMP,
    "timestamptz": Kind.INSTANT,
}

_DATE_WORDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "mmmm": "%B",
    "mmm": "%b",
    "mon": "%b",
    "mm": "%m",
    "m": "%m",
    "dd": "%d",
    "d": "%d",
}
_DIRECTIVES = "YymbBdeaAHIMSfpz%"


def parse_type(name: object) -> ValueType:
    """The type that a name such as `integer` or `decimal(12, 2)` stands for."""
    match = re.fullmatch(r"(\w+) *(?:\( *([1-9][0-9]{0,2}) *(?:, *([0-9]{1,3}) *)?\))?", str(name).lower())
    if not match or match[1] not in TYPES:
        raise ValueError(f'"{name}" is not a type.{suggest(str(name), TYPES)}')
    kind = TYPES[match[1]]
    if not match[2]:
        return ValueType(kind)
    if kind is Kind.DECIMAL and int(match[3] or 0) <= int(match[2]):
        return ValueType(kind, precision=int(match[2]), scale=int(match[3] or 0))
    if kind is Kind.TEXT and not match[3]:
        return ValueType(kind, length=int(match[2]))
    raise ValueError(f'"{name}" is not a type. Sizes are written like decimal(12, 2) and text(40).')


def parse_date_format(text: str) -> str:
    """The format in % directives, whether it came so or as `DD/MM/YYYY`."""
    format = text.replace("%-", "%").replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    if "%" not in format:
        # A time after the date is read without being described.
        format = re.sub(r"[ t]h.*", "", format.lower())
        format = re.sub("|".join(_DATE_WORDS), lambda word: _DATE_WORDS[word[0]], format)
    found = re.findall("%(.?)", format)
    if unknown := [letter for letter in found if not letter or letter not in _DIRECTIVES]:
        raise ValueError(f'"%{unknown[0]}" is not known. Use {" ".join("%" + d for d in _DIRECTIVES)}.')
    if any(sum(letter in part for letter in found) != 1 for part in ("Yy", "mbB", "de")):
        raise ValueError(f'"{text}" needs one day, one month and one year, like "%d/%m/%Y" or DD/MM/YYYY.')
    if any(sum(letter in part for letter in found) > 1 for part in ("HI", "M", "S", "f", "p", "z")):
        raise ValueError(f'"{text}" has a part of the time twice.')
    if "I" in found and "p" not in found:
        raise ValueError(f'"{text}" has %I, which needs %p for AM or PM. Use %H for a 24-hour clock.')
    return format


def _parse_mark(text: str) -> str:
    if text not in (".", ","):
        raise ValueError(f'"{text}" is not a decimal mark. Write "." or ",", with the quotes.')
    return text


def _by_column(parse: Callable[[str], str]) -> PlainValidator:
    def validate(value: Any) -> str | dict[str, str] | None:
        if isinstance(value, Mapping):
            return {str(name): parse(str(each)) for name, each in value.items()}
        return None if value is None else parse(str(value))

    return PlainValidator(validate)


def check_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone. Write it like Europe/Paris or UTC.') from None
    if name == "localtime":
        raise ValueError("the machine's own zone cannot be used. Name one, like Europe/Paris.")
    return name


def _null_words(value: Any) -> Any:
    """YAML reads a bare `null` or `NULL` in the list as no value, and its letter case is lost."""
    words = value if isinstance(value, list | tuple) else [value]
    return [each for word in words for each in (("null", "Null", "NULL") if word is None else (word,))]


class Reading(Settings):
    types: dict[str, Annotated[ValueType, PlainValidator(parse_type)]] = {}  # noqa: RUF012
    """Columns to convert before anything else sees them, and a type for each."""
    nulls: Annotated[tuple[str, ...], BeforeValidator(_null_words)] = ()
    """Texts that mean NULL. An empty cell always does."""
    trim: bool = True
    """Drops white space around a cell."""
    date_format: Annotated[str | dict[str, str] | None, _by_column(parse_date_format)] = None
    """Such as `DD/MM/YYYY` or `%d/%m/%Y`, for all columns or for each. Default: from the data."""
    decimal: Annotated[str | dict[str, str] | None, _by_column(_parse_mark)] = None
    """The decimal mark, `"."` or `","`, for all columns or for each. Default: from the data."""
    timezone: Annotated[str, AfterValidator(check_zone)] | None = None
    """The zone of times that have no offset. Default: `UTC`."""
