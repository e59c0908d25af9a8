"""One tick, with several integrations due."""

import os
import signal
import threading
import time

import pytest

from tests.support.api import Reply
from tests.support.projects import lines


@pytest.fixture
def queued(bench, api):
    bench.connect(crm=api)
    bench.write("t.csv", lines("n", range(100)))
    for name in ("a", "b"):
        task = {"name": "t", "source": {"file": "t.csv"}, "target": {"connection": "crm", "path": f"/{name}"}}
        bench.define(name, kind="import", tasks=[task])
        bench.project.run(name, background=True)


def test_a_slow_api_holds_up_no_other_integration(bench, api, queued):
    def once_the_other_is_through(call):
        api.wait_for(lambda: len(api.records("b")) == 100)
        return Reply(201, {})

    api.misbehave(once_the_other_is_through, when=lambda call: call.path == "/a", times=1)

    assert [run.status for run in bench.project.tick().runs] == ["succeeded", "succeeded"]


def test_ctrl_c_leaves_the_rest_to_the_next_tick(bench, api, queued):
    noticed = threading.Event()

    def on_ctrl_c(number, frame):
        noticed.set()
        raise KeyboardInterrupt

    def interrupt(call):
        api.wait_for(lambda: {call.path for call in api.calls} == {"/a", "/b"})
        os.kill(os.getpid(), signal.SIGINT)
        noticed.wait(20)
        time.sleep(0.5)
        return Reply(201, {})

    api.misbehave(interrupt, when=lambda call: call.path == "/a", times=1, applied=True)
    usual = signal.signal(signal.SIGINT, on_ctrl_c)
    try:
        with pytest.raises(KeyboardInterrupt):
            bench.project.tick()
    finally:
        signal.signal(signal.SIGINT, usual)
    assert bench.project.show(1).status == "queued"

    bench.project.tick()

    assert [len(api.records(name)) for name in "ab"] == [100, 100]
