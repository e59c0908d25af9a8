from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError
from redrive.model.types import TEXT, Column, Field, Form, Kind, ValueType
from redrive.steps.mapping import check_rules
from redrive.steps.rules import as_batch
from tests.values.snapshots import Failed, mapped, mapping_of, reader_of, rows_of

INTEGER = ValueType(Kind.INTEGER)
ORDERS = [
    Column("id", INTEGER, nullable=False, has_default=True),
    Column("unit_price", ValueType(Kind.DECIMAL, precision=6, scale=2), nullable=False),
    Column("day", ValueType(Kind.DATE)),
    Column("total", INTEGER, computed=True),
]


def rows(saved, columns=ORDERS, rules=None, **how):
    reader = reader_of(saved)
    return rows_of(mapping_of(reader, columns, rules, **how), reader)


def test_columns_map_by_name_into_their_arrow_types_and_the_rest_are_noted():
    reader = reader_of({"Day": ["2031-08-05"], "Unit Price": ["1.5"], "total": ["9"], "memo": ["x"]})
    mapping = mapping_of(reader, ORDERS)
    output = mapping.apply(as_batch(reader.snapshot.table())).output
    assert output.schema == pa.schema({"unit_price": pa.decimal128(6, 2), "day": pa.date32()})
    assert output.to_pylist() == [{"unit_price": Decimal("1.50"), "day": date(2031, 8, 5)}]
    assert mapping.notes == ("These source columns map to nothing in orders: total, memo.",)


def test_a_record_fails_at_its_first_bad_column_and_one_fault_is_one_cause():
    reader = reader_of({"Unit Price": ["x", "y", "", "1", "1"], "day": ["?", "", "?", "?", ""]})
    found = mapping_of(reader, ORDERS).apply(as_batch(reader.snapshot.table())).exceptions
    assert {position: outcome[:3] for position, outcome in found.items()} == {
        0: ("is not a number", 'Unit Price "x" is not a number.', "unit_price"),
        1: ("is not a number", 'Unit Price "y" is not a number.', "unit_price"),
        2: ("is empty, but is required", "Unit Price is empty, but unit_price is required.", "unit_price"),
        3: ("is not a date", 'day "?" is not a date.', "day"),
    }


def test_null_is_kept_out_of_keys_but_passes_where_it_keeps_the_stored_value():
    saved = {"id": ["1", ""], "unit_price": ["", ""]}
    no_key = Failed("id is empty, but it is part of the key.")
    kept = rows(saved, operation="upsert", key=("id",), keep_on_null=True)
    assert kept == [{"id": "1", "unit_price": None}, no_key]
    assert rows(saved, operation="upsert", key=("id",)) == [Failed("is required"), no_key]


def test_an_update_may_set_some_columns_and_a_delete_maps_only_its_key():
    assert rows({"id": ["1"], "day": [""]}, operation="update", key=("id",)) == [{"id": "1", "day": None}]
    assert rows({"id": ["1"], "day": ["?"]}, operation="delete", key=("id",)) == [{"id": "1"}]


def test_only_needs_just_the_fields_of_its_columns():
    reader = reader_of({"n": ["4"], "unit_price": ["?"]})
    keys = mapping_of(reader, ORDERS, {"id": "n + 1"}).only(["id"])
    assert (keys.reads, rows_of(keys, reader)) == (("n",), [{"id": "5"}])


@pytest.mark.parametrize(
    ("rule", "type", "expected"),
    [
        ({"constant": "a + b"}, TEXT, "a + b"),
        ({"constant": {"n": [Decimal("1.10")]}}, ValueType(Kind.JSON), '{"n": [1.10]}'),
        ({"constant": date(2031, 8, 5)}, ValueType(Kind.DATE), "2031-08-05"),
        (Decimal("1.234"), ValueType(Kind.DECIMAL), "1.234"),
        (7, TEXT, "7"),
        (True, INTEGER, "1"),
        (None, INTEGER, None),
        ("order", TEXT, "x"),
    ],
)
def test_constants_and_bare_names(rule, type, expected):
    check_rules(Section({"out": rule}))
    assert mapped(rule, {"order": ["x"]}, type, decimal=",") == [expected]


