import subprocess
import sys

import duckdb
import pytest

from redrive.definitions.reading import parse_type
from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.types import Field, Form
from redrive.steps.mapping import check_rules
from redrive.values.expressions import connect
from tests.values.snapshots import Failed, Saved, mapped

ORDERS = {
    "quantity": ["9", "10", "", "many"],
    "Unit Price": ["1.10", "0.125", "3", "4"],
    "cost": ["0.9", "10", "3.00", "20"],
    "amount": ["18.375", "n/a", "1.005", "2.5"],
    "total": ["$1,234.50", "$7", "$1,234", ""],
    "zip": ["00742", "81500", "", "10115"],
    "ordered_at": ["05/08/2031", "23/08/2023", "", "01/01/2024"],
    "seen": ["2031-08-05 08:00:00", "2024-01-01T00:30:00+09:00", "2024-02-29", ""],
    "paid": ["Yes", "FALSE", "", "maybe"],
}
MANY = Failed('quantity "many" is not a number.')
MAYBE = Failed('paid "maybe" is not true or false.')
NA = Failed('amount "n/a" is not a number.')


@pytest.mark.parametrize(
    ("rule", "type", "expected"),
    [
        ("coalesce(quantity, 0)", "integer", ["9", "10", "0", MANY]),
        ("coalesce(zip, 0)", "text", ["00742", "81500", "0", "10115"]),
        ("quantity > 9", "boolean", ["false", "true", None, MANY]),
        ("quantity > '9'", "boolean", ["false", "true", None, MANY]),
        ("quantity in (9, 11)", "boolean", ["true", "false", None, MANY]),
        ("quantity between 9.5 and 10", "boolean", ["false", "true", None, MANY]),
        ("quantity = 'many'", "boolean", ["false", "false", None, "true"]),
        ("quantity is null", "boolean", ["false", "false", "true", "false"]),
        ("unit_price > cost", "boolean", ["true", "false", "false", "false"]),
        ('"Unit Price" = cost', "boolean", ["false", "false", "true", "false"]),
        ("greatest(unit_price, cost)", "decimal(9,3)", ["1.100", "10.000", "3.000", "20.000"]),
        ("quantity * unit_price", "decimal", ["9.90", "1.250", None, MANY]),
        ("-quantity + 1", "integer", ["-8", "-9", None, MANY]),
        ("round(amount, 2)", "decimal(6,2)", ["18.38", NA, "1.01", "2.50"]),
        ("nullif(amount, 'n/a')", "decimal", ["18.375", None, "1.005", "2.5"]),
        ("coalesce(nullif(amount, 'n/a'), 0)", "decimal", ["18.375", "0", "1.005", "2.5"]),
        ("case when amount = 'n/a' then 0 else amount end", "decimal", ["18.375", "0", "1.005", "2.5"]),
        ("if(amount = 'n/a', 0, amount * 2)", "decimal", ["36.750", "0", "2.010", "5.0"]),
        ("amount <> 'n/a' and amount > 2", "boolean", ["true", "false", "false", "true"]),
        ("amount = 'n/a' or amount > 2", "boolean", ["true", "true", "false", "true"]),
        ("case when cost > 5 then amount + 1 else 0 end", "decimal", ["0.000", NA, "0.000", "3.5"]),
        ("try_cast(amount as decimal)", "decimal", ["18.375", None, "1.005", "2.5"]),
        ("coalesce(try(quantity + 0), -1)", "integer", ["9", "10", "-1", "-1"]),
        ("replace(total, '$', '')", "decimal(8,2)", ["1234.50", "7.00", "1234.00", None]),
        ("replace(total, '$', '') * 2", "decimal", ["2469.00", "14", "2468", None]),
        ("left(zip, 3)", "text", ["007", "815", None, "101"]),
        ("left(zip, quantity - 7)", "text", ["00", "815", None, MANY]),
        ("zip || '-' || quantity", "text", ["00742-9", "81500-10", None, "10115-many"]),
        ("split_part(unit_price, '.', 1)", "text", ["1", "0", "3", "4"]),
        ("ordered_at > date '2024-01-01'", "boolean", ["true", "false", None, "false"]),
        ("ordered_at >= '2024-01-01'", "boolean", ["true", "false", None, "true"]),
        ("ordered_at = '2031-08-05'", "boolean", ["true", "false", None, "false"]),
        ("year(ordered_at)", "integer", ["2031", "2023", None, "2024"]),
        ("strftime(ordered_at, '%Y-%m')", "text", ["2031-08", "2023-08", None, "2024-01"]),
        ("ordered_at + 1", "date", ["2031-08-06", "2023-08-24", None, "2024-01-02"]),
        ("ordered_at + interval 1 month", "date", ["2031-09-05", "2023-09-23", None, "2024-02-01"]),
        ("date_diff('day', ordered_at, date '2024-01-02')", "integer", ["-2772", "132", None, "1"]),
        ("seen::date", "date", ["2031-08-05", "2023-12-31", "2024-02-29", None]),
        ("seen < timestamp '2024-01-01 00:00'", "boolean", ["false", "true", "false", None]),
        ("seen - ordered_at > interval 1 hour", "boolean", ["true", "true", None, None]),
        ("printf('%s: %.2f', zip, cost)", "text", ["00742: 0.90", "81500: 10.00", None, "10115: 20.00"]),
        ("not paid", "boolean", ["false", "true", None, MAYBE]),
        ("case when paid then 'y' else 'n' end", "text", ["y", "n", "n", MAYBE]),
        ("upper(_file)", "text", ["ORDERS.CSV"] * 4),
        ("'web'", "text", ["web"] * 4),
        ("null", "integer", [None] * 4),
        ("length(uuid()::text)", "integer", ["36"] * 4),
        ("ordered_at < current_date + 36500", "boolean", ["true", "true", None, "true"]),
        ("{'price': unit_price * 1}", "json", [f'{{"price": {n}}}' for n in ORDERS["Unit Price"]]),
        ("list_transform(string_split(unit_price, '.'), lambda p: length(p))[1]", "integer", ["1"] * 4),
    ],
)
def test_cells_are_what_their_place_in_the_expression_needs(rule, type, expected):
    assert mapped(rule, ORDERS, parse_type(type)) == expected
    assert mapped(rule, Saved(ORDERS, piece=1), parse_type(type)) == expected


