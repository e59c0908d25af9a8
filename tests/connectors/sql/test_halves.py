"""A batch that goes to PostgreSQL in two halves ends as it would have in one."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Event
from unittest.mock import patch

import pytest

from redrive.connectors.sql import halves
from redrive.connectors.sql.target import SqlTarget
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.statuses import Status
from tests.connectors.sql.driving import batch, opened, reasons
from tests.support.proxy import Proxy

PARENTS = "create table p (id integer primary key); insert into p select generate_series(1, 8)"
CHILDREN = "create table t (id serial primary key, p integer references p, n integer check (n > 0))"
ROWS = [(id, 1, id) for id in range(1, 21)]


@pytest.fixture(autouse=True)
def small_batches_too():
    with patch.object(halves, "FEWEST_ROWS", 20):
        yield


def receipts(database):
    return database.run("select count(*) from _redrive_receipts")[0][0]


@pytest.mark.parametrize("operation", ["insert", "update", "upsert"])
@pytest.mark.parametrize("other_key", ["", ", unique (n)"])
def test_the_result_is_that_of_the_whole_batch(postgresql, operation, other_key):
    postgresql.run(PARENTS)
    for seed in range(4):
        chance = random.Random(seed)
        ids = chance.sample(range(40), 24) if seed else chance.choices(range(40), k=24)
        values = chance.sample(range(-3, 40), 24) if seed % 2 else chance.choices(range(-3, 40), k=24)
        rows, results = [(id, chance.randint(1, 9), n) for id, n in zip(ids, values, strict=True)], []
        for fewest in (20, 1000):
            postgresql.run(
                "drop table if exists t",
                CHILDREN[:-1] + other_key + ")",
                "insert into t select n, 1, n from generate_series(1, 30, 2) n",
            )
            with patch.object(halves, "FEWEST_ROWS", fewest), opened(postgresql.url) as target:
                write = batch(target, "id p n", rows, operation, key=("id",))
                exceptions = reasons(target.write(write).exceptions)
            sequence = postgresql.run("select last_value from t_id_seq")
            results.append((exceptions, postgresql.run("select * from t order by id"), sequence))
        assert results[0] == results[1]


def test_each_half_has_a_receipt_and_both_are_forgotten(postgresql):
    postgresql.run(PARENTS, CHILDREN)
    with opened(postgresql.url) as target:
        target.write(write := batch(target, "id p n", ROWS))
        assert receipts(postgresql) == 2
        assert target.write(write).exceptions == {}
        target.forget([write.id])
    assert (receipts(postgresql), postgresql.run("select * from t order by id")) == (0, ROWS)


@pytest.mark.parametrize(
    ("names", "rows", "options"),
    [
        ("p n", [row[1:] for row in ROWS], {}),
        ("id p n", [*ROWS, ROWS[0]], {}),
        ("id p n", ROWS, {"cut": lambda failed: failed[0] + 1}),
    ],
    ids=["generated ids", "a repeated key", "max_failures"],
)
def test_a_batch_whose_order_shows_stays_whole(postgresql, names, rows, options):
    postgresql.run(PARENTS, CHILDREN)
    with opened(postgresql.url) as target:
        target.write(batch(target, names, rows, **options))
    assert (receipts(postgresql), postgresql.run("select * from t order by id")) == (1, ROWS)


@pytest.mark.parametrize(
    ("default", "parts"), [("next_number()", 1), ("nextval('t_id_seq'::text)", 1), ("now()", 2)]
)
def test_a_batch_stays_whole_if_a_default_may_number_its_rows(postgresql, default, parts):
    postgresql.run(
        PARENTS,
        CHILDREN,
        "create function next_number() returns bigint language sql as 'select count(*) + 1 from t'",
        f"alter table t add number text; alter table t alter number set default {default}",
    )
    with opened(postgresql.url) as target:
        target.write(batch(target, "id p n", ROWS))
    assert receipts(postgresql) == parts


def test_a_half_that_cannot_be_written_is_skipped_and_stops_the_run(postgresql):
    postgresql.run(PARENTS, CHILDREN)
    with closing(postgresql.connect()) as rival, opened(postgresql.url, lock_timeout="0.1s") as target:
        rival.execute("begin; insert into t values (15, 1, 1)")
        outcomes = target.write(batch(target, "id p n", ROWS))
    statuses = {at: outcome.status for at, outcome in outcomes.exceptions.items()}
    assert (statuses, outcomes.stop.temporary) == (dict.fromkeys(range(10, 20), Status.SKIPPED), True)
    assert postgresql.run("select * from t order by id") == ROWS[:10]


def test_the_second_half_never_lands_before_the_first(postgresql):
    postgresql.run(PARENTS, CHILDREN)
    with closing(postgresql.connect()) as rival, opened(postgresql.url, lock_timeout="0.2s") as target:
        rival.execute("begin; insert into t values (5, 1, 1)")
        with pytest.raises(IntegrationError, match="lock timeout"):
            target.write(batch(target, "id p n", ROWS))
    assert (postgresql.run("select * from t"), receipts(postgresql)) == ([], 0)


@pytest.mark.parametrize("landed", [True, False])
def test_the_receipts_tell_which_halves_landed(postgresql, landed):
    postgresql.run(PARENTS, CHILDREN)
    log = []
    with Proxy(postgresql.url) as proxy, opened(proxy.url) as target:
        write = batch(target, "id p n", ROWS, log=log.append)
        target.write(replace(write, id="first"))  # So that the only commits to come are those of the halves.
        postgresql.run("delete from t")
        proxy.drop_commit_answer(then_refuse=True, deliver=landed)
        with pytest.raises(InDoubtError):
            target.write(write)
    with opened(postgresql.url) as target:
        settled = target.settle(write.id, log)
    written = [row for at, row in enumerate(ROWS) if settled and at not in settled.exceptions]
    assert postgresql.run("select * from t order by id") == written
    assert written or not landed


def test_one_connection_is_enough(postgresql):
    postgresql.run(PARENTS, CHILDREN)
    with opened(postgresql.url) as target:
        write, name = batch(target, "id p n", ROWS), postgresql.url.rpartition("/")[2]
        admin = type(postgresql)("postgresql", postgresql.url.replace(name, "postgres"))
        admin.run(f"alter database {name} allow_connections false")
        assert target.write(write).exceptions == {}
        admin.run(f"alter database {name} allow_connections true")
    assert postgresql.run("select * from t") == ROWS


def test_no_half_keeps_its_locks_while_the_other_waits_for_an_application(postgresql):
    postgresql.run(PARENTS, CHILDREN, "insert into t select n, 1, 99 from generate_series(1, 20) n")
    with (
        opened(postgresql.url) as target,
        ThreadPoolExecutor(1) as thread,
        closing(postgresql.connect()) as application,
    ):
        application.execute("begin; set local lock_timeout = '10s'; update t set p = 2 where id = 1")
        second_is_written, apply = Event(), SqlTarget._apply

        def noting(*arguments):
            receipt = apply(*arguments)
            second_is_written.set()
            return receipt

        with patch.object(SqlTarget, "_apply", noting):
            writing = thread.submit(target.write, batch(target, "id p n", ROWS, "upsert", key=("id",)))
            assert second_is_written.wait(20)
            application.execute("update t set p = 2 where id = 20; commit")
            outcomes = writing.result()
    assert (outcomes.exceptions, outcomes.stop) == ({}, None)
    assert postgresql.run("select * from t order by id") == ROWS


def test_a_batch_stays_whole_if_a_check_may_read_the_table(postgresql):
    postgresql.run(
        PARENTS,
        CHILDREN,
        "create function has_room() returns boolean language sql as 'select count(*) < 15 from t'",
        "alter table t add check (has_room())",
    )
    with opened(postgresql.url) as target:
        assert list(target.write(batch(target, "id p n", ROWS)).exceptions) == [15, 16, 17, 18, 19]
    assert receipts(postgresql) == 1
