"""After a restore from an older backup, nothing is written twice and no old record overwrites a newer one."""

import json
from unittest.mock import patch

import pytest

from redrive.connectors.sql.target import SqlTarget
from redrive.model.backups import Hold
from redrive.model.errors import IntegrationError
from redrive.model.events import Event
from tests.support.api import Reply
from tests.support.doomed import die_at
from tests.support.projects import batches_of, lines, tally
from tests.support.syncing import synced

THIRTY = lines("id,n", (f"{i},{i}" for i in range(1, 31)))


def kinds(bench, run):
    return [record.error.kind for record in bench.project.records(run)]


@pytest.fixture
def hook(bench, api):
    bench.connect(crm=api)
    steps = [
        {"name": "wanted", "filter": "event.n > 0"},
        {"name": "wait", "when": "event.n = 3", "delay": "30d"},
        {
            "name": "post",
            "http": {"connection": "crm", "method": "POST", "path": "/t", "json": {"n": "event.n"}},
        },
    ]
    bench.define("t", kind="flow", trigger={"webhook": {"token": "x" * 20}}, steps=steps, autoreplay=True)
    return lambda n: bench.project.receive("t", [Event(json.dumps({"n": n}).encode())])[0]


def test_a_replay_does_not_repeat_a_replay_that_the_backup_lacks(bench, db, vault):
    db.run("create table t (id integer, n integer)")
    bench.imports()
    bench.load("id,n\n1,1\n2,$2\n")
    bench.imports(mapping={"n": "replace(n, '$', '')"})
    vault.save()
    assert vault.recover().held == []
    assert bench.project.replay(1).counts.succeeded == 1
    assert vault.recover().held == [Hold("t", 1, ["t"], None)]
    assert [each.reason for each in bench.project.replay(1).refused] == ["in_doubt"]
    assert '"$2"' in bench.errors(1)[2]
    assert db.run("select id from t order by id") == [(1,), (2,)]
    assert len(db.run("select id from _redrive_receipts where id <> 'database'")) == 1


def test_an_old_record_does_not_overwrite_what_a_lost_run_wrote(bench, lite, vault):
    for table in "tu":
        lite.run(f"create table {table} (id integer primary key, n integer)")
        bench.imports(table, operation="upsert")
        bench.load("id,n\n1,old\n", table)
    vault.save()
    bench.load("id,n\n1,2\n")
    assert vault.recover(nothing_since=True).held == [Hold("t", 1, [], None)]
    bench.project.edit(1, "t:1", {"n": "1"})
    assert bench.project.replay(1).counts.total == 0
    assert (lite.run("select n from t"), kinds(bench, 2)) == ([(2,)], ["data"])
    assert bench.project.run("t").counts.succeeded == 1
    assert bench.project.replay(1, in_doubt=True).counts.superseded == 1


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_run_that_was_under_way_is_not_taken_up_again(bench, any_ledger, lite, vault, moment):
    lite.run("create table t (id integer, n integer)")
    bench.imports()
    bench.write("t.csv", THIRTY)
    write, calls = SqlTarget.write, []

    def write_and_save(target, batch):
        calls.append(batch)
        outcomes = write(target, batch) if moment == "after" else None
        if len(calls) == 2:
            vault.save()
        return outcomes or write(target, batch)

    bench.project.run("t", background=True)
    with batches_of(10), patch.object(SqlTarget, "write", write_and_save):
        bench.project.tick()
    assert vault.restore().held == [Hold("t", 20, ["t"], None)]
    bench.project.tick()
    bench.project.replay(1)
    assert (bench.project.show(1).status, bench.standing(1)) == ("partial", {"succeeded": 10, "failed": 20})
    assert lite.run("select count(*) from t") == [(30,)]


def test_a_write_of_the_replaced_ledger_is_found_or_can_never_land(bench, lite, vault):
    lite.run("create table t (id integer, n integer)")
    bench.imports()
    bench.write("t.csv", THIRTY)
    vault.save()
    die_at(bench, "before connectors.sql.target:SqlTarget.write")
    assert vault.restore().held == []
    assert lite.run("select outcomes from _redrive_receipts where id <> 'database'") == [("void",)]
    die_at(bench, "after connectors.sql.target:SqlTarget.write")
    assert vault.recover().held == [Hold("t", 0, ["t"], None)]


def test_files_that_a_lost_run_may_have_loaded_are_held_once(bench, lite, vault):
    lite.run("create table t (id integer)")
    bench.imports(source={"file": "in/*.csv"})

    def load(number):
        bench.write(f"in/{number}.csv", f"id\n{number}\n")
        return bench.project.run("t")

    load(1)
    vault.save()
    load(2)
    assert vault.recover().next_run > 1_000
    held = load(3)
    assert (held.status, kinds(bench, held.id)) == ("partial", ["in_doubt"] * 2)
    assert tally(load(4).counts) == {"succeeded": 1}
    bench.project.replay(held.id, records=["t:2"], in_doubt=True)
    assert lite.run("select id from t order by id") == [(1,), (2,), (3,), (4,)]


