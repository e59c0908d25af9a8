"""Turns JSON records into pieces: each top-level key is a field that holds its value's JSON text."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.json_cursor import JsonCursor
from redrive.connectors.json_text import JsonError, list_at, members_of, repeated_key
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import quote
from redrive.model.source import MAX_COLUMNS, MAX_JSON_DEPTH, MAX_RECORD_BYTES, PIECE_BYTES, Piece, Unreadable
from redrive.model.types import ABSENT, Field, Form
from redrive.values.depth import is_too_deep

Record = bytes | Unreadable
"""A record's JSON text in UTF-8, not yet checked; or a record already known to be bad."""

_Row = dict[str, msgspec.Raw]
_OBJECT = msgspec.json.Decoder(_Row)
_VALUE = msgspec.json.Decoder(msgspec.Raw)
_ABSENT = ABSENT.encode()
_REFUSED = (msgspec.DecodeError, RecursionError, UnicodeError)

_GROUPS_IN_A_PIECE = 128
"""Records are taken apart a few at a time, so that their objects stay in the processor's cache."""


class _Group(NamedTuple):
    """Consecutive records, taken apart."""

    lines: list[int | None]
    columns: dict[str, bytes]
    """Each field's values joined by NUL, which JSON text never holds. Arrow splits them far faster than
    it takes them one by one."""
    unreadable: dict[int, Unreadable]


def records_at(document: bytes, path: str | None = None) -> Iterator[bytes]:
    """The items of `list_at`, a few at a time. A JsonError may come after some of them."""
    cursor = JsonCursor(pa.BufferReader(pa.py_buffer(list_at(document, path))).read)
    yield from cursor.items()
    cursor.finish()


def pieces_of(records: Iterable[Record], origin: str) -> Iterator[Piece]:
    """Pieces without line numbers. `origin` is how messages call the source."""
    return pieces_of_lines(((None, record) for record in records), origin)


def pieces_of_lines(records: Iterable[tuple[int | None, Record]], origin: str) -> Iterator[Piece]:
    """Pieces from pairs of a line number and a record. With no records there is no piece."""
    names: set[str] = set()
    groups: list[_Group] = []
    size = length = 0
    for lines, texts, own_size in _gathered(records, origin):
        groups.append(_Group(lines, *_taken_apart(texts, names, origin)))
        size, length = size + own_size, length + len(lines)
        # A key that a record lacks takes memory too.
        if max(size, length * len(names)) >= PIECE_BYTES:
            piece, groups, size, length = _piece(groups), [], 0, 0
            yield piece
    if groups:
        yield _piece(groups)


def keys_of(record: bytes) -> list[str] | None:
    """None unless it is a sound record, with nothing that `pieces_of` would refuse or fail."""
    _check_text(record, "The record")
    (row,), unreadable = _rows([record])
    is_sound = not unreadable and len(row) <= MAX_COLUMNS and repeated_key(record) is None
    return list(row) if is_sound else None


def _gathered(
    records: Iterable[tuple[int | None, Record]], origin: str
) -> Iterator[tuple[list[int | None], list[Record], int]]:
    """The lines, the records and the size of each group."""
    lines: list[int | None] = []
    group: list[Record] = []
    size, most = 0, PIECE_BYTES // _GROUPS_IN_A_PIECE
    for line, record in records:
        if isinstance(record, bytes):
            length = len(record)
            if length > MAX_RECORD_BYTES or not (record.isascii() or _is_text(record)):
                _check_text(record, f"{origin} line {line}" if line else f"A record of {origin}")
        else:
            length = len(record.text)
        # However short a record's text, its row takes memory until the piece is made.
        size += length if length > 64 else 64
        lines.append(line)
        group.append(record)
        if size >= most:
            yield lines, group, size
            lines, group, size = [], [], 0
    if group:
        yield lines, group, size


def _check_text(text: bytes, where: str) -> None:
    if len(text) > MAX_RECORD_BYTES:
        raise IntegrationError(f"{where} is over {MAX_RECORD_BYTES >> 20} MiB, the limit for a record.")
    if not _is_text(text):
        raise IntegrationError(f"{where} is not UTF-8 text. For a file, set `encoding:`.")


