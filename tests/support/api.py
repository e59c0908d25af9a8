"""A JSON API on loopback that misbehaves on demand.

It stores records in collections of any name:

    GET    /things?field=value    {"results": [...]}, in pages if `page_size` is set
    POST   /things                201 and the record, with a new id
    GET, PUT, PATCH or DELETE /things/ID
    POST   /token                 OAuth2, once `require_oauth2` has been called

Use the fixture with `from tests.support.api import api`, or the class as a context manager.
"""

import base64
import itertools
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode

import msgspec
import pytest

_ENCODER = msgspec.json.Encoder(decimal_format="number")
_PAGING = ("page", "offset", "limit", "cursor")


@dataclass
class Call:
    method: str
    target: str
    """The path and query, as sent."""
    headers: Message
    body: bytes
    at: float = field(default_factory=time.monotonic)

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2]))

    @property
    def json(self):
        return json.loads(self.body, parse_float=Decimal) if self.body else {}


@dataclass
class Reply:
    status: int = 200
    body: object = b""
    """Bytes go as they are, and anything else as JSON."""
    headers: dict = field(default_factory=dict)


@dataclass
class _Rule:
    reply: Reply | Callable[[Call], Reply | None] | None
    when: Callable[[Call], bool]
    times: float
    applied: bool


class Api:
    def __init__(self, tls=None):
        self.calls: list[Call] = []
        self.collections: dict[str, dict[str, dict]] = defaultdict(dict)
        self.page_size: int | None = None
        self.honours_idempotency_keys = False
        self.most_at_once = 0
        self.access_tokens: set[str] = set()
        self.refresh_token: str | None = None
        self.released = threading.Event()
        """Set it to let the requests that `hang` holds go on."""
        self._client = None
        self._rules: list[_Rule] = []
        self._replies: dict[str, Reply] = {}
        self._serial = itertools.count(1)
        self._ids = itertools.count(1)
        self._at_once = 0
        self._changed = threading.Condition()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.api = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, collection, *records):
        for record in records:
            stored = record if "id" in record else {"id": next(self._ids), **record}
            self.collections[collection][str(stored["id"])] = stored

    def records(self, collection):
        return list(self.collections[collection].values())

    def writes(self):
        return [call for call in self.calls if call.method != "GET" and call.path != "/token"]

    def misbehave(self, reply, *, when=lambda call: True, times=float("inf"), applied=False):
        """Answers matching calls with a Reply, or with what a function makes of the Call. None hangs up.

        With `applied`, the call has its usual effect first.
        """
        self._rules.append(_Rule(reply, when, times, applied))

    def hang(self, **options):
        """Applies matching calls, and gives no answer before `released` is set."""

        def late(call):
            self.released.wait(30)
            return Reply(200, call.json)

        self.misbehave(late, applied=True, **options)

    def behave(self):
        self._rules.clear()

    def wait_for(self, condition):
        with self._changed:
            assert self._changed.wait_for(condition, timeout=20)

    def require_oauth2(self, *, refresh_token=None, secret_in="header", expires_in=3600):
        """Gives the connection's `auth:` settings. A refresh token works once, and is then replaced."""
        self._client, self.refresh_token = (secret_in, expires_in), refresh_token
        oauth2 = {"token_url": f"{self.url}/token", "client_id": "app", "client_secret": "app-secret"}
        return {"oauth2": oauth2 | ({"refresh_token": refresh_token} if refresh_token else {})}

    def answer(self, call):
        with self._changed:
            self.calls.append(call)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            rule = next((rule for rule in self._rules if rule.times > 0 and rule.when(call)), None)
            if rule:
                rule.times -= 1
            usual = self._usual(call) if rule is None or rule.applied else None
            self._changed.notify_all()
        try:
            return usual if rule is None else rule.reply(call) if callable(rule.reply) else rule.reply
        finally:
            with self._changed:
                self._at_once -= 1

    def _usual(self, call):
        if self._client and call.path == "/token":
            return self._token(call)
        token = call.headers.get("Authorization", "").removeprefix("Bearer ")
        if self._client and token not in self.access_tokens:
            return Reply(401, {"error": f"{token} is not valid"})
        key = call.headers.get("Idempotency-Key")
        if not (key and self.honours_idempotency_keys):
            return self._act(call)
        if key not in self._replies:
            self._replies[key] = self._act(call)
        return self._replies[key]

    def _token(self, call):
        form, (secret_in, expires_in) = dict(parse_qsl(call.body.decode())), self._client
        header = base64.b64decode(call.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        given = header if secret_in == "header" else f"{form.get('client_id')}:{form.get('client_secret')}"
        if given != "app:app-secret":
            return Reply(401, {"error": "invalid_client"})
        grant_type = "refresh_token" if self.refresh_token else "client_credentials"
        if (form.get("grant_type"), form.get("refresh_token")) != (grant_type, self.refresh_token):
            return Reply(400, {"error": "invalid_grant"})
        grant = {"access_token": f"access-{next(self._serial)}", "expires_in": expires_in}
        self.access_tokens.add(grant["access_token"])
        if self.refresh_token:
            self.refresh_token = grant["refresh_token"] = f"refresh-{next(self._serial)}"
        return Reply(200, grant)

    def _act(self, call):
        name, _, key = call.path.strip("/").partition("/")
        collection, key = self.collections[name], unquote(key)
        if not key and call.method == "GET":
            return self._page(call, self.records(name))
        if not key and call.method == "POST":
            record = {**call.json, "id": next(self._ids)}
            self.add(name, record)
            return Reply(201, record)
        if key and call.method == "PUT":
            collection[key] = {"id": key, **call.json}
        if key not in collection:
            return Reply(404, {"error": "not found"})
        if call.method == "DELETE":
            del collection[key]
            return Reply(204)
        if call.method == "PATCH":
            collection[key] = collection[key] | call.json
        return Reply(200, collection[key])

    def _page(self, call, records):
        """Serves every kind of paging at once."""
        query = call.query
        filters = {name: value for name, value in query.items() if name not in _PAGING}
        records = [record for record in records if all(str(record.get(k)) == v for k, v in filters.items())]
        if not self.page_size:
            return Reply(200, {"results": records})
        size = min(self.page_size, int(query.get("limit", self.page_size)))
        start = int(query.get("offset") or query.get("cursor", "0").lstrip("+/="))
        start += (int(query.get("page", 1)) - 1) * size
        more = start + size < len(records)
        link = f"{self.url}{call.path}?{urlencode({**filters, 'offset': start + size})}" if more else None
        body = {"results": records[start : start + size], "links": {"next": link}, "has_more": more}
        body["next_cursor"] = f"+/={start + size}" if more else None
        return Reply(200, body, {"Link": f'<{self.url}>; rel="first", <{link}>; rel="next"'} if more else {})


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.api.answer(Call(self.command, self.path, self.headers, body))
        if reply is None:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else _ENCODER.encode(reply.body)
        self.send_response_only(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body),
            **reply.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve


@pytest.fixture
def api():
    with Api() as running:
        yield running
