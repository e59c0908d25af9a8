import pytest

from redrive.definitions.section import Section
from redrive.model.types import SHEET_NUMBER, Field, Form, Kind, ValueType
from redrive.steps.proposal import propose_columns
from tests.values.snapshots import Saved, reader_of


def proposed(saved, rules=None, **options):
    columns = propose_columns(Section(rules or {}), reader_of(Saved(saved, piece=7_000), **options))
    return {column.name: column.type for column in columns}


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["81500", "00742"], "text"),
        (["+4912345"], "text"),
        (["12E345"], "text"),
        (["192.168.100.200"], "text"),
        (["4", "NA"], "text"),
        (["", " "], "text"),
        (["0", "1", "", "-5"], "integer"),
        (["1,234,567", "1,234"], "integer"),
        (["4"] * 30_000 + ["4.75"], "decimal"),
        (["4.0"], "decimal"),
        (["12345678901234567890"], "decimal"),
        (["1.234,50", "0,5"], "decimal"),
        (["1,234"], "decimal"),
        (["TRUE", "false"], "boolean"),
        (["Y", "N"], "text"),
        (["05/08/2031", "23/08/2031"], "date"),
        (["05/08/2031"], "date"),
        (["05/08/31"], "text"),
        (["2031-08-05", "2031-02-30"], "text"),
        (["2031-08-05", "2031-08-05 00:00"], "timestamp"),
        (["2031-08-05 08:00", "2031-08-05 08:00+09:00"], "instant"),
        (["2031-08-05 08:00:00.123456789"], "text"),
        (["08:00:00"], "time"),
        (["123e4567-e89b-12d3-a456-426614174000"], "uuid"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_a_new_column_changes_no_cell(cells, kind):
    assert proposed({"a": cells}) == {"a": ValueType(Kind(kind))}


@pytest.mark.parametrize(
    ("form", "saved", "kind"),
    [
        (Form.JSON, ["9007199254740993", None], "integer"),
        (Form.JSON, ["1", "0.12345678901234567891"], "decimal"),
        (Form.JSON, ['"12"'], "text"),
        (Form.JSON, ['"a"', "1"], "text"),
        (Form.JSON, ['"a"', "[1]"], "json"),
        (Form.JSON, ['"2031-08-05T08:00:00Z"'], "instant"),
        (Form.JSON, ["true"], "boolean"),
        (Form.SHEET, [f"{SHEET_NUMBER}1", "2", "#N/A"], "integer"),
        (Form.SHEET, [f"{SHEET_NUMBER}81500", "00742"], "text"),
    ],
)
def test_values_with_types_of_their_own_keep_them(form, saved, kind):
    assert proposed({Field("a", form): saved}) == {"a": ValueType(Kind(kind))}


def test_declared_types_win():
    real = ValueType(Kind.FLOAT, bits=32)
    saved = {"a": ["1"], Field("b", Form.TYPED, real): ["1"], "c": ["20310805"], "d": ["1.5"]}
    types = proposed(saved, types={"a": "decimal(6, 2)"}, date_format="%Y%m%d", decimal=",")
    money = ValueType(Kind.DECIMAL, precision=6, scale=2)
    assert types == {"a": money, "b": real, "c": ValueType(Kind.DATE), "d": ValueType(Kind.TEXT)}


def test_mapped_columns_replace_or_follow_the_fields():
    rules = {
        "total": "replace(total, '$', '')",
        "big": "n > 1",
        "code": "n::text",
        "channel": {"constant": "7"},
    }
    types = proposed({"Total": ["$1,234.50"], "n": ["2"]}, rules)
    assert [(name, type.kind) for name, type in types.items()] == [
        ("total", Kind.DECIMAL),
        ("n", Kind.INTEGER),
        ("big", Kind.BOOLEAN),
        ("code", Kind.TEXT),
        ("channel", Kind.TEXT),
    ]


def test_a_wide_snapshot_is_read_once_and_not_once_for_each_column():
    saved = Saved({f"c{n}": ["1", "2"] for n in range(50)})
    assert {column.type.kind for column in propose_columns(Section({}), reader_of(saved))} == {Kind.INTEGER}
    assert saved.scans == 1
