"""Where events come from, when no webhook brings them."""

from datetime import date
from decimal import Decimal

import pytest

from redrive.model.errors import UsageError
from tests.flows.building import post, write
from tests.support.api import Reply
from tests.support.projects import tally

OUT = post("out", json="event")


def sent(api, path="/out"):
    return sorted((call.json for call in api.writes() if call.path == path), key=str)


@pytest.mark.parametrize("background", [False, True])
def test_a_webhook_flow_is_refused_a_run_without_an_event(bench, shop, background):
    shop.steps(OUT)

    with pytest.raises(UsageError, match="redrive run shop --event FILE"):
        bench.project.run("shop", background=background)
    assert list(bench.project.runs()) == []


def test_an_event_can_be_given_as_a_mapping_and_keeps_every_digit(bench, shop, api):
    shop.steps(OUT)

    bench.project.run("shop", event={"sum": Decimal("0.12345678901234567890"), "on": [date(2031, 8, 5)]})

    assert [call.body for call in api.writes()] == [b'{"sum": 0.12345678901234567890, "on": ["2031-08-05"]}']
    with pytest.raises(UsageError, match="An event is a mapping"):
        bench.project.run("shop", event=[1])


def test_a_schedule_gives_the_time(bench, shop, api):
    shop.steps(OUT, trigger={"schedule": {"every": "1h"}})

    bench.project.run("shop")

    assert sent(api) == [{"time": "2031-08-05T13:00:00+00:00"}]


def test_a_poll_by_cursor_takes_each_change_once(bench, shop, api, lite):
    lite.run("create table t (id integer, version integer)", "insert into t values (1, 1), (2, 2)")
    shop.steps(OUT, trigger={"poll": {"connection": "db", "table": "t", "cursor": "version"}})

    bench.project.run("shop")
    lite.run("update t set version = 3 where id = 1")

    assert [bench.project.run("shop").counts.total for _ in range(2)] == [1, 0]
    assert sent(api) == [{"id": 1, "version": 1}, {"id": 1, "version": 3}, {"id": 2, "version": 2}]


def test_a_poll_after_an_outage_repeats_no_step(bench, shop, api, lite):
    lite.run("create table t (id integer)", "insert into t values (1), (2), (3), (4)")
    api.misbehave(Reply(401), when=lambda call: call.path == "/later")
    shop.steps(OUT, post("later"), trigger={"poll": {"connection": "db", "table": "t", "cursor": "id"}})
    run = bench.project.run("shop")
    assert run.status == "failed"

    api.behave()
    bench.project.run("shop")
    bench.project.replay(run.id)

    assert (len(sent(api)), len(api.records("later"))) == (4, 4)


def test_a_poll_by_key_takes_each_key_once_even_if_it_goes_and_comes_back(bench, shop, api, any_ledger):
    shop.steps(
        OUT, trigger={"poll": {"connection": "crm", "path": "/tickets", "records": "results", "key": "id"}}
    )

    for tickets in ([{"id": 1, "v": "a"}], [], [{"id": 1, "v": "b"}, {"id": 2, "v": "c"}]):
        api.collections["tickets"].clear()
        api.add("tickets", *tickets)
        bench.project.run("shop")

    assert sent(api) == [{"id": 1, "v": "a"}, {"id": 2, "v": "c"}]


def test_a_poll_reads_each_file_once_by_its_options(bench, shop, api):
    bench.write("in/a.csv", "n,zip\n1,007\nx,008\n")
    shop.steps(OUT, trigger={"poll": {"file": "in/*.csv", "types": {"n": "integer"}}})

    runs = [bench.project.run("shop") for _ in range(2)]

    assert [tally(run.counts) for run in runs] == [{"succeeded": 1, "failed": 1}, {}]
    assert [(each["n"], each["zip"]) for each in sent(api)] == [(1, "007")]


def test_a_poll_can_be_given_an_event(bench, shop, api):
    shop.steps(OUT, trigger={"poll": {"file": "in/*.csv"}})

    assert shop.send({"n": 1}).status == "succeeded"
    assert sent(api) == [{"n": 1}]


def test_max_failures_stops_a_poll_at_the_record_that_is_one_too_many(bench, shop, lite):
    lite.run("create table t (n integer check (n > 0))")
    bench.write("t.csv", "n\n1\n-2\n3\n-4\n5\n")
    shop.steps(write("save", "t", {"n": "event.n"}), OUT, trigger={"poll": {"file": "t.csv"}}, max_failures=1)

    run = bench.project.run("shop")

    assert bench.statuses(run.id) == ["succeeded", "failed", "succeeded", "failed", "skipped"]
    assert lite.run("select n from t") == [(1,), (3,)]
