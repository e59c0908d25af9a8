"""On PostgreSQL, a batch that may change one row many times commits in installments, with the same result."""

import random
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import pytest

from redrive.connectors.sql import installments
from redrive.connectors.sql.receipts import Receipts
from redrive.model.errors import InDoubtError
from redrive.model.statuses import Status
from tests.connectors.sql.driving import batch, opened
from tests.support.projects import lines
from tests.support.proxy import Proxy

TABLE = "create table t (k integer primary key, n integer check (n >= 0))"
ROWS = [(n % 2, n) for n in range(12)]


def receipts(database):
    return database.run("select count(*) from _redrive_receipts where outcomes <> 'void'")[0][0]


@pytest.fixture
def in_fours():
    with patch.object(installments, "MOST_VERSIONS", 2):
        yield


def test_upserts_of_few_keys_leave_few_versions_to_each_transaction(postgresql):
    postgresql.run(TABLE)
    with opened(postgresql.url) as target:
        write = batch(target, "k n", [(n % 5, n) for n in range(5000)], "upsert", key=("k",))
        assert not target.write(write).exceptions
        assert receipts(postgresql) == 5000 / 5 / installments.MOST_VERSIONS
        target.forget([write.id])
    assert postgresql.run("select * from t order by k") == [(k, 4995 + k) for k in range(5)]
    assert receipts(postgresql) == 0


def test_a_trigger_that_keeps_a_total_leaves_few_versions_to_each_transaction(postgresql):
    postgresql.run(
        TABLE,
        "create table total as select 0 as n",
        "create table transactions (id bigint)",
        "create function f() returns trigger language plpgsql as $$ begin update total set n = n + 1;"
        " insert into transactions values (txid_current()); return null; end $$",
        "create trigger f after insert on t for each row execute function f()",
    )
    with patch.object(installments, "MOST_TRIGGERED_ROWS", 10), opened(postgresql.url) as target:
        assert not target.write(batch(target, "k n", [(n, n) for n in range(30)])).exceptions
    assert postgresql.run("select count(*) from transactions group by id") == [(10,)] * 3


@pytest.mark.parametrize("seed", range(12))
def test_the_result_is_that_of_the_whole_batch(postgresql, seed):
    chance = random.Random(seed)
    rows = [(chance.randrange(3), chance.randrange(-2, 9)) for _ in range(24)]
    allowed, failed_before = chance.choice([2, 4, 99]), chance.sample(range(24), seed % 3)

    def cut(failed):
        """As with `max_failures`, where other records have failed before the write."""
        ends = sorted([*failed_before, *(at + 1 for at in failed)])
        return ends[allowed] if len(ends) > allowed else None

    results = []
    for most in (2, 1000):
        postgresql.run("drop table if exists t", TABLE, "insert into t values (0, 0), (1, 0)")
        with patch.object(installments, "MOST_VERSIONS", most), opened(postgresql.url) as target:
            log, operation = [], ("update", "upsert")[seed % 2]
            write = batch(
                target, "k n", rows, operation, key=("k",), returning=("n",), cut=cut, log=log.append
            )
            for outcomes in (target.write(write), target.settle(write.id, log)):
                returned = [n for at, n in enumerate(outcomes.output["n"]) if at not in outcomes.exceptions]
                reasons = {at: (each.status, each.reason) for at, each in outcomes.exceptions.items()}
                results.append((reasons, returned, postgresql.run("select * from t order by k")))
    assert results[1:] == results[:-1]


def test_an_installment_that_cannot_be_written_is_skipped_and_stops_the_run(postgresql, in_fours):
    postgresql.run(TABLE)
    with closing(postgresql.connect()) as rival, opened(postgresql.url, lock_timeout="0.1s") as target:
        rival.execute("begin; insert into t values (7, 7)")
        outcomes = target.write(batch(target, "k n", [*ROWS[:6], (7, 7), *ROWS[7:]], "upsert", key=("k",)))
    statuses = {at: outcome.status for at, outcome in outcomes.exceptions.items()}
    assert (statuses, outcomes.stop.temporary) == (dict.fromkeys(range(4, 12), Status.SKIPPED), True)
    assert postgresql.run("select * from t order by k") == ROWS[2:4]


@pytest.mark.parametrize("landed", [True, False])
def test_the_receipts_tell_how_far_a_batch_came_and_it_goes_no_further(postgresql, in_fours, landed):
    postgresql.run(TABLE)
    log = []
    with Proxy(postgresql.url) as proxy, opened(proxy.url) as target:

        def noting(entry):
            log.append(entry)
            if len(log) == 3:  # The plan, and then what each installment returns, before it commits.
                proxy.drop_commit_answer(then_refuse=True, deliver=landed)

        write = batch(target, "k n", ROWS, "upsert", key=("k",), returning=("n",), log=noting)
        with pytest.raises(InDoubtError):
            target.write(write)
    written = 8 if landed else 4
    with opened(postgresql.url) as target:
        settled = target.settle(write.id, log)
        assert list(settled.exceptions) == list(range(written, 12))
        assert settled.output["n"].to_pylist()[:written] == list(map(str, range(written)))
        assert list(target.write(replace(write, log=log.append)).exceptions) == list(settled.exceptions)
    assert postgresql.run("select * from t order by k") == ROWS[written - 2 : written]


def test_an_interrupt_between_installments_loses_and_repeats_nothing(bench, postgresql):
    postgresql.run(
        "create table t (n integer)",
        "create function f() returns trigger language plpgsql as $$ begin return new; end $$",
        "create trigger f before insert on t for each row execute function f()",
    )
    bench.connect(db=postgresql)
    bench.imports()
    bench.write("t.csv", lines("n", range(10)))
    store = Receipts.store

    def interrupted(receipts, write_id, receipt):
        if postgresql.run("select count(*) from t") == [(6,)]:
            raise KeyboardInterrupt
        store(receipts, write_id, receipt)

    with (
        patch.object(installments, "MOST_TRIGGERED_ROWS", 3),
        patch.object(Receipts, "store", interrupted),
        pytest.raises(KeyboardInterrupt),
    ):
        bench.project.run("t")
    assert bench.standing(1) == {"succeeded": 6, "skipped": 4}
    bench.project.replay(1)
    assert postgresql.run("select n from t order by n") == [(n,) for n in range(10)]
    assert bench.standing(1) == {"succeeded": 10}
