"""A step that names a large event holds only a few copies of it at once, however many items it has."""

import pytest

from redrive.connectors.http.target import HttpTarget
from redrive.engine.flows import items
from redrive.engine.flows.tasks import Tasks
from tests.flows.building import post, step, write
from tests.support.api import Reply

LARGE = {"padding": "x" * 10_000, "items": list(range(30))}
SMALL = {"items": [1, 2]}
SEND = post("lines", json={"order": "event", "line": "item"}, for_each="event.items")


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(items, "CHUNK_BYTES", 50_000)
    monkeypatch.setattr(items, "OUTPUT_BYTES", 200_000)


def test_items_go_in_chunks_and_the_ledger_keeps_no_copy_for_each(bench, shop, lite, monkeypatch):
    held, real = [], Tasks.open
    monkeypatch.setattr(Tasks, "open", lambda self: held.append(self.batch.values.nbytes) or real(self))
    lite.run("create table lines (n integer, whole text)")
    shop.steps(write("lines", "lines", {"n": "item", "whole": "event"}, for_each="event.items"))

    runs = shop.send_together(SMALL, LARGE, SMALL)

    assert lite.run("select n from lines") == [(n,) for n in (1, 2, *range(30), 1, 2)]
    assert [bench.standing(run) for run in runs] == [{"succeeded": 1}] * 3
    assert max(held) < 60_000
    assert shop.views(runs[1])["lines"].items[0].input.endswith("characters, which are not kept")


def test_too_much_output_fails_that_event_alone(bench, shop):
    shop.steps(step("copies", for_each="event.items", set={"order": "event"}))
    runs = shop.send_together(SMALL, LARGE, SMALL)
    assert [bench.standing(run) for run in runs] == [{"succeeded": 1}, {"failed": 1}, {"succeeded": 1}]
    assert "only the fields that later steps need" in bench.errors(runs[1])[1]


def answering(api, replies):
    api.misbehave(lambda call: replies.pop(call.json["line"], Reply(204)))


def test_failures_in_several_chunks_count_once_and_a_replay_sends_only_those_items(bench, shop, api):
    answering(api, {1: Reply(422), 20: Reply(422)})
    shop.steps(SEND)
    run = shop.send(LARGE)
    assert (run.counts.total, run.counts.failed, len(api.calls)) == (1, 1, 30)

    assert bench.project.replay(run.id).counts.succeeded == 1
    assert [call.json["line"] for call in api.calls[30:]] == [1, 20]


def test_doubt_in_a_later_chunk_outweighs_a_refusal_in_an_earlier_one(bench, shop, api):
    answering(api, {1: Reply(422), 10: Reply(502)})
    shop.steps(SEND)
    run = shop.send(LARGE)
    assert (run.counts.total, next(bench.project.records(run.id)).error.kind) == (1, "in_doubt")

    assert bench.project.replay(run.id, in_doubt=True).counts.succeeded == 1
    assert sorted(call.json["line"] for call in api.calls) == sorted([1, 10, *range(30)])


def test_a_record_is_in_doubt_once_though_its_items_go_in_several_writes(bench, shop, api, monkeypatch):
    monkeypatch.setattr(HttpTarget, "takes_partial_rows", False)
    target, mapping = {"connection": "crm", "path": "/lines"}, {"a": "item.a", "b": "item.b"}
    shop.steps(step("lines", for_each="event.items", write={"target": target, "mapping": mapping}))
    api.misbehave(Reply(500), applied=True, times=2)
    run = shop.send({"items": [{"a": 1}, {"b": 2}, {"a": 3}]})
    assert (run.counts.total, run.counts.failed, bench.standing(run.id)) == (1, 1, {"failed": 1})
    assert [record.error.kind for record in bench.project.records(run.id)] == ["in_doubt"]
    api.behave()
    assert bench.project.replay(run.id, in_doubt=True).counts.succeeded == 1
    assert {"a": 3} in [call.json for call in api.writes()]
