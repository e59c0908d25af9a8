"""The `http` step."""

import pytest

from tests.flows.building import post
from tests.support.api import Api, Reply


def test_a_get_has_its_query_and_headers(shop, api):
    api.add("people", {"email": "a&b"})
    query, headers = {"email": "event.email", "none": "event.none"}, {"x-trace": "order {event.id}"}
    shop.steps(post("people", method="get", params=query, headers=headers))

    run = shop.send({"id": 7, "email": "a&b", "none": None})

    (call,) = api.calls
    assert (call.method, call.target, call.body) == ("GET", "/people?email=a%26b", b"")
    assert call.headers["X-Trace"] == "order 7"
    assert shop.views(run.id)["people"].output["body"] == {"results": [{"id": 1, "email": "a&b"}]}


@pytest.mark.parametrize(
    ("body", "sent", "type"),
    [
        ({"json": "event"}, b'{"id": 1.50, "tags": ["a b", "c"]}', "application/json"),
        ({"json": [{"n": "event.id"}, None]}, b'[{"n": 1.50}, null]', "application/json"),
        (
            {"form": {"tag": "event.tags", "meta": {"id": "event.id"}}},
            b"tag=a+b&tag=c&meta%5Bid%5D=1.50",
            "application/x-www-form-urlencoded",
        ),
        ({"text": "{{{event.tags[1]}}}", "headers": {"content-type": "text/csv"}}, b"{a b}", "text/csv"),
        ({}, b"", "application/octet-stream"),
    ],
)
def test_each_kind_of_body(bench, shop, api, body, sent, type):
    api.misbehave(Reply(200, b"thanks"))
    shop.steps(post("out", **body))

    run = bench.project.run("shop", event=b'{"id": 1.50, "tags": ["a b", "c"]}')

    assert [(call.body, call.headers["Content-Type"]) for call in api.calls] == [(sent, type)]
    assert shop.views(run.id)["out"].output == {"status": 200, "body": "thanks"}


def test_an_events_text_cannot_add_a_header_or_leave_the_path(bench, shop, api):
    shop.steps(post("out", "/out/{event.id}", method="PUT", headers={"X-Name": "{event.name}"}))

    runs = shop.send_together({"id": 1, "name": "a\r\nX-Admin: 1"}, {"id": ".."}, {"id": "a/b"})

    assert [bench.statuses(run) for run in runs] == [["failed"], ["failed"], ["succeeded"]]
    assert [call.target for call in api.calls] == ["/out/a%2Fb"]


def test_what_a_step_carries_does_not_follow_a_redirect_to_another_origin(shop, api):
    shop.steps(post("out", method="GET", headers={"X-Token": "{event.token}"}, json="event"))
    with Api() as other:
        api.misbehave(Reply(302, headers={"Location": "/moved"}), times=1)
        api.misbehave(Reply(302, headers={"Location": f"{other.url}/things"}))
        assert shop.send({"token": "sesame"}).counts.succeeded == 1

    sent = [(call.headers["X-Token"], bool(call.body)) for call in (*api.calls, *other.calls)]
    assert sent == [("sesame", True), ("sesame", True), (None, False)]


@pytest.mark.parametrize("status", [301, 303])
def test_a_head_follows_a_redirect_and_stays_a_head(shop, api, status):
    api.add("things", {"id": 1})
    api.misbehave(Reply(status, headers={"Location": "/things/1"}), times=1)
    shop.steps(post("out", "/old", method="HEAD"))

    assert shop.send({"id": 1}).counts.succeeded == 1
    assert [(call.method, call.target) for call in api.calls] == [("HEAD", "/old"), ("HEAD", "/things/1")]


def test_an_unknown_outcome_waits_for_a_person(bench, shop, api):
    api.misbehave(Reply(500), times=1, applied=True)
    shop.steps(post("out", json="event"))
    run = shop.send({"id": 1})

    assert [each.reason for each in bench.project.replay(run.id).refused] == ["in_doubt"]
    assert bench.project.replay(run.id, in_doubt=True).counts.succeeded == 1
    assert len({call.headers["Idempotency-Key"] for call in api.calls}) == 1


def test_a_request_that_changes_after_an_unknown_outcome_is_not_sent(bench, shop, api):
    api.misbehave(Reply(500))
    shop.steps(post("out", json="event", idempotent=True))
    run = shop.send({"id": 1})
    shop.steps(post("out", json={"id": "event.id + 1"}, idempotent=True))

    bench.project.replay(run.id)

    assert [record.error.kind for record in bench.project.records(run.id)] == ["in_doubt"]
    assert [call.json for call in api.calls] == [{"id": 1}] * 2


def test_events_that_got_through_before_an_outage_go_on_to_later_steps(bench, shop, api):
    bench.connect(crm={"url": api.url, "concurrency": 1}, other=api)
    api.misbehave(Reply(401), when=lambda call: call.path == "/first" and call.json["n"] > 1)
    shop.steps(
        post("first", json="event"), post("second", json="event", connection="other"), partition_by="event.n"
    )

    runs = shop.send_together(*({"n": n} for n in range(8)))

    assert [bench.statuses(run)[0] for run in runs] == ["succeeded"] * 2 + ["skipped"] * 6
    assert len(api.records("second")) == 2


def test_an_echoed_variable_stays_out_of_traces_and_is_put_back_for_a_replay(bench, shop, api):
    bench.write(".env", "KEY=sesame-42")
    first = post("first", json={"key": {"constant": "is ${KEY}"}}, headers={"X-Key": "${KEY}"})
    api.misbehave(Reply(400, {"refused": "sesame-42"}), when=lambda call: call.path == "/second", times=1)
    shop.steps(first, post("second", json={"key": "first.body.key"}))

    run = shop.send({})
    bench.project.replay(run.id)

    assert [call.json for call in api.calls] == [{"key": "is sesame-42"}] * 3
    assert shop.views(run.id)["first"].output["body"] == {"key": "is ***", "id": 1}
    assert b"sesame-42" not in bench.state_bytes()


@pytest.mark.parametrize("echo", ["open-sesame", "\ufdd3KEY\ufdd3"])
def test_a_saved_value_that_cannot_be_put_back_is_never_sent(bench, shop, api, echo):
    bench.write(".env", "KEY=sesame-42")
    bench.connect(crm={"url": api.url, "auth": {"bearer": "open-sesame"}, "headers": {"X-Key": "${KEY}"}})
    api.misbehave(lambda call: Reply(200 if call.path == "/first" else 400, {"key": echo}))
    shop.steps(post("first"), post("second", json={"key": "first.body.key"}))
    run = shop.send({})

    bench.project.replay(run.id)

    assert "--from-start" in bench.errors(run.id)[1]
    assert len(api.calls) == 2


def test_a_form_must_be_an_object(bench, shop, api):
    api.misbehave(Reply())
    shop.steps(post("out", form="event.fields"))

    runs = shop.send_together({"fields": [1]}, {"fields": {"a": True}})

    assert bench.errors(runs[0]) == {1: 'form is "[1]", but must be an object.'}
    assert [call.body for call in api.calls] == [b"a=true"]
