"""An error stops the run if it is the server's or the table's. Any other fails the one row that raises it."""

import pyarrow as pa
import pytest

from redrive.model.errors import IntegrationError
from tests.connectors.sql.driving import batch, opened, reasons, write

ROWS = [(n,) for n in range(20)]


def raising(postgresql, state):
    postgresql.run(
        "create table if not exists t (n integer)",
        "truncate t",
        "create or replace function f() returns trigger language plpgsql as"
        f" $$ begin if new.n = 7 then raise 'no' using errcode = '{state}'; end if; return new; end $$",
        "drop trigger if exists f on t",
        "create trigger f before insert on t for each row execute function f()",
    )


def test_a_postgresql_trigger_may_refuse_a_row_with_any_other_state(postgresql):
    for state in ("55000", "0A000", "42601", "42883", "XX000", "25000", "40002", "54000", "ZZ123"):
        raising(postgresql, state)
        assert reasons(write(postgresql, "n", ROWS)) == {7: (None, "was refused: no")}, state
        assert postgresql.run("select count(*) from t") == [(19,)]


def test_trouble_with_the_postgresql_server_or_the_table_fails_no_row(postgresql):
    passing = ("08006", "53100", "53200", "55P03", "40P01", "40001", "57P01", "57014", "58030", "25006")
    for state in (*passing, "42501", "42P01", "42703", "XX001"):
        raising(postgresql, state)
        with pytest.raises(IntegrationError) as stop:
            write(postgresql, "n", ROWS)
        assert (stop.value.temporary, postgresql.run("select * from t")) == (state in passing, []), state


@pytest.mark.parametrize(
    ("type", "good", "bad"),
    [("tsvector", "a b", "'a"), ("tsquery", "a & b", "a &"), ("regclass", "t", "missing")],
)
@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_a_text_that_its_type_cannot_read_fails_alone(postgresql, type, good, bad, operation):
    postgresql.run(f"create table t (k integer primary key, v {type})")
    rows = [(k, bad if k == 7 else good) for k in range(100)]
    assert reasons(write(postgresql, "k v", rows, operation, key=("k",))) == {
        7: ("v", "does not fit the column's type")
    }
    assert postgresql.run("select count(*) from t") == [(99,)]


def test_a_text_that_its_type_cannot_read_matches_nothing_in_a_lookup(postgresql):
    postgresql.run("create table t (v tsvector)", "insert into t values ('a')")
    with opened(postgresql.url) as target:
        assert target.find(pa.table({"v": ["'a", "a"]}), ["v"])["_position"].to_pylist() == [1]


def test_a_lookup_that_fails_for_a_stored_row_does_not_pass_for_a_miss(postgresql):
    postgresql.run(
        "create table base (k integer)",
        "insert into base values (1), (0)",
        "create view t as select k, 10 / k as share from base",
    )
    with opened(postgresql.url) as target, pytest.raises(IntegrationError, match="division by zero"):
        target.find(pa.table({"k": [1, 0]}), ["share"])


@pytest.mark.parametrize(
    ("table", "operation", "words"),
    [
        ("view t as select 1 as n", "insert", "cannot insert into view"),
        ("view t as select 1 as n", "delete", "cannot delete from view"),
        ("view t as select 1 as n, 1 as m", "upsert", "cannot update view"),
        ("table t (n xml)", "upsert", "operator does not exist"),
    ],
)
def test_a_statement_that_postgresql_takes_for_no_row_stops_the_run(postgresql, table, operation, words):
    postgresql.run(f"create {table}")
    names, row = ("n m", (1, 2)) if " m" in table else ("n", ("<a/>" if "xml" in table else 1,))
    with pytest.raises(IntegrationError, match=words):
        write(postgresql, names, [row], operation, key=("n",))


def tripping(mysql, action):
    mysql.run(
        "create table if not exists t (n integer)",
        "delete from t",
        "drop trigger if exists f",
        f"create trigger f before insert on t for each row if new.n = 7 then {action}; end if",
    )


def test_a_mysql_trigger_may_refuse_a_row_with_any_other_error(mysql):
    for action in (
        "signal sqlstate 'HY000' set mysql_errno = 5001",
        "signal sqlstate '99001' set mysql_errno = 31001",
        "call this_row_is_refused()",
        "update t set n = 0",
        "set @matches = 'a' regexp concat('(', new.n)",
    ):
        tripping(mysql, action)
        assert list(write(mysql, "n", ROWS)) == [7], action
        assert mysql.run("select count(*) from t") == [(19,)]


def test_trouble_with_the_mysql_server_or_the_table_fails_no_row(mysql):
    signals = (f"signal sqlstate 'HY000' set mysql_errno = {code}" for code in (1114, 1142, 1205, 1213, 1290))
    for action in (*signals, "insert into missing values (1)", "set @n = (select missing from t)"):
        tripping(mysql, action)
        with pytest.raises(IntegrationError):
            write(mysql, "n", ROWS)
        assert mysql.run("select * from t") == [], action


def test_a_sqlite_trigger_that_trips_fails_one_row_and_one_that_lacks_a_table_stops_the_run(sqlite):
    sqlite.run(
        "create table t (n integer)",
        "create trigger f before insert on t when new.n = 7 begin select json('{' || new.n); end",
    )
    with opened(sqlite.url) as target:
        assert list(target.write(batch(target, "n", ROWS)).exceptions) == [7]
    sqlite.run("create trigger g after insert on t begin insert into missing values (1); end")
    with pytest.raises(IntegrationError, match="no such table"):
        write(sqlite, "n", ROWS)


def test_a_batch_that_is_too_wide_to_be_staged_stops_the_run(postgresql):
    names = [f"c{index}" for index in range(1600)]
    postgresql.run(f"create table t ({', '.join(f'{name} boolean' for name in names)})")
    with pytest.raises(IntegrationError, match="at most 1600 columns"):
        write(postgresql, names, [(True,) * 1600], "update", key=("c0",))
