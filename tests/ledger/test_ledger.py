"""The same promises on SQLite and on PostgreSQL."""

from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import timedelta
from itertools import count

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyroaring import BitMap

from redrive import IntegrationError
from redrive.ledger import changes, erasure, groups, leases, outbox, queue, runs, schedules, schema, workers
from redrive.ledger.changes import Change
from redrive.ledger.ledger import Ledger
from redrive.ledger.pieces import Recorder
from redrive.ledger.snapshots import Snapshot
from redrive.model.clock import system_clock
from redrive.model.refs import Part
from redrive.model.source import Piece
from redrive.model.statuses import Status
from redrive.model.types import Field
from tests.support.databases import empty_database


@pytest.fixture(params=["sqlite", "postgresql"])
def open_ledger(request, tmp_path):
    with empty_database(request.param, tmp_path) as database:
        url = database.url if request.param == "postgresql" else None
        yield lambda folder="state": closing(Ledger.open(tmp_path / folder, url, system_clock))


@pytest.fixture
def ledger(open_ledger):
    with open_ledger() as ledger:
        yield ledger


def captured(lease, *pieces):
    """A run with one object, of these pieces, each given as columns."""
    run = runs.start(lease, "tester")
    with Recorder(lease, run) as recorder:
        recorder.open("t", "file")
        for columns in pieces:
            recorder.add("t", Piece(tuple(map(Field, columns)), pa.table(columns)))
    recorder.flush()
    recorder.commit(system_clock() + timedelta(days=1), saved=True)
    return Snapshot.of_run(lease.ledger, run)["t"]


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sets(st.integers(1, 12)), st.sampled_from(Status)), max_size=8))
def test_each_record_has_one_status_and_the_counts_agree(ledger, moves):
    with leases.hold(ledger, "t", None) as lease:
        snapshot = captured(lease, *[{"a": ["x"] * 4}] * 3)
        expected = dict.fromkeys(range(1, 13), Status.PENDING)
        for numbers, status in moves:
            parts = [Part(piece, own & BitMap(numbers)) for piece, own in snapshot.parts()]
            changes.record(lease, [Change.to(status, part) for part in parts], {})
            expected |= dict.fromkeys(numbers, status)

    found = [
        (number, group.status) for group in groups.live(ledger, snapshot.run, Status) for number in group.live
    ]
    assert sorted(found) == sorted(expected.items())
    counts = runs.get(ledger, snapshot.run).snapshot_counts["t"]
    assert all(counts.get(status, 0) == list(expected.values()).count(status) for status in Status)


@pytest.mark.parametrize("count", [2, 20_000], ids=["in the ledger", "in a file"])
def test_pieces_come_back_as_captured_with_null_for_fields_they_lack(ledger, count):
    with leases.hold(ledger, "t", None) as lease:
        snapshot = captured(lease, {"a.b": ["é\0"] * count}, {"line": [""] * count})
    rows = [snapshot.read(part).values.slice(count - 1).to_pylist() for part in snapshot.parts()]
    assert rows == [[{"a.b": "é\0", "line": None, "_file": None}], [{"a.b": None, "line": "", "_file": None}]]


def test_a_damaged_piece_is_noticed(ledger):
    with leases.hold(ledger, "t", None) as lease:
        snapshot = captured(lease, {"a": [str(n * 7919) for n in range(20_000)]})
    (file,) = ledger.folder.rglob("*.arrows")
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    with pytest.raises(IntegrationError, match="damaged"):
        snapshot.read(snapshot.parts()[0])


def test_a_lease_has_one_holder(ledger, open_ledger):
    with open_ledger() as other:
        with leases.hold(ledger, "t", None), leases.hold(other, "u", None) as unrelated:
            assert unrelated.number == 1
            with pytest.raises(leases.BusyError), leases.hold(other, "t", None):
                pass
        with leases.hold(other, "t", None) as lease:
            assert lease.number == 2


