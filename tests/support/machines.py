"""Folders that stand for the machines of one project. They share only a ledger and a snapshot store."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from redrive.model.clock import system_clock
from tests.support.databases import empty_database
from tests.support.projects import lines, workbench
from tests.support.serving import Service, eventually


class Machines:
    def __init__(self, first, ledger, stack):
        self.ledger = ledger
        self._first = first
        self._stack = stack

    def copy(self, name):
        """Of the first machine's folder as it is now, with its state, as a careless `cp -r` makes it."""
        other = self.bare(name)
        other.configure(**self._first.settings)
        shutil.copytree(self._first.root, other.root, dirs_exist_ok=True)
        return other

    def bare(self, name):
        """It has no definitions, and knows only where the ledger and the snapshots are."""
        other = self._stack.enter_context(workbench(self._first.root.parent / name))
        other.clock, other.publishes = self._first.clock, False
        own = ("ledger", "snapshots", "takeover_after")
        other.settings = {key: value for key, value in self._first.settings.items() if key in own}
        other.configure()
        return other

    def start(self, machine, *words):
        self._first.project  # noqa: B018 - opening it publishes its definitions.
        service = Service(machine.root, *words or ["worker"])
        self._stack.callback(_end, service)
        return service


def posts(bench, name, **options):
    """An import that puts two records to the API, which is safe to do again."""
    bench.write(f"{name}.csv", lines("id", [1, 2]))
    target = {"connection": "api", "method": "PUT", "path": f"/{name}/{{id}}"}
    task = {"name": name, "source": {"file": f"{name}.csv"}, "target": target}
    bench.define(name, kind="import", tasks=[task], **options)


def _end(service):
    service.kill()
    assert "Traceback" not in service.log, service.log


@pytest.fixture
def machines(bench, tmp_path):
    """`bench` is the first of them."""
    with empty_database("postgresql", tmp_path) as ledger, ExitStack() as stack:
        stack.callback(bench.close)
        bench.clock = system_clock
        bench.configure(ledger=ledger.url, snapshots=str(tmp_path / "share"))
        yield Machines(bench, ledger, stack)


@contextmanager
def frozen_at(machine, moment, call=1):
    """A tick in a process that stops itself `before MODULE:FUNCTION` or `after …`, and wakes at the end."""
    command = [sys.executable, "-m", __name__, machine.root, *moment.split(), str(call)]
    with subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1]), process.stderr.read()
            yield
            process.send_signal(signal.SIGCONT)
            eventually(lambda: process.poll() is not None)
            assert "IntegrationError" in process.stderr.read().splitlines()[-1]
        finally:
            process.kill()


def _freeze_in_mid_copy():
    from redrive.connectors.sql.postgresql.session import PostgresqlSession

    real = PostgresqlSession.copy

    def copy(session, statement, data):
        def with_a_pause():
            yield from data
            PostgresqlSession.copy = real
            signal.raise_signal(signal.SIGSTOP)

        real(session, statement, with_a_pause())

    PostgresqlSession.copy = copy


if __name__ == "__main__":
    from redrive import Project
    from redrive.ledger import pieces
    from tests.support.doomed import arm

    root, when, function, call = sys.argv[1:]
    pieces.PIECE_RECORDS = 1_000
    project = Project.open(root)
    if when == "during":
        _freeze_in_mid_copy()
    else:
        arm(function, when, int(call), signal.SIGSTOP)
    project.tick()
