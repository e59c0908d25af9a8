"""Files and tables on which loaders are known to lose or change values, from the file to the database."""

import time
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from redrive import DefinitionError
from tests.support.projects import batches_of, lines, tally


def column(db, name="v", order="1"):
    return [value for (value,) in db.run(f"select {name} from t order by {order}")]


def test_leading_zeros_make_a_text_column(bench, db):
    bench.imports(target={"create": True})
    bench.load("v\n00742\n81500\n")
    assert column(db) == ["00742", "81500"]


def test_one_late_fraction_widens_a_new_column_and_fails_in_an_integer_one(bench, db):
    content = lines("v", ["4"] * 30_000 + ["4.75"])
    bench.imports(target={"create": True})
    with batches_of(10_000):
        assert bench.load(content).status == "succeeded"
    assert [Decimal(str(value)) for value in column(db, "distinct v")] == [4, Decimal("4.75")]

    db.run("create table whole (v integer)")
    bench.imports("whole")
    assert list(bench.errors(bench.load(content, "whole").id)) == [30_001]


def test_one_date_settles_the_order_of_its_column_and_of_later_runs(bench, db):
    db.run("create table t (v date)")
    bench.imports()
    with batches_of(1):
        bench.load("v\n05/08/2031\n23/08/2031\n")
    bench.load("v\n06/08/2031\n")
    assert [str(day) for day in column(db)] == ["2031-08-05", "2031-08-06", "2031-08-23"]


def test_an_ambiguous_date_waits_for_date_format(bench, db):
    db.run("create table t (v date)")
    bench.imports()
    run = bench.load("v\n05/08/2031\n")
    assert "date_format" in bench.errors(run.id)[1]

    bench.imports(source={"date_format": "%d/%m/%Y"})
    bench.project.replay(run.id)

    assert [str(day) for day in column(db)] == [str(date(2031, 8, 5))]


def test_a_byte_order_mark_does_not_stick_to_the_key(bench, db):
    bench.imports(target={"create": True}, operation="upsert", key="id")
    bench.load('\ufeff"id",v\n1,a\n1,b\n')
    assert db.run("select id, v from t") == [(1, "b")]


def test_another_encoding_is_named_or_refused(bench, db):
    bench.imports(target={"create": True})
    error = bench.load(b"v\ncr\xe8me\n").error
    assert ("line 2" in error, "encoding" in error) == (True, True)

    bench.imports(target={"create": True}, source={"encoding": "cp1252"})
    bench.project.run("t")
    assert column(db) == ["crème"]


def test_a_quoted_line_end_is_kept(bench, db):
    bench.imports(target={"create": True})
    bench.load('id,v\r\n1,"a\r\nb"\r\n2,c\r\n')
    assert column(db) == ["a\r\nb", "c"]


def test_ragged_lines_fail_with_their_line_and_text(bench, db):
    bench.imports(target={"create": True})
    run = bench.load("v,b,c\n1,1,1\n2,2,2,2\n3,3\n4,4,4\n")
    failed = [(record.line, record.values["_text"]) for record in bench.project.records(run.id)]
    assert (failed, column(db)) == ([(3, "2,2,2,2"), (4, "3,3")], [1, 4])


def test_headers_that_collide_stay_distinct(bench, db):
    bench.imports(target={"create": True})
    bench.load("cost $,cost %,tag,tag\n1,2,a,b\n")
    assert db.run("select * from t") == [(1, 2, "a", "b")]


def test_json_keys_that_differ_in_case_are_not_chosen_between(bench, lite):
    lite.run("create table t (v text)")
    bench.write("t.jsonl", '{"V": "a"}\n{"v": "b"}\n')
    bench.imports(source={"file": "t.jsonl"})
    with pytest.raises(DefinitionError, match="each match the column"):
        bench.project.run("t")


def test_a_json_key_that_no_record_has_is_null_once_it_is_declared(bench, lite):
    lite.run("create table t (v text)")
    bench.write("t.jsonl", '{"v": "a"}\n')
    bench.imports(source={"file": "t.jsonl"}, where="gone is null")
    assert "list it under the source's types" in bench.project.run("t").error
    bench.imports(source={"file": "t.jsonl", "types": {"gone": "date"}}, where="gone is null")
    assert tally(bench.project.run("t").counts) == {"succeeded": 1}


