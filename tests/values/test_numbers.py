from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redrive.model.types import Kind, ValueType
from tests.values.snapshots import Failed, Saved, converted, mapped

INTEGER, DECIMAL, DOUBLE = ValueType(Kind.INTEGER), ValueType(Kind.DECIMAL), ValueType(Kind.FLOAT)
REAL = ValueType(Kind.FLOAT, bits=32)


def decimal(precision, scale):
    return ValueType(Kind.DECIMAL, precision=precision, scale=scale)


@pytest.mark.parametrize(
    ("cell", "type", "expected"),
    [
        *[(cell, INTEGER, "12") for cell in ("12", "12.0", "1.2e1", "+12", "0012", " 12 ", "12.", "120e-1")],
        *[(cell, INTEGER, "-12") for cell in ("-12", "(12)", "12-", "−12")],
        *[
            (cell, INTEGER, Failed("is not a number"))
            for cell in ("0x1F", "1_000", "$1", "--1", "(-1)", "٣", ".")
        ],
        ("4.75", INTEGER, Failed('cell "4.75" is not a whole number.')),
        ("9223372036854775807", INTEGER, "9223372036854775807"),
        ("9223372036854775808", INTEGER, Failed("is not between")),
        ("18446744073709551615", ValueType(Kind.INTEGER, unsigned=True), "18446744073709551615"),
        ("-1", ValueType(Kind.INTEGER, bits=8, unsigned=True), Failed("is not between 0 and 255")),
        ("8388608", ValueType(Kind.INTEGER, bits=24), Failed("is not between -8388608 and 8388607")),
        ("1e9999", INTEGER, Failed("is not between")),
        ("1e999999999", DECIMAL, Failed("is not a number")),
        ("12.3x4", decimal(6, 2), Failed('cell "12.3x4" is not a number.')),
        ("18.375", decimal(6, 2), Failed("has more than 2 decimal places")),
        ("18.3700", decimal(6, 2), "18.37"),
        ("10000", decimal(6, 2), Failed("is too large for decimal(6,2)")),
        (str(2**128 + 1), decimal(12, 2), Failed("is too large")),
        ("0.00000001", decimal(20, 10), "0.0000000100"),
        ("0.0012", decimal(2, 4), "0.0012"),
        ("0.012", decimal(2, 4), Failed("is too large")),
        ("1200", decimal(2, -2), "1200"),
        ("1210", decimal(2, -2), Failed("is not a multiple")),
        ("9" * 50 + ".50", decimal(65, 1), "9" * 50 + ".5"),
        ("0.12345678901234567891", DECIMAL, "0.12345678901234567891"),
        ("-0.00", DECIMAL, "0.00"),
        ("NaN", DECIMAL, Failed("is not a number")),
        *[(cell, DECIMAL, "1234567.50") for cell in ("1,234,567.50", "1.234.567,50", "1 234 567,50")],
        *[
            (cell, DECIMAL, "1234567.50")
            for cell in ("1'234'567.50", "12,34,567.50", "1\u202f234\u202f567.50")
        ],
        *[(cell, DECIMAL, Failed("is not a number")) for cell in ("1,2,3", "1,23.4", "12 34", "1.2.3")],
        ("0.1", DOUBLE, "0.1"),
        ("0.10000000000000001", DOUBLE, "0.1"),
        ("1e20", DOUBLE, "1e+20"),
        ("123456789012", DOUBLE, "123456789012"),
        ("-inf", DOUBLE, "-Infinity"),
        ("nan", DOUBLE, "NaN"),
        ("9007199254740993", DOUBLE, Failed("has more digits than a 64-bit float keeps")),
        ("1e400", DOUBLE, Failed("is out of range")),
        ("1e-400", DOUBLE, Failed("is out of range")),
        ("52.55889", REAL, "52.55889"),
        ("16777217", REAL, Failed("has more digits than a 32-bit float keeps")),
        ("1e39", REAL, Failed("is out of range")),
    ],
)
def test_a_number_is_exact_or_fails(cell, type, expected):
    assert converted([cell, ""], type) == [expected, None]


