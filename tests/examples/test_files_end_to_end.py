"""JSON and workbooks as sources, and a file as a target, through the whole engine."""

from contextlib import contextmanager
from decimal import Decimal

import pytest
import xlsxwriter

from redrive.model.views import to_json
from tests.support.doomed import die_at
from tests.support.projects import lines

DIGITS = "0.12345678901234567891"


@contextmanager
def workbook(bench, **options):
    bench.imports(source={"file": "t.xlsx"})
    with xlsxwriter.Workbook(bench.root / "t.xlsx", options) as book:
        yield book, book.add_worksheet()


def test_json_numbers_keep_every_digit_in_the_target_the_saved_record_and_a_replay(bench, db):
    exact = {"sqlite": "decimal_text", "postgresql": "numeric", "mysql": "decimal(21,20)"}[db.dialect]
    db.run(f"create table t (id bigint primary key, value {exact}, n integer)")
    bench.imports(source={"file": "t.jsonl"})
    bench.write(
        "t.jsonl",
        f'{{"id": 9007199254740992, "value": {DIGITS}, "n": 1}}\n'
        f'{{"id": 9007199254740993, "value": {DIGITS}, "n": 1.5}}\n',
    )
    run = bench.project.run("t")

    (failed,) = bench.project.records(run.id)
    assert f'"id":9007199254740993,"value":{DIGITS}' in to_json(failed)

    bench.project.edit(run.id, "t:2", {"n": "2"})
    bench.project.replay(run.id)
    assert [(id, Decimal(value)) for id, value in db.run("select id, value from t order by id")] == [
        (9007199254740992, Decimal(DIGITS)),
        (9007199254740993, Decimal(DIGITS)),
    ]


@pytest.mark.parametrize(
    ("file", "content", "codes"),
    [
        ("t.csv", "n,code\n1,NA\n2,null\n3,\n", ["NA", "null", None]),
        (
            "t.json",
            '[{"n": 1, "code": "NA"}, {"n": 2, "code": ""}, {"n": 3, "code": null}]',
            ["NA", "", None],
        ),
    ],
    ids=["csv", "json"],
)
def test_na_the_empty_text_and_null_stay_apart(bench, db, file, content, codes):
    bench.imports(source={"file": file}, target={"create": True})
    bench.write(file, content)
    bench.project.run("t")
    assert [code for (code,) in db.run("select code from t order by n")] == codes


def test_a_workbook_on_the_1904_calendar_gives_its_own_dates(bench, db):
    db.run("create table t (due date)")
    with workbook(bench, date_1904=True) as (book, sheet):
        sheet.write("A1", "due")
        sheet.write("A2", 45000, book.add_format({"num_format": "yyyy-mm-dd"}))
    bench.project.run("t")
    assert [str(due) for (due,) in db.run("select due from t")] == ["2027-03-16"]


def test_errors_under_a_title_cite_the_rows_that_a_spreadsheet_shows(bench, db):
    db.run("create table t (item text, n integer)")
    with workbook(bench) as (_, sheet):
        rows = {2: ["Stock"], 5: ["item", "n"], 6: ["lamp", 1], 8: ["rug", "few"], 9: ["shelf", 3]}
        for number, cells in rows.items():
            sheet.write_row(f"A{number}", cells)
    run = bench.project.run("t")

    assert [(record.number, record.line) for record in bench.project.records(run.id)] == [(2, 8)]
    assert db.run("select * from t order by n") == [("lamp", 1), ("shelf", 3)]


def test_an_error_cell_fails_its_record_even_in_a_text_column(bench, db):
    db.run("create table t (n integer, item text)")
    with workbook(bench) as (_, sheet):
        for index, cells in enumerate([["n", "item"], [1, "lamp"], [2]]):
            sheet.write_row(index, 0, cells)
        sheet.write_formula("B3", "=NA()", None, "#N/A")
    run = bench.project.run("t")

    assert "#N/A" in bench.errors(run.id)[2]
    assert db.run("select * from t") == [(1, "lamp")]


@pytest.mark.parametrize(
    ("moment", "standing"),
    [
        ("after connectors.files.target:FileTarget.write", "skipped"),
        ("before connectors.files.local:LocalStore.commit", "skipped"),
        ("after connectors.files.local:LocalStore.commit", "succeeded"),
        ("after connectors.files.target:FileTarget.finish", "succeeded"),
    ],
)
def test_after_a_kill_and_a_replay_a_file_is_there_once_and_alone(bench, moment, standing):
    content = lines("n", range(25))
    bench.write("t.csv", content)
    bench.define("t", kind="import", tasks=[{"source": {"file": "t.csv"}, "target": {"file": "out/t.csv"}}])

    die_at(bench, moment)

    assert (bench.root / "out/t.csv").exists() == (standing == "succeeded")
    assert bench.standing(1) == {standing: 25}
    bench.project.replay(1)
    assert {path.name: path.read_text() for path in (bench.root / "out").iterdir()} == {"t.csv": content}
