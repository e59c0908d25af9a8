import random
import zipfile
from datetime import date, datetime, time

import pytest
import xlsxwriter

from redrive.connectors.files.formats.sheets import archive, table
from redrive.connectors.files.formats.sheets.cells import spelling_of
from redrive.model.errors import IntegrationError
from redrive.model.types import Form
from tests.connectors.files.reading import number
from tests.connectors.files.workbooks import ERROR, WRITERS, Formatted


@pytest.fixture(params=WRITERS)
def format(request):
    return request.param


@pytest.fixture
def read_book(read, tmp_path, format):
    def read_book(sheets, hidden=(), **options):
        WRITERS[format](tmp_path / f"a.{format}", sheets, hidden)
        return read(name=f"a.{format}", **options)

    return read_book


def test_each_kind_of_cell_has_its_text(read_book):
    cells = [
        (" two  spaces\n& é", " two  spaces\n& é"),
        ("00742", "00742"),
        (12, number("12")),
        (0.1 + 0.2, number("0.3")),
        (-1.5e-7, number("-0.00000015")),
        (1234567890123456, number("1234567890123456")),
        (Formatted(742, "00000", "00742"), "00742"),
        (Formatted(0.155, "0%", "16%"), number("0.155")),
        (False, "false"),
        (date(2031, 8, 5), "2031-08-05"),
        (datetime(2031, 8, 5, 23, 59, 59), "2031-08-05 23:59:59"),
        (time(8, 30), "08:30:00"),
        (ERROR, "#N/A"),
    ]
    result = read_book({"A": [["value"], *([value] for value, _ in cells)]})
    assert result.rows == [[text] for _, text in cells]
    assert result.pieces[0].fields[0].form is Form.SHEET


def test_titles_margins_and_blank_rows_leave_the_rows_their_numbers(read_book):
    top = [[], ["Orders"], [None, "Printed", date(2031, 8, 5)], [], [None, "id", "name", "city"]]
    result = read_book({"A": [*top, [None, 1, "a", "a"], [], *[[None, 2, "b"]] * 2]})
    assert result.lines == [6, 8, 9]
    assert result.records[::2] == [
        {"id": number("1"), "name": "a", "city": "a"},
        {"id": number("2"), "name": "b", "city": ""},
    ]


def test_a_late_cell_beside_the_table_is_kept(read_book, monkeypatch):
    monkeypatch.setattr(table, "PIECE_BYTES", 1_000)
    result = read_book({"A": [["id", "name"], *([n, "a"] for n in range(100)), [100, "b", None, "check"]]})
    assert len(result.pieces) > 1
    assert result.lines == list(range(2, 103))
    assert result.records[-1] == {"id": number("100"), "name": "b", "column_4": "check"}


def test_the_one_visible_table_is_read_unless_a_sheet_is_named(read_book):
    sheets = {
        "Secret": [["s", "t"]],
        "Blank": [],
        "Cover": [["Customers"]],
        "Active": [["a", "b"], ["x", "y"]],
    }
    result = read_book(sheets, hidden=["Secret"])
    assert result.records == [{"a": "x", "b": "y"}]
    assert 'only the sheet "Active"' in result.notes[0]
    sheets["Former"] = [["f", "g"]]
    with pytest.raises(IntegrationError, match='Set sheet to one of "Active", "Former"'):
        read_book(sheets, hidden=["Secret"])
    assert read_book(sheets, sheet="former").names == ["f", "g"]
    with pytest.raises(IntegrationError, match='Did you mean "Active"'):
        read_book(sheets, sheet="Activ")


@pytest.mark.parametrize("format", ["xlsx", "ods"])
def test_a_formula_with_no_saved_value_fails_its_record(read_book):
    result = read_book({"A": [["id", "total"], [1, 5], [2, "=A3*2"]]})
    assert list(result.unreadable) == [1]
    assert result.unreadable[1].message.startswith("total has a formula with no saved value")


def test_a_placeholder_is_not_taken_for_a_formulas_result(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "total")
        sheet.write_formula("A2", "=2*3")
        sheet.write_formula("A3", "=2*3", value=6)
        sheet.write_formula("A4", "=1/0", value="#DIV/0!")
    result = read(name="a.xlsx")
    assert (result.rows, list(result.unreadable)) == ([[""], [number("6")], ["#DIV/0!"]], [0])


@pytest.mark.parametrize("inline_strings", [False, True])
def test_the_1904_calendar_rich_text_and_merged_cells(read, tmp_path, inline_strings):
    with xlsxwriter.Workbook(
        tmp_path / "a.xlsx", {"date_1904": True, "constant_memory": inline_strings}
    ) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["day", "rich", "escaped", "merged"])
        sheet.write("A2", 45_000, book.add_format({"num_format": 14}))
        sheet.write_rich_string("B2", "one ", book.add_format({"bold": True}), "two")
        sheet.write("C2", "a\r\x01_x0041_")
        sheet.merge_range("D2:D3", "m")
    result = read(name="a.xlsx")
    assert result.rows[0][:3] == ["2027-03-16", "one two", "a\r\x01_x0041_"]
    assert "row 2: cells are merged" in result.notes[0]


@pytest.mark.parametrize(
    ("code", "stored", "text"),
    [
        ("dd/mm/yyyy", "45000.5", "2023-03-15 12:00:00"),
        ("[$-409]mmm", "45000", "2023-03-15"),
        ("d/m/yy h:mm AM/PM", "45000.99999999999", "2023-03-16 00:00:00"),
        ("yyyy-mm-dd", "59", "1900-02-28"),
        ("yyyy-mm-dd", "60", "1900-02-29"),
        ("yyyy-mm-dd", "-1", number("-1")),
        ("yyyy-mm-dd", "20310805", number("20310805")),
        ("mm:ss.00", "0.000002893518518", "00:00:00.25"),
        ("[h]:mm", "1.5", "36:00:00"),
        ('0.0 "days"', "3", number("3")),
        ("[Red]#,##0.00_);\\(0\\)\\ [$USD]", "3", number("3")),
        ("0.00E+00", "1.2E+20", number("120000000000000000000")),
        ("000\\-00\\-0000", "12345678", "012-34-5678"),
        ("00000", "1234567", "1234567"),
        ("00000", "1.5", number("1.5")),
    ],
)
def test_a_number_is_spelt_by_its_format(code, stored, text):
    assert spelling_of(200, code, calendar_1904=False)(stored) == text


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/sharedStrings.xml", b" " * 2**21)
    with pytest.raises(IntegrationError, match="unpacks to more than 1 MiB"):
        read(name="a.xlsx")


@pytest.mark.parametrize("content", [b"", b"<html><table></table></html>"])
def test_something_else_under_a_workbooks_name_says_so(read, format, content):
    with pytest.raises(IntegrationError, match=f"not an {format} workbook"):
        read(content, f"a.{format}")


def test_damage_never_escapes_as_another_error(read, tmp_path, format):
    WRITERS[format](tmp_path / "whole", {"A": [["id", "day"], [1, date(2031, 8, 5)]]})
    chance, refused = random.Random(0), 0
    for _ in range(60):
        content = bytearray((tmp_path / "whole").read_bytes())
        for _ in range(8):
            content[chance.randrange(len(content))] = chance.randrange(256)
        try:
            read(bytes(content), f"a.{format}")
        except IntegrationError:
            refused += 1
    assert refused


@pytest.mark.parametrize("code", ["#,##0.00 CHF", "USD #,##0.00", "0.00 DKK", "0 days"])
def test_an_amount_with_an_unquoted_unit_is_not_a_date(code):
    assert spelling_of(164, code, False)("1234") == number("1234")
