"""Whichever path a batch takes, the result is that of writing its rows one at a time."""

import os
import sqlite3
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import psycopg
import pymysql
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redrive.connectors.sql import sets
from redrive.model.statuses import Status
from tests.connectors.sql.driving import add_refusing_trigger, batch, connected, target_of

REFUSALS = (sqlite3.IntegrityError, psycopg.IntegrityError, psycopg.errors.RaiseException, pymysql.Error)
EXAMPLES = int(os.environ.get("REDRIVE_TEST_EXAMPLES", "20"))
SETUP = {  # The reference need not wait for the disk. In MySQL a failed statement spoils no transaction.
    "sqlite": ["pragma foreign_keys = on", "pragma synchronous = off"],
    "postgresql": ["set synchronous_commit = off"],
    "mysql": ["set autocommit = 0"],
}
PARENT = "foreign key (p) references parent (id)"
TABLES = {
    "keyless": f"check (n >= 0), {PARENT}",
    "keyed": f"primary key (k), check (n >= 0), {PARENT} DEFERRED",
    "uniques": "primary key (k), unique (u), check (n >= 0)",
    "pairs": f"unique (k), unique (u, n), check (n <> p), {PARENT}",
    "tree": "primary key (k), foreign key (p) references t (k) DEFERRED",
    "trigger": "primary key (k), unique (u)",
}
ROW = st.fixed_dictionaries(
    {
        "k": st.integers(1, 9),
        "u": st.sampled_from([None, *"abcdefgA"]),
        "n": st.sampled_from([0, 1, 2, 3, 4, 5, -1, None]),
        "p": st.sampled_from([1, 2, 3, None, None, 9]),
    }
)


ORPHANING = None
"""What `write_one` gives, in place of False, when a foreign key refuses the row."""


def write_one(cursor, mark, operation, row, keep_on_null):
    """The reference: plain statements, each committed alone. Says whether the row succeeded."""
    try:
        cursor.execute(f"select count(*) from t where k = {mark}", [row["k"]])
        matched = 0 if operation == "insert" else cursor.fetchone()[0]
        changes = {n: v for n, v in row.items() if n != "k" and not (keep_on_null and v is None)}
        if matched > 1 or (operation == "update" and not matched):
            return False
        if operation == "delete":
            cursor.execute(f"delete from t where k = {mark}", [row["k"]])
        elif not matched:
            cursor.execute(
                f"insert into t ({','.join(row)}) values ({','.join([mark] * len(row))})", [*row.values()]
            )
        elif changes:
            assignments = ",".join(f"{name} = {mark}" for name in changes)
            cursor.execute(f"update t set {assignments} where k = {mark}", [*changes.values(), row["k"]])
    except REFUSALS as error:
        return ORPHANING if "foreign key" in str(error).lower() else False
    return True


def contents(cursor):
    cursor.execute("select * from t")
    return sorted(map(tuple, cursor.fetchall()), key=repr)


@pytest.mark.parametrize("constraints", TABLES)
def test_a_batch_equals_its_rows_one_at_a_time(database, constraints, monkeypatch):
    monkeypatch.setattr(sets, "FEW_ROWS", 0)
    deferred = "" if database.dialect == "mysql" else "deferrable initially deferred"
    database.run(
        "create table parent (id integer primary key)",
        "insert into parent values (1), (2), (3)",
        "create table t (k integer not null, u varchar(5), n integer, p integer, "
        f"{TABLES[constraints].replace('DEFERRED', deferred)})",
    )
    if constraints == "trigger":
        add_refusing_trigger(database)
    mark = "?" if database.dialect == "sqlite" else "%s"
    with closing(database.connect()) as driver, connected(database.url) as connection:
        cursor = driver.cursor()
        for statement in SETUP[database.dialect]:
            cursor.execute(statement)
        target = target_of(connection)

        def reset(stored):
            for statement in ("update t set p = null", "delete from t"):
                cursor.execute(statement)
            for row in stored:
                write_one(cursor, mark, "insert", row, False)
            driver.commit()

        @settings(max_examples=EXAMPLES)
        @given(
            stored=st.lists(ROW, min_size=2, max_size=6),
            rows=st.lists(ROW, min_size=3, max_size=10),
            operation=st.sampled_from(["insert", "upsert", "update", "upsert", "insert", "delete"]),
            names=st.sampled_from(["kunp", "kunp", "ku", "knp", "k"]),
            keep_on_null=st.booleans(),
            most_failures=st.sampled_from([99, 99, 99, 2]),
        )
        def check(stored, rows, operation, names, keep_on_null, most_failures):
            rows = [{name: row[name] for name in names} for row in rows]
            reset(stored)
            expected, failures = {}, 0
            for position, row in enumerate(rows):
                if failures == most_failures:
                    expected[position] = Status.SKIPPED
                elif not (written := write_one(cursor, mark, operation, row, keep_on_null)):
                    expected[position] = Status.FAILED
                    # In a tree, such a row will be tried again, so it does not count yet.
                    failures += not (written is ORPHANING and constraints == "tree")
            table = contents(cursor)

            def cut(failed):
                return failed[most_failures - 1] + 1 if len(failed) >= most_failures else None

            values = [tuple(row.values()) for row in rows]
            write = batch(
                target, list(names), values, operation, key=("k",), keep_on_null=keep_on_null, cut=cut
            )
            reset(stored)
            exceptions = target.write(write).exceptions
            assert {position: outcome.status for position, outcome in exceptions.items()} == expected
            assert contents(cursor) == table
            reset(stored)
            with patch.object(sets, "_paths", return_value=[]):
                assert target.write(replace(write, id=write.id[::-1])).exceptions == exceptions
            assert contents(cursor) == table

        check()
