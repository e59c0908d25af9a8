import pytest

from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.types import SHEET_NUMBER, TEXT, Field, Form, Kind, ValueType
from tests.values.snapshots import Failed, converted, mapped, reader_of

INTEGER, DECIMAL, JSON = ValueType(Kind.INTEGER), ValueType(Kind.DECIMAL), ValueType(Kind.JSON)
BOOLEAN, UUID = ValueType(Kind.BOOLEAN), ValueType(Kind.UUID)
ID = "123e4567-e89b-12d3-a456-426614174000"


def array_of(kind):
    return ValueType(Kind.ARRAY, item=ValueType(kind))


@pytest.mark.parametrize(
    ("cell", "type", "expected"),
    [
        ("harbour", ValueType(Kind.TEXT, length=4), Failed('cell "harbour" is longer than 4 characters.')),
        ("crème", ValueType(Kind.TEXT, length=5), "crème"),
        ("a\0b", TEXT, "a\0b"),
        ("a\0b", ValueType(Kind.TEXT, holds_nul=False), Failed('cell "a\\x00b" has a NUL character')),
        ("Sent", ValueType(Kind.TEXT, labels=("draft", "sent")), Failed("Choose from: draft, sent.")),
        ("sent", ValueType(Kind.TEXT, labels=("draft", "sent")), "sent"),
        *[(cell, BOOLEAN, "true") for cell in ("TRUE", "t", "Yes", "y", "on", "1")],
        *[(cell, BOOLEAN, "false") for cell in ("False", "F", "NO", "n", "off", "0")],
        ("2", BOOLEAN, Failed("is not true or false")),
        *[(cell, UUID, ID) for cell in (ID.upper(), ID.replace("-", ""), f"{{{ID}}}", f"urn:uuid:{ID}")],
        (ID[:-1], UUID, Failed("is not a UUID")),
        ("\\x00FF", ValueType(Kind.BYTES), "\\x00ff"),
        ("é", ValueType(Kind.BYTES), "\\xc3a9"),
        ("\\x0", ValueType(Kind.BYTES), Failed("is not hexadecimal")),
        ("\\x0000", ValueType(Kind.BYTES, length=1), Failed("is longer than 1 bytes")),
        ('{"a":0.12345678901234567891}', JSON, '{"a":0.12345678901234567891}'),
        ("NaN", JSON, Failed("is not JSON")),
        ("[" * 101 + "]" * 101, JSON, Failed("is nested more than 100 deep")),
        ("[" * 100_000, JSON, Failed("is nested more than 100 deep")),
        ('"\\u0000"', ValueType(Kind.JSON, holds_nul=False), Failed("has a NUL character")),
        ('"\\\\u0000"', ValueType(Kind.JSON, holds_nul=False), '"\\\\u0000"'),
        (
            '[[1.0, "2"], [null, 9007199254740993]]',
            array_of(Kind.INTEGER),
            "[[1, 2], [null, 9007199254740993]]",
        ),
        ("[1, 1.5]", array_of(Kind.INTEGER), Failed("has an item that is not a whole number")),
        ('["a\\"", 1]', array_of(Kind.TEXT), '["a\\"", "1"]'),
        ("[]", array_of(Kind.DATE), "[]"),
        ("1", array_of(Kind.INTEGER), Failed("is not a JSON array")),
        ("(1,2)", ValueType(Kind.OTHER), "(1,2)"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_each_kind_takes_only_what_it_can_hold(cell, type, expected):
    assert converted([cell, ""], type) == [expected, None]


def test_only_an_empty_cell_is_null_unless_nulls_lists_more():
    cells = ["NA", "null", " ", "\u00a0x\t"]
    assert converted(cells, TEXT) == ["NA", "null", None, "x"]
    assert converted(cells, TEXT, nulls=["NA", None]) == [None, None, None, "x"]
    assert converted(cells, TEXT, trim=False) == cells


def test_json_and_typed_sources_keep_empty_text_and_spaces():
    assert converted(['""', None, '" a\\n"', "1.10", '{"a": 1}'], TEXT, Form.JSON) == [
        "",
        None,
        " a\n",
        "1.10",
        '{"a": 1}',
    ]
    assert converted(["", None, " a "], TEXT, Form.TYPED) == ["", None, " a "]


def test_json_values_reach_other_kinds_exactly():
    saved = ["9007199254740993", "1.234", '"12"', "true", '""']
    expected = ["9007199254740993", "1.234", "12", "1", Failed('cell "" is not a number')]
    assert converted(saved, DECIMAL, Form.JSON, decimal=",") == expected
    assert converted(saved, JSON, Form.JSON) == saved
    assert converted(['"\\ud800"'], TEXT, Form.JSON) == [Failed("half of a surrogate pair")]


def test_typed_values_need_no_decimal_mark():
    assert mapped("a", {Field("a", Form.TYPED, DECIMAL): ["1.234"]}, DECIMAL, decimal=",") == ["1.234"]


def test_a_workbook_error_fails_its_record_unless_it_is_listed_as_null():
    assert converted(["#N/A", "#1"], TEXT, Form.SHEET) == [Failed('cell "#N/A" is a spreadsheet error'), "#1"]
    assert converted(["#N/A"], TEXT, Form.SHEET, nulls=["#N/A"]) == [None]
    assert converted(["#N/A"], TEXT) == ["#N/A"]


def test_a_workbook_number_is_never_ambiguous():
    cells = [f"{SHEET_NUMBER}1.234", "1.234", "2,5", None]
    assert converted(cells, DECIMAL, Form.SHEET) == ["1.234", "1234", "2.5", None]
    assert converted(cells, TEXT, Form.SHEET) == ["1.234", "1.234", "2,5", None]
    for options in ({}, {"decimal": ","}):
        results = mapped("nullif(a, 'n/a')", {Field("a", Form.SHEET): cells}, DECIMAL, **options)
        assert results == ["1.234", "1234", "2.5", None]


def test_types_converts_before_the_column_does():
    assert converted(["0012", "1.5"], TEXT, types={"cell": "integer"}) == [
        "12",
        Failed("is not a whole number"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"a": "intger"}}, 'Did you mean "integer"'),
        ({"types": {"a": "decimal(2, 3)"}}, "is not a type"),
        ({"timezone": "Paris"}, "is not a time zone"),
        ({"decimal": ";"}, "is not a decimal mark"),
        ({"date_format": {"a": "%d/%m"}}, "one day, one month and one year"),
        ({"date_format": "%Y-%j"}, '"%j" is not known'),
    ],
)
def test_a_bad_option_is_a_definition_error(options, message):
    with pytest.raises(DefinitionError, match=f"orders.yaml line 1: .*{message}"):
        reader_of({"a": []}, **options)


def test_an_option_for_a_missing_column_stops_the_run():
    with pytest.raises(IntegrationError, match='no column "amont"'):
        reader_of({"amount": []}, types={"amont": "integer"})
