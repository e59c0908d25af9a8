"""A copy of the state folder that is put back by hand writes nothing twice."""

import shutil
from unittest.mock import patch

import pytest

from redrive.connectors.sql.target import SqlTarget
from redrive.model.events import Event
from tests.support.projects import batches_of, lines, tally


@pytest.fixture
def copy(bench, tmp_path):
    """Copies the state folder, and gives the function that puts the copy back."""

    def take():
        bench.close()
        shutil.copytree(bench.root / ".redrive", tmp_path / "copy")
        return put_back

    def put_back():
        bench.close()
        shutil.rmtree(bench.root / ".redrive")
        shutil.copytree(tmp_path / "copy", bench.root / ".redrive")

    return take


def test_a_replay_that_the_copy_lacks_is_not_repeated(bench, db, copy):
    db.run("create table t (n integer)")
    bench.imports()
    bench.load("n\n$1\n")
    bench.imports(mapping={"n": "replace(n, '$', '')"})
    put_back = copy()
    bench.project.replay(1)
    for _ in range(2):
        put_back()
        bench.project.replay(1)
        assert db.run("select n from t") == [(1,)]
        assert [each.reason for each in bench.project.replay(1).refused] == ["in_doubt"]


@pytest.mark.parametrize("snapshots", [None, "elsewhere"])
def test_what_lost_runs_read_is_held_and_later_runs_go_on(bench, lite, copy, snapshots):
    bench.configure(**{"snapshots": snapshots} if snapshots else {})
    lite.run("create table t (n integer)")
    bench.imports()
    bench.load("n\n1\n")
    put_back = copy()
    bench.load("n\n2\n")
    put_back()
    for _ in range(3):  # Turns that write nothing take the numbers of the lost ones.
        bench.project.dismiss(1)
    assert "is older than" in bench.project.run("t").error
    assert [record.error.kind for record in bench.project.records(bench.project.run("t").id)] == ["in_doubt"]
    assert tally(bench.load("n\n3\n").counts) == tally(bench.load("n\n4\n").counts) == {"succeeded": 1}
    assert lite.run("select n from t") == [(1,), (2,), (3,), (4,)]


def test_integrations_without_receipts_are_held_too_and_reuse_no_key(bench, lite, api, copy):
    def send():
        (run,) = bench.project.receive("hook", [Event(b"{}")])
        bench.project.tick()
        return run

    bench.connect(crm=api)
    post = {"name": "post", "http": {"connection": "crm", "method": "POST", "path": "/t", "json": {}}}
    bench.define("hook", kind="flow", trigger={"webhook": {"token": "x" * 20}}, steps=[post])
    lite.run("create table t (n integer)")
    bench.imports()
    (queued,) = bench.project.receive("hook", [Event(b"{}")])
    put_back = copy()
    bench.load("n\n1\n")
    lost = send()
    put_back()
    bench.project.run("t")
    assert send() == lost
    assert [record.error.kind for record in bench.project.records(queued)] == ["in_doubt"]
    assert len(api.writes()) == len({call.headers["Idempotency-Key"] for call in api.writes()}) == 3


def test_a_copy_that_has_missed_no_write_goes_on_and_asks_once(bench, lite, copy):
    lite.run("create table t (n integer)")
    bench.imports()
    bench.load("n\n0\n")
    put_back = copy()
    bench.project.run("t")
    put_back()
    asking = patch.object(SqlTarget, "latest_turn", autospec=True, side_effect=SqlTarget.latest_turn)
    with batches_of(1), asking as asked:
        assert tally(bench.load(lines("n", range(1, 6))).counts) == {"succeeded": 5}
    assert asked.call_count == 1
