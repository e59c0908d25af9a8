"""A replay goes on from where each event stopped."""

import pytest

from redrive.engine.delivery.sending import Sender
from tests.flows.building import lookup, post, step, write
from tests.support.api import Reply
from tests.support.doomed import die_at

CONTACT = post("contacts", json={"email": "event.email"})


def deal(path="/deals"):
    return post("deal", path, json={"contact": "contacts.body.id"})


def test_a_step_with_a_wrong_path_gets_the_saved_output_once_it_is_fixed(bench, shop, api, any_ledger):
    shop.steps(CONTACT, deal("/deals/wrong"))
    run = shop.send({"email": "ann"})
    assert [(record.error.step, record.error.kind) for record in bench.project.records(run.id)] == [
        ("deal", "data")
    ]
    assert shop.statuses(run.id) == {"contacts": "succeeded", "deal": "failed"}

    shop.steps(CONTACT, deal())
    bench.project.replay(run.id)

    assert (api.records("contacts"), api.records("deals")) == (
        [{"email": "ann", "id": 1}],
        [{"contact": 1, "id": 2}],
    )
    assert bench.standing(run.id) == {"succeeded": 1}


def test_runs_whose_events_differ_and_stopped_at_different_steps_share_batches(bench, shop, api, monkeypatch):
    api.misbehave(Reply(400), when=lambda call: call.path == "/deals" or call.json["email"] % 2)
    shop.steps(CONTACT, deal(), partition_by="event.email")
    shop.send_together(*({"email": n, f"key{n}": n} for n in range(20)))
    api.behave()
    batches, real = [], Sender.write
    monkeypatch.setattr(
        Sender, "write", lambda self, intent, *rest: batches.append(intent.rows) or real(self, intent, *rest)
    )

    replay = bench.project.replay(integration="shop")

    assert (replay.counts.succeeded, batches) == (20, [10, 20])
    assert sorted(each["contact"] for each in api.records("deals")) == sorted(
        each["id"] for each in api.records("contacts")
    )


@pytest.mark.parametrize(
    "moment",
    [
        ("before engine.delivery.sending:Sender.write", 2),
        ("after connectors.http.target:HttpTarget.write", 1),
        ("after connectors.sql.target:SqlTarget.write", 1),
    ],
)
def test_a_batch_of_two_runs_that_is_killed_between_two_effects_repeats_nothing(
    bench, shop, api, lite, moment
):
    lite.run("create table deals (id integer primary key, contact integer)")
    steps = (CONTACT, write("deal", "deals", {"contact": "contacts.body.id"}), post("done", json="deal"))
    shop.steps(step("broken", set={"n": "1 / 0"}), *steps)
    runs = shop.send_together({"email": "ann"}, {"email": "bo", "vip": True})
    shop.steps(*steps, partition_by="event.email")

    die_at(bench, *moment, command="replay", name="shop")
    assert len(api.records("contacts")) == 2
    bench.project.replay(integration="shop")

    assert [call.path for call in api.calls] == ["/contacts"] * 2 + ["/done"] * 2
    assert sorted(call.json["id"] for call in api.calls[2:]) == [1, 2]
    assert lite.run("select contact from deals order by 1") == [(1,), (2,)]
    assert [bench.standing(run) for run in runs] == [{"succeeded": 1}] * 2
    assert shop.statuses(runs[0]) == dict.fromkeys(["contacts", "deal", "done"], "succeeded")


def test_a_step_without_effects_keeps_its_answer_until_its_definition_or_input_changes(
    bench, shop, api, lite
):
    lite.run("create table prices (sku text, price integer)", "insert into prices values ('a', 1), ('b', 2)")
    api.misbehave(Reply(400))

    def define(**options):
        price = lookup("price", "prices", {"sku": "event.sku"}, **options)
        shop.steps(
            price, step("calc", set={"token": "uuid()"}), post("out", json=["price.price", "calc.token"])
        )

    define()
    run = shop.send({"sku": "a"})
    lite.run("update prices set price = price * 10")
    bench.project.replay(run.id)
    define(if_none="fail")
    bench.project.replay(run.id)
    bench.project.edit(run.id, "events:1", {"sku": "b"})
    bench.project.replay(run.id)

    assert [call.json[0] for call in api.calls] == [1, 1, 10, 20]
    assert len({call.json[1] for call in api.calls}) == 1


