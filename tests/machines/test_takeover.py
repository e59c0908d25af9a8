"""Another worker goes on with the run of one that is dead or frozen, and that one can change nothing more."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest

from redrive import IntegrationError
from redrive.connectors.sql.target import SqlTarget
from redrive.definitions.folder import Folder
from redrive.engine.chores import take_turn
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.delivery import recovery
from redrive.ledger import database, leases
from redrive.ledger.ledger import Ledger
from redrive.ledger.postgresql import APPLICATION
from redrive.model.clock import system_clock
from redrive.model.errors import InDoubtError
from redrive.model.events import Event
from tests.support.databases import Database
from tests.support.machines import frozen_at
from tests.support.projects import batches_of, lines, tally
from tests.support.serving import eventually

ROWS = 3_000


def load_of(bench, target, letter="a"):
    """Its pieces are files, and nothing in its table would stop a second write."""
    target.run("create table if not exists t (id integer, note text)")
    bench.connect(db=target)
    bench.imports()
    bench.write("t.csv", lines("id,note", (f"{id},{letter * 40}" for id in range(ROWS))))


def until_done(machine, run):
    def is_done():
        machine.project.tick()
        return machine.project.show(run).finished_at

    eventually(is_done)
    return machine.project.show(run)


@pytest.mark.parametrize(
    ("moment", "call"),
    [
        pytest.param("after ledger.intents:begin", 2, id="in a ledger transaction"),
        pytest.param("during COPY", 1, id="in mid-COPY"),
        pytest.param("after connectors.sql.receipts:Receipts.store", 2, id="before the target commits"),
    ],
)
def test_a_frozen_workers_run_is_taken_over_and_it_writes_nothing_on_waking(
    machines, bench, postgresql, moment, call
):
    bench.configure(takeover_after="1s")
    load_of(bench, postgresql)
    run = bench.project.run("t", background=True).id
    with frozen_at(bench, moment, call):
        done = until_done(machines.bare("other"), run)
    assert (done.status, tally(done.counts)) == ("succeeded", {"succeeded": ROWS})
    assert bench.project.show(run) == done
    assert postgresql.run("select count(*), count(distinct id) from t") == [(ROWS, ROWS)]


def test_one_frozen_against_mysql_writes_nothing_on_waking(machines, bench, mysql):
    load_of(bench, mysql)
    bench.configure(takeover_after="1s", connections={"db": {"url": mysql.url, "idle_timeout": "2s"}})
    run = bench.project.run("t", background=True).id
    with frozen_at(bench, "after connectors.sql.receipts:Receipts.store", 2):
        done = until_done(machines.bare("other"), run)
    assert (done.status, tally(done.counts)) == ("succeeded", {"succeeded": ROWS})
    assert mysql.run("select count(*), count(distinct id) from t") == [(ROWS, ROWS)]


def test_one_frozen_on_the_same_machine_in_mid_capture_cannot_overwrite_the_next_capture(bench, sqlite):
    bench.clock = system_clock
    bench.configure(takeover_after="1s")
    load_of(bench, sqlite)
    run = bench.project.run("t", background=True).id
    with frozen_at(bench, "before ledger.store:Store.put"), batches_of(1_000):
        load_of(bench, sqlite, "b")
        assert until_done(bench, run).status == "succeeded"
    assert {record.values["note"] for record in bench.project.records(run, status="all")} == {"b" * 40}
    assert sqlite.run("select count(*), min(note) from t") == [(ROWS, "b" * 40)]


def test_one_that_was_given_up_for_dead_cannot_delete_its_successors_files(machines, bench):
    with closing(Ledger.of(bench.project.definitions(), system_clock)) as ledger:
        bench.project.duties.attend(1, first=True)
        with leases.hold(ledger, "t", None) as frozen:
            ledger.database.run("update integrations set held_until = 0")
            with leases.hold(ledger, "t", None):
                ledger.store.write("1/piece", b"values")
            with pytest.raises(IntegrationError, match="taken over"):
                frozen.delete_files("1")
        assert ledger.store.names() == ["1/piece"]


def test_one_that_was_given_up_for_dead_does_not_void_its_successors_write(machines, bench, postgresql):
    load_of(bench, postgresql)
    context = Context(bench.project.definitions(), Ledger.of(Folder(bench.root), system_clock), "frozen")
    real = SqlTarget.write

    def write(target, request):
        with pytest.raises(IntegrationError, match="taken over"):
            recovery.settle_writes(frozen)
        return real(target, request)

    with closing(context.ledger), take_turn(context, "t") as frozen, patch.object(SqlTarget, "write", write):
        context.ledger.database.run("update integrations set held_until = 0")
        assert bench.project.run("t").counts.succeeded == ROWS


def test_a_settled_write_cannot_be_repeated_even_after_its_receipt_is_forgotten(bench, db):
    load_of(bench, db)
    real, requests = SqlTarget.write, []

    def unanswered(target, request):
        requests.append(request)
        real(target, request)
        raise InDoubtError("No answer.")

    with patch.object(SqlTarget, "write", unanswered):
        assert bench.project.run("t").counts.succeeded == ROWS
    folder = Folder(bench.root)
    with (
        Connections(folder, False) as connections,
        pytest.raises(IntegrationError, match="given up for lost"),
    ):
        connections.target(folder.definition("t").section.at("tasks", 0, "target")).write(requests[0])
    assert db.run("select count(*) from t") == [(ROWS,)]


@contextmanager
def login(database, rights):
    """The database's URL for a new user."""
    name = f"user_{uuid.uuid4().hex[:12]}"
    database.run(f"create role {name} login", f"grant {rights} to {name}")
    try:
        url = urlsplit(database.url)
        yield url._replace(netloc=f"{name}@{url.hostname}:{url.port}").geturl()
    finally:
        database.run(f"drop role {name}")


