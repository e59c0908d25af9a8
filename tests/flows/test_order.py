"""Batches are invisible, and an old event never overwrites a newer one."""

import pytest

from redrive.engine.delivery.sending import Sender
from redrive.engine.runs import pending
from tests.flows.building import lookup, post, step, write
from tests.support.api import Reply

PEOPLE = "create table people (id integer primary key, email text, visits integer)"
KNOWN = lookup("known", "people", {"email": "event.email"}, if_none="continue")
NEW = write("new", "people", {"email": "event.email", "visits": 1}, when="known is null")

PRICES = "create table prices (id integer primary key, sku text unique, price integer)"
PRICE = write("price", "prices", {"sku": "event.sku", "price": "event.price"}, operation="upsert", key="sku")
GATE = step("gate", set={"n": "1 / event.divisor"})


def visits(*emails):
    return [{"email": email} for email in emails]


def test_look_up_else_insert_is_cut_only_at_a_repeated_key(shop, lite, monkeypatch):
    lite.run(PEOPLE)
    shop.steps(KNOWN, NEW)
    batches, real = [], Sender.write
    monkeypatch.setattr(
        Sender, "write", lambda self, intent, *rest: batches.append(intent.rows) or real(self, intent, *rest)
    )

    shop.send_together(*visits("a", "b", "c", "a", "d", "e", "d"))

    assert lite.run("select email from people") == [(email,) for email in "abcde"]
    assert batches == [3, 2]


def test_an_update_by_what_was_looked_up_sees_every_earlier_event(shop, lite):
    lite.run(PEOPLE)
    mapping = {"id": "known.id", "visits": "known.visits + 1"}
    shop.steps(KNOWN, NEW, write("again", "people", mapping, operation="update", when="known is not null"))

    shop.send_together(*visits("a", "b", "a", "a"))

    assert lite.run("select email, visits from people") == [("a", 3), ("b", 1)]


def test_get_else_post_creates_each_once(shop, api):
    known = post("known", "/people", method="GET", params={"email": "event.email"})
    shop.steps(known, post("people", json={"email": "event.email"}, when="len(known.body.results) = 0"))

    shop.send_together(*visits("a", "b", "a"))

    assert sorted(each["email"] for each in api.records("people")) == ["a", "b"]


@pytest.fixture
def branches(shop, lite):
    lite.run(PRICES)
    gone = write("gone", "prices", {"sku": "event.sku"}, operation="delete", key="sku", when="event.gone")
    shop.steps(GATE, PRICE | {"when": "event.gone is null"}, gone)


def test_branches_that_write_one_row_keep_the_order_of_their_events(shop, lite, branches):
    shop.send_together({"sku": "a", "price": 1}, {"sku": "a", "gone": True}, {"sku": "a", "price": 2})

    assert lite.run("select price from prices") == [(2,)]


def test_a_newer_delete_supersedes_an_older_write(bench, shop, lite, branches):
    old = shop.send({"sku": "a", "price": 1, "divisor": 0})
    shop.send({"sku": "a", "gone": True})

    bench.project.edit(old.id, "events:1", {"divisor": "1"})
    bench.project.replay(old.id)

    assert (lite.run("select * from prices"), bench.standing(old.id)) == ([], {"superseded": 1})


def test_a_superseded_step_is_left_out_and_the_later_ones_run(bench, shop, api, lite):
    lite.run(PRICES)
    later = post("told", json={"row": "price.id", "price": "event.price"})
    shop.steps(GATE, PRICE, later)
    old = shop.send({"sku": "a", "price": 10, "divisor": 0})
    shop.send({"sku": "a", "price": 12})

    shop.steps(PRICE, later)
    bench.project.replay(old.id)

    assert lite.run("select price from prices") == [(12,)]
    assert api.calls[-1].json == {"row": 1, "price": 10}
    assert shop.statuses(old.id) == {"price": "superseded", "told": "succeeded"}
    assert bench.standing(old.id) == {"succeeded": 1}


def test_a_keyed_request_is_superseded(bench, shop, api, any_ledger):
    api.misbehave(Reply(400), times=1)
    shop.steps(post("prices", json={"sku": "event.sku", "price": "event.price"}, key="sku"))
    old = shop.send({"sku": "a", "price": 10})
    shop.send({"sku": "a", "price": 12})

    bench.project.replay(old.id)

    assert [each["price"] for each in api.records("prices")] == [12]


def test_from_start_does_not_overwrite_a_newer_event(bench, shop, lite):
    lite.run(PRICES)
    shop.steps(PRICE)
    old = shop.send({"sku": "a", "price": 10})
    shop.send({"sku": "a", "price": 12})

    bench.project.replay(old.id, from_start=True)

    assert lite.run("select price from prices") == [(12,)]


@pytest.mark.parametrize("background", [False, True])
def test_a_long_replay_lets_live_events_in(bench, shop, api, monkeypatch, background):
    monkeypatch.setattr(pending, "ROUND", 2)
    shop.steps(post("orders", json={"n": "event.n"}))
    api.misbehave(Reply(422), times=6)
    shop.send_together(*({"n": n} for n in range(6)))
    if background:
        bench.project.replay(integration="shop", background=True)
    shop.store({"n": "live"})

    bench.project.tick() if background else bench.project.replay(integration="shop")

    sent = [order["n"] for order in api.records("orders")]
    assert (len(sent), sent.index("live")) == (7, 2)
