import json
import sys
from pathlib import Path

import pytest

from redrive.model.errors import UsageError
from tests.support import tap
from tests.support.api import Api, Reply


@pytest.fixture
def desk(local):
    """An API whose answers the test sets in `pages`."""
    with Api() as api:
        api.pages = []
        api.misbehave(lambda call: page(api, int(call.query["page"])))
        local.bench.connect(src=api.url)
        yield api


def page(api, number):
    found = api.pages[number - 1] if number <= len(api.pages) else []
    return found if isinstance(found, Reply) else Reply(body=found)


def tickets(local, **options):
    cursor = {"field": "meta.at", "param": "since"}
    local.define({"path": "/tickets", "paginate": {"page": True}, "cursor": cursor, "key": "id"}, **options)


def ticket(id, at, **rest):
    return {"id": id, "meta": {"at": f"2021-08-05T{at}"}, **rest}


def test_an_api_is_asked_for_what_changed_since(local, desk):
    tickets(local)
    desk.pages = [[ticket(1, "08:00:00Z", tag="a"), ticket(2, "12:00:00.5+02:00", tag="b")]]
    local.run()
    assert "since" not in desk.calls[-1].query

    desk.pages[0] += [ticket(3, "10:00:00Z", rank=5)]
    assert [local.run(), local.run()] == [{"succeeded": 1}, {}]
    assert desk.calls[-1].query["since"] == "2021-08-05T09:50:00Z"

    desk.pages = [[ticket(2, "11:00:00Z")]]
    local.run()
    assert local.target.run("select id, tag, rank from tickets") == [
        (1, "a", None),
        (2, None, None),
        (3, None, 5),
    ]


def test_a_failed_page_moves_no_cursor_and_deletes_nothing(local, desk):
    tickets(local, deletes="remove")
    desk.pages = [[ticket("a", "08:00:00Z")], [ticket("b", "09:00:00Z")], [ticket("c", "10:00:00Z")]]
    local.run()
    desk.pages = [[ticket("c", "11:00:00Z")], Reply(404)]
    assert local.project.run("r").status == "failed"
    assert local.last_sync_time() == "2021-08-05T10:00:00+00:00"

    desk.pages[1] = [ticket("b", "09:00:00Z"), "garbled"]
    assert local.run() == {"succeeded": 1, "failed": 1}
    assert "nothing was deleted" in local.last.notes[0]

    desk.pages[1].pop()
    assert local.run() == {"succeeded": 1}
    assert local.target.run("select id from tickets order by id") == [("b",), ("c",)]
    assert local.differences() == [(0, 0, 0)]

    desk.pages = []
    assert (local.run(), local.differences()) == ({}, [(0, 2, 0)])


def test_a_taps_state_is_its_cursor_and_holds_when_it_dies(local):
    def define(**config):
        source = {
            "singer": [sys.executable, str(Path(tap.__file__))],
            "config": {"api_key": "s3cret", **config},
        }
        local.define({"stream": "orders"}, source=source)

    define(count=2)
    assert local.run() == {"succeeded": 2}
    state = local.last_sync_time()
    assert "9007199254740994" in state

    define(count=4, die_after=3)
    assert (local.project.run("r").status, local.last_sync_time()) == ("failed", state)
    define(count=4)
    assert local.run() == {"succeeded": 2}
    assert local.target.run("select count(*), max(amount) from orders") == [(4, "0.12345678901234567891")]
    with pytest.raises(UsageError, match="JSON object"):
        local.project.set_cursor("r", "5")


def test_a_tap_is_given_its_last_state(local):
    script = local.bench.write(
        "tap.py",
        """
import json, sys
if "--discover" in sys.argv:
    sys.exit(print(json.dumps({"streams": [{"stream": "t", "key_properties": ["id"]}]})))
last = json.load(open(sys.argv[-1]))["last"] if "--state" in sys.argv else 0
print(json.dumps({"type": "RECORD", "stream": "t", "record": {"id": last + 1, "price": 1}}))
print(json.dumps({"type": "STATE", "value": {"last": last + 1}}))
""",
    )
    local.define({"stream": "t"}, source={"singer": [sys.executable, str(script)]})
    local.run()
    local.run()
    local.project.set_cursor("r", '{"last": 8}')
    local.run()
    assert local.copied() == [(1, 1), (2, 1), (9, 1)]

    local.target.run("delete from t where id = 1")
    assert local.differences(repair=True) == [(1, 2, 0)]
    assert (local.copied()[0], json.loads(local.last_sync_time())) == ((1, 1), {"last": 1})


def test_an_api_needs_a_key(local, desk):
    local.define({"path": "/tickets"})
    assert 'tickets has no key. Name its fields under "key"' in local.project.run("r").error
