import uuid

import pyarrow as pa
import pytest

from redrive.connectors.connection import Site
from redrive.connectors.http.connection import connect
from redrive.definitions.secrets import Secrets
from redrive.definitions.section import Section
from redrive.model.source import Capture
from redrive.model.target import Operation, Write
from redrive.model.types import Column
from tests.support.api import api  # noqa: F401


@pytest.fixture
def concealed():
    return []


@pytest.fixture
def connection(api, tmp_path, concealed):  # noqa: F811
    """Opens connections to `api`. They send one request at a time unless told otherwise."""
    opened = []

    def connection(dry_run=False, **settings):
        secrets = Secrets(tmp_path)

        def conceal(secret):
            concealed.append(secret)
            secrets.conceal(secret)

        site = Site(tmp_path, tmp_path / "state", dry_run, conceal, secrets.redact)
        opened.append(connect(Section({"url": api.url, "concurrency": 1, **settings}), site))
        return opened[-1]

    yield connection
    for each in opened:
        each.close()


@pytest.fixture
def read(connection):
    """The JSON text of each record that a source gives."""

    def read(through=None, notes=None, **settings):
        source = (through or connection()).source(Section({"path": "/things", **settings}))
        pieces = source.read(Capture(note=(notes if notes is not None else []).append))
        return [record for piece in pieces for record in piece.values.to_pylist()]

    return read


@pytest.fixture
def write(connection):
    """Writes rows of text. A path's part is the row's field of that name."""

    def write(rows, to=None, through=None, operation="insert", columns=None, **options):
        target = (through or connection()).target(Section(to or {"path": "/things"}))
        table = rows if isinstance(rows, pa.Table) else pa.Table.from_pylist(rows)
        columns = columns or tuple(map(Column, table.column_names))
        for part in target.describe().wants:
            table = table.append_column(f"{{{part}}}", table[part])
        return target.write(Write(uuid.uuid4().hex, Operation(operation), columns, table, **options))

    return write
