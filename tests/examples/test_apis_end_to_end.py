"""An HTTP API as a target, a parent and a place to look, through the whole engine."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from tests.support.api import Api, Reply
from tests.support.projects import tally

POST = {"source": {"file": "t.csv"}, "target": {"connection": "api", "path": "/things"}, "name": "things"}


@pytest.fixture
def api(bench):
    with Api() as running:
        bench.connect(api=running)
        yield running


def test_a_post_that_is_answered_too_late_is_in_doubt_and_is_not_sent_again(bench, api):
    bench.connect(api={"url": api.url, "timeout": "1s"})
    bench.define("t", kind="import", tasks=[POST])
    api.hang()
    run = bench.load("name\nlamp\n")

    assert [record.error.kind for record in bench.project.records(run.id)] == ["in_doubt"]
    assert [refusal.reason for refusal in bench.project.replay(run.id).refused] == ["in_doubt"]
    assert len(api.records("things")) == 1


@pytest.mark.parametrize("form", ["seconds", "date", "unreadable"])
def test_a_429_is_waited_out_and_the_record_arrives_once(bench, api, form):
    def too_many(call):
        date = format_datetime(datetime.now(UTC) + timedelta(seconds=2), usegmt=True)
        return Reply(429, headers={"Retry-After": {"seconds": "1", "date": date, "unreadable": "soon"}[form]})

    bench.define("t", kind="import", tasks=[POST])
    api.misbehave(too_many, times=1)

    assert tally(bench.load("name\nlamp\n").counts) == {"succeeded": 1}
    refused, accepted = api.calls
    assert accepted.at - refused.at > 0.9  # A least wait, which a slow machine cannot break.
    assert len(api.records("things")) == 1


def test_a_lookup_asks_an_api_once_for_each_value(bench, api, lite):
    api.add("products", {"id": 9007199254740993, "sku": "A"})
    lite.run("create table t (sku text, product bigint)")
    find = {"path": "/products?sku={sku}", "id": "body.results[1].id"}
    lookup = {"connection": "api", "find": find, "match": {"sku": "upper(sku)"}, "return": "id"}
    bench.imports(mapping={"product": {"lookup": lookup}})

    run = bench.load("sku\na\nb\nA\n")
    assert (bench.statuses(run.id), len(api.calls)) == (["succeeded", "failed", "succeeded"], 2)

    api.add("products", {"id": 7, "sku": "B"})
    bench.project.replay(run.id)
    assert lite.run("select * from t") == [("a", 9007199254740993), ("A", 9007199254740993), ("b", 7)]


def test_children_get_the_id_that_an_api_gave_their_parent_and_wait_for_one_that_it_refused(bench, api, lite):
    lite.run("create table parts (part text, thing_id integer)")
    bench.write("parts.csv", "part,thing\nbulb,lamp\nfringe,rug\n")
    parts = {
        "source": {"file": "parts.csv"},
        "target": {"connection": "db", "table": "parts"},
        "mapping": {"thing_id": {"relation": {"task": "things", "match": {"name": "thing"}}}},
    }
    bench.define("t", kind="import", tasks=[parts, POST])
    api.misbehave(Reply(422), when=lambda call: call.json["name"] == "rug", times=1)

    run = bench.load("name\nlamp\nrug\n")
    assert tally(run.counts) == {"succeeded": 2, "failed": 1, "skipped": 1}

    bench.project.replay(run.id, records=["things:2"])
    ids = {thing["name"]: thing["id"] for thing in api.records("things")}
    assert lite.run("select * from parts") == [("bulb", ids["lamp"]), ("fringe", ids["rug"])]
