"""An API on loopback that does as little as it can while it is timed. It prints its URL when it is ready.

It shares the machine with what is measured, and a web framework would take a good part of a core.
"""

import asyncio
import json
import socket
from typing import cast

import httptools
import uvloop

from benchmarks.orders import COLUMNS, digest

HOST = "127.0.0.1"

bodies: list[bytes] = []


class Receiver(asyncio.Protocol):
    """Keeps what is posted to `/orders`, and tells of it at `/digest`."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._parser = httptools.HttpRequestParser(self)

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_message_begin(self) -> None:
        self._path = self._body = b""

    def on_url(self, part: bytes) -> None:
        self._path += part

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        match self._parser.get_method(), self._path:
            case b"POST", b"/orders":
                bodies.append(self._body)
                self._answer(b"201 Created", b"{}")
            case b"GET", b"/digest":
                self._answer(b"200 OK", json.dumps(digest(map(_line, bodies))).encode())
            case _:
                self._answer(b"404 Not Found", b"{}")

    def _answer(self, status: bytes, body: bytes) -> None:
        head = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: %d" % (status, len(body))
        self._transport.write(b"%b\r\n\r\n%b" % (head, body))


def _line(body: bytes) -> str:
    order = json.loads(body, parse_int=str, parse_float=str)
    order["ordered_at"] = order["ordered_at"].replace("T", " ")
    order["paid"] = "1" if order["paid"] in (True, "true") else "0"
    return "|".join(order[name] for name in COLUMNS)


async def serve(listener: socket.socket) -> None:
    server = await asyncio.get_running_loop().create_server(Receiver, sock=listener)
    await server.serve_forever()


if __name__ == "__main__":
    listener = socket.create_server((HOST, 0))
    print(f"http://{HOST}:{listener.getsockname()[1]}", flush=True)
    uvloop.run(serve(listener))
