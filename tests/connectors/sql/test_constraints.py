"""A constraint or a trigger fails the one record, and says why."""

import pytest

from tests.connectors.sql.driving import add_refusing_trigger, batch, generated_id, opened, reasons, write

PATHS = pytest.mark.parametrize("padding", [0, 20], ids=["loop", "sets"])


@PATHS
def test_each_refusal_names_its_column_and_only_its_own_value(database, padding):
    deferred = "" if database.dialect == "mysql" else "deferrable initially deferred"
    database.run(
        "create table parent (id integer primary key)",
        "insert into parent values (1)",
        "create table t (id integer primary key, n integer, p integer, note varchar(9) default 'private',"
        f" constraint positive check (n > 0), foreign key (p) references parent (id) {deferred})",
    )
    rows = [
        (1, 1, 1),
        (2, -7, 1),
        (3, 1, 88),
        (1, 2, 1),
        *((10 + index, 1, None) for index in range(padding)),
    ]
    exceptions = write(database, "id n p", rows)
    assert reasons(exceptions) == {
        1: ("n", "breaks the check positive"),
        2: ("p", "has no match in parent"),
        3: ("id", "is already in the table"),
    }
    assert exceptions[1].message.startswith('n "-7" breaks the check positive. The database said: ')
    assert not any("private" in outcome.message or outcome.early for outcome in exceptions.values())
    assert database.run("select count(*) from t") == [(1 + padding,)]

    assert reasons(write(database, "id", [(1,), (5,)], "delete", "parent", key=("id",))).keys() == {0}
    database.run("insert into parent values (88)")
    assert not write(database, "id n p", [rows[2]])


@PATHS
def test_of_two_upserts_the_later_wins_and_ids_follow_the_order(database, padding):
    database.run(f"create table t ({generated_id(database)}, k integer unique, state varchar(9))")
    rows = [(7, "draft"), (8, "draft"), (7, "sent"), *((100 - index, "") for index in range(padding))]
    assert not write(database, "k state", rows, "upsert", key=("k",))
    assert database.run("select k, state from t order by id") == [(7, "sent"), (8, "draft"), *rows[3:]]


def test_a_partial_upsert_updates_what_it_could_not_insert(database):
    database.run(
        "create table t (id integer primary key, a text not null, b text)", "insert into t values (1,'a','b')"
    )
    assert reasons(write(database, "id b", [(1, "c"), (2, "c")], "upsert", key=("id",))) == {
        1: ("a", "needs a value")
    }
    assert database.run("select * from t") == [(1, "a", "c")]


@PATHS
@pytest.mark.parametrize("operation", ["insert", "update", "upsert", "delete"])
def test_awkward_names_work(database, operation, padding):
    database.run(
        'create table "Group" ("select" integer primary key, "rate %" integer check ("rate %" < 100),'
        ' "a""b\'c" text, s integer, pos integer, "changedAt" text)',
        'insert into "Group" ("select") values (1)',
    )
    names = ["select", "rate %", "a\"b'c", "s", "pos", "changedAt"]
    rows = [(key, 5, "x", 1, 1, "y") for key in range(1, padding + 2)]
    exceptions = write(database, names, rows, operation, "Group", key=("select",))
    assert len(exceptions) == {"insert": 1, "update": padding}.get(operation, 0)
    changed = {"insert": padding, "update": 1, "upsert": padding + 1, "delete": 0}[operation]
    assert database.run('select count("rate %") from "Group"') == [(changed,)]


def test_the_next_generated_id_is_above_those_loaded(database):
    database.run(f"create table t ({generated_id(database)}, n integer)")
    assert not write(database, "id n", [(1, 0), (2, 0), (40, 0)])
    assert not write(database, "id n", [(3, 0), (40, 2)], "upsert", key=("id",))
    assert database.run("insert into t (n) values (1)", "select id from t where n = 1")[0][0] > 40


@pytest.mark.parametrize(("step", "type"), [(1, "numeric"), (-1, "integer")])
def test_a_sequence_in_a_default_passes_the_loaded_ids_in_its_own_direction(postgresql, mysql, step, type):
    for database, draw in [(postgresql, "nextval('s')")] + [(mysql, "nextval(s)")] * mysql.has("MariaDB"):
        database.run(f"create sequence s increment by {step}", f"create table t (id {type} default {draw})")
        for ids in ((9, 40), (3,)):
            rows = [(step * id,) for id in ids]
            is_text = (database, type) == (postgresql, "numeric")
            assert not write(database, "id", [(str(id),) for (id,) in rows] if is_text else rows)
        assert database.run(f"select {draw}") == [(step * 41,)]