@pytest.mark.parametrize(
    ("rule", "cell", "message"),
    [
        ("a::int", "1.5", 'a "1.5" is not a whole number.'),
        ("a::int", "0x1F", 'a "0x1F" is not a number.'),
        ("a::tinyint", "300", "is not between -128 and 127"),
        ("a::decimal(12,2)", "12.345", "has more than 2 decimal places"),
        ("(a * 0.5)::int", "3", '"1.5" is not a whole number'),
        ("1 / a", "0.0", '1 / a divides by zero for a "0.0".'),
        ("1 // a", "0", "divides by zero"),
        ("1 % a", "0", 'cannot be worked out for a "0".'),
        ("sqrt(4) / a", "0", "cannot be worked out"),
        ("strptime(a, '%Y')", "soon", 'cannot be worked out for a "soon".'),
        ("a + 1", "1" * 39, "has more than 38 digits"),
        ("a * a", "9" * 30, "cannot be worked out"),
    ],
)
def test_what_duckdb_would_round_or_forgive_fails_the_record(rule, cell, message):
    assert mapped(rule, {"a": [cell, ""]}) == [Failed(message), None]


@pytest.mark.parametrize(
    ("rule", "a", "b", "expected"),
    [
        ("a / b", "12.3", "3", "4.1"),
        ("a / b", "1", "3", "0.333333333333333"),
        ("a / b", "9007199254740993", "1", "9007199254740993"),
        ("a / 100", "12345678901234567", "", "123456789012345.67"),
        ("round(a / b, 2)", "2.01", "2", "1.01"),
        ("a * 1.1e0", "1.5", "", "1.65"),
        ("b - -1 * round(a, b)", "1.25", "1", "2.3"),
        ("a // b", "-7.5", "2", "-3"),
        ("a + b", "0.12345678901234567891", "9007199254740993", "9007199254740993.12345678901234567891"),
        ("a * b", "99999999.99999999", "99999999.99999999", "9999999999999998.0000000000000001"),
        ("coalesce(a * a, b * 1)", "", "0.125", "0.125"),
        ("least(a * a, b)", "2.5", "0.125", "0.125"),
    ],
)
def test_arithmetic_keeps_every_digit(rule, a, b, expected):
    assert mapped(rule, {"a": [a], "b": [b]}, decimal=".") == [expected]


def test_codes_and_declared_text_compare_as_text():
    assert mapped("a = b", {"a": ["007", "1"], "b": ["7", "1"]}) == ["false", "true"]
    assert mapped("a > b", {"a": ["9"], "b": ["10"]}, types={"a": "text", "b": "text"}) == ["true"]


def test_the_source_zone_is_the_zone_of_expressions():
    saved = {"seen": ["2031-08-05 23:30:00Z", "2031-08-05 23:30:00"]}
    assert mapped("day(seen)", saved, timezone="Asia/Tokyo") == ["6", "5"]


def test_a_decimal_mark_set_for_a_column_holds_for_text_made_from_it():
    saved = {"total": ["1.234 €"]}
    assert mapped("rtrim(total, ' €')", saved, parse_type("integer"), decimal={"total": ","}) == ["1234"]


EVENTS = {
    Field("event", Form.JSON): [
        '{"id": 9007199254740993, "n": 12.4, "who": {"email": "A@x.org"},'
        ' "items": [{"sku": "a"}, {"sku": "b"}]}',
        '{"id": 1.5, "n": "3", "who": {"email": ""}, "items": [], "tags": ["x", "y"]}',
        '{"id": "x-1", "n": null, "who": null}',
        None,
    ]
}


