import pytest

from redrive.engine.replication import reconciling
from redrive.model.errors import UsageError
from tests.support.projects import tally

ROWS = [(n, 10 * n, f"0{n}:00:00") for n in range(1, 6)]


def test_it_finds_and_repairs_what_a_cursor_cannot_see(copying):
    copying.prices(*ROWS, deletes="remove")
    copying.run()
    copying.source.run("update t set price = 11 where id = 1")
    copying.target.run("delete from t where id = 2", "update t set price = null where id = 3")
    assert copying.run() == {}
    copying.target.run("insert into t (id) values (9)")

    assert copying.differences() == [(1, 1, 2)]
    assert copying.report.run is None
    examples = ['missing: id "2"', 'different: id "1"', 'different: id "3"', 'extra: id "9"']
    assert sorted(copying.report.objects[0].examples) == sorted(examples)

    copying.differences(repair=True)
    assert tally(copying.report.run.counts) == {"succeeded": 4}
    assert copying.copied() == copying.source.run("select id, price from t order by id")
    assert (copying.differences(repair=True), copying.report.run, copying.run()) == ([(0, 0, 0)], None, {})


def test_a_repair_removes_nothing_while_deletes_are_ignored(local):
    local.prices(*ROWS)
    local.run()
    local.source.run("delete from t where id = 1")
    assert (local.differences(repair=True), local.report.run, len(local.copied())) == ([(0, 1, 0)], None, 5)


@pytest.mark.parametrize("most_surveys", [0, 1])
def test_a_repair_creates_a_missing_table_and_a_missing_column(local, monkeypatch, most_surveys):
    monkeypatch.setattr(reconciling, "_MOST_SURVEYS", most_surveys)
    local.prices(*ROWS)
    assert local.differences(repair=True) == [(5, 0, 0)]
    local.source.run("alter table t add column note text", "update t set note = 'x' where id = 2")
    assert local.differences(repair=True) == [(0, 0, 1)]
    assert local.target.run("select id from t where note = 'x'") == [(2,)]


def test_a_repair_supersedes_a_failed_record_whose_row_has_changed_back(local):
    local.prices(*ROWS[:2], cursor=None)
    local.picky(10, 20)
    local.run()
    local.source.run("update t set price = 11 where id = 1")
    local.run()
    failed = local.last
    local.source.run("update t set price = 10")

    local.differences(repair=True)

    assert local.bench.standing(failed.id) == {"superseded": 1}


def test_a_row_that_changes_back_after_a_repair_arrives(local):
    local.prices(*ROWS[:1], cursor=None)
    local.run()
    local.source.run("update t set price = 11")
    local.differences(repair=True)
    local.source.run("update t set price = 10")
    assert (local.run(), local.copied()) == ({"succeeded": 1}, [(1, 10)])


def test_a_repair_leaves_last_sync_time_where_a_full_copy_would(local):
    local.prices(*ROWS)
    local.differences(repair=True)
    assert (local.last_sync_time(), local.run()) == ("2021-08-05T05:00:00", {})


def test_null_differs_from_empty_text_and_from_null_in_another_column(local):
    for database, rows in (
        (local.source, "(1, null, 'x'), (2, '', '')"),
        (local.target, "(1, 'x', null), (2, '', null)"),
    ):
        database.run(
            "create table t (id integer primary key, a text, b text)", f"insert into t values {rows}"
        )
    local.define("t")
    assert local.differences() == [(0, 0, 2)]


def test_json_differs_by_its_content_and_not_by_its_layout(local):
    local.source.run("create table t (id integer primary key, doc json_text)")
    local.target.run("create table t (id integer primary key, doc json_text)")
    local.source.run(
        """insert into t values (1, '{"a":1.50,"b":100}'), (2, '[1]'), (3, '0.10000000000000000001')"""
    )
    local.target.run("""insert into t values (1, '{"b": 1e2, "a": 1.5}'), (2, '["1"]'), (3, '0.1')""")
    local.define("t")
    assert local.differences() == [(0, 0, 2)]


def test_only_a_replication_is_reconciled(bench, lite):
    bench.imports()
    with pytest.raises(UsageError, match="Only a replication"):
        bench.project.reconcile("t")
    with pytest.raises(UsageError, match="has no cursor"):
        bench.project.cursors("t")
