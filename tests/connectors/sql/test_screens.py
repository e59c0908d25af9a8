"""A query that looks for a constraint's offenders never fails a row that the database would take."""

import pytest

from tests.connectors.sql.driving import generated_id, reasons, write
from tests.connectors.sql.test_round_trips import counting
from tests.support.databases import Database


@pytest.mark.parametrize(
    ("check", "good", "bad"),
    [
        ("v in ('payé', 'ouvert')", "payé", "x"),
        ("v in ('😀', 'a')", "😀", "x"),
        (r"v regexp '^\\d{5}$'", "12345", "x"),
        ("v <> 'O''Neil'", "Smith", "O'Neil"),
        (r"v <> 'a\\b'", "ab", "a\\b"),
    ],
)
@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_a_mysql_check_with_any_text_fails_only_its_offender(mysql, check, good, bad, operation):
    mysql.run(f"create table t (k integer primary key, v varchar(9) collate utf8mb4_bin, check ({check}))")
    rows = [*((k, good) for k in range(199)), (199, bad)]
    with counting(mysql, "run", "rows") as statements:
        assert list(write(mysql, "k v", rows, operation, key=("k",))) == [199]
    assert mysql.run("select count(*) from t") == [(199,)]
    assert statements() < 100 or "😀" in check  # MariaDB's catalogue cannot spell that one.


@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_a_check_that_sees_how_a_value_is_stored_fails_only_its_offender(postgresql, operation):
    postgresql.run(
        "create table t (k integer primary key, v char(4), check (octet_length(v) = 4 and v <> 'x'))"
    )
    rows = [*((k, "ab") for k in range(99)), (99, "x")]
    assert list(write(postgresql, "k v", rows, operation, key=("k",))) == [99]


def test_a_check_that_cannot_be_run_as_a_query_is_left_to_the_database(sqlite):
    sqlite.run("create table t (n integer, check (main.t.n > 0))")
    assert list(write(sqlite, "n", [(n,) for n in range(20)])) == [0]


def test_a_foreign_key_on_a_period_fails_only_its_offender(postgresql):
    if postgresql.run("select current_setting('server_version_num')::int < 180000") == [(True,)]:
        pytest.skip("Such keys came with PostgreSQL 18.")
    postgresql.run(
        "create table parent (id int4range, during int4range, primary key (id, during without overlaps))",
        "insert into parent values ('[1,2)', '[0,100)')",
        "create table t (id int4range, during int4range,"
        " foreign key (id, period during) references parent (id, period during))",
    )
    assert list(write(postgresql, "id during", [("[1,2)", f"[{n},{n + 2})") for n in range(100)])) == [99]


def test_a_foreign_key_compares_as_its_parent_does(postgresql):
    postgresql.run(
        "create table parent (code char(4) primary key)",
        "insert into parent values ('a')",
        "create table t (code text references parent)",
    )
    assert list(write(postgresql, "code", [*[("a ",)] * 99, ("b",)])) == [99]


def test_each_row_is_told_of_a_constraint_that_it_breaks(database):
    database.run("create table t (n integer, v text not null, constraint positive check (n > 0))")
    rows = [*((n, "a") for n in range(-1, 20)), (0, None)]
    broken = ("n", "breaks the check positive")
    assert reasons(write(database, "n v", rows)) == {0: broken, 1: broken, 21: ("v", "needs a value")}


@pytest.mark.parametrize("volatility", ["volatile", "stable", "immutable"])
@pytest.mark.parametrize("column", ["team integer check (has_room(team))", "team roomy"])
def test_a_check_that_reads_its_own_table_sees_each_earlier_row(postgresql, volatility, column):
    postgresql.run(
        f"create function has_room(wanted integer) returns boolean {volatility} language plpgsql as"
        " $$ begin return (select count(*) < 3 from t where team = wanted); end $$",
        "create domain roomy as integer check (has_room(value))",
        f"create table t (id integer primary key, {column})",
    )
    assert list(write(postgresql, "id team", [(n, n % 5) for n in range(20)])) == [15, 16, 17, 18, 19]


def test_a_default_that_reads_its_own_table_sees_each_earlier_row(postgresql):
    postgresql.run(
        "create function next_number() returns bigint stable language plpgsql as"
        " $$ begin return (select count(*) from t); end $$",
        "create table t (n integer, number bigint default next_number())",
    )
    assert not write(postgresql, "n", [(n,) for n in range(20)])
    assert postgresql.run("select count(*) from t where n = number") == [(20,)]


def test_ids_follow_the_order_when_an_upsert_inserts_at_its_second_try(database):
    database.run(
        f"create table t ({generated_id(database)}, k integer unique, n integer check (n > 0))",
        "insert into t (k, n) values (0, 1)",
    )
    rows = [(1, 0), *((k, 1) for k in range(1, 20))]
    assert list(write(database, "k n", rows, "upsert", key=("k",))) == [0]
    assert database.run("select k from t order by id") == [(k,) for k in range(20)]


def test_a_mysql_trigger_that_the_user_may_not_see_still_sees_each_row(mysql):
    name = mysql.url.rpartition("/")[2]
    mysql.run(
        "create table t (k integer primary key, n integer, check (n >= 0))",
        "create trigger f before insert on t for each row set new.n = if(new.n = -1, 0, new.n)",
        f"create user {name}",
        f"grant select, insert, update, delete, create, create temporary tables on {name}.* to {name}",
    )
    try:
        limited = Database("mysql", f"mysql://{name}@{mysql.url.partition('@')[2]}")
        assert list(write(limited, "k n", [*((k, -1) for k in range(19)), (19, -2)])) == [19]
    finally:
        mysql.run(f"drop user {name}")
