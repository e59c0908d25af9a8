"""Python's values as the ledger stores them. A time is microseconds since 1970, and a truth 0 or 1."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_AS_THEY_ARE = {type(None), int, bytes}


@lru_cache(maxsize=256)  # What was stored together has one time.
def as_time(stored: int) -> datetime:
    return _EPOCH + timedelta(microseconds=stored)


def as_stored(time: datetime) -> int:
    return (time - _EPOCH) // timedelta.resolution


def storable(parameters: Sequence[Any]) -> list[object]:
    return [
        value
        if type(value) in _AS_THEY_ARE or (type(value) is str and value.isascii() and "\0" not in value)
        else _stored(value)
        for value in parameters
    ]


def _stored(value: object) -> object:
    if isinstance(value, str):
        # PostgreSQL holds no NUL in text, and neither database holds the lone surrogates of odd file names.
        return value.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
    if isinstance(value, datetime):
        return as_stored(value)
    return int(value) if isinstance(value, bool) else value
