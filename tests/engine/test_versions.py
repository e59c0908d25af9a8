"""With `version`, a record never replaces a row of a higher version."""

import pytest

from tests.flows.building import write
from tests.flows.conftest import shop  # noqa: F401
from tests.support.doomed import die_at
from tests.support.projects import batches_of, lines

TABLE = "create table t (id integer primary key, v {}, qty integer check (qty > 0))"


def load(bench, *rows, **task):
    bench.imports(**{"operation": "upsert", "version": "v"} | task)
    return bench.load(lines("id,v,qty", rows))


def stored(database):
    return database.run("select id, qty from t order by id")


@pytest.mark.parametrize("size", [1, 100])
def test_a_lower_version_is_superseded_and_an_equal_one_is_written(bench, db, size):
    db.run(TABLE.format("integer"), "insert into t values (1, 10, 1), (2, null, 1), (3, 4, 1)")
    expected = {
        "1,9,2": "superseded",
        "2,1,2": "succeeded",
        "3,4,2": "succeeded",
        "4,5,2": "succeeded",
        "4,3,3": "superseded",
        "5,7,0": "failed",
        "5,6,2": "succeeded",
        "6,,2": "failed",
        "1,2,0": "superseded",
    }
    with batches_of(size):
        run = load(bench, *expected)
    assert bench.statuses(run.id) == list(expected.values())
    assert bench.errors(run.id)[8] == "v is empty, but it is the version."
    assert stored(db) == [(1, 1), (2, 2), (3, 2), (4, 2), (5, 2)]


@pytest.mark.parametrize(
    ("later", "status", "qty"), [(3, "succeeded", 5), (5, "superseded", 9), (7, "superseded", 9)]
)
def test_a_replayed_record_loses_only_to_a_version_that_is_no_lower(bench, db, later, status, qty):
    db.run(TABLE.format("integer"))
    run = load(bench, "1,5,x").id
    bench.project.edit(run, "t:1", {"qty": 5})
    load(bench, f"1,{later},9")
    bench.project.replay(run)
    assert (bench.statuses(run), stored(db)) == ([status], [(1, qty)])


def test_a_crash_after_the_commit_keeps_a_lower_version_superseded(bench, db):
    db.run(TABLE.format("integer"))
    bench.imports(operation="upsert", version="v")
    bench.write("t.csv", lines("id,v,qty", ["1,5,5", "1,3,3"]))
    die_at(bench, "after connectors.sql.target:SqlTarget.write")
    assert (bench.statuses(1), stored(db)) == (["succeeded", "superseded"], [(1, 5)])


def test_a_superseded_record_is_no_failure(bench, db):
    db.run(TABLE.format("integer"), "insert into t values (1, 10, 1)")
    run = load(bench, "1,1,2", "1,2,3", "1,11,4", options={"max_failures": 1})
    assert (run.status, stored(db)) == ("succeeded", [(1, 4)])


@pytest.mark.parametrize(
    ("type", "kept", "lower", "higher"),
    [
        ("timestamp", "'2031-08-05T08:00:00.5Z'", "2031-08-05 08:00:00.4999", "2031-08-05 08:00:00.5001"),
        ("timestamptz", "'2031-08-05T10:00:00+02:00'", "2031-08-05 07:59:59Z", "2031-08-05 08:00:01Z"),
        ("decimal_text", "'9.000000000000000002'", "9.000000000000000001", "10"),
        ("text", "'2031-08-05T08:00:00Z'", "2031-08-05T07:00:00Z", "2031-08-05T09:00:00Z"),
    ],
)
def test_sqlite_compares_versions_by_their_meaning(bench, lite, type, kept, lower, higher):
    lite.run(TABLE.format(type), f"insert into t values (1, {kept}, 1), (2, {kept}, 1)")
    assert bench.statuses(load(bench, f"1,{lower},2", f"2,{higher},2").id) == ["superseded", "succeeded"]


@pytest.mark.parametrize(
    ("type", "kept", "value", "words"),
    [
        ("timestamp", "1943683200", "2031-08-05 08:00", "cannot be compared with the stored version"),
        ("text", "'10'", "9", "does not sort as text"),
        ("text", "'2031-08-05T08:00:00Z'", "2031-08-05T09:00:00+02:00", "does not sort as text"),
    ],
)
def test_a_version_whose_order_is_not_known_fails(bench, lite, type, kept, value, words):
    lite.run(TABLE.format(type), f"insert into t values (1, {kept}, 1)")
    run = load(bench, *[f"1,{value},2"] * 10)
    assert (words in bench.errors(run.id)[1], stored(lite)) == (True, [(1, 1)])


def test_a_flow_goes_on_with_the_stored_row_after_a_lower_version(bench, db, shop):  # noqa: F811
    db.run(TABLE.format("integer"), "create table seen (id integer)")
    mapping = {name: f"event.{name}" for name in ("id", "v", "qty")}
    shop.steps(
        write("save", "t", mapping, operation="upsert", version="v"), write("note", "seen", {"id": "save.id"})
    )
    _, late = shop.send_together({"id": 1, "v": 5, "qty": 5}, {"id": 1, "v": 3, "qty": 3})
    assert shop.statuses(late) == {"save": "superseded", "note": "succeeded"}
    assert (stored(db), db.run("select id from seen")) == ([(1, 5)], [(1,), (1,)])


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ({"operation": "insert"}, "is for an update or an upsert"),
        ({"version": "w"}, 'has no column "w"'),
        ({"version": "id"}, "is part of the key"),
        ({"version": "flag"}, "cannot be the version"),
        ({"target": {"connection": "crm", "path": "/t/{id}", "method": "PUT"}}, "cannot compare a version"),
    ],
)
def test_check_refuses_a_version_that_cannot_work(bench, lite, api, task, words):
    lite.run("create table t (id integer primary key, v integer, flag boolean)")
    bench.connect(crm=api)
    bench.write("t.csv", "id,v\n")
    usual = {"source": {"file": "t.csv"}, "target": {"connection": "db", "table": "t"}, "key": "id"}
    bench.define("t", kind="import", tasks=[usual | {"operation": "upsert", "version": "v"} | task])
    assert words in str(bench.project.check("t"))


def test_a_table_without_transactions_is_refused(bench, mysql):
    mysql.run(TABLE.format("integer") + " engine = MyISAM")
    bench.connect(db=mysql)
    bench.write("t.csv", "id,v\n")
    bench.imports(operation="upsert", version="v")
    assert "cannot compare a version" in str(bench.project.check("t"))
