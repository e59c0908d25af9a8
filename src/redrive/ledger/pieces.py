"""Saves what a run captures. None of it counts until `Recorder.commit`.

In a piece's table, each field's column is named by the field's place in its object: `0`, `1`, ….
Beside them are `line` and, where a record was unreadable, `reason`, `message` and `text`.
"""

from __future__ import annotations

import hashlib
import json
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Self

import msgspec
import pyarrow as pa
from pyroaring import BitMap

from redrive.ledger import changes, runs, streams
from redrive.ledger.database import Row
from redrive.ledger.leases import Lease
from redrive.ledger.store import INLINE_BYTES
from redrive.model.errors import IntegrationError
from redrive.model.refs import Part, Ref
from redrive.model.selection import LARGEST_NUMBER
from redrive.model.source import MAX_COLUMNS, Piece, SourceFile
from redrive.model.statuses import SnapshotState
from redrive.model.types import ABSENT, Field, Form

PIECE_RECORDS = 100_000
"""The most in a piece, and so in a batch."""

FAULT_COLUMNS = ("reason", "message", "text")

_IN_FLIGHT = 2
"""Pieces being written while the source reads the next."""
_ROWS_AT_ONCE = 200
_SHARED_BYTES = 2**20
"""Small files share a piece up to this size, since each piece costs queries whenever it is read."""


def file_name(piece: Ref, suffix: str = "") -> str:
    """An object's name may not suit a file system, so its digest stands in."""
    object = hashlib.sha256(piece.object.encode()).hexdigest()[:16]
    return f"{piece.run}/{object}-{piece.number}{suffix}{streams.SUFFIX}"


@dataclass
class _Object:
    source_kind: str
    fields: dict[str, Field] = field(default_factory=dict)
    parts: list[Part] = field(default_factory=list)
    records: int = 0


@dataclass
class _Draft:
    """A piece that more records may still join."""

    first: Ref
    label: str | None
    tables: list[pa.Table] = field(default_factory=list)
    files: list[tuple[str, int]] = field(default_factory=list)
    """Each file's name, and how many of the records are from it."""
    records: int = 0
    size: int = 0
    fields: dict[str, Field] = field(default_factory=dict)
    """Those of any of its tables, by their columns' names."""

    def joined(self) -> pa.Table:
        if len(self.tables) == 1:
            return self.tables[0]
        tables = []
        for table in self.tables:
            columns = dict(zip(table.column_names, table.columns, strict=True))
            missing = {at: lacking(each, len(table)) for at, each in self.fields.items() if at not in columns}
            tables.append(pa.table(columns | missing) if missing else table)
        return pa.concat_tables(tables, promote_options="default").combine_chunks()

    def add(self, rows: pa.Table, file: SourceFile | None) -> None:
        self.tables.append(rows)
        self.files += [(file.name, rows.num_rows)] if file else []
        self.records += rows.num_rows
        self.size += rows.nbytes

    def admits(self, object: str, piece: Piece, width: int) -> bool:
        """`width` is the number of fields so far. One that a record lacks takes memory too."""
        is_alike = (object, piece.label) == (self.first.object, self.label) and piece.file is not None
        records = self.records + piece.values.num_rows
        return is_alike and records <= PIECE_RECORDS and records * width <= _SHARED_BYTES