AMBIGUOUS = Failed('Set decimal: "." or decimal: ","')


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "12,5"], ["1234", "12.5"]),
        (["1,234", "12,5"], ["1.234", "12.5"]),
        (["1,234", "12.5"], ["1234", "12.5"]),
        (["1,234", "1,234,567"], ["1234", "1234567"]),
        (["18.375", "7"], ["18.375", "7"]),
        (["1,234", "7"], [AMBIGUOUS, "7"]),
        (["1,234", "1.234"], [AMBIGUOUS, AMBIGUOUS]),
        (["1.234", "1.5", "2,5"], [AMBIGUOUS, "1.5", "2.5"]),
        (["1.25", "1.5", "2,5"], ["1.25", "1.5", Failed("another decimal mark")]),
    ],
)
def test_the_whole_column_decides_the_decimal_mark(cells, expected):
    assert mapped("a", Saved({"a": cells}, piece=1), DECIMAL) == expected


def test_a_point_is_in_doubt_beside_a_column_with_decimal_commas():
    assert mapped("a", {"a": ["1.230"], "b": ["12,5"]}, decimal(6, 2)) == [AMBIGUOUS]
    assert mapped("a", {"a": ["1.230"], "b": ["Smith, Omar"]}, decimal(6, 2)) == ["1.23"]


def test_the_option_decides_for_all_columns_or_for_one():
    assert mapped("a", {"a": ["1.234", "1.5"]}, DECIMAL, decimal=",") == ["1234", Failed('with decimal: ","')]
    assert mapped("a", {"a": ["1,234"], "b": [""]}, DECIMAL, decimal={"A": "."}) == ["1234"]
    assert mapped("a", {"a": ["1,234"], "b": [""]}, DECIMAL, decimal={"b": "."}) == [AMBIGUOUS]


@pytest.mark.parametrize(("earlier", "expected"), [("12.50", "1234"), ("12,50", "1.234"), ("12", AMBIGUOUS)])
def test_an_earlier_run_settles_what_this_one_cannot(earlier, expected):
    memory = {}
    mapped("a", Saved({"a": [earlier]}, memory=memory), DECIMAL)
    assert mapped("a", Saved({"a": ["1,234"]}, memory=memory), DECIMAL) == [expected]


numerals = st.builds(
    "{}{}{}{}".format,
    st.sampled_from(["", "", "-", "+", "0"]),
    st.integers(0, 300) | st.integers(0, 2**70),
    st.sampled_from(["", "", ".", ".0", ".5", ".50", ".125", ".0010000"]),
    st.sampled_from(["", "", "", "e2", "E-3"]),
)
sizes = st.tuples(st.integers(1, 45), st.integers(-1, 6))


@settings(max_examples=60)
@given(st.lists(numerals, min_size=1, max_size=12), sizes)
def test_decimals_agree_with_fractions(cells, size):
    precision, scale = size
    for cell, result in zip(cells, converted(cells, decimal(*size), decimal="."), strict=True):
        units = Fraction(Decimal(cell)) * Fraction(10) ** scale
        if units.denominator == 1 and abs(units) < 10**precision:
            assert Decimal(result) == Decimal(cell)
        else:
            assert isinstance(result, Failed)


@settings(max_examples=60)
@given(st.lists(numerals, min_size=1, max_size=12), st.sampled_from([8, 16, 32, 64]), st.booleans())
def test_integers_agree_with_fractions(cells, bits, unsigned):
    low = 0 if unsigned else -(2 ** (bits - 1))
    results = converted(cells, ValueType(Kind.INTEGER, bits=bits, unsigned=unsigned), decimal=".")
    for cell, result in zip(cells, results, strict=True):
        number = Fraction(Decimal(cell))
        fits = number.denominator == 1 and low <= number < low + 2**bits
        assert result == str(number) if fits else isinstance(result, Failed)


@settings(max_examples=40)
@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=12))
def test_every_float_survives_its_own_text(numbers):
    assert [float(text) for text in converted([repr(each) for each in numbers], DOUBLE)] == numbers
