from contextlib import closing
from threading import Event
from unittest.mock import patch

import pytest

from redrive.engine.unattended.duties import Duties
from redrive.jobs import dispatch
from redrive.jobs.projects import Projects
from redrive.model import events


@pytest.mark.parametrize(
    ("queued", "more_come", "rests"),
    [(1, True, 1), (1, False, 0), (0, True, 0), (3, True, 0)],
    ids=["events keep coming", "no more come", "nothing was done", "the round was full"],
)
def test_a_worker_rests_only_after_a_small_round_while_events_keep_coming(
    bench, api, flow, monkeypatch, queued, more_come, rests
):
    def work_and_be_nudged(*arguments, work=Duties.work):
        if more_come:
            dispatcher.nudge("orders")
        return work(*arguments)

    flow()
    for _ in range(queued):
        bench.project.receive("orders", [events.Event(b'{"n": 1}')])
    monkeypatch.setattr(Duties, "work", work_and_be_nudged)
    monkeypatch.setattr(dispatch, "ROUND", 3)
    stop = Event()
    with closing(Projects(bench.root, bench.clock)) as projects, patch.object(stop, "wait") as wait:
        dispatcher = dispatch.Dispatcher(projects, stop)
        dispatcher.drain("orders")

    assert (len(api.calls), wait.call_args_list) == (queued, [((dispatch.GATHER_SECONDS,),)] * rests)
