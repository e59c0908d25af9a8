import json
import os
import pty
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from redrive.cli import main

REDRIVE = [sys.executable, "-m", "redrive"]


@dataclass
class Answer:
    code: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n")[:-1]]

    @property
    def json(self):
        (only,) = self.lines
        return only


@pytest.fixture
def redrive(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        code = main(shlex.split(line))
        return Answer(code, *capsys.readouterr())

    return call


@pytest.fixture
def start(redrive):
    """Starts a command line as a process of its own."""
    started = []

    def call(line, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen([*REDRIVE, *shlex.split(line)], **streams | options))
        return started[-1]

    yield call
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def terminal(start):
    """Runs a command line on a terminal of 80 columns. All that it shows is in `out`."""

    def call(line, typing=""):
        ours, theirs = pty.openpty()
        environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
        process = start(line, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
        os.close(theirs)
        os.write(ours, typing.encode())
        shown = b""
        with suppress(OSError):  # Linux reports the other side's closing as an error.
            while more := os.read(ours, 65_536):
                shown += more
        os.close(ours)
        return Answer(process.wait(), shown.decode(), "")

    return call


@dataclass
class Shop:
    """A project that imports five orders: 2 and 4 have a bad amount, and 5 breaks a CHECK."""

    root: Path

    def sql(self, statement):
        with closing(sqlite3.connect(self.root / "shop.db")) as database, database:
            return database.execute(statement).fetchall()

    def orders(self, *lines):
        (self.root / "orders.csv").write_text("\n".join(["id,amount", *lines, ""]), encoding="utf-8")

    def define(self, more=""):
        task = f"source: {{file: orders.csv}}, target: {{connection: shop, table: orders}}, {more}"
        (self.root / "integrations/orders.yaml").write_text(f"kind: import\ntasks: [{{{task}}}]\n")

    def fix_mapping(self):
        self.define("""mapping: {amount: "replace(amount, '$', '')"}""")


@pytest.fixture
def shop(redrive, tmp_path):
    (tmp_path / "integrations").mkdir()
    (tmp_path / "redrive.yaml").write_text("connections: {shop: 'sqlite:///shop.db'}\n")
    shop = Shop(tmp_path)
    shop.sql("create table orders (id integer primary key, amount integer not null check (amount > 0))")
    shop.orders("1,10", "2,$20", "3,30", "4,$40", "5,-50")
    shop.define()
    return shop


@pytest.fixture
def after_a_run(shop, redrive):
    assert redrive("run orders").code == 3
    return shop
