"""Steps through JSON text of any length, holding only a block of it or the one value at hand."""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec

from redrive.connectors.json_text import JsonError, invalid
from redrive.model.source import MAX_RECORD_BYTES

BLOCK_BYTES = 2**18

_SPACE = re.compile(r"[ \t\r\n]*")
_LIST = msgspec.json.Decoder(list[msgspec.Raw])
_VALUE = json.JSONDecoder(parse_float=len, parse_int=len, object_pairs_hook=len)
"""Only finds where a value ends. It takes NaN and half surrogate pairs, so that they fail one record."""

_LONGEST_TOKEN = len(r"\ud83d\ude00")
"""Of those that the end of a block can cut so that they look wrong, or look complete."""
_OPENING = re.compile(r",[^:]{0,64}")
"""An item up to its first value, which is likely to be the same in every item."""


class NotTextError(JsonError):
    pass


class TooLongError(JsonError):
    pass


class JsonCursor:
    """Raises JsonError where the text is not JSON."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._block = ""
        self._at = 0
        self._line = self._column = 1
        """Where the block starts."""
        self._may_hurry = True

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._block, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._block) or not self._read_on():
                return self._block[self._at : self._at + 1]

    def value(self) -> str:
        """The text of the next value."""
        self.peek()
        while True:
            near_end = len(self._block) - _LONGEST_TOKEN
            try:
                end = _VALUE.raw_decode(self._block, self._at)[1]
            except RecursionError:
                raise JsonError("is nested too deeply.", self._place(self._at)[0]) from None
            except json.JSONDecodeError as error:
                may_be_cut = error.pos >= near_end or error.msg.startswith("Unterminated")
                if not (may_be_cut and self._read_on()):
                    raise self._invalid(error.msg, error.pos) from None
            else:
                if end < near_end or not self._read_on():
                    start, self._at = self._at, end
                    return self._block[start:end]

    def children(self) -> Iterator[str]:
        """The keys of the object at hand, or a list's positions from 1. Take each one's value in between."""
        closer = "}" if self.peek() == "{" else "]"
        self._at += 1
        count = 0
        while self.peek() != closer:
            if count:
                self._expect(",")
            count += 1
            yield self._key() if closer == "}" else str(count)
        self._at += 1

    def items(self) -> Iterator[bytes]:
        """The text of each item of the list at hand."""
        for _ in self.children():
            yield self.value().encode()
            if self._may_hurry:
                yield from map(bytes, self._rest_of_block())

    def finish(self) -> None:
        if self.peek():
            raise self._invalid("Extra data", self._at)

    def _rest_of_block(self) -> list[msgspec.Raw]:
        """Many items at once, up to the last that starts like the next. A wrong guess does not parse."""
        self._may_hurry = False
        if self.peek() and (opening := _OPENING.match(self._block, self._at)):
            end = self._block.rfind(opening[0])
            with suppress(msgspec.DecodeError, RecursionError):
                items = _LIST.decode(f"[0{self._block[self._at : end]}]")[1:]
                self._at = end
                return items
        return []

    def _key(self) -> str:
        if self.peek() != '"':
            raise self._invalid("Expecting property name enclosed in double quotes", self._at)
        key: str = json.loads(self.value())
        self._expect(":")
        return key

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._invalid(f"Expecting '{mark}' delimiter", self._at)
        self._at += 1

    def _read_on(self) -> bool:
        """False at the end of the text."""
        kept = len(self._block) - self._at
        if kept > MAX_RECORD_BYTES + _LONGEST_TOKEN:
            problem = f"has a record of over {MAX_RECORD_BYTES >> 20} MiB, the limit."
            raise TooLongError(problem, self._place(self._at)[0])
        data = self._read(max(BLOCK_BYTES, min(kept, MAX_RECORD_BYTES - kept)))
        try:
            more = self._decoder.decode(data, final=not data)
        except UnicodeDecodeError as error:
            line = self._place(len(self._block))[0] + error.object.count(b"\n", 0, error.start)
            raise NotTextError("is not UTF-8 text.", line) from None
        if data:
            self._line, self._column = self._place(self._at)
            self._block, self._at, self._may_hurry = self._block[self._at :] + more, 0, True
        return bool(data)

    def _place(self, at: int) -> tuple[int, int]:
        """The line and the column."""
        lines = self._block.count("\n", 0, at)
        return self._line + lines, at - self._block.rfind("\n", 0, at) if lines else self._column + at

    def _invalid(self, problem: str, at: int) -> JsonError:
        return invalid(problem, *self._place(at))
