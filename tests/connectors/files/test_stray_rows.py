import pytest

from redrive.connectors.files.formats.csv import reader

HEADER, BODY = "item,weight,price\n", "lamp,2,10.5\nrug,4,20\n"
REPORT = f"{HEADER},kg,(EUR)\n{BODY}Total:,6,$30.50\nPrinted by the shop,,\n"


def reasons(result):
    return {at: fault.reason for at, fault in result.unreadable.items()}


def test_units_and_totals_fail_as_records(read):
    assert reasons(read(REPORT)) == {
        0: "looks like a row of units",
        3: "looks like a row of totals",
        4: "comes after the totals",
    }


@pytest.mark.parametrize(
    "text", [f"{HEADER}{BODY},3,30.50\n", "item;price\nlamp;1.000,1\nrug;0,2\n;1.000,3\n"]
)
def test_totals_with_no_label_are_told_by_their_sum(read, text):
    assert reasons(read(text)) == {2: "looks like a row of totals"}


def test_they_can_be_dropped_with_a_note(read):
    result = read(REPORT, stray_rows="drop")
    assert ([row[0] for row in result.rows], result.lines, result.unreadable) == (["lamp", "rug"], [3, 4], {})
    assert result.notes[0] == "data.csv line 2 looks like a row of units, and was dropped."


def test_they_can_be_kept(read):
    result = read(REPORT, stray_rows="keep")
    assert (len(result.rows), result.unreadable) == (5, {})


@pytest.mark.parametrize(
    "rows",
    [
        f"stool,n/a,n/a\n{BODY}",
        f"stool,1,(5)\n{BODY}",
        f"{BODY}Total,a brand of fuel,3\n",
        f"{BODY}Total,6,30\n{BODY}Total,6,30\n",
        f"{BODY},7,30\n",
        f"{BODY}stool,6,30.5\n",
        f",0,0\n{BODY},6,30.5\n",
    ],
)
def test_a_record_that_only_resembles_one_is_left_alone(read, rows):
    assert read(HEADER + rows).unreadable == {}


@pytest.mark.parametrize("block", [16, 24, 32])
def test_totals_count_only_at_the_end_of_the_file(read, monkeypatch, block):
    monkeypatch.setattr(reader, "BLOCK_BYTES", block)
    result = read(f"{HEADER}Sum,1,2\n{BODY * 2}Total,6,30\n")
    assert reasons(result) == {5: "looks like a row of totals"}
