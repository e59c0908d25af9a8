"""Retries, doubt, outages and crashes."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import threading

import pyarrow as pa
import pytest

from redrive.connectors.http import dispatch
from redrive.connectors.http.journal import InFlight, Journal
from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError
from redrive.model.target import Operation, Write
from redrive.model.types import Column
from tests.support.api import Api, Reply

ONE = [{"n": 0}]
MANY = [{"n": n} for n in range(60)]
POST = {"path": "/things"}


def fates(outcomes, length):
    found = (outcomes.exceptions.get(position) for position in range(length))
    return [(outcome.kind or outcome.status) if outcome else "succeeded" for outcome in found]


def keys(api):
    return [call.headers["Idempotency-Key"] for call in api.writes()]


@pytest.mark.parametrize(
    ("status", "to", "kind"),
    [
        *((status, POST, "temporary") for status in (403, 408, 425, 429, 503)),
        *((status, POST, "data") for status in (400, 401, 404, 409, 301)),
        *((status, POST, "in_doubt") for status in (500, 502, 504, 303)),
        (500, POST | {"idempotent": True}, "temporary"),
        (502, POST | {"retry_on": [502]}, "temporary"),
        (409, POST | {"retry_on": [409]}, "temporary"),
        (500, POST | {"retry_on": [502]}, "in_doubt"),
        (500, POST | {"method": "PUT"}, "temporary"),
        (500, POST | {"method": "PATCH"}, "in_doubt"),
    ],
)
def test_a_status_decides_the_kind_and_only_a_temporary_error_is_retried(api, write, status, to, kind):
    api.misbehave(Reply(status, headers={"Retry-After": "0"}))
    assert fates(write(ONE, to), 1) == [kind]
    assert (len(api.calls), len(set(keys(api)))) == (2 if kind == "temporary" else 1, 1)


def test_a_put_that_loses_its_connection_is_sent_again_only_once(api, write):
    api.misbehave(None)
    assert fates(write(ONE, POST | {"method": "PUT"}), 1) == ["temporary"]
    assert len(api.calls) == 2


def test_a_post_that_is_stored_but_answered_too_late_is_in_doubt(api, connection, write):
    api.hang()
    outcome = write(ONE, through=connection(timeout="300ms")).exceptions[0]
    api.wait_for(lambda: api.calls)
    assert (outcome.kind, len(api.records("things"))) == ("in_doubt", 1)
    assert all(option in outcome.message for option in ("idempotent: true", "retry_on", "--in-doubt"))


def test_an_upsert_whose_create_went_unanswered_looks_again(api, write):
    api.misbehave(None, when=lambda call: call.method == "POST", applied=True)
    to = {"find": {"path": "/things?n={n}", "id": "body.results[1].id"}, "create": POST}
    assert not write([{"n": "0"}], to | {"update": {"path": "/things/{id}"}}, operation="upsert").exceptions
    assert len(api.records("things")) == 1


@pytest.mark.parametrize("gateway", [False, True])
def test_a_create_that_may_still_be_at_work_is_not_sent_again(api, connection, write, gateway):
    def slow(call):
        api.released.wait(0 if gateway else 30)
        return Reply(504)

    api.misbehave(slow, when=lambda call: call.method == "POST", times=1)
    to = {"find": {"path": "/things?n={n}", "id": "body.results[1].id"}, "create": POST}
    to |= {"update": {"path": "/things/{id}"}}
    outcomes = write([{"n": "0"}, {"n": "0"}, {"n": "1"}], to, connection(timeout="1s"), "upsert")
    assert {at: outcome.kind for at, outcome in outcomes.exceptions.items()} == {
        0: "temporary",
        1: "temporary",
    }
    assert [call.json for call in api.writes()] == [{"n": "0"}, {"n": "1"}]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "0.2"}, 0.2),
        ({"Retry-After": "Tue, 05 Aug 2031 08:00:01 GMT", "Date": "Tue, 05 Aug 2031 08:00:00 GMT"}, 1),
        ({"Retry-After": "whenever"}, 1),
    ],
)
def test_a_429_is_waited_out_and_the_record_delivered_once(api, write, headers, seconds):
    api.misbehave(Reply(429, headers=headers), times=1)
    assert not write(ONE).exceptions
    assert len(api.records("things")) == 1
    assert api.calls[1].at - api.calls[0].at >= seconds


def test_a_record_that_is_throttled_while_others_pass_keeps_trying(api, connection, write):
    def once_others_have_passed(call):
        api.wait_for(lambda: len(api.records("things")) >= 2)
        return Reply(429, headers={"Retry-After": "0"})

    api.misbehave(once_others_have_passed, when=lambda call: call.json["n"] == 0, times=4)
    assert not write(MANY, through=connection(concurrency=2)).exceptions
    assert len(api.records("things")) == 60


def test_an_api_that_honours_the_key_stores_a_resent_record_once(api, write):
    api.honours_idempotency_keys = True
    api.misbehave(None, times=1, applied=True)
    output = write(ONE, POST | {"idempotent": True}, returning=("id",)).output
    assert (output["id"].to_pylist(), api.records("things")) == (["1"], [{"n": 0, "id": 1}])


def test_a_pause_of_hours_stops_the_run(api, write):
    api.misbehave(Reply(429, headers={"Retry-After": "7200"}))
    outcomes = write(MANY)
    assert fates(outcomes, 60) == ["temporary"] + ["skipped"] * 59
    assert (outcomes.stop.temporary, len(api.calls)) == (True, 1)


def test_the_key_follows_the_record_and_its_request(api, write):
    write(ONE * 2, record_id=lambda position: f"7:{position}")
    write(ONE, record_id=lambda position: "7:1")
    write([{"n": 1}], record_id=lambda position: "7:1")
    first, second, again, changed = keys(api)
    assert again == second
    assert len({first, second, changed}) == 3


def test_a_changed_request_after_an_unknown_outcome_is_not_sent(api, write):
    to = POST | {"idempotent": True}
    api.misbehave(Reply(500), times=1)
    api.misbehave(Reply(503), times=1)
    memos = {0: write(ONE, to).exceptions[0].memo}
    changed = write([{"n": 1}], to, memos=memos).exceptions[0]
    assert (changed.kind, changed.memo, len(api.calls)) == ("in_doubt", memos[0], 2)
    assert not write(ONE, to, memos=memos).exceptions


def test_writing_one_id_twice_sends_once(api, connection):
    target = connection().target(Section(POST))
    batch = Write("w", Operation.INSERT, (Column("n"),), pa.Table.from_pylist(ONE))
    assert target.write(batch) == target.write(batch)
    assert len(api.calls) == 1


@pytest.mark.parametrize(
    ("status", "elsewhere"), [(307, False), (308, False), (301, False), (302, False), (307, True)]
)
def test_a_write_follows_only_307_and_308_within_its_origin(api, write, status, elsewhere):
    with Api() as other:
        api.misbehave(Reply(status, headers={"Location": f"{other.url if elsewhere else ''}/moved"}), times=1)
        passed = not write(ONE).exceptions
    assert passed == (status > 302 and not elsewhere)
    assert (api.records("moved"), other.calls) == ([{"n": 0, "id": 1}] if passed else [], [])


@pytest.mark.parametrize(
    ("status", "streak", "temporary"),
    [(500, ["in_doubt"] * 10, True), (503, ["temporary"] * 10, True), (401, [], False), (403, [], False)],
)
def test_a_streak_of_faults_stops_the_run_and_skips_the_rest(api, write, status, streak, temporary):
    api.misbehave(Reply(status), when=lambda call: call.json["n"] >= 5)
    outcomes = write(MANY)
    assert fates(outcomes, 60) == ["succeeded"] * 5 + streak + ["skipped"] * (55 - len(streak))
    assert outcomes.stop.temporary is temporary
    assert max(call.json["n"] for call in api.calls) < 15


def test_a_server_that_is_gone_blames_no_record(connection, write):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        through = connection(url=f"http://127.0.0.1:{deaf.getsockname()[1]}", concurrency=8)
        outcomes = write(MANY, through=through)
        assert fates(write(ONE, through=through), 1) == ["temporary"]
    assert set(fates(outcomes, 60)) == {"skipped"}
    assert "connection refused" in str(outcomes.stop)


def test_scattered_faults_and_bad_records_are_no_outage(api, connection, write):
    def once_all_have_come(call):
        api.wait_for(lambda: len(api.calls) == 60)
        return Reply(500)

    api.misbehave(once_all_have_come, when=lambda call: call.json["n"] % 4 == 0)
    api.misbehave(Reply(422))
    outcomes = write(MANY, through=connection(concurrency=20))
    assert (outcomes.stop, fates(outcomes, 60)) == (None, ["in_doubt", "data", "data", "data"] * 15)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_cut_skips_exactly_what_was_not_sent(api, connection, write, concurrency):
    api.misbehave(Reply(422), when=lambda call: call.json["n"] >= 3)
    outcomes = write(
        MANY,
        through=connection(concurrency=concurrency),
        cut=lambda failed: failed[1] + 1 if failed[1:] else None,
    )
    sent = {call.json["n"] for call in api.calls}
    assert {n for n, fate in enumerate(fates(outcomes, 60)) if fate != "skipped"} == sent
    assert 5 <= len(sent) < 5 + concurrency


def test_the_log_gives_back_the_outcomes(api, connection, write):
    api.misbehave(Reply(422, b"no"), when=lambda call: call.json["n"] % 7 == 0)
    log = []
    outcomes = write(MANY, through=connection(concurrency=8), returning=("id",), log=log.append)
    target = connection().target(Section(POST))
    assert target.settle("w", json.loads(json.dumps(log))) == outcomes
    assert target.settle("w", []) is None


def test_requests_that_share_a_commit_each_leave_only_after_it(api, connection, write):
    def log(entry):
        early.extend({call.json["n"] for call in api.calls} - set(logged))
        logged.extend(position for position, *_ in entry["sent"])

    logged, early = [], []
    assert not write(MANY, through=connection(concurrency=8), log=log).exceptions
    assert (early, sorted(logged)) == ([], list(range(len(MANY))))


def test_notes_that_follow_each_other_closely_share_a_commit():
    async def note_in_turns():
        journal = Journal(log.append, 5, ())
        for position in range(5):
            journal.note(position, InFlight(safe=False, memo=""))
            await asyncio.sleep(0)
        await journal.durable()

    log = []
    asyncio.run(note_in_turns())
    assert [len(entry["sent"]) for entry in log] == [5]


def test_nothing_is_sent_that_could_not_be_logged(api, write):
    def log(entry):
        if len(api.calls) >= 2:
            raise IntegrationError("The disk is full.")

    outcomes = write(MANY, log=log)
    assert fates(outcomes, 60) == ["succeeded"] * 2 + ["skipped"] * 58
    assert (str(outcomes.stop), len(api.calls)) == ("The disk is full.", 2)


WRITER = """
import json, sys, pyarrow as pa
from pathlib import Path
from redrive.connectors.connection import Site
from redrive.connectors.http.connection import connect
from redrive.definitions.section import Section
from redrive.model.target import Operation, Write
from redrive.model.types import Column
connection = connect(Section({"url": sys.argv[1], "concurrency": 4}), Site(Path(), Path()))
log = lambda entry: print(json.dumps(entry), flush=True)
write = Write("w", Operation.INSERT, (Column("n"),), pa.table({"n": range(60)}), log=log)
connection.target(Section(json.loads(sys.argv[2]))).write(write)
"""


@pytest.mark.parametrize(("to", "kind"), [(POST, "in_doubt"), (POST | {"idempotent": True}, "temporary")])
def test_a_kill_leaves_only_the_requests_in_flight_unknown(api, connection, to, kind):
    api.hang(when=lambda call: call.json["n"] >= 20)
    with subprocess.Popen(
        [sys.executable, "-c", WRITER, api.url, json.dumps(to)], stdout=subprocess.PIPE
    ) as writer:
        try:
            api.wait_for(lambda: len(api.calls) == 24)
        finally:
            writer.kill()
        log = [json.loads(line) for line in writer.stdout]
    outcomes = connection().target(Section(to)).settle("w", log)
    assert fates(outcomes, 60) == ["succeeded"] * 20 + [kind] * 4 + ["skipped"] * 36
    assert outcomes.exceptions[20].memo


@pytest.mark.parametrize("answered", [True, False])
def test_ctrl_c_sends_no_more_and_logs_what_was_in_flight(api, connection, write, monkeypatch, answered):
    interrupt = dispatch.Dispatch.interrupt

    async def interrupt_and_answer(self):
        await interrupt(self)
        api.released.set()

    def press_ctrl_c():
        api.wait_for(lambda: len(api.calls) == 12)
        os.kill(os.getpid(), signal.SIGINT)

    if answered:
        monkeypatch.setattr(dispatch.Dispatch, "interrupt", interrupt_and_answer)
    else:
        monkeypatch.setattr(dispatch, "GRACE_SECONDS", 0)
    api.hang(when=lambda call: call.json["n"] >= 10)
    log = []
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press_ctrl_c).start()
    with pytest.raises(KeyboardInterrupt):
        write(MANY, through=connection(concurrency=2), log=log.append)
    signal.signal(signal.SIGINT, earlier)
    outcomes = connection().target(Section(POST)).settle("w", log)
    assert fates(outcomes, 60)[10:] == ["succeeded" if answered else "in_doubt"] * 2 + ["skipped"] * 48


@pytest.mark.parametrize(
    ("found", "methods"),
    [
        ({"ok": False, "error": "quota"}, []),
        ({"id": 1, "n": "0"}, []),
        ({"data": {"items": [{"id": 1}]}}, []),
        ({"total": 0, "errors": []}, ["POST"]),
        ({"results": [], "error": "nothing found"}, ["POST"]),
        (b'\xef\xbb\xbf{"results": [{"id": 1}]}', ["PATCH"]),
    ],
    ids=str,
)
def test_only_an_answer_that_shows_no_match_leads_to_a_create(api, write, found, methods):
    api.add("things", {"n": "0"})
    api.misbehave(Reply(200, found), when=lambda call: call.method == "GET")
    to = {"find": {"path": "/things?n={n}", "id": "body.results[1].id"}, "create": POST}
    outcomes = write([{"n": "0"}], to | {"update": {"path": "/things/{id}"}}, operation="upsert")
    assert [call.method for call in api.writes()] == methods
    assert bool(outcomes.exceptions) == (not methods)
