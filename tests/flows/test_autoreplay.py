"""Autoreplay of a flow's events. It is 13:00."""

import pytest

from tests.flows.building import lookup, post, step, write
from tests.support.api import Reply
from tests.support.proxy import Proxy

STEPS = (post("first"), post("second"), post("third"))


@pytest.fixture
def later(bench, mail):
    bench.configure(notify=[mail.url])

    def later(**span):
        bench.clock.advance(**span)
        return bench.project.tick().runs

    return later


@pytest.fixture
def run(shop, api, later):
    """A webhook's event, whose second step has met a busy API."""
    api.misbehave(Reply(503, headers={"Retry-After": "0"}), when=lambda call: call.path == "/second")
    shop.steps(*STEPS, autoreplay=True)
    return shop.send_together({})[0]


def sent(api):
    return {name: len(records) for name, records in api.collections.items() if records}


def test_five_attempts_repeat_no_effect_and_end_in_one_notice(bench, api, mail, later, run):
    attempts = []
    for minutes in (5, 30, 60, 180, 360):
        assert (bench.standing(run), mail.received) == ({"scheduled": 1}, [])
        assert [each.reason for each in bench.project.replay(run, status="scheduled").refused] == [
            "scheduled"
        ]
        assert later(minutes=minutes, seconds=-1) == []
        attempts += later(seconds=1)

    assert [f"{each.started_at:%H:%M}" for each in attempts] == ["13:05", "13:35", "14:35", "17:35", "23:35"]
    assert {each.kind for each in attempts} == {"autoreplay"}
    assert (later(days=1), bench.standing(run), len(mail.received)) == ([], {"failed": 1}, 1)
    assert sent(api) == {"first": 1}


def test_an_attempt_goes_on_through_the_later_steps_as_they_are_then(bench, shop, api, mail, later, run):
    shop.steps(*STEPS, step("wait", delay="1h"), post("added"), autoreplay=True)
    api.behave()

    later(minutes=5)
    assert (sent(api), bench.standing(run)) == ({"first": 1, "second": 1, "third": 1}, {"pending": 1})
    later(hours=1)

    assert sent(api) == {"first": 1, "second": 1, "third": 1, "added": 1}
    assert (bench.standing(run), mail.received) == ({"succeeded": 1}, [])


def test_an_error_in_a_later_step_takes_the_next_attempt(bench, api, mail, later, run):
    api.behave()
    api.misbehave(Reply(503, headers={"Retry-After": "0"}), when=lambda call: call.path == "/third", times=2)
    later(minutes=5)
    later(minutes=30)
    assert sent(api) == {"first": 1, "second": 1, "third": 1}
    assert (bench.standing(run), mail.received) == ({"succeeded": 1}, [])


@pytest.mark.parametrize("answer", [422, 500], ids=["data", "in doubt"])
def test_a_lasting_error_in_a_later_step_ends_it_with_one_notice(bench, api, mail, later, run, answer):
    api.behave()
    api.misbehave(Reply(answer), when=lambda call: call.path == "/third")
    later(minutes=5)
    assert (later(days=1), bench.standing(run), len(mail.received)) == ([], {"failed": 1}, 1)


def test_off_counts_only_when_an_attempt_is_due(bench, mail, later, run):
    bench.project.off("shop")
    later(minutes=4)
    bench.project.on("shop")
    assert len(later(minutes=1)) == 1

    bench.project.off("shop")
    assert (later(minutes=30), bench.standing(run), len(mail.received)) == ([], {"failed": 1}, 1)


def test_after_a_restart_an_overdue_attempt_runs_once(bench, later, run):
    bench.close()
    assert len(later(hours=10)) == 1
    (record,) = bench.project.records(run)
    assert f"{record.next_attempt_at:%H:%M}" == "23:30"


def test_a_step_that_is_gone_ends_it_with_one_notice(bench, shop, api, mail, later, run):
    shop.steps(*STEPS[1:], autoreplay=True)
    api.behave()
    later(minutes=5)
    assert (later(days=1), bench.standing(run), len(mail.received)) == ([], {"failed": 1}, 1)
    assert sent(api) == {"first": 1}


@pytest.mark.parametrize(
    ("stopping", "status"),
    [(lookup("known", "people", {"id": "event.id"}), "halted"), (step("no", filter="false"), "filtered")],
)
def test_an_event_that_was_stopped_on_purpose_never_starts_it(bench, shop, lite, later, stopping, status):
    lite.run("create table people (id integer primary key)")
    shop.steps(stopping, autoreplay={"errors": "all"})
    (run,) = shop.send_together({"id": 1})
    assert (later(days=1), bench.standing(run)) == ([], {status: 1})


@pytest.mark.parametrize(
    ("failures", "standing", "notices"), [(2, {"succeeded": 2}, 0), (4, {"succeeded": 1, "failed": 1}, 1)]
)
def test_it_does_not_wait_for_the_delay_of_another_event(
    bench, shop, api, mail, later, failures, standing, notices
):
    busy = Reply(503, headers={"Retry-After": "0"})
    api.misbehave(busy, when=lambda call: call.json == {"n": "1"}, times=failures)
    steps = post("first", json={"n": "event.n"}), step("wait", delay="7d")
    shop.steps(*steps, trigger={"poll": {"file": "shop.csv"}}, autoreplay={"schedule": ["5m"]})
    run = bench.load("n\n1\n2\n", "shop").id
    assert bench.standing(run) == {"scheduled": 1, "pending": 1}

    assert "autoreplay" in [each.kind for each in later(minutes=5)]
    assert len(mail.received) == notices
    later(days=7)

    assert (bench.standing(run), len(mail.received)) == (standing, notices)


def test_a_conflict_never_starts_it(bench, shop, lite, later):
    lite.run("create table t (id integer primary key, n integer, name text)")
    row = {"id": "event.id", "n": "event.n"}
    whole = write("row", "t", row | {"name": "event.name"}, operation="upsert")
    shop.steps(whole)
    old = shop.send({"id": 1, "n": "x", "name": "ann"}).id
    shop.steps(write("row", "t", row, operation="upsert"))
    shop.send({"id": 1, "n": 2})
    shop.steps(whole, autoreplay={"errors": "all"})
    bench.project.edit(old, "events:1", {"n": 1})

    bench.project.replay(old)

    (record,) = bench.project.records(old)
    assert (record.status, record.error.kind, later(days=1)) == ("failed", "conflict", [])


@pytest.fixture
def outage(bench, shop, postgresql):
    """The flow's database cannot be reached until the test calls this."""
    postgresql.run("create table t (n integer)")
    with Proxy(postgresql.url) as proxy:
        bench.connect(db=proxy.url)
    shop.steps(write("row", "t", {"n": "event.n"}), autoreplay=True)
    return lambda: bench.connect(db=postgresql)


def test_events_that_an_outage_skipped_go_along(bench, shop, postgresql, mail, later, outage):
    runs = shop.send_together({"n": 1}, {"n": 2})
    assert [bench.standing(run) for run in runs] == [{"scheduled": 1}] * 2
    outage()
    later(minutes=5)
    assert (postgresql.run("select n from t order by n"), mail.received) == ([(1,), (2,)], [])


def test_an_event_that_was_given_by_hand_outlasts_an_outage(bench, shop, postgresql, mail, later, outage):
    assert bench.standing(shop.send({"n": 1}).id) == {"scheduled": 1}
    outage()
    later(minutes=5)
    assert (postgresql.run("select n from t"), mail.received) == ([(1,)], [])
