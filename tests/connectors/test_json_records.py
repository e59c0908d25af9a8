import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redrive.connectors import json_records
from redrive.connectors.json_records import pieces_of, pieces_of_lines, records_at
from redrive.connectors.json_text import JsonError, members_of, scalar_text, value_at
from redrive.model.errors import IntegrationError
from redrive.model.source import Unreadable
from redrive.model.types import ABSENT, Field, Form

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def piece(*records):
    (only,) = pieces_of(records, "the test")
    return only


def test_values_are_kept_as_written():
    read = piece(b'{"id": 9007199254740993, "v": 0.12345678901234567891}', b'{"v": 1E400, "o": {"a": 1.10}}')
    assert read.fields == tuple(Field(name, Form.JSON) for name in ("id", "v", "o"))
    assert read.values.to_pydict() == {
        "id": ["9007199254740993", ABSENT],
        "v": ["0.12345678901234567891", "1E400"],
        "o": [ABSENT, '{"a": 1.10}'],
    }


def test_null_and_empty_text_stay_apart():
    read = piece(b'{"a": ""}', b'{"a": null}', b'{"a": "null"}')
    assert read.values["a"].to_pylist() == ['""', None, '"null"']


@given(
    st.lists(st.dictionaries(st.text(max_size=3), VALUES, max_size=3), min_size=1, max_size=4), st.booleans()
)
def test_any_records_come_back_equal(records, escaped):
    texts = [json.dumps(record, ensure_ascii=escaped, indent=1).encode() for record in records]
    read = piece(*texts)
    assert read.unreadable is None
    assert read.values.num_rows == len(records)
    for name, column in read.values.to_pydict().items():
        assert [json.loads(text or "null") for text in column] == [record.get(name) for record in records]
    assert [{key: json.loads(value) for key, value in members_of(text)} for text in texts] == records


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"[1]", "not a JSON object"),
        (b"7", "not a JSON object"),
        (b'{"a": 1', "not valid JSON: expecting ',' delimiter at character 8"),
        (b"", "not valid JSON"),
        (b'{"a": 1, "b": NaN}', '"b" holds NaN'),
        (rb'{"b": ["\ud83d"]}', "half of a surrogate pair"),
        (rb'{"\ud83d": 1}', "half of a surrogate pair"),
        (b'{"a": 1, "a": "x:y"}', 'the key "a" more than once'),
        (b'{"a": [{"b": 1e999, "b": 2}]}', 'the key "b" more than once'),
        (rb'{"a": {"b": 1, "b": "\u003a"}}', 'the key "b" more than once'),
        (b'{"a": ' + b"[" * 100 + b"]" * 100 + b"}", "more than 100 deep"),
        (b"[" * 100_000, "more than 100 deep"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_record_fails_alone_and_keeps_its_text(text, message):
    read = piece(b'{"a": 0}', text, b'{"a": 2}')
    assert list(read.unreadable) == [1]
    assert message in read.unreadable[1].message
    assert read.unreadable[1].text == text.decode()
    assert read.values["a"].to_pylist()[::2] == ["0", "2"]


def test_brackets_in_strings_are_not_depth():
    assert piece(b'{"a": "' + b"[" * 300 + b'", "b": ' + b"[" * 99 + b"]" * 99 + b"}").unreadable is None


@pytest.mark.parametrize(("lists", "fails"), [(98, False), (99, True)])
def test_depth_is_exact_among_many_neighbours(lists, fails):
    text = b'{"a": ' + b"[{}, [], " * lists + b"[]" + b", {}]" * lists + b"}"
    assert bool(piece(text).unreadable) == fails


def test_pieces_carry_lines(monkeypatch):
    monkeypatch.setattr(json_records, "PIECE_BYTES", 128)
    bad = Unreadable("is bad", "Bad.", "?")
    first, second = pieces_of_lines([(1, b'{"a": 1}'), (3, b"{}"), (4, bad)], "a.jsonl")
    assert (first.lines.to_pylist(), second.lines.to_pylist()) == ([1, 3], [4])
    assert (second.unreadable, second.values.num_rows) == ({0: bad}, 1)


def test_keys_and_faults_keep_their_rows_however_late_they_come():
    twice = b'{"a": {"b": 1, "b": 2}}'
    read = piece(*[b'{"a": {"b": 1}}'] * 3_000, twice, b'{"late": 1}', *[b"{}"] * 3_000, b"7")
    assert list(read.unreadable) == [3_000, 6_002]
    assert read.values["late"].to_pylist() == [ABSENT] * 3_001 + ["1"] + [ABSENT] * 3_001


def test_a_piece_of_sparse_records_is_bounded_by_its_cells(monkeypatch):
    monkeypatch.setattr(json_records, "PIECE_BYTES", 2**16)
    pieces = list(pieces_of((b'{"k%d": 1}' % (n % 500) for n in range(1_000)), "the test"))
    assert sum(each.values.num_rows for each in pieces) == 1_000
    assert max(each.values.num_rows * len(each.fields) for each in pieces) < 2**17


def test_limits_and_foreign_bytes_stop_the_read(monkeypatch):
    with pytest.raises(IntegrationError, match="over 2,000 different keys"):
        piece(*(b'{"k%d": 1}' % n for n in range(2001)))
    with pytest.raises(IntegrationError, match="a line 2 is not UTF-8"):
        list(pieces_of_lines([(2, b'{"a": "cr\xe8me"}')], "a"))
    monkeypatch.setattr(json_records, "MAX_RECORD_BYTES", 5)
    with pytest.raises(IntegrationError, match="limit for a record"):
        piece(b'{"a": 1}')


@pytest.mark.parametrize(
    ("document", "path", "records"),
    [
        (b' [{"a": 1.0}, 2] ', None, [b'{"a": 1.0}', b"2"]),
        (b'{"a": 1}', None, [b'{"a": 1}']),
        (b'{"x": {"y": [{"a": NaN} , {} ]}}', "x.y", [b'{"a": NaN}', b"{}"]),
        (b'{"x": null}', "x", []),
        (b'{"x": [ ], "y": NaN}', "x", []),
    ],
)
def test_records_are_found_by_a_dotted_path(document, path, records):
    assert list(records_at(document, path)) == records


def test_a_wrong_path_is_an_error_and_never_an_empty_source():
    with pytest.raises(JsonError, match='Did you mean "data"'):
        list(records_at(b'{"data": []}', "date"))
    with pytest.raises(JsonError, match="no list of records"):
        list(records_at(b'{"data": 3}', "data"))


def test_single_values_are_found_by_a_dotted_path():
    document = b'{"@odata.next": "a\\/b", "l": [{"id": 1.50}], "n": null}'
    found = [scalar_text(value_at(document, path)) for path in ("@odata.next", "l.1.id", "l.2", "n", "n.x")]
    assert found == ["a/b", "1.50", None, None, None]
