import base64
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from yarl import URL

from redrive.connectors.http.exchange import Response, next_link, pause_asked
from redrive.model.errors import DefinitionError, IntegrationError
from tests.support.api import Api, Reply

ROWS = [{"n": str(n)} for n in range(12)]


def token_calls(api):
    return [call for call in api.calls if call.path == "/token"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "http://"}, "url: it must be an address"),
        ({"rate": "fast"}, "Write it like 50/s"),
        ({"rate": "0/s"}, "not a rate"),
        ({"concurrency": 0}, "concurrency"),
        ({"timeout": "0s"}, "longer than 0s"),
        ({"headers": {"A": "b\r\nC: d"}}, "line break"),
        ({"auth": {"bearer": "a", "basic": {"username": "b"}}}, "exactly one"),
        ({"auth": {"baerer": "a"}}, 'Did you mean "bearer"'),
        ({"auth": {"oauth2": {"token_url": "http://127.0.0.1", "client_id": "a"}}}, "client_secret"),
    ],
)
def test_bad_settings_are_explained(connection, settings, message):
    with pytest.raises(DefinitionError, match=message):
        connection(**settings)


def test_aiohttp_is_not_imported_before_it_is_used():
    script = "import sys, redrive.connectors.http.connection; sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_check_sends_no_request_and_reports_a_dead_server(api, connection):
    connection().check()
    assert api.calls == []
    with socket.socket() as deaf, pytest.raises(IntegrationError, match="connection refused") as caught:
        deaf.bind(("127.0.0.1", 0))
        connection(url=f"http://127.0.0.1:{deaf.getsockname()[1]}").check()
    assert caught.value.temporary


def test_each_kind_of_fixed_credential_is_sent(api, connection, read):
    read(connection(auth={"bearer": "abcdef"}, headers={"X-Tenant": "north"}))
    read(connection(auth={"basic": {"username": "me", "password": "p@ss"}}))
    read(connection(url=api.url.replace("//", "//me:p%40ss@")))
    basic = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert [call.headers["Authorization"] for call in api.calls] == ["Bearer abcdef", basic, basic]
    assert api.calls[0].headers["X-Tenant"] == "north"


def test_no_message_holds_a_secret_or_part_of_one(api, connection, write):
    api.misbehave(lambda call: Reply(400, f"{call.target} {'.' * 265} {call.headers['X-Api-Key']}".encode()))
    through = connection(
        url=f"{api.url}/hook-path?api_key=in-query", headers={"x-api-key": "very-secret-key"}
    )
    message = write(ROWS[:1], through=through).exceptions[0].message
    assert api.calls[0].target == "/hook-path/things?api_key=in-query"
    assert "in-query" not in message
    assert "ver" not in message


@pytest.mark.parametrize("secret_in", ["header", "body"])
def test_one_oauth2_token_serves_all_requests(api, connection, write, concealed, secret_in):
    through = connection(auth=api.require_oauth2(secret_in=secret_in), concurrency=6)
    assert not write(ROWS, through=through).exceptions
    assert api.access_tokens == {"access-1"}
    assert "access-1" in concealed


def test_the_next_run_uses_the_same_token_and_hides_it(api, connection, read, concealed):
    auth = api.require_oauth2()
    read(connection(auth=auth), records="results")
    concealed.clear()
    read(connection(auth=auth), records="results")
    assert (len(token_calls(api)), "access-1" in concealed) == (1, True)


@pytest.mark.parametrize(
    ("replies", "told", "temporary"),
    [
        ([Reply(400, {"error": "invalid_grant"}), Reply(400, {"error": "invalid_client"})], "grant", False),
        ([Reply(400, {"error": "invalid_client"}), Reply(400, {"error": "invalid_scope"})], "scope", False),
        ([Reply(200, {"error": "invalid_code"})], "invalid_code", False),
        ([Reply(429, headers={"Retry-After": "60"})], "429", True),
        ([Reply(502), Reply(503)], "503", True),
    ],
)
def test_a_token_servers_refusal_is_told_as_it_is(api, connection, replies, told, temporary):
    for reply in replies:
        api.misbehave(reply, times=1)
    with pytest.raises(IntegrationError, match=told) as caught:
        connection(auth=api.require_oauth2()).check()
    assert (caught.value.temporary, len(api.calls)) == (temporary, len(replies))


def test_a_refused_token_is_renewed_once_for_all_requests(api, connection, write):
    through = connection(auth=api.require_oauth2(), concurrency=6)
    through.check()
    api.access_tokens.clear()
    assert not write(ROWS, through=through).exceptions
    assert (len(api.records("things")), len(token_calls(api))) == (12, 2)


def test_a_token_is_renewed_before_it_expires(api, connection, read):
    through = connection(auth=api.require_oauth2(expires_in="0.000001"))
    read(through), read(through)
    assert len({call.headers["Authorization"] for call in api.calls if call.method == "GET"}) == 2


def test_a_second_401_is_final(api, connection, write):
    api.misbehave(Reply(401), when=lambda call: call.path == "/things")
    assert write(ROWS[:1], through=connection(auth=api.require_oauth2())).exceptions[0].kind == "data"
    assert len(api.writes()) == 2


def test_a_rotated_refresh_token_outlasts_the_run_even_a_dry_one(api, connection, tmp_path, concealed):
    auth = api.require_oauth2(refresh_token="first-refresh", expires_in="0.000001")
    connection(auth=auth, dry_run=True).check()
    connection(auth=auth).check()
    (kept,) = (path for path in (tmp_path / "state").iterdir() if not path.suffix)
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == (api.refresh_token, 0o600)
    assert api.refresh_token in concealed
    connection(auth=api.require_oauth2(refresh_token="granted-anew")).check()
    assert len(api.access_tokens) == 3


