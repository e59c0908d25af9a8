"""Projects as earlier versions left them. Every later version must pass these tests on all of them."""

import zipfile
from datetime import timedelta

import pytest

from redrive import Project
from tests.stored.make import MADE_AT, PROJECTS
from tests.support.databases import Database
from tests.support.projects import FakeClock, tally

ARCHIVES = sorted(PROJECTS.glob("*.zip"))
ORDERS, NEWER_ORDERS, STOCK, SIGNUP, SUPPLIERS = range(1, 6)


@pytest.fixture
def clock():
    return FakeClock(MADE_AT + timedelta(minutes=1))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.stem)
def project(request, tmp_path, clock, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "any-other-token-will-do")
    with zipfile.ZipFile(request.param) as archive:
        archive.extractall(tmp_path)
    with Project.open(tmp_path, clock=clock, user="tester") as project:
        yield project


@pytest.fixture
def shop(tmp_path):
    return Database("sqlite", f"sqlite:///{tmp_path}/shop.db")


def test_the_first_format_is_still_there():
    assert ARCHIVES[0].name == "format-0001.zip"


def test_its_runs_replay_wherever_their_database_is_now(project, tmp_path):
    (tmp_path / "shop.db").rename(tmp_path / "moved.db")
    settings = tmp_path / "redrive.yaml"
    settings.write_text(settings.read_text().replace("shop.db", "moved.db"))
    replay = project.replay(ORDERS)
    assert (replay.refused, replay.counts.succeeded) == ([], 1)


def test_its_history_reads_whole(project):
    assert [(run.id, run.integration, run.status, tally(run.snapshot.counts)) for run in project.runs()] == [
        (SUPPLIERS, "suppliers", "succeeded", {"succeeded": 2}),
        (SIGNUP, "signups", "partial", {"failed": 1}),
        (STOCK, "stock", "partial", {"succeeded": 1, "scheduled": 1}),
        (NEWER_ORDERS, "orders", "succeeded", {"succeeded": 1}),
        (ORDERS, "orders", "partial", {"succeeded": 397, "failed": 3}),
    ]
    records = {(each.run, each.number): each for each in project.records(status="all")}
    assert len(records) == 406
    assert all(record.values for record in records.values())
    assert records[ORDERS, 1].values == {"id": "1", "amount": "$10", "note": "café"}
    assert records[ORDERS, 1].error.message.startswith('amount "$10" is not a number.')
    assert records[ORDERS, 2].values["amount"] == "20"
    assert records[STOCK, 2].next_attempt_at == MADE_AT + timedelta(minutes=5)
    steps = project.steps(SIGNUP, "events:1")
    assert [(step.name, step.status) for step in steps] == [("person", "succeeded"), ("sample", "failed")]
    assert [(user.name, user.role) for user in project.accounts.users()] == [("operator", "operator")]
    assert "edit" in {entry.action for entry in project.accounts.whole_audit(by="operator")}


def test_its_failed_and_edited_records_replay_but_not_over_a_newer_one(project, shop):
    with (project.root / "integrations/orders.yaml").open("a") as definition:
        definition.write("""    mapping: {id: "ltrim(id, '#')", amount: "ltrim(amount, '$')"}\n""")

    assert tally(project.replay(ORDERS).counts) == {"succeeded": 2, "superseded": 1}
    assert shop.run("select * from orders order by id") == [
        (1, 10, "café"),
        (2, 20, None),
        *((id, id, " ".join(["packed"] * 20)) for id in range(3, 400)),
        (400, 2, "new"),
    ]


def test_its_scheduled_record_is_tried_when_it_is_due(project, shop, clock):
    shop.run("insert into products values ('cocoa')")
    assert project.tick().runs == []
    clock.advance(minutes=5)
    assert [(run.kind, run.status) for run in project.tick().runs] == [("autoreplay", "succeeded")]
    assert shop.run("select * from stock") == [("tea", 5), ("cocoa", 7)]


def test_its_event_goes_on_from_the_step_that_failed(project, shop):
    shop.run("insert into products values ('cocoa')")
    assert tally(project.replay(SIGNUP).counts) == {"succeeded": 1}
    assert shop.run("select * from people") == [(41, "first@example.com"), (42, "second@example.com")]
    assert shop.run("select * from samples") == [(42, "cocoa")]


def test_its_replication_goes_on_from_its_cursor(project, shop):
    (cursor,) = project.cursors("suppliers")
    assert str(cursor.last_sync_time).startswith("2001-01-02")
    legacy = Database("sqlite", f"sqlite:///{project.root}/legacy.db")
    legacy.run("insert into suppliers values (3, 'Dale', '2001-01-03 08:00:00')")

    assert tally(project.run("suppliers").counts) == {"succeeded": 1}
    assert shop.run("select name from suppliers order by id") == [("Hill",), ("Vale",), ("Dale",)]


def test_it_remembers_the_file_that_it_has_loaded(project, shop):
    (project.root / "stock.csv").write_text("sku,quantity\ntea,5\ncocoa,7\n")
    assert project.run("stock").counts.total == 0
    assert shop.run("select * from stock") == [("tea", 5)]
