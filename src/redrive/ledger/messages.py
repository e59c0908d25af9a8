"""Records' own error messages: for each group, a compressed JSON list in the order of its numbers."""

import json
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress

import msgspec
from pyroaring import BitMap

from redrive.ledger.fragments import listed
from redrive.ledger.groups import Group
from redrive.ledger.ledger import Ledger

_USUAL_BYTES = 400


def pack(messages: Sequence[str]) -> bytes | None:
    return zlib.compress(json.dumps(messages).encode(), 1) if messages else None


class Messages:
    def __init__(self, ledger: Ledger, groups: Iterable[Group]) -> None:
        sql = f"select id, messages from outcomes where id in ({listed({group.id for group in groups})})"
        self._packed = {row["id"]: row["messages"] for row in ledger.database.rows(sql)}

    def of(self, group: Group, numbers: BitMap) -> list[str]:
        """One for each of these records. Empty if the group has none, or once they are erased."""
        if not (packed := self._packed.get(group.id)):
            return []
        rank = group.numbers.rank
        first, last = rank(numbers.min()) - 1, rank(numbers.max())
        said = _first(packed, last)
        return (
            said[first:last] if last - first == len(numbers) else [said[rank(each) - 1] for each in numbers]
        )


def _first(packed: bytes, count: int) -> list[str]:
    """At least so many. A page needs few of a large group's, so the rest stay packed if they can."""
    stream = zlib.decompressobj()
    text = stream.decompress(packed, count * _USUAL_BYTES)
    if not stream.eof:
        with suppress(ValueError, msgspec.DecodeError):  # The last comma may lie inside a message.
            if len(some := _decoded(text.rpartition(b'", "')[0] + b'"]')) >= count:
                return some
        text += stream.flush()
    return _decoded(text)


def _decoded(text: bytes) -> list[str]:
    if b"\\ud" not in text:
        return msgspec.json.decode(text, type=list[str])
    # Half of a surrogate pair, as in an odd file name, could be neither shown nor exported.
    return [each.encode(errors="backslashreplace").decode() for each in json.loads(text)]