def test_a_boolean_column_that_holds_another_number_keeps_it(bench, lite):
    lite.run(
        "create table flags (v boolean)",
        "insert into flags values (0), (1), (2)",
        "create table t (v integer)",
    )
    task = {"source": {"connection": "db", "table": "flags"}, "target": {"connection": "db", "table": "t"}}
    bench.define("t", kind="import", tasks=[task])
    bench.project.run("t")
    assert column(lite) == [0, 1, 2]


def test_a_country_code_is_not_a_missing_value(bench, db):
    bench.imports(target={"create": True})
    bench.load("v\nNA\nnull\n")
    assert column(db) == ["NA", "null"]


def test_a_nul_character_fails_alone_and_the_ledger_holds_it(bench, postgresql, any_ledger):
    postgresql.run("create table t (v text)")
    bench.connect(db=postgresql)
    bench.imports()
    (record,) = bench.project.records(bench.load("v\na\nb\0c\nd\n").id)
    assert (record.values, record.error.column, column(postgresql)) == ({"v": "b\0c"}, "v", ["a", "d"])


@pytest.mark.parametrize("size", [1, 2, 3])
def test_of_two_upserts_the_later_wins_and_both_succeed(bench, db, size):
    db.run("create table t (id integer primary key, v text)")
    bench.imports(operation="upsert")
    with batches_of(size):
        run = bench.load("id,v\n7,draft\n8,draft\n7,sent\n")
    assert (bench.standing(run.id), column(db, order="id")) == ({"succeeded": 3}, ["sent", "draft"])


@pytest.mark.parametrize(("type", "value"), [("decimal(6,2)", "18.375"), ("varchar(4)", "harbour")])
def test_what_does_not_fit_is_neither_rounded_nor_cut(bench, db, type, value):
    db.run(f"create table t (v {type})")
    bench.imports()
    assert value in bench.errors(bench.load(f"v\n{value}\n").id)[1]
    assert column(db) == []


def test_a_decimal_that_sqlite_would_round_fails(bench, lite):
    lite.run("create table t (v decimal)")
    bench.imports()
    run = bench.load("v\n12345678901234567.891\n1.25\n")
    assert (bench.statuses(run.id), column(lite)) == (["failed", "succeeded"], [1.25])


def test_a_deferred_foreign_key_fails_the_orphan_alone(bench, db):
    deferred = "" if db.dialect == "mysql" else "deferrable initially deferred"
    db.run(
        "create table parent (id integer primary key)",
        "insert into parent values (1), (3)",
        f"create table t (v integer, foreign key (v) references parent (id) {deferred})",
    )
    bench.imports()
    run = bench.load("v\n1\n2\n3\n")
    assert column(db) == [1, 3]

    db.run("insert into parent values (2)")
    bench.project.replay(run.id)
    assert column(db) == [1, 2, 3]


def test_the_applications_next_id_is_above_those_loaded(bench, db):
    identity = {
        "sqlite": "integer primary key autoincrement",
        "postgresql": "integer primary key generated always as identity",
        "mysql": "integer primary key auto_increment",
    }
    db.run(f"create table t (id {identity[db.dialect]}, v text)")
    bench.imports()
    bench.load("id,v\n1,a\n2,b\n40,c\n")
    assert db.run("insert into t (v) values ('d')", "select id from t where v = 'd'")[0][0] > 40


def test_awkward_names_work(bench, db):
    bench.imports("Group", target={"create": True}, operation="upsert", key="select", where='"rate %" > 0')
    run = bench.load("select,changedAt,rate %\n1,2031-08-05,5\n1,2031-08-06,7\n2,2031-08-06,0\n", "Group")
    assert tally(run.counts) == {"succeeded": 2, "filtered": 1}
    assert db.run('select "select", "rate %" from "Group"') == [(1, 7)]


def test_wall_times_and_instants_are_kept_whatever_the_zones(bench, postgresql, monkeypatch):
    name = postgresql.url.rpartition("/")[2]
    postgresql.run(
        f"alter database {name} set timezone = 'America/Lima'",
        "create table t (wall timestamp, instant timestamptz)",
    )
    bench.connect(db=postgresql)
    bench.imports()
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Kolkata")
        time.tzset()
        bench.load("wall,instant\n2031-08-05 08:00:00,2031-08-05 08:00:00+09:00\n")
    time.tzset()
    assert postgresql.run("select * from t") == [
        (datetime(2031, 8, 5, 8), datetime(2031, 8, 4, 23, tzinfo=UTC))
    ]
