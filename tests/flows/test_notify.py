"""The `notify` step, with an API that takes Apprise's JSON."""

from tests.flows.building import step
from tests.support.api import Reply


def tell(api, *paths, options="", **message):
    to = [f"json://{api.url.removeprefix('http://')}/{path}{options}" for path in paths]
    return step("tell", notify={"to": to, "text": "Order {event.id} of {event.name}"} | message)


def test_an_events_text_stays_text(shop, api):
    shop.steps(tell(api, "chat", options="?format=html", title="From {event.name}"))

    run = shop.send({"id": 7, "name": "<b>{event.id}</b>\nBcc: x"})

    (call,) = api.calls
    assert "&lt;b&gt;{event.id}" in call.json["message"]
    assert "\n" not in call.json["title"]
    assert shop.views(run.id)["tell"].input["text"] == "Order 7 of <b>{event.id}</b>\nBcc: x"


def test_a_replay_reaches_only_the_destinations_that_missed_it(bench, shop, api):
    api.misbehave(Reply(503), when=lambda call: call.path == "/second-token")
    shop.steps(tell(api, "first", "second-token"))
    run = shop.send({"id": 7, "name": "Ann"})
    (record,) = bench.project.records(run.id)
    assert (record.error.kind, "second-token" in record.error.message) == ("temporary", False)

    api.behave()
    bench.project.replay(run.id)

    assert [each["message"] for each in api.records("first") + api.records("second-token")] == [
        "Order 7 of Ann"
    ] * 2


def test_a_message_that_gets_no_answer_is_in_doubt(bench, shop, api):
    api.misbehave(None, applied=True)
    shop.steps(tell(api, "chat"))

    run = shop.send({"id": 7, "name": "Ann"})

    assert [record.error.kind for record in bench.project.records(run.id)] == ["in_doubt"]
    assert len(api.calls) == 1
