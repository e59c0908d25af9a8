"""APIs that do not give a page twice: queues, cursors that the server keeps, and tokens that get spent."""

import pytest

from tests.support.api import Reply
from tests.support.listing import PAGING

TOKEN = PAGING["token"]
FIELDS = pytest.mark.parametrize("field", ["id", "n"])


def rows(field, count=9):
    return [{field: n, "kind": "event"} for n in range(count)]


def reply(served, token):
    return Reply(200, {"data": served, "token": token, "next": token and f"/things?token={token}"})


@pytest.fixture
def values(api, read):
    def values(serve, field, paginate=TOKEN):
        api.behave()
        api.misbehave(serve)
        return [int(record[field]) for record in read(records="data", paginate=paginate)]

    return values


@FIELDS
@pytest.mark.parametrize("kind", PAGING)
def test_a_queue_loses_no_record(api, values, field, kind):
    for count in (1, 3, 4, 5, 15):
        waiting = rows(field, count)

        def pop(call, waiting=waiting):
            served, waiting[:] = waiting[:2], waiting[2:]
            return reply(served, len(api.calls) if waiting else None)

        assert values(pop, field, PAGING[kind]) == list(range(count))


def test_a_queue_may_name_one_id_twice(api, values):
    waiting = [{"id": n % 3, "n": n} for n in range(9)]

    def pop(call):
        served, waiting[:] = waiting[:2], waiting[2:]
        return reply(served, len(api.calls) if waiting else None)

    assert values(pop, "n") == list(range(9))


@FIELDS
@pytest.mark.parametrize("last_record", [False, True])
def test_a_feed_whose_token_acknowledges_the_earlier_records_loses_none(values, field, last_record):
    waiting = rows(field)

    def acknowledge(call):
        waiting[:] = [row for row in waiting if row[field] > int(call.query.get("token", -1))]
        return reply(waiting[:2], waiting[1][field] if len(waiting) > 2 else None)

    token = {"token": {"field": f"data.-1.{field}", "param": "token"}, "has_more": "token"}
    assert values(acknowledge, field, token if last_record else TOKEN) == list(range(9))


@pytest.mark.parametrize(("field", "token"), [("id", "{}"), ("n", "{}"), ("n", "Zq{}xW"), ("id", "scroll1")])
def test_a_cursor_that_moves_on_at_each_request_is_followed(api, values, field, token):
    waiting = []

    def scroll(call):
        left = waiting if call.query else rows(field)
        served, waiting[:] = left[:2], left[2:]
        return reply(served, token.format(len(api.calls)) if waiting else None)

    assert values(scroll, field) == list(range(9))


@FIELDS
@pytest.mark.parametrize("may_retry", [False, True])
@pytest.mark.parametrize("answer", ["empty", "refusal"])
def test_a_spent_token_ends_no_read_early(values, field, may_retry, answer):
    furthest = [0]

    def serve(call):
        start = int(call.query.get("token", 0))
        if 0 < start <= furthest[0] - may_retry:
            return reply([], None) if answer == "empty" else Reply(410)
        furthest[0] = max(furthest[0], start)
        return reply(rows(field)[start : start + 2], start + 2 if start < 7 else None)

    assert values(serve, field) == list(range(9))


def test_an_opaque_token_is_sent_once(api, values):
    def serve(call):
        start = int(call.query.get("token", "Zq0xW")[2])
        return reply(rows("id")[start : start + 2], f"Zq{start + 2}xW" if start < 7 else None)

    assert values(serve, "id") == list(range(9))
    assert [call.query.get("token") for call in api.calls] == [None, "Zq2xW", "Zq4xW", "Zq6xW", "Zq8xW", None]


def test_an_api_that_starts_over_far_past_its_end_is_read_once(values):
    def serve(call):
        return reply({"2": rows("id")[2:4], "3": []}.get(call.query["page"], rows("id")[:2]), None)

    assert values(serve, "id", PAGING["page"]) == [0, 1, 2, 3]
