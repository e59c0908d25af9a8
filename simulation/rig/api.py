"""A JSON API on a loopback socket, whose answers come from a function."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from scripts.servers import HOST


@dataclass(frozen=True)
class Request:
    method: str
    query: dict[str, str]
    body: Any


Responder = Callable[[Request], object]


@contextmanager
def serving(respond: Responder) -> Iterator[str]:
    """Serve one request at a time, and yield the API's URL."""
    lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def handle(self) -> None:
            with suppress(OSError, json.JSONDecodeError):  # The caller was killed in mid-request.
                super().handle()

        def do_GET(self) -> None:
            self._answer(None)

        def do_POST(self) -> None:
            self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0))))

        def _answer(self, body: object) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            with lock:
                answer = json.dumps(respond(Request(self.command, query, body)))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer.encode())

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
