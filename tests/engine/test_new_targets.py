"""What was captured for one database or API, or loaded into it, does not count for another."""

import shutil
from dataclasses import replace

import pytest

from tests.flows.building import post, write
from tests.flows.conftest import shop  # noqa: F401
from tests.support.api import Api, Reply
from tests.support.databases import Database, empty_database
from tests.support.doomed import die_at

TABLE = "create table t (id integer, qty integer check (qty > 0))"
FILE = "id,qty\n1,1\n2,0\n"


@pytest.fixture
def live(database, tmp_path):
    """A second database of the same kind."""
    (tmp_path / "live").mkdir()
    with empty_database(database.dialect, tmp_path / "live") as other:
        other.run(TABLE)
        yield other


@pytest.fixture
def other(tmp_path):
    database = Database("sqlite", f"sqlite:///{tmp_path}/other.db")
    database.run(TABLE)
    return database


def ids(database):
    return [id for (id,) in database.run("select id from t order by id")]


def failed_run(bench, database, content=FILE):
    database.run(TABLE)
    bench.imports()
    run = bench.load(content)
    bench.project.edit(run.id, "t:2", {"qty": 2})
    return run.id


def reasons(result):
    return [refusal.reason for refusal in result.refused]


def test_a_replay_into_another_database_is_refused_until_it_is_allowed(bench, db, live):
    run = failed_run(bench, db, FILE + "3,0\n")
    bench.connect(db=live)
    assert reasons(bench.project.scope(run)) == reasons(bench.project.replay(run)) == ["new_target"]
    assert bench.project.replay(run, new_target=True, dry_run=True).counts.succeeded == 1
    assert (reasons(bench.project.replay(run, background=True)), ids(live)) == (["new_target"], [])

    bench.project.replay(run, new_target=True)
    bench.project.edit(run, "t:3", {"qty": 3})
    assert bench.project.replay(run).counts.succeeded == 1
    assert (ids(db), ids(live)) == ([1], [2, 3])

    assert bench.project.run("t").counts.total == 1
    assert (bench.project.run("t").counts.total, ids(live)) == (0, [1, 2, 3])


def test_a_file_is_loaded_once_into_each_target(bench, db, live):
    db.run(TABLE)
    bench.imports()
    bench.write("t.csv", "id,qty\n1,1\n")
    for database in (db, live, db, live):
        bench.connect(db=database)
        assert bench.project.run("t").status == "succeeded"
    assert ids(db) == ids(live) == [1]


def test_a_table_that_one_database_lacks_does_not_make_another_load_again(bench, lite, other):
    bench.imports(target={"create": True})
    bench.write("t.csv", "id,qty\n1,1\n")
    for database in (other, lite, other):
        bench.connect(db=database)
        assert bench.project.run("t").status == "succeeded"
    assert ids(lite) == ids(other) == [1]


def test_the_same_database_at_another_address_is_no_new_target(bench, db, tmp_path):
    run = failed_run(bench, db)
    if db.dialect == "sqlite":
        moved = replace(db, url=f"sqlite:///{tmp_path}/moved.db")
        shutil.move(tmp_path / "target.db", tmp_path / "moved.db")
    else:
        moved = replace(db, url=db.url.replace("127.0.0.1", "localhost"))
    bench.connect(db=moved)
    assert bench.project.replay(run).counts.succeeded == 1
    assert (bench.project.run("t").counts.total, ids(moved)) == (0, [1, 2])


def test_a_cursor_follows_its_database_to_another_address(bench, lite, other, tmp_path):
    other.run("insert into t values (1, 1)")
    bench.connect(src=other)
    task = {"source": {"connection": "src", "table": "t", "cursor": "id"}}
    bench.define(
        "t", kind="import", tasks=[task | {"target": {"connection": "db", "table": "t", "create": True}}]
    )
    bench.project.run("t")
    shutil.move(tmp_path / "target.db", tmp_path / "moved.db")
    bench.connect(db=f"sqlite:///{tmp_path}/moved.db")
    run = bench.project.run("t")
    assert (run.status, run.counts.total) == ("succeeded", 0)


@pytest.mark.parametrize("creates", [False, True])
def test_a_cursor_goes_on_where_it_was_when_its_target_comes_back(bench, lite, other, tmp_path, creates):
    source = Database("sqlite", f"sqlite:///{tmp_path}/source.db")
    source.run(TABLE)
    if not creates:
        lite.run(TABLE)
    bench.connect(src=source)
    task = {"source": {"connection": "src", "table": "t", "cursor": "id"}}
    target = {"connection": "db", "table": "t", "create": creates}
    bench.define("t", kind="import", tasks=[task | {"target": target}])
    rows = 0
    for database, total in ((other, 1), (lite, 2), (lite, 3), (other, 9), (lite, 10), (other, 10)):
        source.run(*(f"insert into t values ({id}, 1)" for id in range(rows, total)))
        rows = total
        bench.connect(db=database)
        assert (bench.project.run("t").status, ids(database)) == ("succeeded", list(range(total)))


