"""Rows that come before their parent in one table load in a few writes, however long their chain is."""

import random
from unittest.mock import patch

import pytest

from redrive.connectors.sql.target import SqlTarget
from redrive.steps.mapping import Mapping
from tests.support.projects import batches_of, lines, tally

TREE = "create table t (k integer primary key, p integer, n integer, foreign key (p) references t (k))"


def counted(work):
    """Gives the run, and how many rows it has sent to the table in all."""
    with patch.object(SqlTarget, "write", autospec=True, side_effect=SqlTarget.write) as write:
        run = work()
    return run, sum(len(call.args[1].rows) for call in write.call_args_list)


def chain(length):
    return [f"{k},{k - 1 if k else ''},0" for k in range(length)]


@pytest.mark.parametrize(("operation", "size"), [("insert", 1000), ("upsert", 1000), ("insert", 25)])
def test_each_row_of_a_chain_is_sent_twice_at_most(bench, db, operation, size):
    db.run(TREE)
    bench.imports(operation=operation)
    with batches_of(size):
        run, sent = counted(lambda: bench.load(lines("k,p,n", reversed(chain(100)))))
    assert (tally(run.counts), db.run("select count(*) from t")) == ({"succeeded": 100}, [(100,)])
    assert sent < 200


def test_a_chain_is_followed_through_a_part_of_its_key_that_the_table_fills(bench, db):
    db.run(
        "create table t (tenant integer default 1, k integer, p integer, n integer,"
        " primary key (tenant, k), foreign key (tenant, p) references t (tenant, k))"
    )
    bench.imports()
    run, sent = counted(lambda: bench.load(lines("k,p,n", reversed(chain(20)))))
    assert (tally(run.counts), sent < 40) == ({"succeeded": 20}, True)


def test_a_chain_is_deleted_from_its_end(bench, db):
    db.run(TREE)
    bench.imports()
    bench.load(lines("k,p,n", chain(100)))
    bench.imports(operation="delete")
    run, sent = counted(lambda: bench.load(lines("k", range(100))))
    assert (tally(run.counts), db.run("select * from t")) == ({"succeeded": 100}, [])
    assert sent < 200


def test_of_two_early_records_with_one_key_the_later_wins(bench, db):
    db.run(TREE)
    bench.imports(operation="upsert")
    bench.load(lines("k,p,n", ["9,3,1", "9,0,2", *reversed(chain(4))]))
    assert db.run("select p, n from t where k = 9") == [(0, 2)]


def test_a_chain_below_a_missing_parent_or_a_ring_fails(bench, lite):
    lite.run(TREE)
    bench.imports()
    rows = ["21,20,0", "20,77,0", "30,31,0", "31,30,0", *reversed(chain(4))]
    assert bench.statuses(bench.load(lines("k,p,n", rows)).id) == ["failed"] * 4 + ["succeeded"] * 4


@pytest.mark.parametrize("seed", range(6))
def test_the_rows_arrive_as_if_they_had_gone_round_in_source_order(bench, lite, seed):
    lite.run(
        "create table t (id integer primary key, k integer unique, p int references t (K), n integer unique)"
    )
    chance = random.Random(seed)
    rows = [(k, chance.randrange(max(0, k - 3), k) if k else None, chance.randrange(400)) for k in range(30)]
    chance.shuffle(rows)
    expected, waiting = [], rows
    for _ in rows:
        waiting, coming = [], waiting
        for k, p, n in coming:
            if p is not None and p not in (row[0] for row in expected):
                waiting.append((k, p, n))
            elif n not in (row[2] for row in expected):
                expected.append((k, p, n))
    bench.imports()
    with batches_of([1, 7, 100][seed % 3]):
        bench.load(lines("k,p,n", (f"{k},{'' if p is None else p},{n}" for k, p, n in rows)))
    assert lite.run("select k, p, n from t order by id") == expected


LINKS = {
    "lookup": {"table": "t", "match": {"k": "p"}, "return": "id"},
    "relation": {"task": "t", "match": {"k": "p"}},
}


def linked(bench, lite, link):
    lite.run("create table t (id integer primary key, k integer unique, up integer, n integer)")
    bench.imports(mapping={"up": {link: LINKS[link]}})


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("step", [1, -1], ids=["parents first", "children first"])
def test_each_row_of_a_linked_chain_is_mapped_a_few_times_at_most(bench, lite, link, step):
    linked(bench, lite, link)
    with patch.object(Mapping, "apply", autospec=True, side_effect=Mapping.apply) as apply:
        run = bench.load(lines("k,p,n", chain(40)[::step]))
    assert tally(run.counts) == {"succeeded": 40}
    assert lite.run("select count(*) from t a join t b on a.up = b.id and a.k = b.k + 1") == [(39,)]
    assert sum(len(call.args[1]) for call in apply.call_args_list) <= 4 * 40


@pytest.mark.parametrize("link", LINKS)
def test_a_linked_chain_ends_at_a_bad_row_and_a_ring_never_loads(bench, lite, link):
    linked(bench, lite, link)
    run = bench.load(lines("k,p,n", ["8,9,0", "9,8,0", "5,4,0", "4,3,0", "3,2,bad", *reversed(chain(3))]))
    assert (run.counts.total, run.counts.unresolved) == (8, 5)
    assert lite.run("select k from t order by id") == [(0,), (1,), (2,)]
