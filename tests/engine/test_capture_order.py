"""A record's age is the order of its capture, though a queued run has its id before it reads."""

from contextlib import closing

import pytest

from redrive.ledger import schema
from redrive.ledger.database import Database
from tests.support.databases import empty_database
from tests.support.projects import tally

TABLE = "create table t (id integer primary key, price integer check (price <> 13))"
FIXED = {"id": "ltrim(id, '#')", "price": "ltrim(price, '$')"}


def overtaken(bench, by_hand, then_queued):
    """Queues a run, loads one file by hand, and lets the queued run find another. Returns both runs."""
    queued = bench.project.run("t", background=True)
    manual = bench.load(by_hand)
    bench.write("t.csv", then_queued)
    bench.project.tick()
    assert queued.id < manual.id
    return manual.id, queued.id


@pytest.mark.usefixtures("any_ledger")
def test_a_queued_run_is_newer_than_one_that_read_before_it(bench, lite):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    bench.load("id,price\n9,13\n")

    _, newer = overtaken(bench, "id,price\n4,1\n", "id,price\n4,2\n")

    assert (lite.run("select * from t"), bench.statuses(newer)) == ([(4, 2)], ["succeeded"])


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_replay_does_not_overwrite_a_queued_run_that_read_later(bench, lite, dry_run):
    lite.run(TABLE)
    bench.imports(operation="upsert")
    older, _ = overtaken(bench, "id,price\n#4,1\n", "id,price\n4,2\n")
    bench.imports(operation="upsert", mapping=FIXED)

    assert tally(bench.project.replay(older, dry_run=dry_run).counts) == {"superseded": 1}
    assert lite.run("select * from t") == [(4, 2)]


@pytest.mark.parametrize("background", [False, True])
def test_a_bulk_replay_goes_in_the_order_of_capture(bench, lite, background):
    lite.run("create table t (id integer primary key, price integer)")
    bench.imports()
    overtaken(bench, "price\n$1\n", "price\n$2\n")
    bench.imports(mapping={"price": FIXED["price"]})

    bench.project.replay(integration="t", background=background)
    bench.project.tick()

    assert lite.run("select price from t order by id") == [(1,), (2,)]


def test_runs_that_share_a_plan_are_replayed_in_the_order_of_capture(bench, lite):
    lite.run("create table source (id integer primary key, price text)", TABLE)
    task = {"source": {"connection": "db", "table": "source"}, "target": {"connection": "db", "table": "t"}}
    bench.define("t", kind="import", tasks=[task | {"operation": "upsert"}])
    lite.run("insert into source values (4, '$1'), (5, 'x')")
    queued, manual = bench.project.run("t", background=True), bench.project.run("t")
    lite.run("update source set price = '$2' where id = 4")
    bench.project.tick()
    bench.define("t", kind="import", tasks=[task | {"operation": "upsert", "mapping": FIXED}])

    bench.project.replay(integration="t")

    assert lite.run("select * from t") == [(4, 2)]
    assert bench.statuses(queued.id) == bench.statuses(manual.id) == ["succeeded", "failed"]


def test_an_unsaved_run_is_not_read_again_over_a_queued_run_that_read_later(bench, lite):
    lite.run(TABLE)
    task = {"operation": "upsert", "source": {"file": "t*.csv"}, "options": {"replays": {"enabled": False}}}
    bench.imports(**task)
    bench.project.run("t", background=True)
    bench.load("id,price\n3,1\n#4,1\n")
    bench.write("t2.csv", "id,price\n4,2\n")
    bench.project.tick()
    bench.imports(**task, mapping=FIXED)

    bench.project.run("t")

    assert lite.run("select * from t") == [(3, 1), (4, 2)]


def test_an_order_of_day_and_month_comes_from_the_run_that_read_before(bench, lite):
    lite.run("create table t (id integer primary key, day date)")
    bench.imports(operation="upsert")

    overtaken(bench, "id,day\n1,25/12/2031\n", "id,day\n2,01/02/2031\n")

    assert lite.run("select day from t order by id") == [("2031-12-25",), ("2031-02-01",)]


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
def test_runs_of_the_first_format_are_put_in_the_order_of_their_capture(tmp_path, monkeypatch, dialect):
    """Run 2 was queued and read after run 3. Run 4 found nothing, and the last two are events."""
    groups = [(1, "t"), (3, "t"), (2, "t"), (3, "t"), (6, "events"), (5, "events")]
    with empty_database(dialect, tmp_path) as server:
        address = server.url if dialect == "postgresql" else tmp_path / "ledger.db"
        with closing(Database(address)) as ledger:
            with monkeypatch.context() as patched:
                patched.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:1])
                schema.migrate(ledger)
            run = {
                "kind": "original",
                "status": "partial",
                "started_at": 0,
                "started_by": "",
                "state": "resolved",
            }
            ledger.insert("runs", *(run | {"integration": name} for name in "ttttff"))
            event = {"object": "events", "position": 0, "source_kind": "webhook", "fields": "[]"}
            ledger.insert("objects", event | {"origin": 5}, event | {"origin": 6})
            group = {"of_integration": "", "piece": 1, "made_at": 0, "status": "failed", "live_count": 0}
            for origin, object in groups:
                ledger.insert(
                    "outcomes", group | {"origin": origin, "object": object, "live": b"", "numbers": b""}
                )

            schema.migrate(ledger)

            ordered = ledger.tuples("select id from runs order by integration desc, capture, id")
    assert [id for (id,) in ordered] == [1, 3, 2, 4, 5, 6]
