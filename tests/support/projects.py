"""A project in a temporary folder, with a clock that the test moves."""

import json
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

from redrive import DefinitionError, Project
from redrive.ledger import pieces
from tests.support.databases import empty_database


@dataclass
class FakeClock:
    now: datetime = datetime(2031, 8, 5, 13, 0, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


class Workbench:
    """Writes a project's files. JSON is YAML, so definitions are given as Python values."""

    def __init__(self, root: Path):
        self.root = root
        self.clock = FakeClock()
        self.settings = {"connections": {}}
        self.publishes = True
        """Whether each change to a definition is put in force, as it is by itself on a SQLite ledger."""
        self._project = None
        self.configure()

    @property
    def project(self) -> Project:
        if not self._project:
            self._project = Project.open(self.root, clock=self.clock, user="tester")
            self._publish()
        return self._project

    def close(self):
        if self._project:
            self._project.close()
        self._project = None

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if name == "redrive.yaml" or str(name).startswith("integrations/"):
            self._publish()
        return path

    def _publish(self):
        if self._project and self.publishes and self.settings.get("ledger"):
            with suppress(DefinitionError):  # Some tests break redrive.yaml.
                self._project.as_user("deployment").publish()

    def configure(self, **settings):
        self.settings |= settings
        self.write("redrive.yaml", json.dumps(self.settings, indent=1))

    def connect(self, **connections):
        urls = {name: getattr(given, "url", given) for name, given in connections.items()}
        self.configure(connections=self.settings["connections"] | urls)

    def define(self, name, **definition):
        self.write(f"integrations/{name}.yaml", json.dumps(definition, indent=1))

    def imports(self, table="t", *, options=None, source=None, target=None, **task):
        """An integration named after its table, which loads TABLE.csv into the connection `db`."""
        task |= {
            "source": {"file": f"{table}.csv"} | (source or {}),
            "target": {"connection": "db", "table": table} | (target or {}),
        }
        self.define(table, kind="import", tasks=[task], **options or {})

    def load(self, content, table="t", **run):
        self.write(f"{table}.csv", content)
        return self.project.run(table, **run)

    def statuses(self, run, **filters):
        return [record.status for record in self.project.records(run, status="all", **filters)]

    def errors(self, run):
        return {record.number: record.error.message for record in self.project.records(run)}

    def standing(self, run):
        """The snapshot's counts now."""
        return tally(self.project.show(run).snapshot.counts)

    def state_bytes(self):
        return b"".join(path.read_bytes() for path in (self.root / ".redrive").rglob("*") if path.is_file())


def tally(counts):
    """Without the total, which must add up, and without the zeros."""
    by_status = {status: count for status, count in vars(counts).items() if count and status != "total"}
    assert sum(by_status.values()) == counts.total
    return by_status


def lines(header, rows):
    return "".join(f"{line}\n" for line in (header, *rows))


@contextmanager
def batches_of(records):
    with patch.object(pieces, "PIECE_RECORDS", records):
        yield


@contextmanager
def workbench(root):
    bench = Workbench(root)
    try:
        yield bench
    finally:
        bench.close()


@pytest.fixture
def bench(tmp_path):
    with workbench(tmp_path / "project") as bench:
        yield bench


@pytest.fixture
def db(bench, database):
    """Each kind of database in turn, as the bench's connection `db`."""
    bench.connect(db=database)
    return database


@pytest.fixture
def lite(bench, sqlite):
    """SQLite as the bench's connection `db`, for what does not depend on the kind of database."""
    bench.connect(db=sqlite)
    return sqlite


@pytest.fixture(params=["sqlite", "postgresql"])
def any_ledger(request, bench, tmp_path):
    """Puts the bench's ledger on each kind of database in turn."""
    with empty_database(request.param, tmp_path) as database:
        if request.param == "postgresql":
            bench.configure(ledger=database.url)
        yield request.param
        bench.close()
