from contextlib import closing
from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from redrive.engine.cursors import spool
from redrive.model.errors import UsageError
from tests.support.projects import tally
from tests.support.proxy import Proxy


def test_it_moves_past_a_failed_record_which_stays_replayable(copying):
    copying.prices((1, 10, "09:00:00"), (2, 20, "10:00:00.000001"))
    copying.picky(10)

    assert copying.run() == {"succeeded": 1, "failed": 1}
    first = copying.last
    assert copying.last_sync_time() == "2021-08-05T10:00:00.000001"
    assert copying.run() == {}

    copying.allow(20)
    copying.source.run("drop table t")
    assert tally(copying.project.replay(first.id).counts) == {"succeeded": 1}
    assert copying.copied() == [(1, 10), (2, 20)]


@pytest.mark.parametrize("target", ["postgresql", "mysql"])
def test_it_holds_on_an_outage_and_the_next_run_supersedes_what_was_left(between, target):
    copying = between("sqlite", target)
    copying.prices((1, 10, "09:00:00"))
    with Proxy(copying.target.url) as proxy:
        copying.bench.connect(db=proxy)
        copying.run()
        copying.put((2, 20, "10:00:00"), (3, 30, "11:00:00"))
        failed = copying.project.run("r", watch=lambda now: now.stage == "delivering" and proxy.refuse())

        assert (failed.status, tally(failed.counts)) == ("failed", {"skipped": 2})
        assert copying.last_sync_time() == "2021-08-05T09:00:00"

        proxy.restore()
        assert copying.run() == {"succeeded": 2}
    assert copying.last_sync_time() == "2021-08-05T11:00:00"
    assert copying.bench.standing(failed.id) == {"superseded": 2}


def test_a_replay_of_a_failed_run_does_not_move_it(local):
    local.prices((1, 10, "09:00:00"), (2, 20, "10:00:00"))
    failed = local.break_off(after=1)
    assert tally(local.project.replay(failed.id).counts) == {"succeeded": 1}
    assert local.last_sync_time() is None


def test_a_lower_id_at_exactly_last_sync_time_arrives_once(copying):
    copying.prices((5, 50, "10:00:00"), overlap=0)
    copying.run()
    copying.put((4, 40, "10:00:00"))
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert copying.copied() == [(4, 40), (5, 50)]


def test_a_late_commit_within_the_overlap_arrives_alone(copying):
    copying.prices((1, 10, "10:00:05"))
    copying.run()
    copying.put((2, 20, "10:00:00"), (3, 30, "09:49:00"))
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert copying.copied() == [(1, 10), (2, 20)]


@pytest.mark.parametrize("source", ["postgresql", "mysql"])
def test_a_transaction_that_is_open_for_longer_than_the_overlap_is_waited_for(between, source):
    copying = between(source, "sqlite")
    stamp, now = ("timestamptz", "now()") if source == "postgresql" else ("timestamp(6) null", "now(6)")
    copying.prices((1, 10, "09:00:00"), stamp=stamp, overlap="1ms")
    with closing(copying.source.connect()) as slow:
        slow.cursor().execute("begin")
        slow.cursor().execute(f"insert into t values (2, 20, {now})")
        # The pause also outlasts MySQL's cache of its list of transactions.
        pause = "select pg_sleep(0.01)" if source == "postgresql" else "select sleep(0.15)"
        copying.source.run(pause, f"insert into t values (3, 30, {now})")
        assert copying.run() == {"succeeded": 2}
        slow.cursor().execute("commit")
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert copying.copied() == [(1, 10), (2, 20), (3, 30)]


def test_a_null_cursor_arrives_once_and_again_when_its_row_changes(copying):
    copying.prices((1, 10, "10:00:00"))
    copying.run()
    copying.put((2, 20, None))
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    copying.put((2, 21, None))
    assert copying.run() == {"succeeded": 1}


def test_text_cursors_are_ordered_by_their_instant(copying):
    copying.prices((1, 10, "2021-08-05T12:00+02:00"), stamp="varchar(40)")
    copying.run()
    assert copying.last_sync_time() == "2021-08-05T10:00:00+00:00"
    copying.put((2, 20, "2021-08-05T10:30Z"), (3, 30, "2021-08-04T23:45:00.123456789-11:00"))
    assert [copying.run(), copying.run()] == [{"succeeded": 2}, {}]


def test_a_cursor_that_is_no_iso_time_falls_back_on_comparing(local):
    local.prices((1, 10, "23/08/2021"), stamp="text")
    local.run()
    assert "each run compares them all" in local.last.notes[0]
    local.put((2, 20, "01/09/2021"))
    assert local.run() == {"succeeded": 1}


def test_one_row_from_the_future_hides_nothing(copying):
    copying.prices((1, 10, "2999-01-01 00:00:00"))
    copying.run()
    assert copying.last_sync_time() < "2999"
    copying.put((2, 20, f"{datetime.now(UTC):%F %T}"))
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]


def test_an_integer_cursor_reads_back_by_a_thousand(copying):
    copying.prices(*((10 + n, 10, 9007199254745001 - n) for n in range(1002)), stamp="bigint")
    copying.run()
    copying.put((2, 20, 9007199254744001), (3, 30, 9007199254744000))
    assert (copying.run(), copying.last_sync_time()) == ({"succeeded": 1}, "9007199254745001")