def test_a_halted_event_is_replayed_on_request(bench, shop, lite):
    lite.run("create table people (email text)")
    shop.steps(lookup("who", "people", {"email": "event.email"}))
    run = shop.send({"email": "ann"})
    lite.run("insert into people values ('ann')")

    assert bench.project.replay(run.id).counts.total == 0
    assert bench.project.replay(run.id, status="halted").counts.succeeded == 1


def test_an_effect_that_has_happened_stands_whatever_when_says_now(bench, shop, api):
    shop.steps(CONTACT, deal("/deals/wrong"))
    run = shop.send({"email": "ann"})
    shop.steps(CONTACT | {"when": False}, deal())

    bench.project.replay(run.id)

    assert api.records("deals") == [{"contact": 1, "id": 2}]


@pytest.mark.parametrize(
    ("steps", "trigger", "refused"),
    [
        ([post("other")], None, ["changed"]),
        ([step("contacts", set={"a": 1})], None, ["changed"]),
        ([CONTACT], {"schedule": {"every": "1h"}}, ["changed"]),
        ([step("new", set={"a": 1}), CONTACT], None, []),
    ],
)
def test_a_replay_is_refused_if_an_effect_or_the_trigger_has_changed(bench, shop, steps, trigger, refused):
    shop.steps(step("any", filter=True), CONTACT, deal("/deals/wrong"))
    run = shop.send({"email": "ann"})
    shop.steps(*steps, trigger=trigger)

    assert [each.reason for each in bench.project.replay(run.id).refused] == refused


def test_from_start_repeats_every_effect_with_new_keys(bench, shop, api):
    shop.steps(CONTACT, post("keyed", "/things/{event.email}", method="PUT", json="event", key="event.email"))
    run = shop.send({"email": "ann"})

    for _ in range(2):
        assert bench.project.replay(run.id, from_start=True).counts.succeeded == 1

    assert len({call.headers["Idempotency-Key"] for call in api.calls}) == len(api.calls) == 6
    assert bench.standing(run.id) == {"succeeded": 1}


def test_from_start_that_is_cut_off_is_finished_by_an_ordinary_replay(bench, shop, api, monkeypatch):
    shop.steps(CONTACT, deal())
    run = shop.send({"email": "ann"})
    real = Sender.write

    def interrupted(self, intent, *rest):
        if intent.step.startswith("deal"):
            raise KeyboardInterrupt
        return real(self, intent, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Sender, "write", interrupted)
        bench.project.replay(run.id, from_start=True)
    bench.project.replay(run.id)

    assert [call.path for call in api.calls] == ["/contacts", "/deals"] * 2


def test_traces_go_with_the_snapshot(bench, shop):
    shop.steps(CONTACT)
    run = shop.send({"email": "ann@example.com"})

    bench.project.purge(run.id)

    assert shop.views(run.id) == {}
    assert b"ann@example.com" not in bench.state_bytes()


def test_a_step_that_gains_effects_under_its_old_name_is_run(bench, shop, api):
    shop.steps(step("contacts", set={"a": 1}), deal("/deals/wrong"))
    run = shop.send({"email": "ann"})
    shop.steps(CONTACT, deal())

    bench.project.replay(run.id)

    assert api.records("deals") == [{"contact": 1, "id": 2}]


def test_autoreplay_goes_on_from_the_step_that_failed(bench, shop, api):
    api.misbehave(Reply(503, headers={"Retry-After": "0"}), when=lambda call: call.path == "/deals", times=2)
    shop.steps(CONTACT, deal(), autoreplay=True)
    run = shop.send({"email": "ann"})
    assert bench.standing(run.id) == {"scheduled": 1}

    bench.clock.advance(minutes=5)
    bench.project.tick()

    assert (len(api.records("contacts")), bench.standing(run.id)) == (1, {"succeeded": 1})
