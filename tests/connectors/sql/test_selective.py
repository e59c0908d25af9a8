"""Rows that lack columns or carry a version give the table that one row at a time would."""

import random
import threading
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import pyarrow as pa
import pytest

from redrive.connectors.sql import sets
from redrive.model.statuses import Status
from redrive.model.target import absence_of
from tests.connectors.sql.driving import add_refusing_trigger, batch, generated_id, opened
from tests.connectors.sql.test_one_at_a_time import EXAMPLES, REFUSALS, SETUP, contents

TABLES = {
    "plain": "primary key (k)",
    "checked": "primary key (k), check (n >= 0)",
    "unique": "primary key (k), unique (u), unique (d)",
    "keyless": "check (n >= 0)",
    "trigger": "primary key (k)",
}


def partial(target, records, operation="upsert", **options):
    """A write of records that are dicts."""
    names = list(dict.fromkeys(name for record in records for name in record))
    write = batch(
        target, names, [[each.get(name) for name in names] for each in records], operation, **options
    )
    rows = write.rows
    for name in names:
        rows = rows.append_column(absence_of(name), pa.array(name not in each for each in records))
    return replace(write, rows=rows)


def write_one(cursor, mark, operation, record, version, keeps):
    cursor.execute(f"select v from t where k = {mark}", [record["k"]])
    stored = [] if operation == "insert" else cursor.fetchall()
    changes = {n: value for n, value in record.items() if n != "k" and not (keeps and value is None)}
    if len(stored) > 1 or (operation == "update" and not stored):
        return Status.FAILED
    if version and stored and (stored[0][0] or 0) > record["v"]:
        return Status.SUPERSEDED
    try:
        if not stored:
            marks = ",".join([mark] * len(record))
            cursor.execute(f"insert into t ({','.join(record)}) values ({marks})", [*record.values()])
        elif changes:
            assignments = ",".join(f"{name} = {mark}" for name in changes)
            cursor.execute(f"update t set {assignments} where k = {mark}", [*changes.values(), record["k"]])
    except REFUSALS:
        return Status.FAILED
    return None


def random_record(chance, version, odds):
    values = {
        "u": chance.choice([None, *"abcdefghijklmnop"]),
        "n": chance.choice([*range(10), -1, -1, None]),
        "d": chance.choice([None, *range(20)]),
    }
    given = {name: value for name, value in values.items() if chance.random() < odds}
    return {"k": chance.randint(1, 12), "v": chance.randint(1, 4) if version else None} | given


@pytest.mark.parametrize("constraints", TABLES)
def test_a_batch_of_partial_or_versioned_rows_equals_one_at_a_time(database, constraints, monkeypatch):
    monkeypatch.setattr(sets, "FEW_ROWS", 0)
    columns = "k integer not null, u varchar(5), n integer not null default 7, d integer default 3, v integer"
    database.run(f"create table t ({columns}, {TABLES[constraints]})")
    if constraints == "trigger":
        add_refusing_trigger(database)
    mark, chance = "?" if database.dialect == "sqlite" else "%s", random.Random(constraints)
    with closing(database.connect()) as driver, opened(database.url) as target:
        cursor = driver.cursor()
        for statement in SETUP[database.dialect]:
            cursor.execute(statement)

        def reset(stored):
            cursor.execute("delete from t")
            for record in stored:
                write_one(cursor, mark, "insert", record, None, False)
            driver.commit()

        for _ in range(EXAMPLES):
            operation = chance.choice(["insert", "update", "upsert", "upsert"])
            version = chance.choice([None, "v"]) if operation != "insert" else None
            keeps, odds = operation != "insert" and chance.random() < 0.2, chance.choice([0.3, 0.6, 1])
            stored = [random_record(chance, chance.random() < 0.8, 1) for _ in range(6)]
            records = [random_record(chance, version, odds) for _ in range(chance.randint(2, 9))]
            reset(stored)
            statuses = [write_one(cursor, mark, operation, each, version, keeps) for each in records]
            expected = contents(cursor)
            reset(stored)
            write = partial(target, records, operation, key=("k",), version=version, keep_on_null=keeps)
            exceptions = target.write(write).exceptions
            found = [exceptions[at].status if at in exceptions else None for at in range(len(records))]
            assert (found, contents(cursor)) == (statuses, expected), (write, stored)


def test_many_sets_of_columns_take_no_more_statements_than_few(database):
    names = [f"c{at}" for at in range(12)]
    columns = ", ".join(f"{name} integer default -1" for name in names)
    database.run(f"create table t ({generated_id(database)}, k integer not null unique, {columns})")

    def cost(keys, value):
        records = [{"k": k} | {n: value for at, n in enumerate(names) if k * value >> at & 1} for k in keys]
        with opened(database.url) as target:
            write, session = partial(target, records, key=("k",)), target._session
            with (
                patch.object(session, "run", wraps=session.run) as run,
                patch.object(target._writer(), "loop", side_effect=AssertionError),
            ):
                assert not target.write(write).exceptions
        return run.call_count

    cost(range(1, 2001, 2), 1)
    assert cost(range(1, 2001), 2) <= cost(range(1991, 2011), 1)
    assert database.run("select k, c0, c1, c2, c3 from t where k in (5, 6) order by id") == [
        (5, 1, 2, 1, 2),
        (6, -1, -1, 2, 2),
    ]


