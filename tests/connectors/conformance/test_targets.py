import csv
import io
import json

import pyarrow.parquet as pq
import pytest

from redrive.connectors.conformance import TargetSubject, TargetSuite
from redrive.connectors.registry import installed
from tests.support.api import Reply
from tests.support.sftp import PASSWORD

OPERATIONS = ("insert", "update", "upsert", "delete")
NAMES = ("code", "label", "quantity")


def connector(scheme):
    return installed()[scheme].load()


class TestDatabases(TargetSuite):
    @pytest.fixture
    def subject(self, database):
        database.run(
            "create table t (code varchar(9) primary key, label text, quantity bigint check (quantity <> -1))"
        )
        return TargetSubject(
            connector=connector(database.dialect),
            connection={"url": database.url},
            settings={"table": "t"},
            stored=lambda: [dict(zip(NAMES, row, strict=True)) for row in database.run("select * from t")],
            operations=OPERATIONS,
            refuses={"quantity": -1},
            finds=True,
            returns=True,
        )


class TestHttp(TargetSuite):
    @pytest.fixture
    def subject(self, api):
        api.misbehave(Reply(422, {"error": "too few"}), when=lambda call: call.json.get("quantity") == -1)
        return TargetSubject(
            connector=connector("http"),
            # Requests that are in flight may pass a cut.
            connection={"url": api.url, "auth": {"bearer": "hush-hush"}, "concurrency": 1},
            settings={
                "find": {"path": "/things?code={code}", "id": "body.results[1].id"},
                "create": {"path": "/things"},
                "update": {"path": "/things/{id}"},
                "delete": {"path": "/things/{id}"},
            },
            stored=lambda: api.records("things"),
            operations=OPERATIONS,
            refuses={"quantity": -1},
            finds=True,
            returns=True,
            secrets=["hush-hush"],
        )


def rows_in(path, content):
    if path.endswith(".parquet"):
        return pq.read_table(io.BytesIO(content)).to_pylist()
    if path.endswith(".jsonl"):
        return [json.loads(line) for line in content.splitlines()]
    rows = csv.DictReader(io.StringIO(content.decode()))
    return [{name: cell or None for name, cell in row.items()} for row in rows]


class TestFiles(TargetSuite):
    @pytest.fixture(params=["file csv", "file parquet", "sftp csv", "s3 jsonl"])
    def subject(self, request, tmp_path):
        scheme, ending = request.param.split()
        server = None if scheme == "file" else request.getfixturevalue(scheme)

        def stored():
            if scheme == "s3":
                files = server.files()
            else:
                files = {p.name: p.read_bytes() for p in (server.root if server else tmp_path).glob("out/a*")}
            return [row for path, content in files.items() for row in rows_in(path, content)]

        return TargetSubject(
            connector=connector(scheme),
            connection=server.settings if server else {},
            settings={"file": f"out/a.{ending}"},
            stored=stored,
            returns=True,
            secrets=[PASSWORD, "dummy-secret"],
        )
