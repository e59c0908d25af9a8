"""An absent JSON key leaves the stored value alone, and null clears it."""

import json
import sys
from unittest.mock import patch

import pytest

from redrive.connectors.sql.target import SqlTarget
from tests.flows.building import write
from tests.flows.conftest import shop  # noqa: F401
from tests.support.api import Reply
from tests.support.projects import batches_of

TABLE = (
    "create table t (id integer primary key, name varchar(9) not null, "
    "city varchar(9) default 'nowhere', qty integer check (qty > 0))"
)
ANN = "insert into t values (1, 'Ann', 'Oslo', 5), (2, 'Bo', 'Rome', 6)"


def load(bench, *records, **task):
    bench.imports(source={"file": "t.jsonl"}, **{"operation": "upsert"} | task)
    bench.write("t.jsonl", "".join(json.dumps(each) + "\n" for each in records))
    return bench.project.run("t")


def rows(database):
    return database.run("select * from t order by id")


@pytest.mark.parametrize("size", [1, 100])
def test_an_upsert_keeps_what_is_absent_and_clears_what_is_null(bench, db, size):
    db.run(TABLE, ANN)
    records = [
        {"id": 1, "qty": 7},
        {"id": 2, "city": None},
        {"id": 3, "name": "Cy"},
        {"id": 4, "name": "Di", "city": None},
        {"id": 3, "qty": 1},
        {"id": 5, "qty": 1},
        {"id": 1, "name": None},
        {"name": "Ed"},
    ]
    with batches_of(size):
        run = load(bench, *records)
    assert list(bench.errors(run.id)) == [6, 7, 8]
    assert rows(db) == [
        (1, "Ann", "Oslo", 7),
        (2, "Bo", None, 6),
        (3, "Cy", "nowhere", 1),
        (4, "Di", None, None),
    ]


def test_a_dry_run_shows_only_what_would_be_written(bench, lite):
    lite.run(TABLE, ANN)
    load(bench, {"id": 1, "qty": 7}, {"id": 2, "city": None})
    samples = bench.project.run("t", dry_run=True).preview.samples
    assert [each.mapped for each in samples] == [{"id": "1", "qty": "7"}, {"id": "2", "city": None}]


def test_an_insert_gives_an_absent_column_its_default(bench, db):
    db.run(TABLE)
    records = [{"id": 1, "name": "Ann"}, {"id": 2, "name": "Bo", "city": None}, {"id": 3, "city": "Rome"}]
    run = load(bench, *records, operation="insert")
    assert bench.errors(run.id) == {3: "name is empty, but it is required."}
    assert rows(db) == [(1, "Ann", "nowhere", None), (2, "Bo", None, None)]


@pytest.mark.parametrize(
    ("rule", "record", "city"),
    [
        ("home.town", {}, "Oslo"),
        ("home.town", {"home": {}}, "Oslo"),
        ("home.town", {"home": {"town": None}}, None),
        ("home.town", {"home": None}, None),
        ("homes[1].town", {"homes": [{}]}, "Oslo"),
        ("homes[1].town", {"homes": []}, None),
        ("town", {}, "Oslo"),
        ("upper(town)", {}, None),
        ("upper(home.town)", {"home": {}}, None),
    ],
)
def test_a_key_stays_absent_only_through_a_plain_field_or_path(bench, lite, rule, record, city):
    lite.run(TABLE, ANN)
    other = {"id": 2, "town": "a", "home": {"town": "a"}, "homes": [{"town": "a"}]}
    assert load(bench, {"id": 1} | record, other, mapping={"city": rule}).status == "succeeded"
    assert rows(lite)[0][2] == city


def test_a_key_is_absent_from_the_files_and_pieces_that_never_have_it(bench, lite):
    lite.run(TABLE, ANN)
    bench.imports(
        source={"file": "*.json", "types": {"qty": "integer"}}, operation="upsert", mapping={"qty": "qty"}
    )
    for size in (100, 1):
        bench.write("a.json", json.dumps([{"id": 1, "name": f"Al{size}"}]))
        bench.write("b.json", json.dumps([{"id": 2, "city": f"Bern{size}"}]))
        with batches_of(size):
            bench.project.run("t")
        assert rows(lite) == [(1, f"Al{size}", "Oslo", 5), (2, "Bo", f"Bern{size}", 6)]


def test_an_edit_keeps_the_other_keys_absent_and_can_say_null(bench, lite):
    lite.run(TABLE, ANN)
    run = load(bench, {"id": 1, "qty": 0}, {"id": 2, "qty": 0}, {"id": 3, "name": "Cy", "city": "Bern"})
    assert bench.project.history.record(run.id, "t:1").values["city"] is None
    bench.project.edit(run.id, "t:1", {"qty": 1, "city": ""})
    bench.project.edit(run.id, "t:2", {"qty": 2, "city": None})
    bench.project.replay(run.id)
    assert rows(lite)[:2] == [(1, "Ann", "Oslo", 1), (2, "Bo", None, 2)]


def test_a_record_that_set_some_columns_does_not_supersede_a_whole_one(bench, lite):
    lite.run(TABLE, ANN)
    run = load(bench, {"id": 1, "name": "Al", "qty": 0}, {"id": 2, "qty": 0})
    load(bench, {"id": 1, "qty": 8}, {"id": 2, "name": "Bob", "qty": 9})
    assert bench.statuses(run.id) == ["failed", "superseded"]
    bench.project.edit(run.id, "t:1", {"qty": 1})
    bench.project.replay(run.id)
    assert "did not set name" in bench.errors(run.id)[1]
    assert rows(lite) == [(1, "Ann", "Oslo", 8), (2, "Bob", "Rome", 9)]