class Recorder:
    def __init__(self, lease: Lease, run: int) -> None:
        self._lease = lease
        self._run = run
        self._objects: dict[str, _Object] = {}
        self._draft: _Draft | None = None
        self._writing: deque[Future[Row]] = deque()
        self._written: list[Row] = []

    @cached_property
    def _writers(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(_IN_FLIGHT, thread_name_prefix="snapshot")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        try:
            if kind is None:
                self._save()
        finally:
            if "_writers" in vars(self):
                self._writers.shutdown(cancel_futures=kind is not None)

    def open(self, object: str, source_kind: str) -> None:
        self._objects[object] = _Object(source_kind)

    def records(self) -> int:
        return sum(each.records for each in self._objects.values())

    def add(self, object: str, piece: Piece) -> None:
        captured, count = self._objects[object], piece.values.num_rows
        captured.fields |= {each.name: each for each in piece.fields if each.name not in captured.fields}
        if len(captured.fields) > MAX_COLUMNS or captured.records + count > LARGEST_NUMBER:
            raise IntegrationError(f"{object} is past {MAX_COLUMNS:,} fields or {LARGEST_NUMBER:,} records.")
        places = {name: str(place) for place, name in enumerate(captured.fields)}
        table = _table(piece, places)
        if self._draft and not self._draft.admits(object, piece, len(places)):
            self._save()
        for start in range(0, count, PIECE_RECORDS):
            rows, first = table.slice(start, PIECE_RECORDS), Ref(self._run, object, captured.records + 1)
            captured.records += rows.num_rows
            draft = self._draft = self._draft or _Draft(first, piece.label)
            draft.add(rows, piece.file)
            draft.fields |= {places[each.name]: each for each in piece.fields}
            if not piece.file or draft.size >= _SHARED_BYTES or draft.records == PIECE_RECORDS:
                self._save()

    def parts(self, object: str) -> list[Part]:
        return self._objects[object].parts

    def flush(self) -> None:
        """Makes all that was added readable, as `Snapshot`s."""
        self._drain(leave=0)
        objects = [
            {
                "origin": self._run,
                "object": name,
                "position": position,
                "source_kind": object.source_kind,
                "fields": msgspec.json.encode(list(object.fields.values())).decode(),
            }
            for position, (name, object) in enumerate(self._objects.items())
        ]
        with self._lease.transaction():
            self._lease.ledger.database.insert("pieces", *self._written)
            self._lease.ledger.database.insert("objects", *objects)

    def commit(self, expires_at: datetime, saved: bool) -> None:
        """From here on the run has a snapshot, and each of its records is pending."""
        lease, run, empty = self._lease, self._run, json.dumps({name: {} for name in self._objects})
        with lease.transaction():
            runs.update(lease, [run], counts=empty, snapshot_counts=empty, **with_snapshot(expires_at, saved))
            changes.enlist(
                lease, (part for each in self._objects.values() for part in each.parts), {run: run}
            )

    def _save(self) -> None:
        draft, self._draft = self._draft, None
        if not draft:
            return
        numbers = BitMap(range(draft.first.number, draft.first.number + draft.records))
        self._objects[draft.first.object].parts.append(Part(draft.first, numbers))
        self._drain(leave=_IN_FLIGHT - 1)
        if draft.size <= INLINE_BYTES:
            self._written.append(self._write(draft))
        else:
            self._writing.append(self._writers.submit(self._write, draft))

    def _drain(self, leave: int) -> None:
        while len(self._writing) > leave:
            self._written.append(self._writing.popleft().result())
        if len(self._written) >= _ROWS_AT_ONCE:
            with self._lease.transaction():
                self._lease.ledger.database.insert("pieces", *self._written)
            self._written.clear()

    def _write(self, draft: _Draft) -> Row:
        first, rows = draft.first, draft.joined()
        return {
            "origin": first.run,
            "object": first.object,
            "piece": first.number,
            "records": draft.records,
            "files": json.dumps(draft.files) if draft.files else None,
            "label": draft.label,
            "content": self._lease.ledger.store.put(file_name(first), rows, self._lease.number),
        }


def files_in(stored: str | None) -> list[tuple[str, int]]:
    """The files that a piece's records are from, in order, each with its number of records."""
    return msgspec.json.decode(stored or "[]", type=list[tuple[str, int]])


def with_snapshot(expires_at: datetime, saved: bool) -> dict[str, object]:
    """The columns of a run whose capture is complete."""
    return {"state": SnapshotState.RESOLVED, "expires_at": expires_at, "saved": saved}


def lacking(field: Field, count: int) -> pa.Array:
    """Gives the saved text of so many records that do not have a field."""
    return pa.repeat(pa.scalar(ABSENT if field.form is Form.JSON else None, pa.string()), count)


def event_table(event: str) -> pa.Table:
    """What the piece of an event would be as a table."""
    texts = (bytes(value) for value in msgspec.json.decode(event, type=dict[str, msgspec.Raw]).values())
    columns = {
        str(at): pa.array([None if text == b"null" else text], pa.string()) for at, text in enumerate(texts)
    }
    return pa.table(columns | {"line": pa.nulls(1, pa.int64())})


def _table(piece: Piece, places: dict[str, str]) -> pa.Table:
    count = piece.values.num_rows
    columns = {places[each.name]: piece.values.column(at) for at, each in enumerate(piece.fields)}
    columns["line"] = pa.nulls(count, pa.int64()) if piece.lines is None else piece.lines
    if piece.unreadable:
        faults = [piece.unreadable.get(position) for position in range(count)]
        for name in FAULT_COLUMNS:
            columns[name] = pa.array([fault and getattr(fault, name) for fault in faults], pa.string())
    return pa.table(columns)
