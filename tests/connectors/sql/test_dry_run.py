"""A dry run tries the constraints for real, and leaves nothing behind."""

import pyarrow as pa
import pytest

from redrive.model.types import Column, Kind, ValueType
from tests.connectors.sql.driving import (
    add_refusing_trigger,
    batch,
    connected,
    generated_id,
    opened,
    target_of,
)

TABLES = {
    "sqlite": "select name from sqlite_master where type = 'table'",
    "postgresql": "select tablename from pg_tables where schemaname = 'public'",
    "mysql": "show tables",
}


def tables(database):
    return sorted(name for (name,) in database.run(TABLES[database.dialect]))


@pytest.mark.parametrize("padding", [0, 20], ids=["loop", "sets"])
def test_children_see_their_parents_and_nothing_stays(database, padding):
    database.run(
        f"create table parent ({generated_id(database)}, code integer unique)",
        "create table t (p integer, n integer check (n > 0), foreign key (p) references parent (id))",
        "insert into parent (code) values (7)",
    )
    with connected(database.url, dry_run=True) as connection:
        parent, child = target_of(connection, "parent"), target_of(connection)
        assert not parent.write(batch(parent, "id code", [(500, 1)])).exceptions
        outcomes = parent.write(batch(parent, "code", [(7,), (8,)], returning=("id",)))
        assert list(outcomes.exceptions) == [0]
        new = int(outcomes.output["id"][1].as_py())
        assert parent.find(pa.table({"code": [8]}), ["id"])["id"].to_pylist() == [str(new)]
        rows = [(new, 1), (9999, 1), (500, 0), *[(1, 1)] * padding]
        assert list(child.write(batch(child, "p n", rows)).exceptions) == [1, 2]
    assert tables(database) == ["parent", "t"]
    assert database.run("select * from t") == []
    assert database.run("insert into parent (code) values (9)", "select * from parent") == [(1, 7), (2, 9)]


def test_a_mariadb_sequence_does_not_move(mysql):
    mysql.needs("MariaDB")
    mysql.run("create sequence s start with 7", "create table t (id integer default nextval(s), n integer)")
    with opened(mysql.url, dry_run=True) as target:
        output = target.write(batch(target, "n", [(1,), (2,)], returning=("id",))).output
    assert (output["id"].to_pylist(), mysql.run("select nextval(s)")) == (["1", "2"], [(7,)])


def test_a_created_table_does_not_stay(database, tmp_path):
    with opened(database.url, dry_run=True) as target:
        target.create([Column("id", ValueType(Kind.INTEGER))], ["id"])
        assert list(target.write(batch(target, "id", [(1,), (1,)])).exceptions) == [1]
    assert list(tmp_path.iterdir()) == []
    assert tables(database) == []


def test_triggers_are_tried_or_the_notes_say_that_they_are_not(database):
    database.run("create table t (n integer unique)")
    add_refusing_trigger(database, "rollback")
    with opened(database.url, dry_run=True) as target:
        assert not target.write(batch(target, "n", [(1,)])).exceptions
        failed = list(target.write(batch(target, "n", [(-1,), (1,)])).exceptions)
        if database.dialect == "mysql":
            assert failed == [1] and "does not try its triggers" in target.describe().notes[0]
        else:
            assert failed == [0, 1]
    assert database.run("select * from t") == []