def test_a_busy_worker_stands_back_for_a_waiting_command(ledger, open_ledger):
    with open_ledger() as worker, ExitStack() as turn:
        turn.enter_context(leases.hold(worker, "t", None))
        waits = count()

        def end_the_turn_and_claim_again():
            if next(waits):
                turn.close()
                with pytest.raises(leases.BusyError), leases.hold(worker, "t", None):
                    pass

        with leases.hold(ledger, "t", end_the_turn_and_claim_again) as lease:
            assert lease.number == 2
        ledger.database.run("insert into waiters values ('killed', 't', ?)", ledger.database.now())
        with leases.hold(worker, "t", None) as lease:
            assert lease.number == 3


def test_a_holder_on_another_machine_is_given_up_for_dead_and_then_fenced_off(postgresql, tmp_path):
    here, there = (Ledger.open(tmp_path / name, postgresql.url, system_clock) for name in ("here", "there"))
    with closing(here), closing(there), leases.hold(there, "t", None) as frozen:
        with pytest.raises(leases.BusyError), leases.hold(here, "t", None):
            pass
        here.database.run("update integrations set held_until = ?", here.database.now())
        with leases.hold(here, "t", None), pytest.raises(IntegrationError, match="taken over"):
            runs.start(frozen, "tester")


def test_a_holder_that_stops_renewing_loses_its_lease_on_its_own_machine_too(ledger, open_ledger):
    with open_ledger() as other, leases.hold(other, "t", None) as frozen:
        assert list(leases.held(ledger)) == ["t"]
        ledger.database.run("update integrations set held_until = 0")
        with leases.hold(ledger, "t", None), pytest.raises(IntegrationError, match="taken over"):
            frozen.confirm()


def test_erasing_runs_takes_their_files_and_leaves_the_others(ledger, monkeypatch):
    monkeypatch.setattr(erasure, "_RUNS_AT_ONCE", 2)
    with leases.hold(ledger, "t", None) as lease:
        kept, *others = (captured(lease, {"a": ["long text"] * 5_000}).run for _ in range(4))
        erasure.erase(lease, *others)
    assert [name.partition("/")[0] for name in ledger.store.names()] == [str(kept)]
    assert [run.id for run in runs.where(ledger, "state = 'expired' and erased = 1 order by id")] == others


def test_of_two_that_read_a_timer_or_a_destination_only_one_gets_it(ledger):
    now = ledger.clock()
    timer = schedules.Timer("t", "rule", now)
    assert [schedules.swap(ledger, None, timer) for _ in range(2)] == [True, False]
    later = replace(timer, due_at=now + timedelta(hours=1))
    assert [schedules.swap(ledger, timer, later) for _ in range(2)] == [True, False]
    to = outbox.destination(ledger, "t", "mail")
    assert [outbox.claim(ledger, to, later.due_at) for _ in range(2)] == [True, False]


def test_a_queued_run_is_due_unless_its_integration_is_off(ledger):
    now = ledger.clock()
    for name, hours in (("due", -1), ("off", -1), ("later", 1)):
        due_at = now + timedelta(hours=hours)
        runs.start(leases.Lease.for_new_runs(ledger, name), "tester", status="queued", due_at=due_at)
    leases.switch(ledger, "off", enabled=False, actor="tester")
    assert queue.due_integrations(ledger) == {"due": now - timedelta(hours=1)}


def test_a_worker_is_listed_with_its_work_for_as_long_as_it_reports(ledger):
    workers.report(ledger, 4, {"u": "No file."})
    with leases.hold(ledger, "t", None):
        (listed,) = workers.alive(ledger)
    assert (listed.jobs, listed.working_on, listed.lacks) == (4, ["t"], {"u": "No file."})
    ledger.database.run("update workers set alive_until = ?", ledger.clock())
    assert workers.alive(ledger) == []
    workers.report(ledger, 4, {})
    assert [each.started_at for each in workers.alive(ledger)] == [listed.started_at]


def test_a_later_migration_is_applied_once_and_a_newer_format_is_refused(
    ledger, open_ledger, tmp_path, monkeypatch
):
    later = tmp_path / "later.sql"
    later.write_text("create table later (id {serial}); -- A comment; with a semicolon.")
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, later])
        for _ in range(2):
            with open_ledger() as migrated:
                assert (migrated.id, migrated.database.rows("select * from later")) == (ledger.id, [])

    with pytest.raises(IntegrationError, match="Upgrade Redrive"):
        open_ledger()
