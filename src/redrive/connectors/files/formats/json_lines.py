"""JSON Lines: one record a line."""

import re
from collections.abc import Iterator
from typing import IO

from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.formats.text import Text, grown, require_text, too_long, whole_lines
from redrive.connectors.json_records import pieces_of_lines
from redrive.model.source import MAX_RECORD_BYTES, Piece

BLOCK_BYTES = 2**20

_DOCUMENT = re.compile(rb'\s*(\[\s*\{|\{[ \t]*[\r\n]\s*")')


def read(stream: IO[bytes], reading: Reading) -> Iterator[Piece]:
    text = Text(stream, reading)
    if _DOCUMENT.match(text.peek(4096)):
        raise reading.error("it starts like a JSON document, not with one record a line. Set format: json.")
    return read_lines(text, reading)


def read_lines(text: Text, reading: Reading) -> Iterator[Piece]:
    return pieces_of_lines(_lines(text, reading), reading.name)


def _lines(text: Text, reading: Reading) -> Iterator[tuple[int, bytes]]:
    number, size, last = 1, BLOCK_BYTES, False
    while not last:
        data = text.read(size)
        last = len(data) < size
        end = len(data) if last else whole_lines(data)
        if not end and len(data) > MAX_RECORD_BYTES:
            raise too_long(reading, number)
        text.unread(data[end:])
        require_text(data := data[:end], number, reading)
        lines = data.splitlines()
        yield from [(at, line) for at, line in enumerate(lines, number) if line and not line.isspace()]
        number += len(lines)
        size = BLOCK_BYTES if end else grown(size)
