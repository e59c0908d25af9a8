"""A deferred constraint is checked when a row and its triggers are done, as if the row committed alone."""

import pytest

from tests.connectors.sql.driving import batch, generated_id, opened, reasons, write
from tests.support.databases import empty_database

DEFERRED = "deferrable initially deferred"


@pytest.fixture(params=["sqlite", "postgresql"])
def deferring(request, tmp_path):
    with empty_database(request.param, tmp_path) as database:
        database.run("create table parent (id integer primary key)")
        yield database


def after_insert(database, body):
    if database.dialect == "sqlite":
        database.run(f"create trigger z after insert on t begin {body}; end")
        return
    database.run(
        f"create function z() returns trigger language plpgsql as $$ begin {body}; return null; end $$",
        "create trigger z after insert on t for each row execute function z()",
    )


@pytest.mark.parametrize("dry_run", [False, True], ids=["run", "dry run"])
@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_a_trigger_may_make_the_parent_afterwards(deferring, operation, dry_run):
    deferring.run(f"create table t ({generated_id(deferring)}, p integer references parent {DEFERRED})")
    after_insert(deferring, "insert into parent select new.p where new.p < 20")
    with opened(deferring.url, dry_run=dry_run) as target:
        outcomes = target.write(batch(target, "p", [(p,) for p in range(1, 21)], operation, key=("p",)))
    assert reasons(outcomes.exceptions) == {19: ("p", "has no match in parent")}
    assert deferring.run("select count(*) from t where id = p") == [(0 if dry_run else 19,)]


def test_a_trigger_may_put_the_reference_right_afterwards(deferring):
    deferring.run(
        f"create table t (k integer primary key, p integer references parent {DEFERRED})",
        "insert into parent values (0)",
    )
    after_insert(deferring, "update t set p = 0 where k = new.k and p < 0")
    assert reasons(write(deferring, "k p", [(1, -1), (2, 5), (3, 0)])) == {1: ("p", "has no match in parent")}
    assert deferring.run("select * from t order by k") == [(1, 0), (3, 0)]


def test_a_key_that_is_only_deferrable_stays_immediate(postgresql):
    postgresql.run(
        "create table parent (id integer primary key)",
        f"create table t (a integer references parent {DEFERRED}, b integer references parent deferrable)",
    )
    after_insert(postgresql, "insert into parent values (coalesce(new.a, new.b))")
    assert list(write(postgresql, "a b", [(1, None), (None, 2), (3, None), (None, 4)])) == [1, 3]


def test_a_deferred_trigger_sees_all_that_its_row_did_and_runs_once(postgresql):
    postgresql.run(
        "create table t (n integer); create table entries (n integer); create table checked (n integer)",
        "create function balanced() returns trigger language plpgsql as $$ begin"
        " if (select sum(n) from entries) <> 0 then raise 'unbalanced'; end if;"
        " insert into checked values (new.n); return null; end $$",
        f"create constraint trigger b after insert on entries {DEFERRED}"
        " for each row execute function balanced()",
    )
    after_insert(postgresql, "insert into entries values (new.n); insert into entries values (-abs(new.n))")
    assert list(write(postgresql, "n", [(1,), (-1,), (2,)])) == [1]
    assert postgresql.run("select n from checked order by n") == [(-2,), (-1,), (1,), (2,)]


def test_a_cascade_may_remove_the_rows_that_still_refer(deferring):
    deferring.run(
        "create table t (id integer primary key)",
        "create table orders (id integer primary key, t integer references t on delete cascade)",
        "create table lines (id integer primary key, o integer references orders on delete cascade)",
        f"create table notes (t integer references t {DEFERRED},"
        " line integer references lines on delete cascade)",
        "insert into t values (1), (2)",
        "insert into orders values (1, 1)",
        "insert into lines values (1, 1)",
        "insert into notes values (1, 1), (2, null)",
    )
    assert list(write(deferring, "id", [(1,), (2,)], "delete", key=("id",))) == [1]


@pytest.mark.parametrize(
    "body",
    [
        "insert into child select 7 where new.k = 1; insert into parent select 7 where new.k = 2",
        "delete from parent where new.k = 1;"
        " insert into parent select 5 where new.k = 2 except select id from parent",
    ],
    ids=["an orphan is made", "a parent is taken"],
)
def test_a_later_row_cannot_mend_what_an_earlier_rows_trigger_broke(deferring, body):
    deferring.run(
        "create table t (k integer)",
        f"create table child (p integer references parent {DEFERRED})",
        "insert into parent values (5)",
        "insert into child values (5)",
    )
    after_insert(deferring, body)
    assert list(write(deferring, "k", [(1,), (2,), (3,)])) == [0]
    assert deferring.run("select k from t") == [(2,), (3,)]
