"""A JSON document that holds a list of records, or is one record."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from redrive.connectors.files.formats.json_lines import read_lines
from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.formats.text import Text, too_long, wrong_encoding
from redrive.connectors.json_cursor import JsonCursor, NotTextError, TooLongError
from redrive.connectors.json_records import pieces_of, records_at
from redrive.connectors.json_text import JsonError
from redrive.model.outcomes import quote
from redrive.model.source import MAX_JSON_DEPTH, MAX_RECORD_BYTES, Piece

_OBJECT_AFTER_OBJECT = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_WRAPPER_DEPTH = 3
_WRAPPER_KEYS = 10_000


def read(stream: IO[bytes], reading: Reading) -> Iterator[Piece]:
    text = Text(stream, reading)
    # No valid document starts like this, and many programs give JSON Lines the ending .json.
    if not reading.settings.records and _OBJECT_AFTER_OBJECT.match(text.peek(2**20)):
        return read_lines(text, reading)
    return pieces_of(_records(stream, reading), reading.name)


@dataclass
class _Search:
    """Looks through a document for the list at a dotted path."""

    cursor: JsonCursor
    path: str
    """With a dot after each step."""
    found: bool = False
    other: tuple[str, ...] = ()
    """The path of the outermost list of objects that it has passed."""
    keys: int = 0

    @property
    def is_futile(self) -> bool:
        """With no path, an object is searched only for a list to suggest, which must not take long."""
        return not self.path and (len(self.other) == 1 or self.keys > _WRAPPER_KEYS)

    def items(self, steps: tuple[str, ...] = ()) -> Iterator[bytes]:
        opener, here = self.cursor.peek(), "".join(f"{step}." for step in steps)
        leads_there = self.path.startswith(here) and len(steps) < MAX_JSON_DEPTH
        if opener == "[" and here == self.path:
            self.found = True
            yield from self.cursor.items()
        elif opener == "[" and not leads_there:
            for position, item in enumerate(self.cursor.items()):
                if not position and item.startswith(b"{"):
                    self.other = min(self.other or steps, steps, key=len)
                if self.is_futile:
                    return
        elif opener == "[" or (opener == "{" and (leads_there or len(steps) < _WRAPPER_DEPTH)):
            for step in self.cursor.children():
                self.keys += 1
                yield from self.items((*steps, step))
                if self.is_futile:
                    return
        else:
            self.cursor.value()


def _records(stream: IO[bytes], reading: Reading) -> Iterator[bytes]:
    try:
        yield from _found(stream, reading)
    except NotTextError as error:
        raise wrong_encoding(reading, error.line or 1) from None
    except TooLongError as error:
        raise too_long(reading, error.line or 1) from None
    except JsonError as error:
        raise reading.error(f"it {error}", error.line) from None


def _found(stream: IO[bytes], reading: Reading) -> Iterator[bytes]:
    path = reading.settings.records
    steps = (path or "").removesuffix(".")
    search = _Search(JsonCursor(Text(stream, reading).read), steps and f"{steps}.")
    yield from search.items()
    if not search.is_futile:
        search.cursor.finish()
    if search.found:
        return
    other = ".".join(search.other)
    advice = f"Set records: {other} to read that list, or records: . to read the object as one record."
    if other and not path:
        raise reading.error(f"it is one object, with a list under {quote(other)}. {advice}")
    document = Text(stream, reading).read(MAX_RECORD_BYTES + 1)
    if len(document) > MAX_RECORD_BYTES:
        raise reading.error(
            f"it is over {MAX_RECORD_BYTES // 2**20} MiB, the limit for one record. "
            f"Set records to the path of a list{f', such as {other}' if other else ''}."
        )
    yield from records_at(document, path)
