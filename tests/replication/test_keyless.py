import random

import pytest

from redrive.engine.cursors import spool

LOG = "create table log (line varchar(20), n integer)"


def lines(database, where="true"):
    return sorted(database.run(f"select line, n from log where {where}"), key=str)


def living(copying):
    return lines(copying.target, "not _redrive_deleted")


@pytest.mark.parametrize("exists", [False, True], ids=["created", "existing"])
def test_a_table_with_no_key_is_copied_by_content_with_its_duplicates(copying, exists):
    copying.source.run(LOG, "insert into log values ('a', 1), ('a', 1), ('a', 1), ('A', 1), (null, null)")
    if exists:
        copying.target.run(LOG)
    copying.define()
    assert copying.differences() == [(5, 0, 0)]
    assert copying.run(dry_run=True) == {"succeeded": 5}
    assert (copying.run(), living(copying)) == ({"succeeded": 5}, lines(copying.source))

    copying.source.run("delete from log", "insert into log values (null, 2), ('A', 1), ('a', 1), ('a', 1)")
    assert (copying.run(), living(copying)) == ({"succeeded": 3}, lines(copying.source))
    assert lines(copying.target, "_redrive_deleted") == [("a", 1), (None, None)]


def test_any_changes_to_a_table_with_no_key_leave_the_copy_equal(local, monkeypatch):
    monkeypatch.setattr(spool, "ROWS_AT_ONCE", 7)
    local.source.run(LOG)
    local.define({"table": "log", "cursor": "n"}, deletes="remove")
    dice = random.Random(4)
    for _ in range(4):
        rows = [f"('{dice.choice('ab')}', {dice.choice([0, 5000])})" for _ in range(dice.randint(1, 40))]
        local.source.run("delete from log", f"insert into log values {', '.join(rows)}")
        local.run()
        assert lines(local.target) == lines(local.source)
    assert local.run() == {}

    local.target.run("update log set n = 7 where line = 'a'", "delete from log where line = 'b'")
    local.differences(repair=True)
    assert lines(local.target) == lines(local.source)

    local.define({"table": "log", "key": "line"})
    assert "was copied without a key" in local.project.run("r").error


def test_a_replay_brings_back_no_row_that_a_table_with_no_key_has_lost(local):
    local.source.run(LOG, "insert into log values ('a', 1), ('b', 2), ('b', 2)")
    local.target.run(
        "create table allowed (n integer primary key)",
        "insert into allowed values (1)",
        "create table log (line text, n integer references allowed)",
    )
    local.define("log")
    assert local.run() == {"succeeded": 1, "failed": 2}
    first = local.last.id
    local.source.run("delete from log where rowid = 2")
    local.run()
    local.source.run("drop table log")
    local.target.run("insert into allowed values (2)")

    local.project.replay(first)

    assert local.bench.standing(first) == {"succeeded": 2, "superseded": 1}
    assert living(local) == [("a", 1), ("b", 2)]


def test_rows_with_no_key_are_not_added_to_a_table_that_may_have_them(local):
    for database in (local.source, local.target):
        database.run(LOG, "insert into log values ('a', 1)")
    local.define()
    assert "Empty that table" in local.project.run("r").error
    assert lines(local.target) == [("a", 1)]


def test_a_target_may_number_the_rows_of_a_table_with_no_key(copying):
    number = {"postgresql": "serial", "mysql": "integer auto_increment"}.get(
        copying.target.dialect, "integer"
    )
    copying.source.run(LOG, "insert into log values ('a', 1), ('a', 1)")
    copying.target.run(f"create table log (id {number} primary key, line varchar(20), n integer)")
    copying.define()
    assert (copying.run(dry_run=True), copying.run()) == ({"succeeded": 2}, {"succeeded": 2})
    copying.source.run("update log set n = 2")
    copying.run()
    assert (living(copying), copying.differences()) == ([("a", 2), ("a", 2)], [(0, 0, 0)])


def test_reconcile_shows_rows_with_no_key_by_their_values(local):
    local.source.run(LOG, "insert into log values ('a', 1)")
    local.define()
    local.run()
    local.source.run("update log set n = null")
    local.differences()
    assert local.report.objects[0].examples == ['missing: line "a", n (empty)', 'extra: line "a", n "1"']


@pytest.mark.parametrize("key", ["", "primary key"])
def test_a_copy_of_a_copy_brings_no_flagged_row_back_to_life(local, key):
    local.source.run(
        f"create table log (line text, n integer {key}, _redrive_deleted boolean)",
        "insert into log values ('a', 1, false), ('b', 2, true)",
    )
    local.define(deletes="flag" if key else "ignore")
    assert "has a column _redrive_deleted of its own" in local.project.run("r").error
    local.define(deletes="remove")
    local.run()
    assert living(local) == [("a", 1)]
