"""A target that takes a call for each record gets batches that end soon."""

import time

import pytest

from redrive.engine.delivery import batching
from tests.flows.building import post
from tests.support.api import Reply
from tests.support.projects import lines, tally

TASK = {"name": "t", "source": {"file": "t.csv"}, "target": {"connection": "crm", "path": "/t"}}
KINDS = {
    "import": {"tasks": [TASK]},
    "flow": {"trigger": {"poll": {"file": "t.csv"}}, "steps": [post("t", json="event")]},
}


@pytest.fixture(params=KINDS)
def deliver(request, bench, api):
    """Gives the run, and the counts at which it showed progress."""
    bench.connect(crm={"url": api.url, "concurrency": 1})
    bench.define("t", kind=request.param, **KINDS[request.param])

    def deliver(rows):
        seen = []
        run = bench.load(lines("n", rows), watch=seen.append)
        return run, sorted({each.done for each in seen if each.stage == "delivering"})

    return deliver


def test_a_slow_api_gets_small_batches_and_each_record_once(bench, api, deliver, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_SECONDS", 0.02)
    api.misbehave(lambda call: time.sleep(0.01) or Reply(201, {}), applied=True)

    run, steps = deliver([*range(9), "too,wide", *range(9, 13)])

    assert steps == [0, 4, 8, 12, 14]
    assert (tally(run.counts), list(bench.errors(run.id))) == ({"succeeded": 13, "failed": 1}, [10])
    assert [each["n"] for each in api.records("t")] == [str(n) for n in range(13)]


def test_batches_grow_for_an_api_that_is_quick(deliver, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_SECONDS", 600)
    run, steps = deliver(range(60))
    assert (tally(run.counts), steps in ([0, 4, 60], [0, 4, 8, 60])) == ({"succeeded": 60}, True)
