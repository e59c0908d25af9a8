import json

import pytest

from redrive.model.events import Event
from tests.support.api import api  # noqa: F401


class Shop:
    """A flow called `shop`, with the bench's API as the connection `crm`."""

    def __init__(self, bench):
        self._bench = bench

    def steps(self, *steps, trigger=None, **options):
        trigger = trigger or {"webhook": {"token": "a-token"}}
        self._bench.define("shop", kind="flow", trigger=trigger, steps=steps, **options)

    def send(self, event, **options):
        return self._bench.project.run("shop", event=event, **options)

    def send_together(self, *events):
        """As a worker delivers what a webhook has stored."""
        runs = self.store(*events)
        self._bench.project.tick()
        return runs

    def store(self, *events):
        return self._bench.project.receive("shop", [Event(json.dumps(each).encode()) for each in events])

    def views(self, run, number=1):
        return {view.name: view for view in self._bench.project.steps(run, f"events:{number}")}

    def statuses(self, run):
        return {name: view.status for name, view in self.views(run).items()}


@pytest.fixture
def shop(bench, api):  # noqa: F811
    bench.connect(crm=api)
    return Shop(bench)