def test_another_database_at_the_same_address_is_a_new_target(bench, lite, other, tmp_path):
    bench.connect(db=other)
    bench.imports()
    bench.load("id,qty\n9,9\n")
    bench.connect(db=lite)
    run = failed_run(bench, lite)
    shutil.move(tmp_path / "other.db", tmp_path / "target.db")
    (replay,) = bench.project.replay(run).runs
    assert (replay.status, "--new-target" in replay.error, ids(lite)) == ("failed", True, [9])
    assert reasons(bench.project.scope(run)) == ["new_target"]


def test_a_database_that_has_lost_its_receipts_is_known_by_its_address(bench, lite):
    run = failed_run(bench, lite)
    lite.run("drop table _redrive_receipts")
    assert bench.project.replay(run).counts.succeeded == 1
    assert (bench.project.run("t").counts.total, ids(lite)) == (0, [1, 2])


def test_a_write_to_another_database_supersedes_nothing(bench, db, live):
    db.run(TABLE, "insert into t values (2, 9)")
    bench.imports(operation="upsert", key="id")
    run = bench.load(FILE).id
    bench.connect(db=live)
    bench.load("id,qty\n2,5\n")
    assert bench.standing(run) == {"succeeded": 1, "failed": 1}
    bench.connect(db=db)
    bench.project.edit(run, "t:2", {"qty": 2})
    bench.project.replay(run)
    assert db.run("select qty from t where id = 2") == [(2,)]


@pytest.mark.parametrize("operation", ["upsert", "delete"])
def test_another_tasks_write_to_another_database_supersedes_nothing(bench, lite, other, operation):
    lite.run(TABLE, "insert into t values (2, 9)")
    common = {"target": {"connection": "db", "table": "t"}, "key": ["id"]}
    tasks = [
        common | {"name": name, "source": {"file": f"{name}.csv"}, "operation": how}
        for name, how in (("a", "upsert"), ("b", operation))
    ]
    bench.define("t", kind="import", tasks=tasks)
    runs = []
    for database, a, b in ((lite, "2,0", "7,7"), (other, "8,8", "2,5")):
        bench.connect(db=database)
        bench.write("a.csv", f"id,qty\n{a}\n")
        bench.write("b.csv", f"id,qty\n{b}\n")
        runs.append(bench.project.run("t").id)
    bench.connect(db=lite)
    bench.project.edit(runs[0], "a:1", {"qty": 2})
    bench.project.replay(runs[0])
    assert lite.run("select qty from t where id = 2") == [(2,)]


def test_a_batch_that_was_cut_off_is_settled_after_a_failover(bench, postgresql):
    postgresql.run(TABLE)
    bench.connect(db=postgresql)
    bench.imports()
    bench.write("t.csv", "id,qty\n1,1\n")
    die_at(bench, "after connectors.sql.target:SqlTarget.write")
    bench.connect(db=postgresql.url.replace("127.0.0.1", "localhost"))
    assert (bench.project.replay(1).refused, bench.standing(1), ids(postgresql)) == (
        [],
        {"succeeded": 1},
        [1],
    )


def test_a_replication_goes_on_from_its_cursor_at_another_address(bench, lite, other, tmp_path):
    other.run("create table u (id integer primary key)", "insert into u values (1)")
    bench.connect(src=other)
    places = {"source": {"connection": "src"}, "target": {"connection": "db"}}
    bench.define("copy", kind="replication", objects=[{"table": "u", "cursor": "id"}], **places)
    bench.project.run("copy")
    shutil.move(tmp_path / "target.db", tmp_path / "moved.db")
    bench.connect(db=f"sqlite:///{tmp_path}/moved.db")
    run = bench.project.run("copy")
    assert (run.status, run.counts.total) == ("succeeded", 0)


def test_a_queued_replay_does_not_follow_a_later_switch(bench, lite, other):
    run = failed_run(bench, lite)
    bench.project.replay(run, background=True)
    bench.connect(db=other)
    bench.project.tick()
    assert (ids(other), bench.standing(run)) == ([], {"succeeded": 1, "failed": 1})


