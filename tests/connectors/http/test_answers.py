"""What an answer's charset and status mean to a source, a target and an `http` step."""

import pytest

from redrive.connectors.http import exchange
from redrive.model.errors import IntegrationError
from tests.support.api import Reply
from tests.support.projects import tally

ONE = [{"name": "lamp"}]
MIXED = Reply(207, {"results": [{"id": 1}], "errors": [{"message": "no email"}]})


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(exchange, "UNSTATED_WAIT", 0.001)


def encoded(text, codec, charset=None):
    return Reply(200, text.encode(codec), {"Content-Type": f"application/json; charset={charset or codec}"})


def call_and_keep(bench, api, lite, method="GET", **step):
    """Runs a flow that writes the `name` in an `http` step's answer to a table."""
    lite.run("create table t (name text)")
    bench.connect(api=api.url)
    steps = [
        {"name": "call", "http": {"connection": "api", "method": method, "path": "/things", **step}},
        {
            "name": "keep",
            "write": {"target": {"connection": "db", "table": "t"}, "mapping": {"name": "call.body.name"}},
        },
    ]
    bench.define("f", kind="flow", trigger={"webhook": {"token": "a-token"}}, steps=steps)
    return bench.project.run("f", event={})


@pytest.mark.parametrize(
    ("codec", "charset"), [("latin-1", "ISO-8859-1"), ("cp1252", '"windows-1252"'), ("utf-16", None)]
)
def test_a_source_reads_the_declared_charset(api, read, codec, charset):
    api.misbehave(encoded('[{"name": "Müller"}]', codec, charset))
    assert read() == [{"name": '"Müller"'}]


def test_a_charset_that_is_unknown_declares_nothing(api, read):
    api.misbehave(encoded('[{"name": "Müller"}]', "utf-8", "utf8mb4"))
    assert read() == [{"name": '"Müller"'}]


def test_the_declared_charset_holds_for_bytes_that_would_also_be_utf_8(api, read):
    api.misbehave(encoded('[{"name": "Ã¼"}]', "latin-1"))
    assert read() == [{"name": '"Ã¼"'}]


@pytest.mark.parametrize(
    ("charset", "message"), [("us-ascii", "is not US-ASCII text"), ("base64", "charset that is not known")]
)
def test_bytes_that_do_not_fit_the_charset_fail_the_read(api, read, charset, message):
    api.misbehave(encoded('[{"name": "Müller"}]', "utf-8", charset))
    with pytest.raises(IntegrationError, match=message):
        read()


def test_a_step_reads_the_declared_charset(bench, api, lite):
    api.misbehave(encoded('{"name": "Müller"}', "latin-1"))
    call_and_keep(bench, api, lite, success="body.name = 'Müller'")
    assert lite.run("select name from t") == [("Müller",)]


@pytest.mark.parametrize(("method", "kind"), [("GET", "data"), ("POST", "in_doubt")])
def test_an_answer_that_is_not_text_fails_its_step_and_is_not_posted_twice(bench, api, lite, method, kind):
    api.misbehave(encoded('{"name": "Müller"}', "latin-1", "utf-8"))
    (record,) = bench.project.records(call_and_keep(bench, api, lite, method).id)
    assert (record.error.kind, "is not UTF-8 text" in record.error.message) == (kind, True)
    assert lite.run("select name from t") == []


@pytest.mark.parametrize(("charset", "name"), [("latin-1", "Müller"), ("utf-8", None)])
def test_a_returned_value_is_exact_or_absent(api, write, charset, name):
    api.misbehave(encoded('{"id": "Müller", "code": "Müller"}', "latin-1", charset))
    assert write(ONE, returning=("id", "code")).output.to_pylist() == [{"id": name, "code": name}]


def test_find_and_error_messages_read_the_declared_charset(api, write):
    api.misbehave(encoded('{"results": [{"id": "Müller"}]}', "latin-1"), times=1)
    api.misbehave(Reply(422, "Größe fehlt".encode("latin-1"), {"Content-Type": "text/plain;charset=latin1"}))
    to = {
        "find": {"path": "/things?name={name}", "id": "body.results[1].id"},
        "update": {"path": "/things/{id}"},
    }
    outcomes = write(ONE, to, operation="update", key=("name",))
    assert api.calls[1].path == "/things/M%C3%BCller"
    assert "Größe fehlt" in outcomes.exceptions[0].message


@pytest.mark.parametrize(("method", "kind"), [("POST", "in_doubt"), ("PUT", "data")])
def test_a_207_is_no_success_without_a_rule(api, write, method, kind):
    api.misbehave(MIXED)
    outcome = write(ONE, {"method": method, "path": "/things"}).exceptions[0]
    assert (outcome.kind, "`success:`" in outcome.message, len(api.calls)) == (kind, True, 1)


@pytest.mark.parametrize(("success", "failed"), [("body.errors is null", 1), ("body.results is not null", 0)])
def test_a_rule_judges_a_207(api, write, success, failed):
    api.misbehave(MIXED)
    assert len(write(ONE, {"path": "/things", "success": success}).exceptions) == failed


def test_a_207_fails_a_step_that_has_no_rule(bench, api, lite):
    api.misbehave(MIXED)
    assert tally(call_and_keep(bench, api, lite, "POST").counts) == {"failed": 1}


def test_a_207_to_find_creates_nothing(api, write):
    api.misbehave(Reply(207, {"results": [], "errors": ["one shard is down"]}), times=1)
    to = {"find": {"path": "/things?name={name}", "id": "body.results[1].id"}, "create": {"path": "/things"}}
    to["update"] = {"path": "/things/{id}"}
    assert write(ONE, to, operation="upsert", key=("name",)).exceptions
    assert not api.writes()


def test_a_source_takes_a_207_only_by_a_rule(api, read):
    api.misbehave(MIXED)
    with pytest.raises(IntegrationError, match=r"answered 207.*`success:`"):
        read(records="results")
    with pytest.raises(IntegrationError, match="does not meet `success:`"):
        read(records="results", success="body.errors is null")
    assert read(records="results", success="body.results is not null") == [{"id": "1"}]


THROTTLES = pytest.mark.parametrize(
    "throttle", [Reply(429), Reply(403, headers={"Retry-After": "0.001"})], ids=["429", "403"]
)


@THROTTLES
def test_a_source_waits_out_a_throttle(api, read, throttle):
    api.add("things", {"id": 1})
    api.misbehave(throttle, times=7)
    assert read(records="results") == [{"id": "1"}]


@THROTTLES
def test_a_target_waits_out_a_throttle(api, write, throttle):
    api.misbehave(throttle, times=5)
    assert not write(ONE).exceptions
    assert len(api.records("things")) == 1


@THROTTLES
def test_a_step_waits_out_a_throttle(bench, api, lite, throttle):
    api.misbehave(throttle, times=3)
    assert tally(call_and_keep(bench, api, lite, "POST", json={"name": "'x'"}).counts) == {"succeeded": 1}


@THROTTLES
def test_a_throttle_that_never_ends_is_blamed_on_no_record(api, read, write, throttle):
    api.misbehave(throttle)
    outcomes = write(ONE * 30)
    assert outcomes.stop.temporary
    assert "data" not in {outcome.kind for outcome in outcomes.exceptions.values()}
    with pytest.raises(IntegrationError) as caught:
        read()
    assert caught.value.temporary