def test_a_child_before_its_parent_is_marked_early(database):
    database.run("create table t (id integer primary key, p integer, foreign key (p) references t (id))")
    exceptions = write(database, "id p", [(1, 2), (2, None), (3, 2), (4, 4)])
    assert {position: outcome.early for position, outcome in exceptions.items()} == {0: True}


def test_a_triggers_refusals_share_one_cause(database):
    database.run("create table t (n integer)")
    add_refusing_trigger(database)
    rows = [(-n if n % 40 == 1 else n,) for n in range(100)]
    exceptions = write(database, "n", rows)
    assert list(exceptions) == [1, 41, 81]
    assert len({outcome.reason for outcome in exceptions.values()}) == 1
    assert "is too low" in exceptions[41].message
    assert database.run("select n from t order by n") == [row for row in rows if row[0] >= 0]


@pytest.mark.parametrize("mode", ["rollback", "fail", "ignore"])
def test_a_sqlite_trigger_fails_one_row_and_leaves_no_trace_of_it(sqlite, mode):
    action = "raise(ignore)" if mode == "ignore" else f"raise({mode}, 'no')"
    sqlite.run(
        "create table t (n integer)",
        "create table audit (n integer)",
        "create trigger a before insert on t begin insert into audit values (new.n);"
        f" select {action} where new.n < 0; end",
    )
    assert list(write(sqlite, "n", [(1,), (-1,), (2,), (-2,), (-3,), (3,)])) == [1, 3, 4]
    assert sqlite.run("select * from t") == sqlite.run("select * from audit") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("clause", "failed", "kept"), [("ignore", [1], "a"), ("rollback", [1], "a"), ("replace", [], "b")]
)
def test_sqlite_conflict_clauses_hide_nothing(sqlite, clause, failed, kept):
    sqlite.run(f"create table t (k integer unique on conflict {clause}, v text)")
    assert list(write(sqlite, "k v", [(1, "a"), (1, "b"), (2, "c")])) == failed
    assert sqlite.run("select * from t order by k") == [(1, kept), (2, "c")]


@pytest.mark.parametrize("operation", ["update", "delete"])
def test_a_deferred_key_protects_a_parent(sqlite, operation):
    sqlite.run(
        "create table t (id integer primary key, code text unique)",
        "create table child (code references T (CODE) deferrable initially deferred)",
        "insert into t values (1, 'a'), (2, 'b')",
        "insert into child values ('a')",
    )
    exceptions = write(sqlite, "id code", [(1, "x"), (2, "y")], operation, key=("id",))
    assert reasons(exceptions) == {0: ("child (code)", "is still referred to from child")}
    assert sqlite.run("select code from t where code < 'c'") == [("a",)]


def test_a_deferred_key_that_only_commit_reveals_fails_one_row(sqlite):
    sqlite.run(
        "create table t (id integer primary key, boss integer)",
        "create table link (boss references t deferrable initially deferred)",
        "create trigger link after insert on t begin insert into link values (new.boss); end",
    )
    assert list(write(sqlite, "id boss", [(1, 1), (2, 9), (3, 1)])) == [1]
    assert sqlite.run("select id from t") == [(1,), (3,)]


def test_a_rollback_in_a_cascade_fails_one_row(sqlite):
    sqlite.run(
        "create table t (id integer primary key)",
        "create table child (id references t on delete cascade)",
        "create trigger keep before delete on child begin select raise(rollback, 'no'); end",
        "insert into t values (1), (2), (3)",
        "insert into child values (2)",
    )
    assert list(write(sqlite, "id", [(n,) for n in range(20)], "delete", key=("id",))) == [2]
    assert sqlite.run("select * from t") == [(2,)]


def test_a_row_that_postgresql_drops_has_not_succeeded(postgresql):
    postgresql.run(
        "create table t (n integer, slug text not null)",
        "create function f() returns trigger language plpgsql as"
        " $$ begin new.slug := 'x'; if new.n < 0 then return null; end if; return new; end $$",
        "create trigger f before insert on t for each row execute function f()",
    )
    with opened(postgresql.url) as target:
        assert target.describe().columns[1].has_default
        exceptions = target.write(batch(target, "n", [(1,), (-1,)])).exceptions
    assert list(exceptions) == [1] and "dropped" in exceptions[1].reason


