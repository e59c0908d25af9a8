import threading

import pytest

from redrive import Project
from tests.support.databases import empty_database
from tests.support.projects import batches_of, lines, tally
from tests.support.proxy import Proxy

ROWS = [(n,) for n in range(30)]


@pytest.fixture(params=["postgresql", "mysql"])
def remote(request, bench, tmp_path):
    """A keyless table behind a proxy, and the proxy."""
    with empty_database(request.param, tmp_path) as database, Proxy(database.url) as proxy:
        database.run("create table t (n integer)")
        bench.connect(db=proxy)
        bench.imports()
        bench.write("t.csv", lines("n", range(30)))
        with batches_of(10):
            yield database, proxy


def test_an_outage_in_mid_run_blames_no_record(bench, remote):
    database, proxy = remote
    run = bench.project.run(
        "t", watch=lambda progress: progress.stage == "delivering" and progress.done and proxy.refuse()
    )

    assert (run.status, tally(run.counts)) == ("failed", {"succeeded": 10, "skipped": 20})
    assert bench.project.replay(run.id).runs[0].status == "failed"
    proxy.restore()
    assert tally(bench.project.replay(run.id).counts) == {"succeeded": 20}
    assert database.run("select n from t order by n") == ROWS


def test_a_full_disk_in_mid_run_blames_no_record(bench, postgresql):
    postgresql.run(
        "create table t (n integer)",
        "create function fill() returns trigger language plpgsql as"
        " $$ begin raise disk_full using message = 'No space left on device'; end $$",
        "create trigger fill before insert on t for each row when (new.n >= 15) execute function fill()",
    )
    bench.connect(db=postgresql)
    bench.imports()
    with batches_of(10):
        run = bench.load(lines("n", range(30)))

    assert (run.status, tally(run.counts)) == ("failed", {"succeeded": 10, "skipped": 20})
    assert "No space left" in run.error
    postgresql.run("drop trigger fill on t")
    bench.project.replay(run.id)
    assert postgresql.run("select n from t order by n") == ROWS


def test_an_outage_before_the_run_captures_nothing(bench, remote):
    remote[1].refuse()
    run = bench.project.run("t")
    assert (run.status, run.counts.total, run.snapshot) == ("failed", 0, None)


@pytest.mark.parametrize("landed", [True, False])
def test_an_unanswered_commit_is_in_doubt_until_the_database_is_back(bench, remote, landed):
    database, proxy = remote
    proxy.drop_commit_answer(skip=1, then_refuse=True, deliver=landed)
    run = bench.project.run("t")

    assert tally(run.counts) == {"succeeded": 10, "failed": 10, "skipped": 10}
    assert {record.error.kind for record in bench.project.records(run.id, status="failed")} == {"in_doubt"}
    assert [(each.reason, each.records) for each in bench.project.replay(run.id).refused] == [
        ("in_doubt", 10)
    ]

    proxy.restore()
    assert tally(bench.project.replay(run.id).counts) == {"succeeded": 10 if landed else 20}
    assert database.run("select n from t order by n") == ROWS
    assert bench.standing(run.id) == {"succeeded": 30}


def test_a_run_and_two_replays_that_start_together_take_turns(bench, db, any_ledger):
    db.run("create table t (n integer)")
    bench.imports()
    first = bench.load(lines("n", (f"#{n}" for n in range(20))))
    bench.imports(mapping={"n": "ltrim(n, '#')"})
    bench.write("t.csv", lines("n", range(20, 30)))
    start = threading.Barrier(3)

    def act(command):
        with Project.open(bench.root, clock=bench.clock) as project:
            start.wait()
            command(project)

    commands = [lambda project: project.run("t"), *[lambda project: project.replay(first.id)] * 2]
    threads = [threading.Thread(target=act, args=[command]) for command in commands]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert db.run("select n from t order by n") == ROWS
    assert sorted(run.counts.succeeded for run in bench.project.runs()) == [0, 10, 20]
    assert bench.standing(first.id) == {"succeeded": 20}