def test_an_integration_that_the_backup_lacks_is_new_unless_its_target_knows_it(bench, lite, vault):
    for table in "tu":
        lite.run(f"create table {table} (id integer, n integer)")
    vault.save()
    bench.imports()
    bench.load(THIRTY)
    (bench.root / "integrations/t.yaml").unlink()
    vault.recover()
    for table in "tu":  # As a checkout that is updated after the restore gets them.
        bench.imports(table)
    assert set(kinds(bench, bench.load(THIRTY).id)) == {"in_doubt"}
    assert bench.load(THIRTY, "u").counts.succeeded == 30
    assert lite.run("select count(*) from t") == [(30,)]


def test_nothing_is_delivered_until_the_targets_can_be_asked(bench, lite, vault):
    lite.run("create table t (id integer, n integer)")
    bench.connect(db="${TARGET}")
    bench.write(".env", f"TARGET={lite.url}\n")
    bench.imports()
    bench.load("id,n\n1,x\n")
    bench.project.edit(1, "t:1", {"n": "1"})
    vault.save()
    bench.project.replay(1)
    bench.write(".env", "")
    (hold,) = vault.recover().held
    assert (hold.records, "TARGET" in hold.unanswered) == (0, True)
    bench.write(".env", f"TARGET={lite.url}\n")
    with patch.object(SqlTarget, "latest_turn", side_effect=IntegrationError("It is down.")):
        assert "It is down." in bench.project.replay(1).runs[0].error
    bench.project.replay(1, background=True)
    bench.project.tick()
    assert (kinds(bench, 1), lite.run("select id from t")) == (["in_doubt"], [(1,)])


def test_no_queued_scheduled_delayed_or_filtered_event_is_sent_again(bench, api, hook, vault):
    api.misbehave(Reply(503), times=2)
    scheduled, delayed, filtered = hook(2), hook(3), hook(0)
    bench.project.tick()
    bench.project.replay(filtered, status="filtered", in_doubt=True, background=True)
    queued = hook(1)
    vault.save()
    bench.clock.advance(days=31)
    bench.project.tick()
    sent = len(api.writes())
    assert vault.restore().held == [Hold("t", 3, [], None)]
    bench.project.tick()
    assert {each.reason for each in bench.project.replay(status="failed,filtered").refused} == {"in_doubt"}
    assert [bench.standing(run) for run in (scheduled, delayed, queued)] == [{"failed": 1}] * 3
    assert bench.standing(filtered) == {"filtered": 1}
    assert (len(api.writes()), len(api.records("t"))) == (sent, 3)
    assert not list(bench.project.runs(status="queued,running"))


@pytest.mark.parametrize(("lost", "vouched", "sent"), [(False, False, 1), (True, True, 1), (True, False, 0)])
def test_an_event_for_an_api_goes_on_only_if_nothing_ran_since(bench, api, hook, vault, lost, vouched, sent):
    hook(1)
    vault.save()
    (vault.recover if lost else vault.restore)(nothing_since=vouched)
    bench.project.tick()
    assert len(api.writes()) == sent


def test_an_old_event_keeps_its_idempotency_key_and_a_new_one_never_has_a_lost_ones(bench, api, hook, vault):
    hook(1)
    vault.save()
    for _ in range(2):
        assert hook(1) == 2
        bench.project.tick()
        vault.recover(nothing_since=True)
    keys = [call.headers["Idempotency-Key"] for call in api.writes()]
    assert sorted(map(keys.count, set(keys))) == [1, 1, 2]


def test_a_tick_that_may_have_fired_is_held_and_the_next_is_not(bench, api, vault):
    bench.connect(crm=api)
    steps = [
        {"name": "post", "http": {"connection": "crm", "method": "POST", "path": "/t", "json": {"n": "1"}}}
    ]
    bench.define("t", kind="flow", trigger={"schedule": {"every": "1h"}}, steps=steps)
    bench.project.tick()
    vault.save()
    for restore in (lambda: None, lambda: None, vault.restore):
        restore()
        bench.clock.advance(minutes=40)
        bench.project.tick()
    assert len(api.writes()) == 2
    bench.clock.advance(hours=1)
    bench.project.tick()
    assert len(api.writes()) == 3


def test_a_sync_does_not_undo_an_edit_by_pairings_that_are_out_of_date(bench, vault, tmp_path):
    with synced(bench, tmp_path) as sync:
        sync.start_with("a", "b")
        vault.save()
        sync.source.edit("a", name="Changed")
        sync.source.add("c", "C", "1")
        sync.run()
        sync.target.edit("a", name="A")
        edited = sync.target.rows()
        vault.recover()
        assert set(sync.run()) == {"failed"}
        assert (sync.run(), sync.target.rows()) == ({}, edited)
        sync.source.edit("a", name="A")
        sync.run()
        bench.project.replay(integration="t", in_doubt=True)
        assert sync.agreed() == edited


def test_a_replication_comes_back_to_a_value_that_a_lost_run_replaced(bench, lite, postgresql, vault):
    lite.run("create table t (id integer primary key, n integer)", "insert into t values (1, 1)")
    bench.connect(copy=postgresql)
    bench.define("t", kind="replication", source={"connection": "db"}, target={"connection": "copy"})
    bench.project.run("t")
    vault.save()
    lite.run("update t set n = 2")
    bench.project.run("t")
    lite.run("update t set n = 1")
    assert vault.recover().held == []
    bench.project.run("t")
    assert postgresql.run("select n from t") == [(1,)]
