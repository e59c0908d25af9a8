"""Takes JSON apart without reading its values, so that every number keeps the digits it was written with."""

import json
import re
from collections import Counter
from contextlib import suppress
from mmap import mmap

import msgspec

from redrive.model.errors import suggest

Json = bytes | mmap | msgspec.Raw
"""The UTF-8 text of one JSON value. A mapped file is taken apart without being copied."""

_CONTAINER = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw] | None)
_LENIENT = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
_WHOLE = msgspec.json.Decoder(float_hook=len)
_SPACE = re.compile(r"[ \t\r\n]*")
_LIST_START = re.compile(rb"[ \t\r\n]*\[")
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")


class JsonError(ValueError):
    """Its text completes a sentence about the document: `is not valid JSON: …`."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem)
        self.line = line
        """Where the text does not say it."""


def invalid(problem: str, line: int, column: int) -> JsonError:
    """Takes the problem in the words of the module `json`."""
    place = f"line {line}, character {column}" if line > 1 else f"character {column}"
    return JsonError(f"is not valid JSON: {problem.removesuffix(' at').lower()} at {place}.")


def value_at(document: Json, path: str) -> Json | None:
    """The value at a dotted path, or None if it is null or not there. Lists count from 1, or back from -1."""
    value: Json | None = document
    while value is not None and path:
        value, path = _step(_opened(value), path)
    return None if value is None or (len(value) == 4 and bytes(value) == b"null") else value


def is_list(value: Json) -> bool:
    """By its start alone. Opening a list of short items takes many times its size."""
    return bool(_LIST_START.match(value))


def list_at(document: Json, path: str | None = None) -> Json:
    """The list of records at a dotted path, not yet checked. An object there is one record, and null is none.

    An object that holds a list of objects may be a wrapper, so it takes a path that ends in a dot.
    """
    rest = (path or "").removesuffix(".")
    while rest:
        parts = _opened(document)
        value, rest = _step(parts, rest)
        if value is None:
            keys = suggest(str(path), parts) if isinstance(parts, dict) else ""
            raise JsonError(f'has nothing at "{path}", where `records:` points.{keys}')
        document = value
    if is_list(document):
        return document
    parts = _opened(document)
    if path and not path.endswith(".") and (lists := wrapped_lists(document)):
        raise JsonError(
            f'has an object at "{path}", with a list under "{lists[0]}". Set `records: {path}.{lists[0]}` to '
            f"read that list, or `records: {path}.` if the object itself is the record."
        )
    if parts is None and bytes(document).strip() != b"null":
        raise JsonError(f'has no list of records at "{path}".' if path else "is not a list of records.")
    return b"[]" if parts is None else b"[%b]" % bytes(document)


def items_of(value: Json | None) -> list[Json]:
    """The items of a list. Any other value has none."""
    parts = None if value is None else _opened(value)
    return parts if isinstance(parts, list) else []


def wrapped_lists(document: Json, depth: int = 3) -> list[str]:
    """The paths at which an object holds lists of objects: what `records:` may have to name."""
    parts = _opened(document) if depth and not is_list(document) else None
    members = parts.items() if isinstance(parts, dict) else ()
    return [key for key, value in members if re.match(rb"\[\s*\{", value)] or [
        f"{key}.{path}"
        for key, value in members
        if re.match(rb"\{", value)
        for path in wrapped_lists(value, depth - 1)
    ]


def scalar_text(value: Json | None) -> str | None:
    """A string without its quotes, and any other value as it is written."""
    if value is None:
        return None
    try:
        text = bytes(value).decode().strip()
        return msgspec.json.decode(text, type=str) if text.startswith('"') else text
    except UnicodeError:
        raise JsonError("is not UTF-8 text.") from None
    except msgspec.DecodeError:
        raise JsonError("holds half of a surrogate pair.") from None


def members_of(text: bytes) -> list[tuple[str, bytes]] | None:
    """An object's keys and values, repeated keys too, or None if it is not an object.

    Slow, but it takes NaN and half surrogate pairs, so that they fail one record and not its document.
    """
    opener, parts = _split(text)
    keys = (json.loads(key) for key in parts[::2])
    return list(zip(keys, parts[1::2], strict=True)) if opener == "{" else None


def repeated_key(text: bytes) -> str | None:
    """A key that one object has twice, at any depth of a valid document."""
    # Decoding drops one of two equal keys with its colon. Only an escaped colon could make up for that.
    with suppress(msgspec.DecodeError):
        kept = msgspec.json.encode(_WHOLE.decode(text)).count(b":")
        if kept == text.count(b":") and not _ESCAPED_COLON.search(text):
            return None
    repeated: list[str] = []

    def look(members: list[tuple[str, object]]) -> None:
        repeated.extend(key for key, count in Counter(key for key, _ in members).items() if count > 1)

    json.loads(text, object_pairs_hook=look, parse_int=str)
    return next(iter(repeated), None)


def _opened(value: Json) -> dict[str, Json] | list[Json] | None:
    try:
        return _CONTAINER.decode(value)  # type: ignore[no-any-return]
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        opener, parts = _split(bytes(value))
    if opener == "{":
        return dict(zip(map(json.loads, parts[::2]), parts[1::2], strict=True))
    return list(parts) if opener == "[" else None


def _step(parts: dict[str, Json] | list[Json] | None, path: str) -> tuple[Json | None, str]:
    """The first value on a path, and the rest of the path."""
    head, _, rest = path.partition(".")
    if isinstance(parts, dict):
        # A key may have dots of its own, as `@odata.nextLink` does.
        return (parts[path], "") if path in parts else (parts.get(head), rest)
    index = int(head) if head.removeprefix("-").isdecimal() else 0
    if parts and 1 <= abs(index) <= len(parts):
        return parts[index - 1 if index > 0 else index], rest
    return None, rest


def _split(document: bytes) -> tuple[str, list[bytes]]:
    """A value's first character, and the text of each key and value directly inside it."""
    try:
        text = document.decode().strip(" \t\r\n")
        _LENIENT.decode(document.decode())
    except UnicodeError:
        raise JsonError("is not UTF-8 text.") from None
    except RecursionError:
        raise JsonError("is nested too deeply.") from None
    except json.JSONDecodeError as error:
        raise invalid(error.msg, error.lineno, error.colno) from None

    def past_space(position: int) -> int:
        return _SPACE.match(text, position).end()  # type: ignore[union-attr]

    parts, start = [], past_space(1)
    while text[0] in "[{" and start < len(text) - 1:
        end = _LENIENT.raw_decode(text, start)[1]
        parts.append(text[start:end].encode())
        start = past_space(past_space(end) + 1)
    return text[0], parts
