import threading

import pytest

from redrive import Project
from redrive.ledger import leases
from tests.support.doomed import die_at
from tests.support.projects import batches_of, lines, tally

ROWS = [(n,) for n in range(30)]


@pytest.fixture(autouse=True)
def table(bench, lite):
    lite.run("create table t (n integer)")
    bench.imports()
    bench.write("t.csv", lines("n", range(30)))


def rows(lite):
    return lite.run("select n from t order by n")


def test_a_queued_run_waits_for_a_worker_and_while_its_integration_is_off(bench, lite, any_ledger):
    run = bench.project.run("t", background=True)
    assert (run.status, bench.project.run("t", background=True).id, rows(lite)) == ("queued", run.id, [])
    bench.project.off("t")
    assert (bench.project.duties.due(), bench.project.tick().runs) == ([], [])
    bench.project.on("t")

    assert [(each.id, each.status) for each in bench.project.tick().runs] == [(run.id, "succeeded")]
    assert rows(lite) == ROWS


def test_a_queued_replay_leaves_out_what_another_has_written_meanwhile(bench, lite, any_ledger):
    run = bench.load("n\n#1\n#2\n#3\n")
    bench.imports(mapping={"n": "ltrim(n, '#')"})
    first, second = (bench.project.replay(run.id, background=True).runs[0] for _ in range(2))
    assert tally(first.counts) == {"pending": 3}
    bench.project.replay(run.id, records=["t:2"])

    bench.project.tick()

    assert [tally(bench.project.show(each.id).counts) for each in (first, second)] == [{"succeeded": 2}, {}]
    assert rows(lite) == [(1,), (2,), (3,)]


def test_a_queued_replay_leaves_out_what_was_dismissed_after_it_was_asked_for(bench, lite, any_ledger):
    run = bench.load("n\n#1\n#2\n#3\n")
    bench.imports(mapping={"n": "ltrim(n, '#')"})
    bench.project.dismiss(run.id, records=["t:1"])
    bench.project.replay(run.id, status=["failed", "dismissed"], background=True)
    bench.project.dismiss(run.id, records=["t:2"])

    bench.project.tick()

    assert (rows(lite), bench.statuses(run.id)) == ([(1,), (3,)], ["succeeded", "dismissed", "succeeded"])


def test_a_queued_replay_leaves_out_what_another_has_filtered_meanwhile(bench, lite):
    run = bench.load("n\n#1\n")
    bench.project.replay(run.id, background=True)
    bench.imports(where="false")
    bench.project.replay(run.id)
    bench.imports(mapping={"n": "ltrim(n, '#')"})

    bench.project.tick()

    assert (rows(lite), bench.statuses(run.id)) == ([], ["filtered"])


@pytest.mark.parametrize(
    "moment", ["after ledger.store:Store.put", "after connectors.sql.target:SqlTarget.write"]
)
def test_a_worker_delivers_the_rest_of_a_run_whose_process_died(bench, lite, moment):
    die_at(bench, moment, 2)
    done = bench.project.tick()
    assert (done.settled, [run.status for run in done.runs], rows(lite)) == ([1], ["succeeded"], ROWS)


def test_a_worker_that_shuts_down_leaves_its_run_to_the_next(bench, lite):
    class AfterOneBatch(threading.Event):
        def is_set(self):
            return bool(rows(lite))

    run = bench.project.run("t", background=True)
    with batches_of(10):
        bench.project.duties.work("t", AfterOneBatch())
    parked = bench.project.show(run.id)
    assert (parked.status, tally(parked.counts)) == ("queued", {"succeeded": 10, "pending": 20})

    bench.project.tick()
    assert (bench.project.show(run.id).status, rows(lite)) == ("succeeded", ROWS)


def test_a_queued_run_can_be_cancelled(bench, lite):
    run = bench.project.run("t", background=True)
    assert bench.project.cancel(run.id).runs == [run.id]
    assert (bench.project.show(run.id).status, bench.project.tick().runs) == ("cancelled", [])


def test_runs_that_are_cancelled_while_it_is_busy_send_nothing(bench, lite, any_ledger):
    lite.run("create table u (n integer)")
    bench.imports(target={"table": "u"})
    bench.load("n\n1\nx\n")
    bench.project.edit(1, "u:2", {"n": 2})
    replay = bench.project.replay(1, background=True).runs[0].id
    original = bench.project.run("t", background=True, again=True).id

    with leases.hold(bench.project._ledger, "t", None):
        assert bench.project.as_user("ops", patience=0).cancel(replay, original).runs == [replay, original]
    assert bench.project.show(replay).cancelling
    later = bench.project.run("t", background=True, again=True).id

    ended = {run.id: run.status for run in bench.project.tick().runs}
    assert ended == {replay: "cancelled", original: "cancelled", later: "partial"}
    assert lite.run("select n from u") == [(1,), (1,)]


def test_a_delay_that_is_cancelled_while_it_is_busy_is_not_waited_out(bench):
    bench.define("f", kind="flow", trigger={"webhook": {"token": "t"}}, steps=[{"name": "d", "delay": "9d"}])
    run = bench.project.run("f", event=b'{"id": 1}').id
    with leases.hold(bench.project._ledger, "f", None):
        bench.project.as_user("ops", patience=0).cancel(run)
    assert [each.status for each in bench.project.tick().runs] == ["cancelled"]


def test_a_running_run_is_cancelled_from_another_process_after_its_batch(bench, lite):
    def cancel():
        with Project.open(bench.root, clock=bench.clock) as project:
            project.cancel(1)

    canceller = threading.Thread(target=cancel)

    def watch(progress):
        if progress.stage == "delivering" and progress.done == 10:
            canceller.start()
            while not bench.project._ledger.database.row("select 1 from runs where cancelling = 1"):
                canceller.join(0.01)

    with batches_of(10):
        run = bench.project.run("t", watch=watch)
    canceller.join()

    assert (run.status, tally(run.counts)) == ("cancelled", {"succeeded": 10, "skipped": 20})


def test_a_broken_file_fails_its_queued_run_and_holds_up_no_other(bench, lite):
    bench.imports("u", target={"create": True}, source={"file": "t.csv"})
    for name in "tu":
        bench.project.run(name, background=True)
    bench.write("integrations/t.yaml", "kind: [")
    assert [run.status for run in bench.project.tick().runs] == ["failed", "succeeded"]