def test_autoreplay_stops_at_a_new_target_and_sends_a_notice(bench, api, shop):  # noqa: F811
    with Api() as real, Api() as chat:
        chat.misbehave(Reply(body={}))
        shop.steps(post("things"), autoreplay=True, notify=chat.url.replace("http", "json"))
        api.misbehave(Reply(503))
        run = shop.send({"id": 1}).id
        assert (bench.standing(run), chat.calls) == ({"scheduled": 1}, [])
        bench.connect(crm=real)
        for _ in range(2):
            bench.clock.advance(hours=1)
            bench.project.tick()
        assert (real.calls, bench.standing(run)) == ([], {"failed": 1})
        assert ["--new-target" in call.json["message"] for call in chat.calls] == [True]
        assert bench.project.replay(run, new_target=True).counts.succeeded == 1


def test_an_api_below_another_path_is_a_new_target(bench, api, shop):  # noqa: F811
    bench.connect(crm=f"{api.url}/sandbox")
    shop.steps(post("things"))
    api.misbehave(Reply(400), times=1)
    run = shop.send({"id": 1}).id
    bench.connect(crm=f"{api.url}/live")
    assert reasons(bench.project.replay(run)) == ["new_target"]


def test_an_event_whose_database_was_down_is_not_sent_to_another(bench, lite, other, shop, tmp_path):  # noqa: F811
    lite.run(TABLE)
    shop.steps(write("save", "t", {"id": "event.id"}))
    shop.send({"id": 0})
    (tmp_path / "target.db").unlink()
    run = shop.send({"id": 1}).id
    bench.connect(db=other)
    assert (reasons(bench.project.replay(run)), ids(other)) == (["new_target"], [])


@pytest.mark.parametrize("table", ["t", "u"], ids=["no column", "no table"])
def test_an_event_that_its_database_had_no_place_for_is_not_sent_to_another(bench, db, live, shop, table):  # noqa: F811
    db.run(f"create table {table} (id integer)")
    shop.steps(write("save", "t", {"id": "event.id", "qty": "event.qty"}))
    run = bench.project.run("shop", event={"id": 1, "qty": 1}, background=True).id
    bench.project.tick()
    bench.connect(db=live)
    assert (reasons(bench.project.replay(run)), ids(live)) == (["new_target"], [])


def test_an_event_goes_to_its_database_once_a_slip_in_the_address_is_put_right(bench, other, shop, tmp_path):  # noqa: F811
    bench.connect(db=f"sqlite:///{tmp_path}/ohter.db")
    shop.steps(write("save", "t", {"id": "event.id"}))
    run = shop.send({"id": 1}).id
    bench.connect(db=other)
    assert (reasons(bench.project.replay(run)), ids(other)) == ([], [1])


def test_a_step_that_is_added_is_no_new_target(bench, lite, shop):  # noqa: F811
    lite.run(TABLE)
    save = write("save", "t", {"qty": "event.qty"})
    shop.steps(save)
    run = shop.send({"qty": 0}).id
    shop.steps(write("save", "t", {"qty": 1}), post("things"))
    assert bench.project.replay(run).counts.succeeded == 1


def test_children_get_the_ids_that_their_parents_have_in_the_new_target(bench, lite, other):
    for database in (lite, other):
        database.run(
            "create table p (id integer primary key, code text unique)",
            "create table c (parent integer, qty integer check (qty > 0))",
        )
    other.run("insert into p values (7, 'a')")
    bench.write("p.csv", "code\na\n")
    bench.write("c.csv", "code,qty\na,0\n")
    tasks = [{"source": {"file": f"{n}.csv"}, "target": {"connection": "db", "table": n}} for n in "pc"]
    tasks[1]["mapping"] = {"parent": {"relation": {"task": "p", "match": {"code": "code"}}}}
    bench.define("t", kind="import", tasks=tasks)
    run = bench.project.run("t").id
    bench.project.edit(run, "c:1", {"qty": 1})
    bench.connect(db=other)
    bench.project.replay(run, new_target=True)
    assert other.run("select parent from c") == [(7,)]


@pytest.mark.parametrize("how", [{"cursor": "id"}, {"key": "id"}, None])
def test_a_poll_gives_a_new_target_everything_once(bench, lite, other, shop, tmp_path, how):  # noqa: F811
    source = Database("sqlite", f"sqlite:///{tmp_path}/source.db")
    source.run(TABLE, "insert into t values (1, 1)")
    lite.run(TABLE)
    bench.connect(src=source)
    bench.write("in.csv", "id\n1\n")
    poll = {"connection": "src", "table": "t"} | how if how else {"file": "in.csv"}
    shop.steps(write("save", "t", {"id": "event.id"}), trigger={"poll": poll})
    for database in (lite, other, other, lite, other):
        bench.connect(db=database)
        bench.project.run("shop")
    assert ids(lite) == ids(other) == [1]
