import io
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from redrive.connectors.files.formats import parquet
from redrive.model.errors import IntegrationError
from redrive.model.types import Form, Kind

ID = uuid.UUID(int=255)
CASES = [
    (2**64 - 1, pa.uint64(), Kind.INTEGER, "18446744073709551615"),
    (Decimal("0.00000001"), pa.decimal128(30, 8), Kind.DECIMAL, "0.00000001"),
    (0.1, pa.float64(), Kind.FLOAT, "0.1"),
    (True, pa.bool_(), Kind.BOOLEAN, "true"),
    ("", pa.large_string(), Kind.TEXT, ""),
    (" a ", pa.dictionary(pa.int32(), pa.string()), Kind.TEXT, " a "),
    (None, pa.null(), Kind.TEXT, None),
    (b"\0\xff", pa.binary(2), Kind.BYTES, "\\x00ff"),
    (date(2031, 8, 5), pa.date32(), Kind.DATE, "2031-08-05"),
    (time(8, 0, 0, 250_000), pa.time32("ms"), Kind.TIME, "08:00:00.25"),
    (1, pa.time64("ns"), Kind.TIME, "00:00:00.000000001"),
    (1, pa.timestamp("ns"), Kind.TIMESTAMP, "1970-01-01 00:00:00.000000001"),
    (
        datetime(2031, 8, 5, tzinfo=UTC),
        pa.timestamp("ms", "Asia/Tokyo"),
        Kind.INSTANT,
        "2031-08-05 00:00:00+00:00",
    ),
    (timedelta(seconds=90.5), pa.duration("ms"), Kind.TEXT, "PT90.500S"),
    (ID.bytes, pa.uuid(), Kind.UUID, str(ID)),
    ('{"a": 1}', pa.json_(), Kind.JSON, '{"a": 1}'),
    (
        [[2**60 + 1, None], None, []],
        pa.list_(pa.list_(pa.int64())),
        Kind.JSON,
        "[[1152921504606846977,null],null,[]]",
    ),
    (
        {"a": Decimal("1.50"), "b": '"'},
        pa.struct({"a": pa.decimal128(5, 2), "b": pa.string()}),
        Kind.JSON,
        r'{"a":1.50,"b":"\""}',
    ),
    ([(1, float("nan"))], pa.map_(pa.int8(), pa.float64()), Kind.JSON, '{"1":"NaN"}'),
]


@pytest.mark.parametrize(("value", "type", "kind", "text"), CASES, ids=[str(case[1]) for case in CASES])
def test_values_are_saved_as_canonical_text(read, tmp_path, value, type, kind, text):
    pq.write_table(pa.table({"v": pa.array([None, value], type)}), tmp_path / "a.parquet")
    result = read(name="a.parquet")
    (field,) = result.pieces[0].fields
    assert (field.form, field.type.kind, result.rows) == (Form.TYPED, kind, [[None], [text]])


def test_old_timestamps_do_not_wrap_around(read, tmp_path):
    table = pa.table({"v": [datetime(9999, 12, 31)]})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(name="a.parquet").rows == [["9999-12-31 00:00:00"]]


def test_a_large_file_comes_in_pieces_and_an_empty_one_has_fields(read, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_BYTES", 1)
    table = pa.table({"v": range(5_000)})
    pq.write_table(table, tmp_path / "a.parquet")
    result = read(name="a.parquet")
    assert len(result.pieces) > 1
    assert result.rows == [[str(number)] for number in range(5_000)]
    pq.write_table(table[:0], tmp_path / "a.parquet")
    assert read(name="a.parquet").names == ["v"]


def test_a_mask_refuses_a_column_that_changes_type(read, tmp_path):
    pq.write_table(pa.table({"v": [1]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"v": ["x"]}), tmp_path / "b.parquet")
    with pytest.raises(IntegrationError, match='"v" is of another format or type'):
        read(name="*.parquet")


def test_a_damaged_file_says_so(read):
    with pytest.raises(IntegrationError, match=r"a\.parquet: it cannot be read as Parquet"):
        read(b"PAR1 cut short", "a.parquet")


def written_by_duckdb(read, tmp_path, expression):
    duckdb.execute(f"copy (select {expression} as v) to '{tmp_path / 'a.parquet'}'")
    return read(name="a.parquet")


def test_an_enum_is_its_text_at_any_depth(read):
    file = io.BytesIO()
    table = pa.table({"v": ["PAID"], "s": [{"b": b"PAID", "v": "PAID"}]})
    pq.write_table(table, file, store_schema=False)
    # pyarrow cannot write the annotation, so the footer's UTF8 and STRING are turned into ENUM.
    result = read(file.getvalue().replace(b"v%\x00L\x1c", b"v%\x08LL"), "a.parquet")
    assert result.pieces[0].fields[0].type.kind is Kind.TEXT
    assert result.rows == [["PAID", r'{"b":"\\x50414944","v":"PAID"}']]


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("interval '14 months 3 days 4.5 seconds'", "P14M3DT4.500S"),
        ("map {'a': [interval 1 day, null]}", '{"a":["P0M1DT0.000S",null]}'),
        ("'infinity'::date", "infinity"),
        ("'-infinity'::timestamptz", "-infinity"),
        ("['infinity'::timestamp]", '["infinity"]'),
        ("'24:00:00'::time", "24:00:00"),
    ],
)
def test_intervals_and_the_ends_of_time_keep_their_meaning(read, tmp_path, expression, text):
    assert written_by_duckdb(read, tmp_path, expression).rows == [[text]]


def test_a_time_that_has_no_text_fails_its_record(read, tmp_path):
    pq.write_table(pa.table({"v": pa.array([0, 2**62], pa.timestamp("us"))}), tmp_path / "a.parquet")
    assert list(read(name="a.parquet").pieces[0].unreadable) == [1]


def test_a_variant_is_refused_and_not_taken_for_its_encoding(read, tmp_path):
    with pytest.raises(IntegrationError, match='"v" is a VARIANT'):
        written_by_duckdb(read, tmp_path, "{a: 1}::variant")


def test_old_timestamps_keep_their_nanoseconds(read, tmp_path):
    table = pa.table({"v": pa.array([1, None, -1, 10**9, 10**8 + 10], pa.timestamp("ns"))})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert [text and text[11:] for (text,) in read(name="a.parquet").rows] == [
        "00:00:00.000000001",
        None,
        "23:59:59.999999999",
        "00:00:01",
        "00:00:00.10000001",
    ]