@pytest.mark.parametrize(
    ("saved", "rules", "how", "message"),
    [
        (["unit_price"], {"dey": "null"}, {}, 'line 10: orders has no column "dey". Did you mean "day"'),
        (["unit_price"], {"total": 1}, {}, "is computed"),
        (["unit_price"], {"day": None, "Day": None}, {}, "line 11: .* both map"),
        (["unit_price"], {"day": {"constant": "soon"}}, {}, 'line 10: day "soon" is not a date'),
        (["unit_price"], {"day": {"constnat": 1}}, {}, 'Did you mean "constant"'),
        (["unit_price"], {"day": [1]}, {}, "write a list as"),
        (["day", "unit_prize"], {}, {}, 'required column "unit_price" .* Did you mean "unit_prize"'),
        (["day"], {}, {"operation": "upsert", "key": ("id",)}, 'key column "id" of orders has no source'),
        (["a;b"], {}, {}, 'no column of the source matches one of orders. The source has "a;b"'),
        (["Unit Price", "unit-price"], {}, {}, 'each match the column "unit_price"'),
    ],
)
def test_what_can_be_seen_before_delivery_is_a_definition_error(saved, rules, how, message):
    with pytest.raises(DefinitionError, match=message):
        rows(dict.fromkeys(saved, ()), rules=rules, **how)


def test_the_closest_name_settles_headers_that_collide():
    saved = {"cost $": ["1"], "Cost %": ["2"], "cost": ["3"]}
    assert rows(saved, [Column("cost")]) == [{"cost": "3"}]
    assert rows(saved, [Column("cost $"), Column("cost %")]) == [{"cost $": "1", "cost %": "2"}]
    assert rows({"cost $": ["1"]}, [Column("cost $"), Column("cost %")]) == [{"cost $": "1"}]
    with pytest.raises(DefinitionError, match="matches the columns"):
        rows({"cost": ["1"]}, [Column("cost $"), Column("cost %")])


def test_an_open_target_gets_each_field_in_its_own_type():
    typed = Field("day", Form.TYPED, ValueType(Kind.DATE))
    saved = {"zip": ["00742"], "n": ["1.0"], typed: ["2031-08-05"], Field("doc", Form.JSON): ['"12"']}
    reader = reader_of(saved, types={"n": "integer"})
    mapping = mapping_of(reader, [])
    assert [column.type.kind for column in mapping.columns] == [Kind.TEXT, Kind.INTEGER, Kind.DATE, Kind.JSON]
    assert rows_of(mapping, reader) == [{"zip": "00742", "n": "1", "day": "2031-08-05", "doc": '"12"'}]


def test_an_open_target_with_a_mapping_gets_only_that():
    reader = reader_of(
        {"n": ["2"], "day": ["2031-08-05"], Field("doc", Form.JSON): ['{"a": "1"}'], "memo": [""]}
    )
    rules = {"twice": "n * 2", "big": "n > 1", "label": "n || '!'", "a": "doc.a", "next": "day + 1", "one": 1}
    mapping = mapping_of(reader, [], rules)
    kinds = [Kind.DECIMAL, Kind.BOOLEAN, Kind.TEXT, Kind.JSON, Kind.JSON, Kind.INTEGER]
    assert [column.type.kind for column in mapping.columns] == kinds
    assert list(rows_of(mapping, reader)[0].values()) == ["4", "true", "2!", '"1"', '"2031-08-06"', "1"]
    assert mapping.notes == ("This source column maps to nothing in orders: memo.",)


def test_a_want_sees_mapped_columns_before_source_fields():
    saved = {"Email": ["A@x.org", ""], "n": ["1", "?"], "shop": ["s", ""]}
    rules = {"email": "lower(email)", "n": "n + 1"}
    wanted = {"{email}": "a@x.org", "{n * 2}": "4", "{shop}": "s"}
    assert rows(saved, [], rules, wants=("email", "n * 2", "shop")) == [
        {"email": "a@x.org", "n": "2"} | wanted,
        Failed('n "?" is not a number.'),
    ]
    deleted = rows(saved, [], rules, wants=("n",), operation="delete", key=("Email",))
    assert deleted == [{"Email": "a@x.org", "{n}": "2"}, Failed("is part of the key")]


def test_a_null_want_is_left_for_the_target_and_a_json_string_loses_its_quotes():
    saved = {Field("doc", Form.JSON): ['{"id": "a/b"}', "{}"]}
    assert [row["{id}"] for row in rows(saved, [], {"id": "doc.id"}, wants=("id",))] == ["a/b", None]
