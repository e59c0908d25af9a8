"""A step that runs for each item of a list."""

import json

import pytest

from tests.flows.building import post, step, write
from tests.support.api import Reply

LINES = write("lines", "lines", {"of": "event.order.id", "n": "item.n"}, for_each="event.order.lines")


def order(*numbers, id=7):
    return {"order": {"id": id, "lines": [{"n": n} for n in numbers]}}


@pytest.fixture
def lines(lite):
    lite.run(
        'create table lines (id integer primary key, "of" integer, n integer constraint few check (n < 9))'
    )
    return lambda: [n for (n,) in lite.run("select n from lines order by id")]


def test_a_replay_repeats_only_the_unfinished_items(bench, shop, api, any_ledger):
    api.misbehave(Reply(400), when=lambda call: call.json == {"n": 2})
    shop.steps(
        post("lines", json="item", for_each="event.order.lines"), post("done", json={"n": "len(lines)"})
    )
    run = shop.send(order(1, 2, 1))
    assert bench.errors(run.id)[1].startswith("Item 2: POST /lines was answered 400")
    assert [each.status for each in shop.views(run.id)["lines"].items] == ["succeeded", "failed", "succeeded"]

    api.behave()
    bench.project.replay(run.id)

    assert sorted(each["n"] for each in api.records("lines")) == [1, 1, 2]
    assert len({call.headers["Idempotency-Key"] for call in api.calls}) == 4
    assert [each["body"]["n"] for each in shop.views(run.id)["lines"].output] == [1, 2, 1]
    assert api.calls[-1].json == {"n": 3}


@pytest.mark.parametrize(
    ("corrected", "written"), [((1, 2, 3), [1, 3, 2]), ((1, 3), [1, 3]), ((3, 2, 4, 1), [1, 3, 2, 4])]
)
def test_an_edit_of_the_list_repeats_no_item(bench, shop, lines, corrected, written):
    shop.steps(LINES)
    run = shop.send(order(1, 20, 3))

    bench.project.edit(run.id, "events:1", {"order": json.dumps(order(*corrected)["order"])})
    bench.project.replay(run.id)

    assert lines() == written
    assert {each.status for each in shop.views(run.id)["lines"].items} == {"succeeded"}


def test_each_event_of_a_batch_has_its_own_items(bench, shop, lite, lines):
    shop.steps(LINES | {"when": "item.n <> 2"})

    runs = shop.send_together(order(1, 2), order("x", 20, 3, id=8), order(), {}, {"order": {"lines": 5}})

    assert [bench.statuses(run)[0] for run in runs] == [
        "succeeded",
        "failed",
        "succeeded",
        "succeeded",
        "failed",
    ]
    assert lite.run('select "of", n from lines') == [(7, 1), (8, 3)]
    assert shop.views(runs[0])["lines"].output == [{"id": 1}, None]
    assert bench.errors(runs[4]) == {1: 'event.order.lines is "5", but for_each needs a list.'}


def test_one_item_in_doubt_puts_its_event_in_doubt(bench, shop, api):
    api.misbehave(lambda call: Reply(call.json["n"]))
    shop.steps(post("lines", json="item", for_each="event.order.lines"))

    run = shop.send(order(400, 500))

    assert [record.error.kind for record in bench.project.records(run.id)] == ["in_doubt"]


def test_a_filter_gives_the_items_that_pass(bench, shop, lines):
    large = step("large", for_each="event.order.lines", filter="item.n > event.order.lines[-1].n")
    shop.steps(large, LINES | {"for_each": "large"})

    runs = shop.send_together(order(1, 5, 6, 2), order(1, 2))

    assert lines() == [5, 6]
    assert bench.statuses(runs[1]) == ["filtered"]