def _is_text(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeError:
        return False
    return True


def _taken_apart(
    group: list[Record], known: set[str], origin: str
) -> tuple[dict[str, bytes], dict[int, Unreadable]]:
    rows, unreadable = _rows(group)
    names = dict.fromkeys(chain.from_iterable(rows))
    known.update(names)
    if len(known) > MAX_COLUMNS:
        raise IntegrationError(
            f"The records of {origin} have over {MAX_COLUMNS:,} different keys, the limit."
        )
    columns = {name: b"\0".join(map(dict.get, rows, repeat(name), repeat(_ABSENT))) for name in names}
    if _may_repeat_keys(group, rows, columns, unreadable):
        unreadable |= _with_repeated_keys(group, unreadable)
    return columns, unreadable


def _rows(group: list[Record]) -> tuple[list[_Row], dict[int, Unreadable]]:
    rows: list[_Row] = []
    unreadable = {}
    for record in group:
        row: _Row = {}
        if isinstance(record, Unreadable):
            unreadable[len(rows)] = record
        elif len(record) > 2 * MAX_JSON_DEPTH and is_too_deep(record):
            unreadable[len(rows)] = _unreadable(record, f"is nested more than {MAX_JSON_DEPTH} deep")
        else:
            try:
                row = _OBJECT.decode(record)
            except _REFUSED:
                row, unreadable[len(rows)] = _salvage(record)
        rows.append(row)
    return rows, unreadable


def _salvage(text: bytes) -> tuple[_Row, Unreadable]:
    """The good fields of a refused record, so that an edit need only supply the bad one."""
    try:
        members = members_of(text)
    except JsonError as error:
        return {}, _unreadable(text, "is not valid JSON", f"The record {error}")
    if members is None:
        return {}, _unreadable(text, "is not a JSON object")
    row = {}
    for key, value in members:
        with suppress(*_REFUSED):
            row[key.encode().decode()] = _VALUE.decode(value)
    culprit = next((quote(key) for key, _ in members if key not in row), "The record")
    reason = "holds NaN, Infinity or half of a surrogate pair"
    return row, _unreadable(text, reason, f"{culprit} {reason}, which JSON text cannot hold.")


def _unreadable(text: bytes, reason: str, message: str | None = None) -> Unreadable:
    return Unreadable(reason, message or f"The record {reason}.", text.decode().rstrip("\r\n"))


def _piece(groups: Sequence[_Group]) -> Piece:
    lines: list[int | None] = []
    unreadable: dict[int, Unreadable] = {}
    for group in groups:
        unreadable |= {len(lines) + at: fault for at, fault in group.unreadable.items()}
        lines += group.lines
    names = dict.fromkeys(chain.from_iterable(group.columns for group in groups))
    columns = {name: _column(groups, name) for name in names}
    return Piece(
        fields=tuple(Field(name, Form.JSON) for name in names),
        values=pa.table(columns) if columns else pa.table({"": pa.nulls(len(lines))}).select([]),
        lines=None if lines[0] is None else pa.array(lines, pa.int64()),
        unreadable=unreadable or None,
    )


def _column(groups: Sequence[_Group], name: str) -> pa.Array:
    parts = [group.columns.get(name) or b"\0".join([_ABSENT] * len(group.lines)) for group in groups]
    texts = pc.split_pattern(pa.array(parts, pa.binary()), b"\0").values.view(pa.string())
    has_nulls = any(b"null" in part for part in parts)
    return pc.if_else(pc.equal(texts, "null"), None, texts) if has_nulls else texts


def _may_repeat_keys(
    group: list[Record], rows: list[_Row], columns: dict[str, bytes], unreadable: dict[int, Unreadable]
) -> bool:
    """The decoder keeps the last of two equal keys in silence, but the dropped one's colon goes missing."""
    written = b"".join([text for text in group if isinstance(text, bytes)]).count(b":")
    kept = sum(map(len, rows)) + sum(joined.count(b":") for joined in columns.values())
    for position in unreadable:
        if isinstance(text := group[position], bytes):
            written -= text.count(b":")
            kept -= sum(1 + bytes(value).count(b":") for value in rows[position].values())
    nested = b"\0".join(joined for joined in columns.values() if b"{" in joined)
    nested = b",".join(filter(None, nested.split(b"\0")))
    return written != kept or repeated_key(b"[%b]" % nested) is not None


def _with_repeated_keys(group: list[Record], unreadable: dict[int, Unreadable]) -> dict[int, Unreadable]:
    found = {}
    for position, text in enumerate(group):
        if position in unreadable or not isinstance(text, bytes):
            continue
        if (key := repeated_key(text)) is not None:
            message = f"The record has the key {quote(key)} more than once."
            found[position] = _unreadable(text, "has a key more than once", message)
    return found
