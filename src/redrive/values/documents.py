"""JSON, read and written so that no number ever passes through a float."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from functools import lru_cache
from json.encoder import encode_basestring
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.source import MAX_JSON_DEPTH
from redrive.model.types import ABSENT, Kind, ValueType
from redrive.values.converted import Converted, Fault, blank, each, matches, may_contain, split, whole
from redrive.values.depth import is_too_deep
from redrive.values.notation import Notation
from redrive.values.strings import HAS_NUL

Path = tuple[str | int, ...]
"""Keys, and positions that count from 1, or from the end if negative."""

NOT_JSON = Fault("is not JSON")
NOT_AN_ARRAY = Fault("is not a JSON array")
_NOT_UNICODE = Fault("has half of a surrogate pair, which is not a character")
_TOO_DEEP = Fault(f"is nested more than {MAX_JSON_DEPTH} deep")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SIMPLE_STRING = r'"[^"\\\x00-\x1f]*"'
NUMBER = r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?"
_LONGEST_EXPONENT = 100
"""Digits. A longer one is compared as it is written, since `int` has a limit too."""


class Verbatim(str):
    """JSON text that is written as it is, such as a number's digits."""

    __slots__ = ()


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


_decode = json.JSONDecoder(parse_int=Verbatim, parse_float=Verbatim, parse_constant=_refuse_constant).decode


def parse(text: str) -> Any:
    """The document, with its numbers as `Verbatim`, or a `Fault`."""
    try:
        document = _decode(text)
    except ValueError:
        return NOT_JSON
    except RecursionError:
        return _TOO_DEEP
    is_deep = len(text) > 2 * MAX_JSON_DEPTH and is_too_deep(text.encode(errors="replace"))
    return _TOO_DEEP if is_deep else document


def dump(document: Any) -> str:
    if isinstance(document, Verbatim):
        return document
    if isinstance(document, str):
        is_sound = document.isascii() or not _SURROGATE.search(document)
        return encode_basestring(document) if is_sound else json.dumps(document)
    if isinstance(document, dict):
        return "{" + ", ".join(f"{dump(str(key))}: {dump(value)}" for key, value in document.items()) + "}"
    if isinstance(document, list):
        return "[" + ", ".join(map(dump, document)) + "]"
    return json.dumps(document)


def canonical(text: str) -> str:
    """One spelling for each document, whatever its layout, its order of keys and the notation of numbers."""
    return dump(_CANONICAL.decode(text))


def _canonical_number(numeral: str) -> Verbatim:
    """Without `Decimal`, which refuses the largest exponents."""
    mantissa, _, exponent = numeral.lower().partition("e")
    integer, _, fraction = mantissa.removeprefix("-").partition(".")
    significant = (integer + fraction).rstrip("0")
    if not significant:
        return Verbatim("0")
    if len(exponent) > _LONGEST_EXPONENT:
        return Verbatim(numeral)
    power = int(exponent or 0) + len(integer) - len(significant)
    return Verbatim(f"{'-' if numeral[0] == '-' else ''}{significant.lstrip('0')}e{power}")


_CANONICAL = json.JSONDecoder(
    parse_int=_canonical_number,
    parse_float=_canonical_number,
    object_hook=lambda members: dict(sorted(members.items())),
)


