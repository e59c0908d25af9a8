"""Drives a connector as the engine does."""

import json
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import pyarrow as pa
import pytest

from redrive.connectors.conformance.samples import COLUMNS, KEY, Row, as_text
from redrive.connectors.conformance.subjects import SourceSubject, Subject, TargetSubject
from redrive.connectors.connection import Connection, Site
from redrive.connectors.json_text import scalar_text
from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import Outcomes
from redrive.model.source import Capture, Piece, Source
from redrive.model.target import Operation, Target, Write
from redrive.model.types import SHEET_NUMBER, Form, Kind, ValueType

S = TypeVar("S", bound=Subject)


@dataclass
class Trial(Generic[S]):
    subject: S
    folder: Path
    opened: ExitStack

    def connect(self, dry_run: bool = False) -> Connection:
        """A new connection each time, as a new process would have."""
        site = Site(self.folder, self.folder / ".redrive", dry_run)
        connection = self.subject.connector(Section(self.subject.connection), site)
        self.opened.callback(connection.close)
        return connection


class SourceTrial(Trial[SourceSubject]):
    def open(self, **more: Any) -> Source:
        return self.connect().source(Section({**self.subject.settings, **more}))

    def read(self, capture: Capture | None = None) -> list[Piece]:
        return list(self.open().read(capture or Capture()))


def records_of(pieces: Sequence[Piece]) -> list[Row]:
    """The readable ones, with each saved text read by its field's form."""
    return [
        {field.name: _meaning(saved[field.name], field.form) for field in piece.fields}
        for piece in pieces
        for position, saved in enumerate(piece.values.to_pylist())
        if position not in (piece.unreadable or {})
    ]


def _meaning(text: str | None, form: Form) -> str | None:
    if text is None or form is Form.TYPED:
        return text
    return (
        scalar_text(text.encode() or b"null")
        if form is Form.JSON
        else text.removeprefix(SHEET_NUMBER) or None
    )


class CutOff(IntegrationError):
    """What the ledger raises at a process that has lost its turn."""


@dataclass
class Log:
    """The ledger's log of one write. It takes `limit` entries, and then refuses all others."""

    limit: int | None = None
    entries: list[Any] = field(default_factory=list)
    refused: bool = False

    def __call__(self, entry: Any) -> None:
        if len(self.entries) == self.limit:
            self.refused = True
            raise CutOff("The ledger refused the entry.")
        self.entries.append(json.loads(json.dumps(entry)))


class TargetTrial(Trial[TargetSubject]):
    def open(self, dry_run: bool = False) -> Target:
        target = self.connect(dry_run).target(Section(self.subject.settings))
        if target.describe() is None:
            assert target.may_create, "describe() found nothing, and the target may not be created"
            target.create(COLUMNS, KEY)
        return target

    def request(
        self, target: Target, rows: Sequence[Row], operation: str | None = None, **more: Any
    ) -> Write:
        """By default with the operation that adds records, and always with the columns of the first row."""
        operation = operation or ("insert" if "insert" in self.subject.operations else "upsert")
        if operation not in self.subject.operations:
            pytest.skip(f"The target does not {operation}.")
        shape = target.describe()
        assert shape, "describe() found nothing after create()"
        columns = tuple(c for c in (COLUMNS if shape.open else shape.columns) if c.name in rows[0])
        types = {c.name: pa.int64() if c.type.kind is Kind.INTEGER else pa.string() for c in columns}
        table = pa.Table.from_pylist(list(rows), pa.schema(types))
        for name in shape.wants:
            table = table.append_column(f"{{{name}}}", table[name].cast(pa.string()))
        id = uuid.uuid4().hex
        write = Write(id, Operation(operation), columns, table, KEY, record_id=lambda at: f"{id}/{at}")
        return replace(write, **more)

    def write(self, rows: Sequence[Row], operation: str | None = None, **more: Any) -> Outcomes:
        """A whole run of one batch."""
        target = self.open()
        outcomes = target.write(self.request(target, rows, operation, **more))
        if outcomes.stop:
            raise outcomes.stop
        target.finish(False)
        return outcomes

    def refused(self, row: Row) -> Row:
        if self.subject.refuses is None:
            pytest.skip("The target refuses no record.")
        return {**row, **self.subject.refuses}

    def stored(self) -> list[tuple[str | None, ...]]:
        return sorted(as_text(self.subject.stored()), key=lambda values: values[0] or "")

    def codes(self) -> list[str | None]:
        return [code for code, *_ in self.stored()]


def in_json(write: Write) -> Write:
    """The same write, with each column as a JSON source gives it."""
    rows = write.rows
    for index, column in enumerate(write.columns):
        texts = [None if value is None else json.dumps(value) for value in rows[column.name].to_pylist()]
        rows = rows.set_column(index, column.name, pa.array(texts, pa.string()))
    columns = tuple(replace(column, type=ValueType(Kind.JSON)) for column in write.columns)
    return replace(write, columns=columns, rows=rows)
