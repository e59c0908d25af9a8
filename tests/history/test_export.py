import csv
import io
import json
import zlib

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from redrive.history import cells, export, stretches
from redrive.history.values import as_cell, as_text
from redrive.ledger import messages
from redrive.model.errors import UsageError
from redrive.model.types import Field, Form
from redrive.model.views import Run, to_json

AWKWARD = st.text("=+-@'\t\r\n \u00a0,\"\\1.aé", max_size=5)


def test_the_csv_holds_what_the_records_hold(busy):
    text = "".join(busy.project.history.export_records(status="all"))
    header, *rows = csv.reader(io.StringIO(text, newline=""))
    assert header == [*export.ABOUT, "id", "a", "b", "note", "_text"]
    for row, record in zip(rows, busy.project.records(status="all"), strict=True):
        error, values = record.error, record.values or {}
        expected = [record.run, record.object, record.number, record.line, record.status]
        expected += [error and error.cause, error and error.message, record.edit.count if record.edit else 0]
        expected += [values.get(name) for name in header[len(export.ABOUT) :]]
        assert row == [export.guarded(as_text(value)) for value in expected]


def test_json_lines_are_the_objects_of_the_lists(busy):
    history, project = busy.project.history, busy.project
    for chunks, views in (
        (history.export_records(format="jsonl", search="plain"), project.records(search="plain")),
        (history.export(Run, project.runs(), "jsonl"), project.runs()),
    ):
        assert "".join(chunks).splitlines() == list(map(to_json, views)) != []


def test_large_events_are_read_a_few_at_a_time(bench, hooks, monkeypatch):
    monkeypatch.setattr(stretches, "_BYTES_AT_ONCE", 2_500)
    hooks(*["x" * 1_000] * 5)
    _header, *chunks = bench.project.history.export_records()
    assert [chunk.count("\r\n") for chunk in chunks] == [2, 2, 1]


def test_a_bad_request_is_refused_before_the_first_chunk(busy):
    for wrong in ({"format": "xml"}, {"object": "pears"}, {"object": "pears", "format": "jsonl"}):
        with pytest.raises(UsageError):
            busy.project.history.export_records(1, **wrong)


@given(st.lists(AWKWARD, min_size=1))
def test_columns_are_guarded_and_quoted_as_single_cells_are(texts):
    written = export._quoted(pa.array(texts)).to_pylist()
    assert [f"{cell},\r\n" for cell in written] == [export._csv([[export.guarded(t), ""]]) for t in texts]


NUMBERS = st.from_regex(r"-?(0|[1-9][0-9]{0,24})(\.0{0,8}[0-9])?([eE]-?[0-9])?", fullmatch=True)


@given(st.lists(NUMBERS | st.one_of(AWKWARD, st.booleans(), st.lists(AWKWARD)).map(json.dumps), min_size=1))
def test_json_reads_the_same_in_a_column_as_in_a_single_cell(texts):
    field = Field("f", Form.JSON)
    assert cells._cells(field, pa.chunked_array([texts])).to_pylist() == [as_cell(field, t) for t in texts]


@given(st.lists(st.text('", \\a', max_size=4), min_size=1, max_size=6), st.integers(1, 4))
def test_the_first_messages_of_a_large_group_are_read_whole(some, count):
    said = some * 400
    first = messages._first(zlib.compress(json.dumps(said).encode()), count)
    assert first == said[: max(len(first), count)]
