"""No result, and no message, depends on which other records share the batch."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redrive.definitions.reading import parse_type
from redrive.definitions.section import Section
from redrive.model.types import SHEET_NUMBER, Field, Form
from redrive.steps.proposal import propose_columns
from tests.values.snapshots import Saved, mapped, reader_of

WORDS = [
    *(
        "",
        " ",
        "7",
        "-0",
        "007",
        "0x1F",
        "1.5",
        "1,5",
        "1.234",
        "1,234",
        "1.230",
        "1e3",
        "9" * 20,
        "n/a",
        "true",
    ),
    *(
        "2031-08-05",
        "2031-08-05 08",
        "2031-02-30",
        "2032-02-29T08:00:00.5",
        "2031-08-05T08:00+09",
        "08:00:00",
    ),
    *("05/08/2031", "23/08/2031", "08/23/2031 1:00 pm", "20310805", "\x1c7", "é\u00a0", "0000-01-01"),
]
SAVED = {
    Form.CELL: WORDS,
    Form.SHEET: [*WORDS, "#N/A", f"{SHEET_NUMBER}1.234", f"{SHEET_NUMBER}7"],
    Form.JSON: [
        None,
        "7",
        "1.234",
        "true",
        "[1]",
        "{}",
        '""',
        '"7"',
        '"1,5"',
        '"05/08/2031"',
        '"2031-08-05"',
    ],
}
TYPES = [
    "text",
    "integer",
    "decimal",
    "decimal(6,2)",
    "float",
    "boolean",
    "date",
    "timestamp",
    "instant",
    "json",
]
RULES = [
    "a * b",
    "a / b",
    "coalesce(a, b, 0)",
    "a > b",
    "a = b",
    "year(a)",
    "trim(a)",
    "if(a > 1, a, b)",
    "a || b",
]


@st.composite
def snapshots(draw):
    form = draw(st.sampled_from(list(SAVED)))
    words = st.sampled_from(draw(st.lists(st.sampled_from(SAVED[form]), min_size=1, max_size=5)))
    rows = draw(st.lists(st.tuples(words, words), min_size=2, max_size=6))
    return {Field(name, form): list(cells) for name, cells in zip("ab", zip(*rows, strict=True), strict=True)}


def exactly(results):
    return [repr(result) for result in results]


@settings(max_examples=100)
@given(snapshots(), st.sampled_from(TYPES).map(parse_type))
def test_of_conversion(columns, type):
    assert exactly(mapped("a", Saved(columns, piece=1), type)) == exactly(mapped("a", columns, type))


@settings(max_examples=15)
@given(snapshots(), st.sampled_from(RULES), st.sampled_from(TYPES).map(parse_type))
def test_of_expressions(columns, rule, type):
    assert exactly(mapped(rule, Saved(columns, piece=1), type)) == exactly(mapped(rule, columns, type))


@settings(max_examples=50)
@given(snapshots())
def test_of_the_types_of_a_new_table(columns):
    one_by_one = propose_columns(Section({}), reader_of(Saved(columns, piece=1)))
    assert one_by_one == propose_columns(Section({}), reader_of(columns))


@pytest.mark.parametrize("type", ["integer", "decimal(6,2)", "float", "instant", "json"])
def test_of_a_few_odd_values_among_many_usual_ones(type):
    usual = "2031-08-05 08:00:00" if type == "instant" else "12"
    alone = mapped("a", {"a": [*WORDS, usual]}, parse_type(type))
    diluted = mapped("a", {"a": [*WORDS, *[usual] * 900]}, parse_type(type))
    assert exactly(diluted) == exactly(alone + alone[-1:] * 899)
