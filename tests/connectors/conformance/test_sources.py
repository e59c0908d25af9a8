import csv
import io
import json
import sys
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from redrive.connectors.conformance import SourceSubject, SourceSuite
from redrive.connectors.registry import installed
from tests.support.api import Reply

NAMES = ("code", "label", "quantity")

TAP = """
import json, sys
if "--discover" in sys.argv:
    print(json.dumps({"streams": [{"tap_stream_id": "things", "stream": "things", "schema": {}}]}))
else:
    for line in open("things.jsonl", encoding="utf-8"):
        print(json.dumps({"type": "RECORD", "stream": "things", "record": json.loads(line)}))
"""


def connector(scheme):
    return installed()[scheme].load()


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows([NAMES, *(row.values() for row in rows)])
    return text.getvalue().encode()


def as_jsonl(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def as_json(rows):
    return json.dumps(rows).encode()


def as_parquet(rows):
    schema = pa.schema({"code": pa.string(), "label": pa.string(), "quantity": pa.int64()})
    pq.write_table(pa.Table.from_pylist(list(rows), schema), content := io.BytesIO())
    return content.getvalue()


def as_xlsx(rows):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for index, cells in enumerate([NAMES, *(row.values() for row in rows)]):
            sheet.write_row(index, 0, [None if cell is None else str(cell) for cell in cells])
    return content.getvalue()


FORMATS = {"csv": as_csv, "jsonl": as_jsonl, "json": as_json, "parquet": as_parquet, "xlsx": as_xlsx}


class TestFiles(SourceSuite):
    @pytest.fixture(params=[*(f"file {ending}" for ending in FORMATS), "sftp csv", "s3 jsonl"])
    def subject(self, request, tmp_path):
        scheme, ending = request.param.split()
        server = None if scheme == "file" else request.getfixturevalue(scheme)

        def put(stem, content):
            if scheme == "s3":
                server.put(f"{stem}.{ending}", content)
            else:
                ((server.root if server else tmp_path) / f"{stem}.{ending}").write_bytes(content)

        unreadable = {"csv": as_csv([]) + b"too,few\n", "jsonl": b"{oops\n", "json": b"[7]"}.get(ending)
        return SourceSubject(
            connector=connector(scheme),
            connection=server.settings if server else {},
            settings={"file": f"*.{ending}"},
            fill=lambda rows: put("a", FORMATS[ending](rows)),
            ruin=lambda: put("b", b"neither text \xff nor an archive"),
            append_unreadable=unreadable and (lambda: put("b", unreadable)),
        )


class TestHttp(SourceSuite):
    @pytest.fixture
    def subject(self, api):
        def fill(rows):
            api.page_size = len(rows) // 3 + 1
            api.add("things", *rows)

        def add_a_page_with_a_number():
            page = Reply(200, {"results": [7]})
            api.misbehave(page, when=lambda call: call.query.get("page") == "4")

        return SourceSubject(
            connector=connector("http"),
            connection={"url": api.url},
            settings={"path": "/things", "records": "results", "paginate": {"page": True}},
            fill=fill,
            ruin=lambda: api.misbehave(Reply(400), when=lambda call: call.query.get("page") == "2"),
            append_unreadable=add_a_page_with_a_number,
        )


class TestSinger(SourceSuite):
    @pytest.fixture
    def subject(self, tmp_path):
        things = tmp_path / "things.jsonl"

        def append(content):
            with things.open("ab") as file:
                file.write(content)

        return SourceSubject(
            connector=connector("singer"),
            connection={},
            settings={"singer": [sys.executable, "-Sc", TAP], "stream": "things"},
            fill=lambda rows: append(as_jsonl(rows)),
            ruin=lambda: append(b"the tap dies here\n"),
            append_unreadable=lambda: append(b"7\n"),
        )


class TestDatabases(SourceSuite):
    @pytest.fixture
    def subject(self, database):
        database.run("create table t (code varchar(20) primary key, label text, quantity bigint)")
        marks = ", ".join(["?" if database.dialect == "sqlite" else "%s"] * 3)

        def fill(rows):
            with closing(database.connect()) as connection:
                cursor = connection.cursor()
                cursor.execute("begin")
                cursor.executemany(f"insert into t values ({marks})", [tuple(row.values()) for row in rows])
                cursor.execute("commit")

        return SourceSubject(
            connector=connector(database.dialect),
            connection={"url": database.url},
            settings={"table": "t", "cursor": "quantity"},
            fill=fill,
            ruin=lambda: database.run("drop table t"),
        )