def test_a_date_cursor_reads_back_into_the_day_before(copying):
    copying.prices((1, 10, "2021-08-05"), stamp="date")
    copying.run()
    copying.put((2, 20, "2021-08-04"), (3, 30, "2021-08-03"))
    assert (copying.run(), copying.last_sync_time()) == ({"succeeded": 1}, "2021-08-05")


def test_an_overlap_of_the_wrong_sort_is_refused_before_any_write(local):
    local.prices((1, 10, 5), stamp="integer", overlap="5m")
    assert "overlap must be a count" in local.project.run("r").error


@pytest.mark.parametrize("cursor", ["changed", None])
def test_a_row_that_changes_back_around_a_failed_run_arrives(local, cursor):
    local.prices((1, 10, "10:00:00"), (2, 20, "10:00:00"), (3, 30, "10:00:00"), cursor=cursor)
    local.run()
    local.put((1, 11, "10:00:00"), (2, 21, "10:00:00"))
    failed = local.break_off(after=1)
    local.put((1, 10, "10:00:00"), (2, 20, "10:00:00"))

    assert local.run() == {"succeeded": 2}
    assert local.bench.standing(failed.id) == {"succeeded": 1, "superseded": 1}
    assert local.copied() == [(1, 10), (2, 20), (3, 30)]


def test_a_table_is_compared_in_shares_when_it_is_large(local, any_ledger):
    local.prices(*((n, n, None) for n in range(60)), cursor=None, deletes="remove")
    with patch.object(spool, "ROWS_AT_ONCE", 7):
        local.run()
        local.source.run("update t set price = -1 where id % 20 = 3", "delete from t where id in (5, 50)")
        assert local.differences() == [(0, 2, 3)]
        assert [local.run(), local.run()] == [{"succeeded": 5}, {}]
        assert local.differences() == [(0, 0, 0)]


def test_the_memory_holds_no_values_and_does_not_pile_up(local):
    local.source.run(
        "create table t as with recursive n(id) as (select 1 union all select id + 1 from n where id < 3000)"
        " select id, 'confidential' as s from n"
    )
    local.define({"table": "t", "key": "id"}, replays={"enabled": False})
    assert [local.run(), local.run(), local.run()] == [{"succeeded": 3000}, {}, {}]
    assert len(list((local.bench.root / ".redrive/snapshots/seen").iterdir())) <= 2
    assert b"confidential" not in local.bench.state_bytes()


@pytest.mark.parametrize("loss", ["drop table t", "delete from t"])
def test_a_target_that_lost_its_rows_gets_a_full_copy_even_after_a_failure(copying, loss):
    copying.prices((1, 10, "08:00:00"), (2, 20, "09:00:00"), (3, 30, "10:00:00"))
    copying.run()
    copying.target.run(loss)
    copying.break_off(after=1)
    assert copying.run() == {"succeeded": 3}


def test_a_target_in_which_every_record_failed_is_not_taken_for_emptied(local):
    local.prices((1, 10, "08:00:00"))
    local.picky(0)
    assert [local.run(), local.run()] == [{"failed": 1}, {}]


def test_another_target_gets_a_full_copy(local):
    local.prices((1, 10, "08:00:00"), (2, 20, "10:00:00"))
    local.run()
    local.target.run("create table u (id integer primary key)", "insert into u values (1)")
    local.define({"name": "t", "table": "t", "cursor": "changed", "target_table": "u"})
    assert local.run() == {"succeeded": 2}


def test_it_can_be_set_and_reset(local):
    local.prices((1, 10, "08:00:00"), (2, 20, "09:00:00"), (3, 30, "10:00:00"))
    assert local.last_sync_time() is None
    local.run()

    assert local.project.set_cursor("r", "2021-08-05 09:00")[0].last_sync_time == "2021-08-05T09:00:00"
    assert local.run() == {"succeeded": 2}
    assert local.project.reset_cursor("r", object="t")[0].last_sync_time is None
    assert local.run() == {"succeeded": 3}
    assert local.run(again=True) == {"succeeded": 3}


@pytest.mark.parametrize(
    ("value", "object", "words"),
    [("soon", None, "must be a time"), ("5", None, "must be a time"), ("2021-08-05", "u", 'no object "u"')],
)
def test_a_bad_move_is_refused(local, value, object, words):
    local.prices((1, 10, "08:00:00"))
    local.run()
    with pytest.raises(UsageError, match=words):
        local.project.set_cursor("r", value, object=object)


def test_a_dry_run_leaves_it_and_the_target_alone(copying):
    copying.prices((1, 10, "08:00:00"), (2, 20, "08:00:00"), deletes="flag")
    assert copying.run(dry_run=True) == {"succeeded": 2}
    copying.run()
    copying.put((3, 30, "09:00:00"))
    copying.source.run("delete from t where id = 1")
    assert copying.run(dry_run=True) == {"succeeded": 2}
    copying.source.run("alter table t add column note text")
    assert copying.run(dry_run=True) == {"succeeded": 3}

    assert copying.last_sync_time() == "2021-08-05T08:00:00"
    assert [len(row) for row in copying.target.run("select * from t")] == [4, 4]
