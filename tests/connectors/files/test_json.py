import gzip

import pytest

from redrive.connectors.files.formats import json_document, json_lines
from redrive.model.errors import IntegrationError

FIRST = '{"id": 9007199254740993, "v": 0.12345678901234567891, "s": ""}'
SECOND = '{"id": 9007199254740992, "v": null, "s": "é"}'
EXPECTED = [["9007199254740993", "0.12345678901234567891", '""'], ["9007199254740992", None, '"é"']]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.json", f"[{FIRST},\n{SECOND}]".encode(), {}),
        ("a.json", f"\ufeff [\r\n{FIRST},\r\n{SECOND}\r\n]\r\n".encode(), {}),
        ("a.json", f"[{FIRST},{SECOND}]".encode("utf-16"), {"encoding": "utf-16"}),
        ("a.json", f'{{"r": {{"data": [{FIRST},{SECOND}]}}}}'.encode(), {"records": "r.data"}),
        ("a.json", f"{FIRST}\n{SECOND}\n".encode(), {}),
        ("a.ndjson", f"\ufeff{FIRST}\r\n \r\n{SECOND}".encode(), {}),
        ("a.jsonl.gz", gzip.compress(f"{FIRST}\n{SECOND}\n".encode(), mtime=0), {}),
        ("a.dat", f"{FIRST}\n{SECOND}\n".encode(), {"format": "jsonl"}),
    ],
)
def test_values_keep_their_text_however_the_file_is_saved(read, name, content, options):
    assert read(content, name, **options).rows == EXPECTED


@pytest.mark.parametrize("size", [1, 7, 1_000])
def test_a_bad_line_fails_alone(read, monkeypatch, size):
    monkeypatch.setattr(json_lines, "BLOCK_BYTES", size)
    result = read(f'{FIRST}\r\n\r\n{{"id": \r\n{SECOND}', "a.jsonl")
    assert result.lines == [1, 3, 4]
    assert {at: fault.text for at, fault in result.unreadable.items()} == {1: '{"id": '}


def test_a_wrapped_list_needs_the_option(read):
    with pytest.raises(IntegrationError, match="Set records: data"):
        read('{"count": 1, "data": [{"a": 1}]}', "a.json")
    assert read(name="a.json", records=".").names == ["count", "data"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'[{"a": 1},\n{"a": ', "a.json: it is not valid JSON.*line 2"),
        ("a.json", b"", "not valid JSON"),
        ("a.json", b"12", "not a list of records"),
        ("a.json", b'[\n{"a": "cr\xe8me"}]', "line 2: .*Set encoding"),
        ("a.jsonl", b'{}\n{"a": "cr\xe8me"}', "line 2: .*Set encoding"),
        ("a.jsonl", b'[\n {"a": 1}\n]', "Set format: json"),
    ],
)
def test_what_cannot_be_read_says_why(read, name, content, message):
    with pytest.raises(IntegrationError, match=message):
        read(content, name)


def test_a_document_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(json_document, "MAX_DOCUMENT_BYTES", 10)
    with pytest.raises(IntegrationError, match="JSON Lines has no such limit"):
        read(f"[{FIRST}]", "a.json")


def test_a_list_that_is_wrapped_twice_needs_the_option(read):
    with pytest.raises(IntegrationError, match=r"Set records: data\.items"):
        read('{"meta": {"count": 1}, "data": {"items": [{"a": 1}]}}', "a.json")


def test_records_that_names_a_wrapper_is_not_taken_for_one_record(read):
    with pytest.raises(IntegrationError, match=r"records: data\.items"):
        read(b'{"data": {"n": 1, "items": [{"a": 1}]}}', name="a.json", records="data")
    assert read(name="a.json", records="data.").names == ["n", "items"]
