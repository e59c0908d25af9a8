import pytest

from tests.support.projects import tally
from tests.support.proxy import Proxy

ROWS = (1, 10, "08:00:00"), (2, 20, "09:00:00"), (3, 30, "10:00:00")


def test_deletes_are_ignored_unless_asked_for(local):
    local.prices(*ROWS)
    local.run()
    local.source.run("delete from t where id = 1")
    assert (local.run(), len(local.copied())) == ({}, 3)


def test_a_deleted_row_is_removed_once(copying):
    copying.prices(*ROWS, deletes="remove")
    copying.run()
    copying.source.run("delete from t where id = 1")
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert copying.copied() == [(2, 20), (3, 30)]


def test_a_deleted_row_is_flagged_until_it_comes_back(copying):
    def flagged():
        return copying.target.run("select id from t where _redrive_deleted")

    copying.prices(*ROWS, deletes="flag")
    copying.run()
    for _ in range(2):
        copying.source.run("delete from t where id = 3")
        assert [copying.run(), copying.run(), flagged()] == [{"succeeded": 1}, {}, [(3,)]]
        assert copying.differences() == [(0, 0, 0)]
        copying.put(ROWS[2])
        assert [copying.run(), flagged()] == [{"succeeded": 1}, []]


def test_flagging_can_be_switched_on_later(local):
    local.prices(*ROWS)
    local.run()
    local.source.run("delete from t where id = 1")
    local.define({"table": "t", "cursor": "changed", "deletes": "flag"})
    local.run()
    assert local.target.run("select _redrive_deleted from t order by id") == [(1,), (0,), (0,)]


def test_nothing_is_deleted_when_the_source_comes_back_empty(copying):
    copying.prices(*ROWS, deletes="remove")
    copying.run()
    copying.source.run("delete from t")
    assert (copying.run(), len(copying.copied())) == ({}, 3)
    assert copying.last.notes == ["t: The source came back empty, so nothing was deleted."]


def test_nothing_is_deleted_when_the_key_scan_breaks_half_way(between):
    copying = between("postgresql", "sqlite")
    copying.source.run(
        "create table base as select n as id from generate_series(1, 5000) n",
        "create table fuse as select 0 as id",
        """create function key(n int) returns int language sql as $$
           select n from fuse
           where case when id = n then pg_terminate_backend(pg_backend_pid()) else true end $$""",
        "create view t as select key(id) as id from base",
    )
    copying.define({"table": "t", "key": "id"}, deletes="remove")
    copying.run()
    copying.source.run("update fuse set id = 2500")

    run = copying.project.run("r")

    assert (run.status, run.counts.total) == ("failed", 0)
    assert copying.target.run("select count(*) from t") == [(5000,)]


@pytest.mark.parametrize("source", ["postgresql", "mysql"])
def test_nothing_is_deleted_when_the_source_is_lost_at_the_key_scan(between, source):
    copying = between(source, "sqlite")
    copying.prices(*ROWS, deletes="remove")
    with Proxy(copying.source.url) as proxy:
        copying.bench.connect(src=proxy)
        copying.run()
        proxy.cut_at(b'(select "id" from' if source == "postgresql" else b'select cast("id"')
        assert (copying.project.run("r").status, proxy.trips) == ("failed", 1)
    assert len(copying.copied()) == 3


@pytest.mark.parametrize("was_copied", [True, False])
@pytest.mark.parametrize(
    ("deletes", "later"), [("remove", "write"), ("remove", "delete"), ("flag", "delete")]
)
def test_a_later_write_or_deletion_supersedes_a_failed_record(copying, deletes, later, was_copied):
    copying.prices((1, 9, "08:00:00"), *[(4, 9, "08:00:00")] * was_copied, deletes=deletes)
    copying.picky(9, 12)
    copying.run()
    copying.put((4, 10, "09:00:00"))
    assert copying.run() == {"failed": 1}
    failed = copying.last

    copying.put((4, 12, "10:00:00")) if later == "write" else copying.source.run("delete from t where id = 4")
    assert copying.run() == {"succeeded": 1}
    copying.allow(10)
    copying.project.replay(failed.id)

    assert copying.bench.standing(failed.id) == {"superseded": 1}
    live = "not _redrive_deleted" if deletes == "flag" else "true"
    assert copying.target.run(f"select price from t where id = 4 and {live}") == [(12,)] * (later == "write")


def test_a_refused_deletion_waits_for_its_replay(local):
    local.prices(*ROWS, deletes="remove")
    local.run()
    local.target.run("create table holds (id integer references t)", "insert into holds values (1), (2)")
    local.source.run("delete from t where id < 3")
    assert local.run() == {"failed": 2}
    failed = local.last
    assert local.run() == {}

    local.target.run("delete from holds")
    assert tally(local.project.replay(failed.id, records="t:1").counts) == {"succeeded": 1}
    local.define("t")
    assert tally(local.project.replay(failed.id).counts) == {"filtered": 1}
    assert local.copied() == [(2, 20), (3, 30)]


def test_keys_are_compared_as_the_target_holds_them(between):
    copying = between("sqlite", "postgresql")
    copying.source.run(
        "create table t (id text, amount decimal(6,2), at timestamptz, primary key (id, amount, at))",
        "insert into t values ('{0F8FAD5B-D9CB-469F-A165-70867728950E}', 1.5, '2021-08-05T12:00+02:00')",
    )
    copying.target.run("create table t (id uuid, amount numeric(8,4), at timestamptz)")
    copying.define("t", deletes="remove")
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert copying.differences() == [(0, 0, 0)]


@pytest.mark.parametrize(("deletes", "left"), [("remove", []), ("ignore", [(2, True)])])
def test_once_flagging_is_given_up_no_living_row_looks_deleted(local, deletes, left):
    local.prices((1, 10, None), (2, 20, None), (3, 30, None), deletes="flag")
    local.run()
    local.source.run("delete from t where id > 1")
    local.run()
    local.define({"table": "t", "cursor": "changed"}, deletes=deletes)
    local.put((3, 31, None), (4, 40, None))

    local.run()

    rows = local.target.run("select id, _redrive_deleted from t order by id")
    assert rows == sorted([(1, False), (3, False), (4, False), *left])
    assert local.differences() == [(0, len(left), 0)]


def test_a_row_is_flagged_again_if_it_came_and_went_while_deletes_were_ignored(local):
    local.prices((1, 10, None), (2, 20, None), deletes="flag")
    local.run()
    for deletes, change in [
        ("flag", "delete from t where id = 2"),
        ("ignore", "insert into t values (2, 21, null)"),
        ("flag", "delete from t where id = 2"),
    ]:
        local.define({"table": "t", "cursor": "changed"}, deletes=deletes)
        local.source.run(change)
        local.run()
    assert local.target.run("select id, price from t where _redrive_deleted") == [(2, 21)]