def test_a_flow_keeps_what_an_event_lacks_also_after_an_edit(bench, lite, shop):  # noqa: F811
    lite.run(TABLE, ANN)
    mapping = {name: f"event.{name}" for name in ("id", "name", "city", "qty")}
    shop.steps(write("save", "t", mapping, operation="upsert"))
    *_, run = shop.send_together({"id": 1, "city": None}, {"id": 3, "name": "Cy"}, {"id": 2, "qty": 0})
    assert shop.views(run)["save"].input == {"id": 2, "qty": 0}
    bench.project.edit(run, "events:1", {"qty": 2})
    bench.project.replay(run)
    assert rows(lite) == [(1, "Ann", None, 5), (2, "Bo", "Rome", 2), (3, "Cy", "nowhere", None)]


def test_a_poll_keeps_what_its_records_lack(bench, lite, shop):  # noqa: F811
    lite.run(TABLE, ANN)
    bench.write("in.jsonl", '{"id": 1, "qty": 1}\n{"id": 2, "city": null}\n')
    mapping = {name: f"event.{name}" for name in ("id", "city", "qty")}
    shop.steps(write("save", "t", mapping, operation="update"), trigger={"poll": {"file": "in.jsonl"}})
    bench.project.run("shop")
    assert rows(lite) == [(1, "Ann", "Oslo", 1), (2, "Bo", None, 6)]


def test_an_api_and_a_tap_keep_what_their_records_lack(bench, lite, api):
    lite.run(TABLE, ANN)
    api.misbehave(Reply(body=[{"id": 1, "qty": 1}, {"id": 2, "city": None}]))
    bench.connect(crm=api)
    messages = [
        {"type": "RECORD", "stream": "t", "record": r} for r in ({"id": 1, "name": "Al"}, {"id": 2, "qty": 2})
    ]
    said = ("\n".join(map(json.dumps, messages)), json.dumps({"streams": [{"stream": "t"}]}))
    tap = bench.write("tap.py", f"import sys; print({said!r}['--discover' in sys.argv])")
    for source in (
        {"connection": "crm", "path": "/t"},
        {"singer": [sys.executable, str(tap)], "stream": "t"},
    ):
        task = {"source": source, "target": {"connection": "db", "table": "t"}, "operation": "upsert"}
        bench.define("t", kind="import", tasks=[task])
        assert bench.project.run("t").status == "succeeded"
    assert rows(lite) == [(1, "Al", "Oslo", 1), (2, "Bo", None, 2)]


def test_a_replication_makes_its_copy_equal(bench, lite, api):
    lite.run(TABLE, ANN)
    api.misbehave(Reply(body=[{"id": 1, "name": "Ann", "qty": 1}, {"id": 2, "name": "Bo", "city": "Bern"}]))
    bench.connect(crm=api)
    objects = [{"name": "t", "path": "/t", "key": "id"}]
    bench.define(
        "copy", kind="replication", source={"connection": "crm"}, target={"connection": "db"}, objects=objects
    )
    assert bench.project.run("copy").status == "succeeded"
    assert rows(lite) == [(1, "Ann", None, 1), (2, "Bo", "Bern", None)]


def test_a_request_leaves_out_what_is_absent(bench, api):
    bench.connect(db=api)
    api.misbehave(Reply(body={}))
    bench.write("t.jsonl", '{"id": 1, "qty": null}\n{"id": 2, "home": {"town": "Oslo"}}\n')
    target = {"connection": "db", "method": "PATCH", "path": "/t/{id}"}
    task = {"source": {"file": "t.jsonl"}, "target": target, "operation": "update", "key": "id"}
    bench.define(
        "t", kind="import", tasks=[task | {"mapping": {"id": "id", "qty": "qty", "a.b": "home.town"}}]
    )
    bench.project.run("t")
    sent = {call.path: call.json for call in api.calls}
    assert sent == {"/t/1": {"id": 1, "qty": None}, "/t/2": {"id": 2, "a": {"b": "Oslo"}}}


@pytest.mark.parametrize("kind", ["import", "flow", "for_each"])
def test_a_target_that_knows_no_absence_gets_a_write_for_each_set_of_columns(bench, lite, shop, kind):  # noqa: F811
    lite.run(TABLE, ANN)
    records = [{"id": 1, "qty": 7}, {"id": 2, "qty": 8}, {"id": 1, "city": None}, {"id": 2, "qty": 0}]
    with patch.object(SqlTarget, "takes_partial_rows", False):
        if kind == "import":
            load(bench, *records)
        else:
            name, each = ("item", "event.all") if kind == "for_each" else ("event", None)
            mapping = {column: f"{name}.{column}" for column in ("id", "city", "qty")}
            shop.steps(write("save", "t", mapping, operation="upsert", for_each=each))
            shop.send_together(*([{"all": records}] if each else records))
    assert rows(lite) == [(1, "Ann", None, 7), (2, "Bo", "Rome", 8)]
    assert sum(run.counts.failed for run in bench.project.runs()) == 1