@PATHS
def test_exclusions_and_partial_indexes_go_by_order(postgresql, padding):
    postgresql.run(
        "create table t (during int4range, email text, constraint busy exclude using gist (during with &&))",
        "create unique index on t (lower(email)) where email <> ''",
    )
    rows = [("[1,5)", "a"), ("[4,8)", "b"), ("[7,9)", "B"), (None, "A"), *[(None, "")] * padding]
    assert reasons(write(postgresql, "during email", rows)) == {
        1: ("during", "conflicts with another row under busy"),
        3: ("email", "is already in the table"),
    }


@PATHS
def test_partitions_speak_with_one_voice(postgresql, padding):
    postgresql.run(
        "create schema sales",
        "create table sales.t (id integer primary key) partition by range (id)",
        "create table sales.low partition of sales.t for values from (0) to (10)",
        "create table sales.high partition of sales.t for values from (10) to (99)",
        "insert into sales.t values (1), (11)",
    )
    exceptions = write(
        postgresql, "id", [(1,), (11,), (100,), *((20 + n,) for n in range(padding))], table="sales.t"
    )
    assert list(exceptions) == [0, 1, 2]
    assert exceptions[0].message.replace('"1"', '"11"') == exceptions[1].message
    assert "no partition" in exceptions[2].reason


def test_an_upsert_leaves_unchanged_rows_alone(postgresql):
    postgresql.run("create table t (id integer primary key, doc json)")
    rows = [(n, "1.0") for n in range(20)]
    write(postgresql, "id doc", rows)
    write(postgresql, "id doc", [(0, "1.00"), *rows[1:]], "upsert", key=("id",))
    assert postgresql.run("select count(*) from t group by xmin::text order by 1") == [(1,), (19,)]


def test_a_view_can_be_written(database):
    database.run(
        "create table base (k integer primary key, n integer)", "create view t as select * from base"
    )
    if database.dialect == "sqlite":
        database.run(
            "create trigger i instead of insert on t begin insert into base values (new.k, new.n); end",
            "create trigger u instead of update on t begin update base set n = new.n where k = old.k; end",
        )
    assert list(write(database, "k n", [(1, 1), (1, 2)])) == [1]
    assert not write(database, "k n", [(1, 3), (2, 4)], "upsert", key=("k",))
    assert database.run("select * from base order by k") == [(1, 3), (2, 4)]


def test_sqlites_odd_tables_are_understood(sqlite):
    sqlite.run(
        """create table "T" ( -- check (no), collate
            [a b] text collate nocase primary key default (hex(randomblob(4))), n integer check ("n" > 0),
            constraint `small n` check (n < 9 /* ) */ and [a b] <> ')')) without rowid, strict"""
    )
    with opened(sqlite.url) as target:
        assert target.describe().columns[0].ignores_case and target.name == "T"
        outcomes = target.write(batch(target, "n", [(0,), (1,), (9,)], returning=("a b",)))
    assert reasons(outcomes.exceptions) == {
        0: ("n", "breaks the check n"),
        2: ("small n", "breaks the check small n"),
    }
    assert sqlite.run("select [a b] from t") == [(outcomes.output["a b"][1].as_py(),)]


@pytest.mark.parametrize(
    "body",
    [
        "set new.n = (select n from known where n = new.n)",
        "begin declare found int; select n into found from known where n = new.n; end",
        "case when new.n <> 2 then do 1; end case",
    ],
)
def test_a_mysql_trigger_that_trips_over_one_rows_values_fails_that_row(mysql, body):
    mysql.run(
        "create table known (n integer)",
        "insert into known values (1), (2), (2), (3)",
        "create table t (n integer)",
        f"create trigger a before insert on t for each row {body}",
    )
    assert list(write(mysql, "n", [(1,), (2,), (3,)])) == [1]
    assert mysql.run("select n from t order by n") == [(1,), (3,)]


def test_a_row_that_is_too_large_for_mysql_fails_alone(mysql):
    names = [f"c{index}" for index in range(14)]
    columns = ", ".join(f"{name} text" for name in names)
    mysql.run("set innodb_strict_mode = 0", f"create table t ({columns}) row_format = compact")
    assert list(write(mysql, " ".join(names), [("x" * size,) * 14 for size in (1, 9_000, 2)])) == [1]
    assert mysql.run("select c0 from t order by c0") == [("x",), ("xx",)]