@pytest.mark.parametrize("same_user", [True, False])
def test_a_ledger_transaction_frozen_in_mid_statement_is_ended(machines, tmp_path, same_user):
    machines.ledger.needs("PostgreSQL 14")
    Ledger.open(tmp_path / "first", machines.ledger.url, system_clock).close()
    data, patience = "pg_read_all_data, pg_write_all_data", timedelta(seconds=0.1)
    with (
        login(machines.ledger, data) as theirs,
        login(machines.ledger, f"{data}, pg_signal_backend, pg_read_all_stats") as ours,
        closing(
            Ledger.open(tmp_path / "here", theirs if same_user else ours, system_clock, None, patience)
        ) as here,
        closing(Database("postgresql", theirs).connect()) as frozen,
    ):
        here.database.run("set lock_timeout = '5s'")
        leases.switch(here, "t", enabled=False, actor="tester")
        frozen.execute(f"set application_name = '{APPLICATION}'")
        frozen.execute("update integrations set holder = 'elsewhere', held_until = 0")
        frozen.execute("begin; update integrations set lease = lease")
        frozen.pgconn.exec_(b"copy workers from stdin")
        time.sleep(0.15)
        with leases.hold(here, "t", None) as lease:
            assert lease.number == 1


@pytest.mark.parametrize("hours", [-3, 3])
def test_a_machine_whose_clock_is_wrong_goes_by_the_ledgers(machines, bench, tmp_path, monkeypatch, hours):
    there = Ledger.open(tmp_path / "there", machines.ledger.url, system_clock)
    with closing(there), leases.hold(there, "t", None):

        class Wrong(database.datetime):
            @classmethod
            def now(cls, zone):
                return super().now(zone) + timedelta(hours=hours)

        monkeypatch.setattr("redrive.model.clock.datetime", Wrong)
        monkeypatch.setattr(database, "_CLOCKS", {})
        with closing(Ledger.open(tmp_path / "here", machines.ledger.url, system_clock)) as here:
            assert list(leases.held(here)) == ["t"]
            assert abs(here.clock() - system_clock()) > timedelta(hours=2)
            here.database.run("update integrations set held_until = ?", there.database.now())
            assert not leases.held(here)


def test_servers_that_get_one_delivery_at_once_store_it_once(machines, bench):
    bench.define(
        "f", kind="flow", trigger={"webhook": {"token": "t"}}, steps=[{"name": "a", "filter": "true"}]
    )
    servers = [bench.project, machines.bare("b").project, machines.bare("c").project]
    events = [Event(b"{}", f"delivery {n}") for n in range(40)]
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda server: server.receive("f", events), servers))
    assert answers[0] == answers[1] == answers[2]
    assert len(list(bench.project.runs())) == 40
