import csv
import io
from decimal import Decimal

import pytest

from redrive import UsageError
from redrive.engine.repairs import reimport
from tests.support.projects import tally

pytestmark = pytest.mark.usefixtures("any_ledger")


@pytest.fixture
def run(bench, lite):
    lite.run("create table t (id integer primary key, unit_price integer, note text)")
    bench.imports()
    return bench.load("id,Unit Price,note\n1,5,ok\n2,x,=1+1\n3,y,'-5\n4,7,too,many\n").id


def export_of(bench, run):
    return "".join(bench.project.history.export_records(run))


def exported(bench, run):
    return list(csv.DictReader(io.StringIO(export_of(bench, run))))


def test_an_edit_is_replayed_and_the_original_is_kept_with_who_and_when(bench, lite, run):
    bench.project.edit(run, "t:2", {"unit_price": "6"})
    bench.project.edit(run, "t:2", {"note": ""})
    bench.project.replay(run)

    (record,) = bench.project.records(run, records=["t:2"])
    assert record.values == {"id": "2", "Unit Price": "6", "note": None}
    assert record.edit.original == {"Unit Price": "x", "note": "=1+1"}
    assert (record.edit.by, record.edit.at) == ("tester", bench.clock.now)
    assert lite.run("select * from t where id = 2") == [(2, 6, None)]


def test_a_line_that_could_not_be_split_is_replayed_only_once_it_is_edited(bench, lite, run):
    (record,) = bench.project.records(run, records=["t:4"])
    assert (record.values["_text"], record.line) == ("4,7,too,many", 5)
    assert tally(bench.project.replay(run, records=["t:4"]).counts) == {"failed": 1}

    bench.project.edit(run, "t:4", {"note": "too,many"})
    bench.project.replay(run, records=["t:4"])

    assert lite.run("select * from t where id = 4") == [(4, 7, "too,many")]


@pytest.mark.parametrize(
    ("record", "values", "complaint"),
    [
        ("t:1", {"note": "x"}, "it is succeeded"),
        ("t:2", {"nose": "x"}, '"note"'),
        ("t:8", {}, "no record"),
        ("t:2", {"note": "caf\udce9"}, "UTF-8"),
        ("t:4", {"_text": "4,7,ok"}, "only shows"),
    ],
)
def test_an_edit_that_cannot_apply_is_refused(bench, run, record, values, complaint):
    with pytest.raises(UsageError, match=complaint):
        bench.project.edit(run, record, values)


def test_an_export_keeps_formulas_as_text_and_comes_back_as_a_spreadsheet_saves_it(bench, lite, run):
    rows = exported(bench, run)
    assert [row["note"] for row in rows] == ["'=1+1", "''-5", "too"]
    rows[0]["Unit Price"], rows[1]["Unit Price"] = "6", "-7"
    with (bench.root / "fixed.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(reversed(rows))

    edited = bench.project.edit_from(run, bench.root / "fixed.csv")

    assert (edited.records, edited.values) == (2, 2)
    assert tally(bench.project.replay(run).counts) == {"succeeded": 2, "failed": 1}
    assert lite.run("select * from t where id > 1") == [(2, 6, "=1+1"), (3, -7, "'-5")]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("id,note\n2,x\n", "no column _run"), ("_run,_object,_number,note\n99,t,2,x\n", 'run "99"')],
)
def test_a_file_that_is_not_this_runs_export_is_refused(bench, run, content, complaint):
    with pytest.raises(UsageError, match=complaint):
        bench.project.edit_from(run, bench.write("other.csv", content))


def test_an_export_does_not_undo_an_edit_made_since(bench, lite, run):
    export = export_of(bench, run)
    bench.project.edit(run, "t:2", {"unit_price": 0})
    bench.project.replay(run)

    bench.project.edit_from(run, bench.write("fixed.csv", export.replace(",y,", ",8,")))
    bench.project.replay(run)

    assert lite.run("select id, unit_price from t where id > 1") == [(2, 0), (3, 8)]


def test_a_long_file_applies_whole_or_not_at_all_and_a_records_last_row_counts(bench, run, monkeypatch):
    monkeypatch.setattr(reimport, "_ROWS_AT_ONCE", 1)
    rows = f"_run,_object,_number,Unit Price\n{run},t,2,6\n{run},t,3,7\n{run},t,2,x\n"

    with pytest.raises(UsageError, match="t:1 cannot be edited: it is succeeded"):
        bench.project.edit_from(run, bench.write("fixed.csv", f"{rows}{run},t,1,9\n"))
    assert bench.project.edit_from(run, bench.write("fixed.csv", rows)).records == 1

    assert [record.values["Unit Price"] for record in bench.project.records(run)][:2] == ["x", "7"]


def test_fields_named_like_the_exports_own_columns_come_back(bench, lite):
    lite.run("create table u (n integer)")
    bench.imports("u")
    run = bench.load("n,_status,line\nx,a,b\n", "u").id
    export = export_of(bench, run)
    bench.project.edit_from(run, bench.write("fixed.csv", export.replace(",x,a,b", ",1,c,d")))
    assert next(bench.project.records(run)).values == {"n": "1", "_status": "c", "line": "d"}


def test_a_member_of_a_json_field_is_edited_by_its_path(bench, lite):
    lite.run("create table u (n integer)")
    bench.imports("u", source={"file": "u.jsonl"}, mapping={"n": "a.b.n"})
    bench.write("u.jsonl", '{"a": {"b": {"n": 1.5}, "zip": "1", "id": 0.12345678901234567891}}\n')
    run = bench.project.run("u").id

    bench.project.edit(run, "u:1", {"a.b.n": "2", "a.zip": "007"})

    (record,) = bench.project.records(run)
    assert record.values == {"a": {"b": {"n": 2}, "zip": "007", "id": Decimal("0.12345678901234567891")}}
    with pytest.raises(UsageError, match="not an object"):
        bench.project.edit(run, "u:1", {"a.zip.code": "1"})
    with pytest.raises(UsageError, match="a is not sound JSON"):
        bench.project.edit(run, "u:1", {"a": '{"b": {"n": 2}'})


def test_dismissed_records_resolve_the_snapshot_and_keep_their_errors(bench, run):
    done = bench.project.dismiss(run, status="all")

    assert (done.records, [(each.reason, each.records) for each in done.refused]) == (3, [("succeeded", 1)])
    assert bench.project.show(run).snapshot.state == "resolved"
    assert all(record.error for record in bench.project.records(run, status="dismissed"))
    assert bench.project.attempts(run, "t:2")[-1].by == "tester"
    assert bench.project.replay(run).runs == []


def test_records_are_searched_by_value_and_by_error(bench, run):
    assert [record.number for record in bench.project.records(run, search="1+1")] == [2]
    assert [record.number for record in bench.project.records(run, search="NOT A")] == [2, 3]
