"""A source that is reached at another address delivers no row again, and another source delivers all."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.api import Api, Reply
from tests.support.projects import tally


class Moving:
    """An insert from the table `t` of one SQLite file after another."""

    def __init__(self, bench, sqlite):
        self.bench, self.target, self.source = bench, sqlite, None

    def move(self, *statements, copied=True):
        old, self.source = self.source, self.bench.root / f"{len(list(self.bench.root.glob('*.db')))}.db"
        if copied:
            shutil.copy(old, self.source)
        self.bench.connect(src=f"sqlite:///{self.source}", db=self.target)
        self.change("create table if not exists t (id integer, price integer, changed integer)", *statements)

    def change(self, *statements):
        with closing(sqlite3.connect(self.source)) as connection:
            connection.executescript(";".join(statements))

    def run(self):
        return self.bench.project.run("r")

    def ids(self):
        return [id for (id,) in self.target.run("select id from t order by id")]


def rows(*ids):
    return "insert into t values " + ", ".join(f"({id}, 1, {id * 10_000})" for id in ids)


@pytest.fixture(params=["import", "poll"])
def moving(request, bench, sqlite):
    source = {"connection": "src", "table": "t", "cursor": "changed"}
    target = {"connection": "db", "table": "t"}
    if request.param == "import":
        bench.define("r", kind="import", tasks=[{"source": source, "target": target}])
    else:
        write = {"name": "copy", "write": {"target": target, "mapping": {"id": "event.id"}}}
        bench.define("r", kind="flow", trigger={"poll": source}, steps=[write])
    sqlite.run("create table t (id integer unique on conflict replace, price integer, changed integer)")
    moving = Moving(bench, sqlite)
    moving.move(rows(1, 2, 3), copied=False)
    assert tally(moving.run().counts) == {"succeeded": 3}
    return moving


def test_the_same_data_goes_on_from_its_cursor(moving):
    moving.move(rows(4))
    assert tally(moving.run().counts) == {"succeeded": 1}
    moving.move()
    assert (tally(moving.run().counts), moving.ids()) == ({}, [1, 2, 3, 4])


def test_other_data_is_read_from_its_start(moving):
    moving.move("insert into t values (7, 1, 1), (8, 1, 30000)", copied=False)
    assert tally(moving.run().counts) == {"succeeded": 2}


def test_a_source_that_is_still_empty_settles_nothing(moving):
    moving.move(copied=False)
    assert tally(moving.run().counts) == {}
    moving.change(rows(1, 2, 3, 4))
    assert tally(moving.run().counts) == {"succeeded": 1}


@pytest.mark.parametrize(("value", "delivered"), [("40000", 1), (None, 2)])
def test_data_that_is_only_partly_the_same_waits_for_a_decision(moving, value, delivered):
    moving.move("delete from t where id > 1", rows(4))
    for _ in range(2):
        assert "redrive cursor r --set" in moving.run().error
    moving.bench.project.set_cursor("r", value)
    assert tally(moving.run().counts) == {"succeeded": delivered}


def test_an_api_on_another_host_goes_on_from_its_cursor(bench, lite, api):
    lite.run("create table t (id integer)")
    source = {"connection": "crm", "path": "/t", "cursor": {"field": "id", "param": "since"}}
    write = {"target": {"connection": "db", "table": "t"}, "mapping": {"id": "event.id"}}
    bench.define("r", kind="flow", trigger={"poll": source}, steps=[{"name": "copy", "write": write}])
    api.misbehave(Reply(200, [{"id": 1}]))
    bench.connect(crm=api)
    bench.project.run("r")
    with Api() as other:
        other.misbehave(Reply(200, [{"id": 1}, {"id": 2}]))
        bench.connect(crm=other)
        bench.project.run("r")
    assert lite.run("select id from t") == [(1,), (2,)]
