"""SIGKILL at each stage of a keyless insert, where only Redrive stands between a row and its double."""

import pytest

from tests.support.doomed import die_at
from tests.support.projects import lines, tally

VALUES = ["x" if n % 10 == 3 else -n if n % 10 == 7 else n for n in range(1, 41)]
GOOD = [(n,) for n in VALUES if n != "x" and n > 0]

STAGES = {
    "in mid-capture": ("after ledger.store:Store.put", 2),
    "with capture all but committed": ("after ledger.files:add", 1),
    "before the first batch": ("before engine.delivery.loop:Delivery.deliver", 1),
    "while noting an intent": ("after ledger.intents:begin", 2),
    "after noting an intent": ("before connectors.sql.target:SqlTarget.write", 2),
    "before the target commits": ("after connectors.sql.receipts:Receipts.store", 2),
    "after the target commits": ("after connectors.sql.target:SqlTarget.write", 2),
    "while recording outcomes": ("after ledger.intents:close", 2),
    "between batches": ("after engine.delivery.loop:Delivery._fly", 2),
    "while ending the run": ("after engine.unattended.autoreplay:notify", 1),
    "before dropping receipts": ("before connectors.sql.target:SqlTarget.forget", 1),
}


@pytest.fixture(autouse=True)
def orders(bench, db):
    db.run("create table t (n integer check (n > 0))")
    bench.imports()
    bench.write("t.csv", lines("n", VALUES))


@pytest.mark.parametrize("stage", STAGES)
def test_after_a_kill_and_a_replay_every_good_row_is_there_once(bench, db, stage):
    die_at(bench, *STAGES[stage])

    (run,) = bench.project.runs()
    assert run.status != "running"
    assert tally(run.counts).get("succeeded", 0) == len(db.run("select * from t"))
    if run.snapshot is None:
        run = bench.project.run("t")
    bench.project.replay(run.id)

    assert db.run("select n from t order by n") == GOOD
    assert bench.standing(run.id) == {"succeeded": 32, "failed": 8}


def test_a_replay_and_its_recovery_can_be_killed_too(bench, db):
    die_at(bench, "before engine.delivery.loop:Delivery.deliver")
    die_at(bench, "after connectors.sql.target:SqlTarget.write", 2, "replay")
    die_at(bench, "after connectors.sql.target:SqlTarget.settle", 1, "replay")

    bench.project.replay()

    assert db.run("select n from t order by n") == GOOD
    assert [run.status for run in bench.project.runs()] == ["partial", "failed", "failed"]


def test_a_batch_is_in_doubt_until_the_same_database_can_be_asked(bench, db):
    die_at(bench, "after connectors.sql.target:SqlTarget.write")
    bench.connect(db="sqlite:///another.db")

    refused = bench.project.scope(1, new_target=True).refused
    assert [(each.reason, each.records) for each in refused] == [("in_doubt", 9)]

    bench.connect(db=db)
    assert bench.project.replay(1).refused == []
    assert db.run("select n from t order by n") == GOOD
