"""Compare records that have no id, and whose values may differ at every request, as signed links do."""

import json
import re
from collections.abc import Iterator, Sequence

Trait = tuple[str, str]
"""The path to a value in a record, and one word of that value."""


def differ_by_drift(before: Sequence[bytes], after: Sequence[bytes], latest: Sequence[bytes]) -> bool:
    """Tell whether the first two answers differ only in fields that changed again in the very next one."""
    if not len(before) == len(after) == len(latest) or _any_moved(after, latest):
        return False
    return _changed_paths(before, after) <= _changed_paths(after, latest)


def resemble(before: Sequence[bytes], after: Sequence[bytes], others: Sequence[bytes]) -> bool:
    """Tell whether a record has kept its place and something that no record of another page has."""
    common = set[Trait]().union(*map(_traits, others))
    kept = (_traits(old) & _traits(new) for old, new in zip(before, after, strict=False))
    return len(before) == len(after) and any(traits - common for traits in kept)


def _any_moved(before: Sequence[bytes], after: Sequence[bytes]) -> bool:
    known = set(before)
    return any(old != new and new in known for old, new in zip(before, after, strict=True))


def _changed_paths(before: Sequence[bytes], after: Sequence[bytes]) -> set[str]:
    changed = ((old, new) for old, new in zip(before, after, strict=True) if old != new)
    return {path for old, new in changed for path, _ in _traits(old) ^ _traits(new)}


def _traits(record: bytes) -> set[Trait]:
    try:
        return set(_words("", json.loads(record, parse_int=str, parse_float=str)))
    except (ValueError, RecursionError):
        return {("", repr(record))}


def _words(path: str, value: object) -> Iterator[Trait]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _words(f"{path}.{key}", item)
    else:
        yield from ((path, word) for word in (str(value), *re.findall(r"\w+", str(value))))