def from_python(value: Any) -> Any:
    """Nested values as a document, with every digit of a decimal."""
    if isinstance(value, Mapping):
        return {key: from_python(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [from_python(each) for each in value]
    if isinstance(value, Decimal):
        return Verbatim(format(value, "f"))
    if value is None or isinstance(value, str | int | float):
        return value
    return value.isoformat() if isinstance(value, date | time) else str(value)


def as_object(members: Iterable[tuple[str, str | None]]) -> str:
    """The object with these keys, whose values are JSON text already, or `ABSENT`."""
    present = (f"{_key(key)}: {value or 'null'}" for key, value in members if value != ABSENT)
    return "{" + ", ".join(present) + "}"


def as_list(items: Iterable[str | None]) -> str:
    return "[" + ", ".join(item or "null" for item in items) + "]"


def as_objects(columns: Mapping[str, pa.Array], length: int) -> pa.Array:
    """For each row, the object of the columns' JSON texts, without the keys that are `ABSENT`."""
    pieces = []
    for key, column in columns.items():
        texts, opening = whole(column).fill_null("null"), f", {_key(key)}: "
        absent = is_absent(texts)
        pieces += [pc.if_else(absent, "", opening) if absent.true_count else opening, texts]
    members = pc.binary_join_element_wise(pa.repeat("", length), *pieces, "")
    return pc.binary_join_element_wise("{", pc.ascii_ltrim(members, ", "), "}", "")


def is_absent(saved: pa.Array) -> pa.BooleanArray:
    return pc.equal(saved, ABSENT).fill_null(False)


def absent_as_null(saved: pa.Array) -> pa.Array:
    return blank(saved, is_absent(saved))


@lru_cache(maxsize=4096)
def _key(key: str) -> str:
    return dump(key)


def parse_all(documents: pa.Array) -> list[Any]:
    return [None if text is None else parse(text) for text in documents.to_pylist()]


def extract(parsed: Sequence[Any], path: Path, missing: str | None = None) -> Converted:
    """The JSON text found at a path in each document, or NULL. Where an object lacks a key, it is `missing`.

    A path that leads into null, or past the end of a list, gives NULL: that value was sent whole.
    """
    faults = {index: document for index, document in enumerate(parsed) if isinstance(document, Fault)}
    found = [None if index in faults else each for index, each in enumerate(parsed)] if faults else parsed
    for step in path:
        found = _members(found, step) if isinstance(step, str) else _items(found, step)
    texts = [None if each is None else missing if each is _MISSING else dump(each) for each in found]
    return Converted(pa.array(texts, pa.string()), faults)


_MISSING = object()


def _members(documents: Sequence[Any], key: str) -> list[Any]:
    return [each.get(key, _MISSING) if isinstance(each, dict) else _beyond(each) for each in documents]


def _items(documents: Sequence[Any], position: int) -> list[Any]:
    at = position - 1 if position > 0 else position
    return [
        each[at] if isinstance(each, list) and 0 < abs(position) <= len(each) else _beyond(each)
        for each in documents
    ]


def _beyond(end: Any) -> Any:
    return end if end is _MISSING else None


_STARTS = {'"': Kind.TEXT, "{": Kind.JSON, "[": Kind.ARRAY, "t": Kind.BOOLEAN, "f": Kind.BOOLEAN}
_STARTS |= dict.fromkeys("-0123456789", Kind.DECIMAL)


def unpack(documents: pa.Array) -> tuple[Converted, Kind | pa.Array]:
    """Each value as plain text, a string without its quotes, and the kinds of the values.

    What is not JSON at all, as after a person has edited it, is taken for a string.
    """
    documents = blank(documents, pc.or_(pc.equal(documents, "null"), pc.equal(documents, ABSENT)))
    is_string = pc.starts_with(documents, '"')
    kinds = _kinds(documents) if is_string.false_count else Kind.TEXT
    return split(documents, is_string, _unquote, Converted), kinds


def _kinds(documents: pa.Array) -> Kind | pa.Array:
    if not pc.ascii_is_decimal(documents).false_count:
        return Kind.DECIMAL
    sound = matches(documents, rf'\d+|{NUMBER}|true|false|(?s:[\[{{"].*)')
    first = pc.binary_slice(documents.view(pa.binary()), 0, 1)
    starts = pc.index_in(first, pa.array(list(_STARTS), pa.binary()))
    kinds = pc.if_else(sound, pa.array(list(_STARTS.values()), pa.string()).take(starts), Kind.TEXT.value)
    found = pc.unique(kinds).drop_null().to_pylist()
    return Kind(found[0]) if len(found) == 1 else kinds.fill_null(found[0])


def _unquote(strings: pa.Array) -> Converted:
    def simple(strings: pa.Array) -> Converted:
        return Converted(pc.binary_slice(strings.view(pa.binary()), 1, -1).view(pa.string()))

    is_simple = pc.and_(pc.ends_with(strings, '"'), pc.greater(pc.binary_length(strings), 1))
    if may_contain(strings, "\\"):
        is_simple = pc.and_not(is_simple, pc.match_substring(strings, "\\"))
    return split(strings, is_simple, simple, each(_unescape, pa.string()))


def _unescape(string: str) -> str | Fault:
    text = parse(string)
    return string if isinstance(text, Fault) else _NOT_UNICODE if _SURROGATE.search(text) else text


def quote_strings(text: pa.Array) -> pa.Array:
    """Each text as a JSON string."""

    def simple(text: pa.Array) -> Converted:
        return Converted(pc.binary_join_element_wise('"', text, '"', ""))

    return split(text, matches(text, r'[^"\\\x00-\x1f]*'), simple, each(encode_basestring, pa.string())).array


def to_json(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    def check(text: str) -> str | Fault:
        document = parse(text)
        return document if isinstance(document, Fault) else text

    scalar = matches(text, f"{NUMBER}|true|false|{_SIMPLE_STRING}")
    result = split(text, scalar, Converted, each(check, pa.string()))
    if not type.holds_nul and may_contain(text, "\\u0000"):
        result = result.refuse(pc.match_substring_regex(text, r"(?:^|[^\\])(?:\\\\)*\\u0000"), HAS_NUL)
    return result