@pytest.mark.parametrize(
    ("rule", "type", "expected"),
    [
        ("event.id", "text", ["9007199254740993", "1.5", "x-1", None]),
        ("event.id", "json", ["9007199254740993", "1.5", '"x-1"', None]),
        (
            "event.id + 0",
            "decimal",
            ["9007199254740993", "1.5", Failed('event.id "x-1" is not a number'), None],
        ),
        ("event.id = 'x-1'", "boolean", ["false", "false", "true", None]),
        ("event.n * 2", "decimal", ["24.8", "6", None, None]),
        ("coalesce(event.n, event.id)", "json", ["12.4", '"3"', '"x-1"', None]),
        ("lower(event.who.email)", "text", ["a@x.org", "", None, None]),
        ("event.who", "text", ['{"email": "A@x.org"}', '{"email": ""}', None, None]),
        ("event.items[1].sku", "text", ["a", None, None, None]),
        ("event.items[-1]['sku']", "text", ["b", None, None, None]),
        ("event ->> 'id'", "text", ["9007199254740993", "1.5", "x-1", None]),
        ("event -> 'who' ->> 'email'", "text", ["A@x.org", "", None, None]),
        ("event ->> '$.items[0].sku'", "text", ["a", None, None, None]),
        ("len(event.items)", "integer", ["2", "0", None, None]),
        ("list_contains(event.tags, 'y')", "boolean", [None, "true", None, None]),
        ("array_to_string(event.tags, '+')", "text", [None, "x+y", None, None]),
        ("event.never.there is null", "boolean", ["true"] * 4),
    ],
)
def test_json_values_keep_their_own_types_and_digits(rule, type, expected):
    assert mapped(rule, EVENTS, parse_type(type)) == expected
    assert mapped(rule, Saved(EVENTS, piece=1), parse_type(type)) == expected


def test_a_cell_has_parts_once_it_is_declared_json():
    saved = {"meta": ['{"a": 1.10}', "{oops"], "geo.lat": ["5", "6"]}
    assert mapped("meta.a", saved, types={"meta": "json"}) == ["1.10", Failed('meta "{oops" is not JSON.')]
    assert mapped("geo.lat", saved) == ["5", "6"]
    with pytest.raises(IntegrationError, match=r"types: \{meta: json\}"):
        mapped("meta.a", saved)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a +", "syntax error"),
        ("Unit Price", "double quotes"),
        ("a, b", "one expression"),
        ("a from orders", "one expression"),
        ("a; select 1", "one expression"),
        ("a union select 1", "one expression"),
        ("(select 1)", "subquery"),
        ("a in (select 1)", "subquery"),
        ("sum(a)", "one record at a time"),
        ("count(*)", "one record at a time"),
        ("geomean(a)", "one record at a time"),
        ("unnest([1, 2])", "one record at a time"),
        ("row_number() over ()", "window"),
        ("columns('a')", "not allowed"),
        ("error('no')", "not allowed"),
        ("a * 1e40", "more than 38 digits"),
        ("$1", "parameter"),
        ("read_text('notes.txt')", "not allowed"),
        ("getenv('HOME')", "not allowed"),
        ("current_setting('threads')", "not allowed"),
        ("uper(a)", 'no function uper.*Did you mean "upper"'),
    ],
)
def test_what_sees_more_than_the_record_is_refused_with_its_line(rule, message):
    with pytest.raises(DefinitionError, match=f"orders.yaml line 7: out: .*{message}"):
        check_rules(Section({"out": rule}, "orders.yaml", {("out",): 7}))


@pytest.mark.parametrize(
    "rule", ["left(zip)", "year(ordered_at) = 'soon'", "date '2024-02-30'", "zip::nothing"]
)
def test_an_expression_that_fits_no_record_is_a_definition_error(rule):
    with pytest.raises(DefinitionError, match=r"orders\.yaml line 10: out: "):
        mapped(rule, ORDERS)


def test_an_unknown_field_is_named_with_a_suggestion():
    with pytest.raises(
        IntegrationError, match=r'line 10: the source has no column "quantty"\. Did you mean "quantity"'
    ):
        mapped("quantty + 1", ORDERS)


def test_the_connection_reads_no_file_and_cannot_be_unlocked(tmp_path):
    (tmp_path / "notes.txt").write_text("private")
    connection = connect()
    with pytest.raises(duckdb.PermissionException):
        connection.execute(f"select * from read_text('{tmp_path}/notes.txt')")
    with pytest.raises(duckdb.InvalidInputException):
        connection.execute("set enable_external_access = true")


def test_a_mapping_without_expressions_never_loads_duckdb():
    script = (
        "import sys; from tests.values.snapshots import mapped;"
        "print(mapped('a', {'a': ['1']}), 'duckdb' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "['1'] False\n"
