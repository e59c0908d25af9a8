import gzip
import io
import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redrive.connectors import json_cursor, json_records
from redrive.connectors.files.formats import json_document, json_lines
from redrive.connectors.files.formats.reading import Reading
from redrive.connectors.files.formats.text import Text
from redrive.connectors.files.settings import SourceSettings
from redrive.model.errors import IntegrationError

VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text('a,"\\]}é😀'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("id"), inner),
    max_leaves=4,
)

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


@given(
    st.lists(VALUES, max_size=8),
    VALUES,
    st.sampled_from([None, 1]),
    st.booleans(),
    st.sampled_from([1, 5, 64, 1_000]),
)
def test_a_list_has_the_same_items_wherever_its_blocks_end(items, neighbour, indent, escaped, size):
    items = [*items, *({"id": each} for each in items)]
    text = json.dumps([items, neighbour], indent=indent, ensure_ascii=escaped)
    reading = Reading("a.json", SourceSettings(file="a.json"), print)
    with patch.object(json_cursor, "BLOCK_BYTES", size):
        cursor = json_cursor.JsonCursor(Text(io.BytesIO(text.encode()), reading).read)
        next(cursor.children())
        assert list(map(json.loads, cursor.items())) == items


@pytest.mark.parametrize("size", [3, 1_000])
@pytest.mark.parametrize(
    "text",
    ['[{"a": 1},\n {"a": 2},\n {"a" 3}]', "[{}, {},]", "[{}, {} {}]", "[{}]\n]", '{"a": 1,}', '[{"a": "b'],
)
def test_a_fault_in_a_document_is_placed_exactly(read, monkeypatch, size, text):
    monkeypatch.setattr(json_cursor, "BLOCK_BYTES", size)
    with pytest.raises(json.JSONDecodeError) as expected:
        json.loads(text)
    with pytest.raises(IntegrationError, match=rf"not valid JSON: .* character {expected.value.colno}\.$"):
        read(text, "a.json")


def test_a_document_is_read_a_block_at_a_time(monkeypatch):
    monkeypatch.setattr(json_cursor, "BLOCK_BYTES", 2**8)
    monkeypatch.setattr(json_records, "PIECE_BYTES", 2**12)
    content = io.BytesIO(b'{"data": [%b {"a": NaN}]}' % (b"{}," * 2_000))
    pieces = json_document.read(content, Reading("a.json", SourceSettings(file="a", records="data"), print))
    first = next(pieces)
    assert content.tell() < 2**10
    assert sum(piece.values.num_rows for piece in (first, *pieces)) == 2_001


@pytest.mark.parametrize(
    ("content", "records"),
    [
        ('[{"page": 1}, [{"a": 1}, {"a": 2}]]', "2"),
        ('[{"page": 1}, [{"a": 1}, {"a": 2}]]', "-1"),
        ('{"x.y": {"z": [{"a": 1}, {"a": 2}]}}', "x.y.z"),
        ('{"data": [{"a": 1}], "data": [{"a": 2}]}', "data"),
    ],
)
def test_the_list_is_found_by_keys_and_positions(read, content, records):
    assert read(content, "a.json", records=records).rows == [["1"], ["2"]]


def test_only_a_document_that_is_one_record_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(json_document, "MAX_RECORD_BYTES", 10)
    assert len(read(f'{{"data": [{FIRST}]}}', "a.json", records="data").rows) == 1
    with pytest.raises(IntegrationError, match=r"limit for one record.*such as data"):
        read(name="a.json", records="date")


def test_a_list_that_is_wrapped_twice_needs_the_option(read):
    with pytest.raises(IntegrationError, match=r"Set records: data\.items"):
        read('{"meta": {"count": 1}, "data": {"items": [{"a": 1}]}}', "a.json")


def test_records_that_names_a_wrapper_is_not_taken_for_one_record(read):
    with pytest.raises(IntegrationError, match=r"records: data\.items"):
        read(b'{"data": {"n": 1, "items": [{"a": 1}]}}', name="a.json", records="data")
    assert read(name="a.json", records="data.").names == ["n", "items"]
