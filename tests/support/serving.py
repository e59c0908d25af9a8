"""Servers and workers as processes of their own. Use `from tests.support.serving import serve`."""

import http.client
import json
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from redrive.model.clock import system_clock

PATIENCE = 30
"""Only a test that is failing waits this long."""


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    json: dict


class Service:
    def __init__(self, root: Path, *words: str):
        self._log = root.parent / f"{words[0]}-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "redrive", *words, "--json", "-C", root],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        ready = self.process.stdout.readline()
        assert ready, self.log
        self.url = json.loads(ready).get("url")

    @property
    def log(self):
        return self._log.read_text()

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE)

    def call(self, method, path, body=None, headers=None):
        """A dict goes as JSON, and an iterator of bytes in chunks."""
        with closing(self.connect()) as connection:
            connection.request(
                method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {}
            )
            answer = connection.getresponse()
            return Answer(answer.status, answer.headers, json.loads(answer.read()))

    def post(self, path, body=None, headers=None):
        return self.call("POST", path, body, headers)

    def stop(self):
        """Its exit code after SIGTERM."""
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def kill(self):
        with self.process:
            self.process.kill()


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never came to that."
        time.sleep(0.05)
    return result


@pytest.fixture
def serve(bench):
    """Starts a server on the bench's project, or with `serve("worker")` a worker."""
    bench.clock = system_clock  # As the processes have.
    started = []

    def start(*words):
        started.append(Service(bench.root, *words or ("serve", "--port", "0")))
        return started[-1]

    yield start
    for service in started:
        service.kill()
        assert "Traceback" not in service.log, service.log
