import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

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