@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_only_the_bad_rows_of_a_partial_batch_go_through_the_loop(database, operation):
    columns = "k integer primary key, u varchar(5) not null, n integer default 1, check (n > 0)"
    database.run(f"create table t ({columns})", "insert into t values (0, 'a', 1)")
    records = [{"k": k, "u": "a"} | ({"n": k % 25 - 1} if k % 2 else {}) for k in range(1, 101)]
    records.append({"k": 0, "u": "b"} if operation == "insert" else {"k": 101})
    with opened(database.url) as target:
        write, writer = partial(target, records, operation, key=("k",)), target._writer()
        with patch.object(writer, "loop", wraps=writer.loop) as loop:
            assert list(target.write(write).exceptions) == [0, 24, 50, 74, 100]
    assert [len(call.args[1]) for call in loop.call_args_list] == [5]


def test_rows_with_and_without_an_id_do_not_clash(database):
    database.run(f"create table t ({generated_id(database)}, n integer)")
    with opened(database.url) as target:
        assert not target.write(partial(target, [{"id": 1, "n": 1}, {"n": 2}, {}], "insert")).exceptions
    assert database.run("select id, n from t order by id") == [(1, 1), (2, 2), (3, None)]


@pytest.mark.parametrize("default", ["word", '"word"', "'word'", "(lower('WORD'))"])
def test_sqlite_gives_a_default_however_it_is_spelled(sqlite, default):
    sqlite.run(f"create table t (k integer primary key, u text default {default})")
    with opened(sqlite.url) as target:
        target.write(partial(target, [{"k": 1}, {"k": 2, "u": None}], "insert"))
    assert sqlite.run("select u from t") == [("word",), (None,)]


def test_a_trigger_on_a_column_does_not_fire_for_a_row_that_lacks_it(sqlite, postgresql):
    for database in (sqlite, postgresql):
        database.run(
            "create table t (k integer primary key, a integer, b integer)",
            "create table fired (k integer)",
            "insert into t values (1, 0, 0), (2, 0, 0), (3, 0, 0)",
        )
    sqlite.run("create trigger x after update of a on t begin insert into fired values (new.k); end")
    postgresql.run(
        "create function note() returns trigger language plpgsql as "
        "$$ begin insert into fired values (new.k); return new; end $$",
        "create trigger x after update of a on t for each row execute function note()",
    )
    for database in (sqlite, postgresql):
        with opened(database.url) as target:
            records = [{"k": 1, "b": 1}, {"k": 2, "a": 1}, {"k": 3}]
            outcomes = target.write(partial(target, records, key=("k",), returning=("b",)))
        assert outcomes.output["b"].to_pylist() == ["1", "0", "0"]
        assert database.run("select k from fired") == [(2,)]


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("rival", ["insert into t values (1, 9)", "update t set v = 9"])
@pytest.mark.parametrize("database", ["postgresql", "mysql"], indirect=True)
def test_a_higher_version_that_commits_meanwhile_is_not_overwritten(database, count, rival):
    database.run("create table t (k integer primary key, v integer)")
    if rival.startswith("update"):
        database.run("insert into t values (1, 1)")
    with closing(database.connect()) as driver, opened(database.url) as target:
        write = batch(target, "k v", [(k + 1, 5) for k in range(count)], "upsert", key=("k",), version="v")
        target.write(replace(write, id="first", rows=write.rows.slice(0, 0)))
        cursor = driver.cursor()
        cursor.execute("begin")
        cursor.execute(rival)
        outcomes = []
        writing = threading.Thread(target=lambda: outcomes.append(target.write(write)))
        writing.start()
        writing.join(0.3)  # Time for it to come up against the lock.
        cursor.execute("commit")
        writing.join()
    assert {at: each.status for at, each in outcomes[0].exceptions.items()} == {0: Status.SUPERSEDED}
    assert database.run("select v from t where k = 1") == [(9,)]


def test_a_receipt_says_which_rows_were_superseded(database):
    database.run("create table t (k integer primary key, v integer)", "insert into t values (1, 5)")
    with opened(database.url) as target:
        write = batch(target, "k v", [(1, 3), (1, 6)], "upsert", key=("k",), version="v")
        target.write(write)
    with opened(database.url) as target:
        settled = target.settle(write.id, [])
    assert {at: each.status for at, each in settled.exceptions.items()} == {0: Status.SUPERSEDED}
