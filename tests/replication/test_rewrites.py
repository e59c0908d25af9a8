"""Reads that wait behind a statement which replaces a table's storage."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

_WAITING = {
    "postgresql": "select 1 from pg_stat_activity"
    " where datname = current_database() and wait_event_type = 'Lock'",
    "mysql": "select 1 from information_schema.processlist"
    " where db = database() and state like 'Waiting for table%'",
}
PLAIN = ["create table t (id integer primary key, price integer)"]
PARTED = [
    "create table t (id integer primary key, price integer) partition by range (id)",
    "create table low partition of t for values from (0) to (3)",
    "create table rest partition of t default",
]
MYSQL_PARTED = [
    f"{PLAIN[0]} partition by range (id)"
    " (partition low values less than (3), partition rest values less than maxvalue)"
]
FUNCTION = (
    "create function lower_half() returns setof t language plpgsql stable as"
    " 'begin return query select * from low; end'"
)
LOW, ALL = "(1, 10), (2, 20)", "(1, 10), (2, 20), (3, 30), (4, 40)"


def run_behind(copying, first, *then):
    """Run while another session holds the lock of `first`, and let that go on once the run waits for it."""
    source = copying.source
    with ThreadPoolExecutor(1) as thread, closing(source.connect()) as other:
        cursor = other.cursor()
        for statement in ("begin", first):
            cursor.execute(statement)
        run = thread.submit(copying.project.run, "r")
        while not (run.done() or source.run(_WAITING[source.dialect])):
            time.sleep(0.01)
        for statement in (*then, "unlock tables" if source.dialect == "mysql" else "commit"):
            cursor.execute(statement)
        return run.result()


def test_an_import_that_waits_behind_a_widened_key_inserts_each_row_once(between):
    copying = between("postgresql", "sqlite")
    copying.source.run(*PLAIN, "insert into t select n, n from generate_series(1, 2000) n")
    copying.target.run("create table t (id integer, price integer)")
    ends = {"source": {"connection": "src", "cursor": "id"}, "target": {"connection": "db"}}
    copying.bench.define("r", kind="import", tasks=[{k: end | {"table": "t"} for k, end in ends.items()}])
    copying.run()
    copying.source.run("insert into t select n, n from generate_series(2001, 3000) n")

    assert run_behind(copying, "alter table t alter column id type bigint").counts.succeeded == 1000
    assert copying.run() == {}
    assert copying.copied() == [(n, n) for n in range(1, 3001)]


@pytest.mark.parametrize(
    ("tables", "source", "statements"),
    [
        (PLAIN, {"table": "t"}, ["truncate t", f"insert into t values {ALL}"]),
        (PARTED, {"table": "t"}, ["truncate low", f"insert into t values {LOW}"]),
        (PARTED, {"query": "select * from t"}, ["truncate low", f"insert into t values {LOW}"]),
        (
            [*PARTED, "create view v as select * from t"],
            {"table": "v"},
            ["truncate low", f"insert into t values {LOW}"],
        ),
        (
            PARTED,
            {"table": "t"},
            ["lock t", "alter table t detach partition low", "insert into t select * from low"],
        ),
        (
            [*PLAIN, "create table u (like t including all)", "insert into u values (4, 40)"],
            {"query": "select * from t"},
            [
                "lock t",
                "insert into u select * from t where id < 4",
                "drop table t",
                "alter table u rename to t",
            ],
        ),
    ],
)
def test_nothing_is_deleted_for_a_read_that_raced_a_rewrite(between, tables, source, statements):
    copying = between("postgresql", "sqlite")
    copying.source.run(*tables, f"insert into t values {ALL}")
    copying.define({"name": "t", "key": "id"} | source, deletes="remove")
    copying.run()
    copying.source.run("update t set price = 41 where id = 4", "update t set price = 31 where id = 3")
    copying.run()

    assert run_behind(copying, *statements).status == "succeeded"
    assert [id for id, _ in copying.copied()] == [1, 2, 3, 4]
    assert copying.differences() == [(0, 0, 0)]


def test_a_partition_whose_detaching_was_left_unfinished_is_no_rewrite(between):
    copying = between("postgresql", "sqlite")
    if copying.source.run("select 1 where current_setting('server_version_num')::int < 140000"):
        pytest.skip("This version cannot detach a partition concurrently.")
    copying.source.run(*PARTED[:2], f"insert into t values {LOW}")
    with closing(copying.source.connect()) as reader, pytest.raises(psycopg.errors.LockNotAvailable):
        reader.execute("begin; select from t")
        copying.source.run("set lock_timeout = 50", "alter table t detach partition low concurrently")
    copying.define("t")
    assert copying.run() == {}


def test_a_rewrite_of_a_table_that_only_a_function_reads_stops_the_run(between):
    copying = between("postgresql", "sqlite")
    copying.source.run(*PARTED, FUNCTION, f"insert into t values {ALL}")
    query = "select * from lower_half() union all select * from rest"
    copying.define({"name": "t", "key": "id", "query": query}, deletes="remove")
    copying.run()

    assert "rewritten" in run_behind(copying, "truncate low", f"insert into t values {LOW}").error
    assert len(copying.copied()) == 4


@pytest.mark.parametrize("source", [{"table": "t"}, {"query": "select * from t"}])
@pytest.mark.parametrize(
    "statements",
    [
        ["alter table t truncate partition low", f"insert into t values {LOW}"],
        ["alter table t modify id bigint"],
        [f"insert into u values {LOW}", "alter table t exchange partition low with table u"],
    ],
)
def test_a_read_of_mysql_that_waits_behind_a_rewrite_sees_its_result(between, source, statements):
    copying = between("mysql", "sqlite")
    copying.source.run(*MYSQL_PARTED, PLAIN[0].replace(" t ", " u "), f"insert into t values {ALL}")
    copying.define({"name": "t", "key": "id"} | source, deletes="remove")
    copying.run()

    assert run_behind(copying, "lock tables t write, u write", *statements).status == "succeeded"
    assert len(copying.copied()) == 4
