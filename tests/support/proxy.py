"""A TCP proxy on loopback that breaks connections to a database on demand."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

_COMMITS = (b"Q\x00\x00\x00\x0bcommit\x00", b"\x07\x00\x00\x00\x03commit")  # PostgreSQL's and MySQL's.


class Proxy:
    """Stands before the server at `url`. Connect to `proxy.url`, inside `with Proxy(url) as proxy`."""

    def __init__(self, url):
        parts = urlsplit(url)
        self._server = (parts.hostname, parts.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        user, at, _ = parts.netloc.rpartition("@")
        self.port = self._listener.getsockname()[1]
        in_clear = "sslmode=disable" if parts.scheme.startswith("postgres") else "ssl_disabled=true"
        self.url = parts._replace(netloc=f"{user}{at}127.0.0.1:{self.port}", query=in_clear).geturl()
        self.trips = 0
        """How many of the faults that were set up have happened."""
        self._refusing = False
        self._trap = None
        self._sockets = []
        self._lock = threading.RLock()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *error):
        self.refuse()
        _close(self._listener)

    def cut(self):
        """Breaks every open connection. New ones still work."""
        with self._lock:
            while self._sockets:
                _close(self._sockets.pop())

    def refuse(self):
        """The server is gone: open connections break, and new ones are closed at once."""
        with self._lock:
            self._refusing = True
            self.cut()

    def restore(self):
        self._refusing = False

    def cut_at(self, text, skip=0, then_refuse=False):
        """Breaks the connections when a client sends these bytes, which the server never gets."""
        self._trap = _Trap(text, skip, then_refuse, at_commit=False, deliver=False)

    def drop_commit_answer(self, after=b"set outcomes", skip=0, then_refuse=False, deliver=True):
        """Breaks the connections at the first COMMIT that follows `after`: by default, that of a batch.

        The server commits, unless `deliver` is false. `skip` lets so many such commits pass first.
        """
        self._trap = _Trap(after, skip, then_refuse, at_commit=True, deliver=deliver)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with self._lock:
                    if self._refusing:
                        _close(client)
                        continue
                    server = socket.create_connection(self._server)
                    for each in (client, server):  # Before a cut can close them.
                        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        self._sockets.append(each)
                muted = threading.Event()
                for pump in (self._requests, self._answers):
                    threading.Thread(target=pump, args=(client, server, muted), daemon=True).start()

    def _requests(self, client, server, muted):
        with suppress(OSError):
            while data := client.recv(2**16):
                if (trap := self._trap) and trap.springs(data):
                    if not trap.deliver:
                        self._trip()
                        break
                    muted.set()
                server.sendall(data)
        _close(server)

    def _answers(self, client, server, muted):
        with suppress(OSError):
            while data := server.recv(2**16):
                if muted.is_set():
                    self._trip()
                    break
                client.sendall(data)
        _close(client)

    def _trip(self):
        with self._lock:
            trap, self._trap = self._trap, None
            self.trips += 1
            self._refusing = trap.then_refuse
            self.cut()


class _Trap:
    def __init__(self, text, skip, then_refuse, at_commit, deliver):
        self.text, self.skip, self.then_refuse = text.lower(), skip, then_refuse
        self.at_commit, self.deliver = at_commit, deliver
        self.armed = False

    def springs(self, data):
        data = data.lower()
        self.armed |= self.text in data
        if not self.armed or (self.at_commit and data not in (commit.lower() for commit in _COMMITS)):
            return False
        self.armed = False
        self.skip -= 1
        return self.skip < 0


def _close(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
