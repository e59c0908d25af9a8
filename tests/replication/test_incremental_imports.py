"""Imports with a cursor, into a table in which nothing keeps a row from arriving twice."""

import pytest

from tests.support.doomed import die_at
from tests.support.projects import tally

ROWS = [(n, n, f"0{n}:00:00") for n in range(1, 5)]


def inserting(copying, *rows, target=None, **source):
    copying.prices(*rows)
    copying.target.run("create table t (id integer, price integer check (price > 0))")
    task = {
        "name": "t",
        "source": {"connection": "src", "table": "t", "cursor": "changed"} | source,
        "target": target or {"connection": "db", "table": "t"},
    }
    copying.bench.define("r", kind="import", tasks=[task])


def ids(copying):
    return [id for id, _ in copying.copied()]


def test_each_row_is_inserted_once(copying):
    inserting(copying, *ROWS[:3])
    copying.run()
    copying.put(ROWS[3])
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert (ids(copying), copying.last_sync_time()) == ([1, 2, 3, 4], "2021-08-05T04:00:00")


def test_what_failed_runs_wrote_is_written_neither_by_the_next_run_nor_by_a_replay(local):
    inserting(local, *ROWS)
    first, second = local.break_off(after=1), local.break_off(after=1)
    assert tally(local.project.replay(second.id, records="t:3").counts) == {"succeeded": 1}

    assert local.run() == {"succeeded": 1}
    assert local.project.replay().counts.total == 0

    assert ids(local) == [1, 2, 3, 4]
    assert local.bench.standing(first.id) == {"succeeded": 1, "superseded": 3}
    assert local.bench.standing(second.id) == {"succeeded": 2, "superseded": 1}


def test_a_row_that_left_the_source_after_a_failed_run_stays_replayable(local):
    inserting(local, *ROWS[:2])
    failed = local.break_off(after=1)
    local.source.run("delete from t")
    assert local.run() == {}
    local.project.replay(failed.id)
    assert ids(local) == [1, 2]


@pytest.mark.parametrize(
    "moment",
    [
        ("after ledger.cursors:add_seen", 1),
        ("after connectors.sql.target:SqlTarget.write", 2),
        ("after ledger.cursors:save", 2),
    ],
)
def test_a_killed_run_repeats_nothing(local, moment):
    inserting(local, *((n, 1, f"{n:02}:00:00") for n in range(24)))
    die_at(local.bench, *moment, name="r")
    local.run()
    local.project.replay()
    assert ids(local) == list(range(24))


def test_a_second_equal_row_is_a_new_one(local):
    inserting(local, ROWS[0], table=None, query="select 7 as id, price, changed from t")
    local.run()
    local.put((2, *ROWS[0][1:]))
    assert [local.run(), local.run(), ids(local)] == [{"succeeded": 1}, {}, [7, 7]]


def test_a_longer_overlap_brings_no_old_row_back(local):
    inserting(local, *ROWS)
    local.run()
    local.run()
    definition = local.bench.root / "integrations/r.yaml"
    definition.write_text(definition.read_text().replace('"cursor"', '"overlap": "9h", "cursor"'))
    assert local.run() == {}


def test_after_a_reset_the_rows_are_not_loaded_twice_unasked(local):
    inserting(local, *ROWS)
    local.run()
    local.project.reset_cursor("r")
    assert "--again" in local.project.run("r").error


def test_a_dropped_table_is_loaded_again(local):
    inserting(local, *ROWS, target={"connection": "db", "table": "t", "create": True})
    local.run()
    local.target.run("drop table t")
    assert [local.run(), local.run()] == [{"succeeded": 4}, {}]


def test_the_same_table_by_another_road_is_not_loaded_twice_unasked(local):
    inserting(local, *ROWS)
    local.run()
    definition = local.bench.root / "integrations/r.yaml"
    definition.write_text('"table": "main.t"'.join(definition.read_text().rsplit('"table": "t"', 1)))
    assert "--again" in local.project.run("r").error


def test_each_export_holds_what_is_new(local):
    inserting(local, ROWS[0], target={"file": "out.csv"})
    local.run()
    local.put(ROWS[1])
    local.run()
    exports = sorted(file.read_text().splitlines()[1:] for file in local.bench.root.glob("out*.csv"))
    assert exports == [["1,1,2021-08-05 01:00:00"], ["2,2,2021-08-05 02:00:00"]]
