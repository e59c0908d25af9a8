"""A JSON document that holds a list of records."""

import re
from collections.abc import Iterator
from typing import IO

from redrive.connectors.files.formats.json_lines import read_lines
from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.formats.text import Text, require_text
from redrive.connectors.json_records import pieces_of
from redrive.connectors.json_text import JsonError, records_at, wrapped_lists
from redrive.model.outcomes import quote
from redrive.model.source import Piece

MAX_DOCUMENT_BYTES = 256 * 2**20

_WHOLE = "."
"""As `records`, says that the document is itself the record, whatever lists it holds."""

_OBJECT_AFTER_OBJECT = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


def read(stream: IO[bytes], reading: Reading) -> Iterator[Piece]:
    text = Text(stream, reading)
    path = reading.settings.records
    # No valid document starts like this, and many programs give JSON Lines the ending .json.
    if not path and _OBJECT_AFTER_OBJECT.match(text.peek(2**20)):
        yield from read_lines(text, reading)
        return
    document = text.read(MAX_DOCUMENT_BYTES + 1)
    if len(document) > MAX_DOCUMENT_BYTES:
        raise reading.error(
            f"a JSON document may be {MAX_DOCUMENT_BYTES // 2**20} MiB at most. JSON Lines has no such limit."
        )
    require_text(document, 1, reading)
    try:
        if not path and document[:4096].lstrip().startswith(b"{") and (keys := wrapped_lists(document)):
            raise reading.error(
                f"it is one object, with a list under {quote(keys[0])}. Set records: {keys[0]} to read "
                f"that list, or records: {_WHOLE} to read the object as one record."
            )
        records = records_at(document, path)
    except JsonError as error:
        raise reading.error(f"it {error}") from None
    yield from pieces_of(records, reading.name)
