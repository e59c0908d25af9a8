"""What an insert returns belongs to the row that it made, and never to one that only looks like it."""

import pytest

from tests.connectors.sql.driving import batch, opened

NAMES = ["John Smith", "Ann", "John Smith", "john smith"]


def inserted(database, names="name", rows=None, table="t", **options):
    """Inserts in two batches, and gives each record's id."""
    rows, ids = rows or [(name,) for name in NAMES], []
    with opened(database.url, table) as target:
        for some in (rows[:1], rows[1:]):
            outcomes = target.write(batch(target, names, some, returning=("id",), **options))
            assert not outcomes.exceptions
            ids += outcomes.output["id"].to_pylist()
    return ids


def assert_own(database, ids, spelled=str, id="id"):
    stored = {str(id): name for id, name in database.run(f"select {id}, name from t")}
    assert (len(stored), [stored.get(id) for id in ids]) == (len(set(ids)), list(map(spelled, NAMES)))
    assert len(stored) == len(NAMES)


@pytest.mark.parametrize("key", ["primary key", ""])
def test_rows_that_look_alike_each_return_their_own_default(database, key):
    id = {
        "sqlite": "text default (hex(randomblob(8)))",
        "postgresql": "uuid default gen_random_uuid()",
        "mysql": "char(36) default (uuid())",
    }[database.dialect]
    options = "without rowid" if key and database.dialect == "sqlite" else ""
    database.run(f"create table t (id {id} {key}, name varchar(20), doc json, weight float) {options}")
    assert_own(database, inserted(database, "name doc weight", [(n, '{"a": 1}', 0.1) for n in NAMES]))


def test_a_binary_id_from_a_mysql_default_is_returned(mysql):
    mysql.run(
        "create table t (id binary(16) default (unhex(replace(uuid(), '-', ''))) primary key, name text)"
    )
    assert_own(mysql, inserted(mysql), id="concat('\\\\x', lower(hex(id)))")


@pytest.mark.parametrize(
    ("id", "assignments", "spelled"),
    [
        ("char(36) default ''", "new.id = uuid()", str),
        ("char(36) default (uuid())", "new.id = uuid(), new.name = concat(new.name, '!')", "{}!".format),
        ("integer auto_increment", "new.id = (select 100 + count(*) * 10 from t)", str),
    ],
)
def test_an_id_that_a_mysql_trigger_sets_is_returned(mysql, id, assignments, spelled):
    mysql.run(
        f"create table t (id {id} primary key, name varchar(20))",
        f"create trigger f before insert on t for each row set {assignments}",
    )
    assert_own(mysql, inserted(mysql), spelled)


def test_an_id_from_a_mysql_default_is_found_without_reading_the_table(mysql):
    mysql.run("create table t (id char(36) default (uuid()) primary key, name text)")
    with opened(mysql.url) as target:
        target.write(batch(target, "name", [(str(n),) for n in range(300)], returning=("id",)))
        scanned = target._session.rows("show session status like 'Handler_read_rnd_next'")
    assert int(scanned[0][1]) < 10_000


def test_rows_that_look_alike_in_a_view_each_return_their_own_id(database):
    id = {"sqlite": "integer", "postgresql": "serial", "mysql": "integer auto_increment"}[database.dialect]
    database.run(
        f"create table t (id {id} primary key, name varchar(20))", "create view v as select * from t"
    )
    if database.dialect == "sqlite":
        database.run(
            "create trigger f instead of insert on v begin insert into t (name) values (new.name); end"
        )
    assert_own(database, inserted(database, table="v"))


def test_a_row_that_cannot_be_found_again_fails_and_says_what_to_do(sqlite):
    sqlite.run(
        "create table t (id integer primary key, name text)",
        "insert into t (name) values ('Ann')",
        "create view v as select * from t",
        "create trigger f instead of insert on v begin insert into t (name) values (lower(new.name)); end",
    )
    with opened(sqlite.url, "v") as target:
        outcomes = target.write(batch(target, "name", [("Ann",), ("bo",)], returning=("id",)))
    assert "unique key" in outcomes.exceptions[0].message and list(outcomes.exceptions) == [0]
    assert sqlite.run("select * from t") == [(1, "Ann"), (2, "bo")]