def test_refused_oauth2_credentials_blame_no_record(api, connection, write):
    auth = api.require_oauth2()
    auth["oauth2"]["client_secret"] = "wrong-secret"
    outcomes = write(ROWS, through=connection(auth=auth, concurrency=4))
    assert "invalid_client" in str(outcomes.stop)
    assert not outcomes.stop.temporary
    assert [outcome.status for outcome in outcomes.exceptions.values()] == ["skipped"] * 12


@pytest.mark.parametrize("by", ["redirect", "link"])
def test_credentials_do_not_follow_to_another_origin(api, connection, read, by):
    with Api() as other:
        other.add("things", {"id": 1})
        link = f"{other.url}/things"
        moved = Reply(302, headers={"Location": link, "Set-Cookie": "a=b"})
        api.misbehave(moved if by == "redirect" else Reply(200, {"results": [], "next": link}))
        through = connection(url=f"{api.url}?key=12345", headers={"X-Own": "1"}, auth={"bearer": "abcdef"})
        assert read(through, records="results", paginate={"next_url": "next"}) == [{"id": "1"}]
    assert other.calls[0].target == "/things"
    assert not {"Authorization", "X-Own", "Cookie"} & set(other.calls[0].headers)


def test_a_redirect_loop_ends(api, read):
    api.misbehave(Reply(302, headers={"Location": "/things"}))
    with pytest.raises(IntegrationError, match="a redirect to /things, which was not followed"):
        read()


def test_concurrency_is_reached_and_not_passed(api, connection, write):
    def once_three_are_here(call):
        api.wait_for(lambda: api.most_at_once >= 3)
        return Reply(200)

    api.misbehave(once_three_are_here)
    assert not write(ROWS, through=connection(concurrency=3)).exceptions
    assert api.most_at_once == 3


def test_runs_share_the_concurrency(api, connection, write):
    def once_two_are_here(call):
        api.wait_for(lambda: api.most_at_once >= 2)
        time.sleep(0.005)
        return Reply(200)

    api.misbehave(once_two_are_here)
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda _: write(ROWS[:4], through=connection(concurrency=2)), range(3)))
    assert not any(run.exceptions for run in runs)
    assert (len(api.calls), api.most_at_once) == (12, 2)


def test_a_run_that_is_given_up_leaves_its_places_to_the_next(api, connection, write):
    api.hang(times=1)
    first = connection()
    for _ in range(3):
        first.client.start(first.client.read(first.client.url("/things"), "It"))
    api.wait_for(lambda: api.calls)
    first.close()
    assert not write(ROWS[:2]).exceptions


def test_a_pause_holds_for_the_next_run_until_the_settings_change(api, connection, write):
    api.misbehave(Reply(429, headers={"Retry-After": "3600"}), times=1)
    assert all("next 60 minutes" in str(write(ROWS).stop) for _ in range(2))
    assert len(api.calls) == 1
    assert not write(ROWS, through=connection(auth={"bearer": "another"})).exceptions


def test_requests_never_run_ahead_of_the_rate(api, connection, write):
    started = time.monotonic()
    write(ROWS, through=connection(rate="50/s", concurrency=8))
    assert all(call.at - started >= (turn - 0.2) / 50 for turn, call in enumerate(api.calls))


def test_runs_share_the_rate_whether_together_or_one_after_another(api, connection, write):
    started = time.monotonic()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda row: write([row], through=connection(rate="20/s")), ROWS[:6]))
    assert len(api.calls) == 6
    assert all(call.at - started >= (turn - 0.2) / 20 for turn, call in enumerate(api.calls))


def test_a_turn_that_was_set_by_a_slower_rate_is_not_waited_for(connection, write):
    for rate in ("1/d", "50/s"):
        assert not write(ROWS[:1], through=connection(rate=rate)).exceptions


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ('</a>; rel="prev", </b?x=1,2;y>; REL="last Next"', "/b?x=1,2;y"),
        ("</a>;rel=next,</b>;rel=last", "/a"),
        ('</a>; title="1 < 2, \\"3\\""; rel = next', "/a"),
        ('</a>; title="; rel=next"; rel=prev', None),
        ("</a>; rel=prev; rel=next", None),
        ('</a>; rel=next; anchor="#comments", </b>; rel=next', "/b"),
    ],
)
def test_the_next_link_is_read_by_the_standard(header, expected):
    assert next_link(header) == expected


def test_a_pause_is_obeyed_whatever_the_refusal(api, write):
    api.misbehave(Reply(403, headers={"Retry-After": "3600"}))
    assert "next 60 minutes" in str(write(ROWS).stop)
    assert len(api.calls) == 1


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": "7"}, 7),
        (429, {"Retry-After": "Tue, 05 Aug 2031 08:00:30 GMT"}, 30),
        (503, {"Retry-After": "Tue, 05 Aug 2031 07:00:09 GMT", "Date": "Tue, 05 Aug 2031 07:00:00 GMT"}, 9),
        (429, {"Retry-After": "Tue, 05 Aug 2031 07:00:00 GMT"}, 0),
        (429, {"Retry-After": "Tuesday, 05-Aug-31 08:00:30 GMT"}, 30),
        (429, {"Retry-After": "Tue Aug  5 08:00:30 2031"}, 30),
        (307, {"Retry-After": "7"}, 7),
        (429, {"Retry-After": "9" * 400}, 86_400),
        (429, {"Retry-After": "soon"}, 1),
        (429, {"Retry-After": "-5"}, 1),
        (429, {}, 1),
        (503, {}, 0),
    ],
)
def test_retry_after_is_read_in_every_form(status, headers, seconds):
    assert pause_asked(Response(status, headers, b"", URL()), datetime(2031, 8, 5, 8, tzinfo=UTC)) == seconds
