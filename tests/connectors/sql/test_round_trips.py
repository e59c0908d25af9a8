"""Work takes few statements however many rows or tables it has, and the short cuts change no result."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest

from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.definitions.section import Section
from redrive.model.source import Capture
from tests.connectors.sql.driving import batch, connected, generated_id, opened, write
from tests.support.databases import empty_database
from tests.support.proxy import Proxy

SESSIONS = {"postgresql": PostgresqlSession, "mysql": MysqlSession}
ROWS = 600


@pytest.fixture(params=SESSIONS)
def server(request, tmp_path):
    with empty_database(request.param, tmp_path) as database:
        yield database


@contextmanager
def counting(database, *methods):
    """Gives a function that says how often they have been called."""
    session, calls = SESSIONS[database.dialect], []

    def counted(method):
        return lambda *arguments: calls.append(method) or method(*arguments)

    with patch.multiple(session, **{name: counted(getattr(session, name)) for name in methods}):
        yield calls.__len__


def count(connection, **source):
    return sum(len(piece.values) for piece in connection.source(Section(source)).read(Capture()))


def test_tables_that_are_read_in_turn_share_one_login(server):
    server.run(*(f"create table t{n} (id integer)" for n in range(3)))
    with counting(server, "_connect") as logins, connected(server.url) as connection:
        assert [count(connection, table=name) for name in connection.tables(None)] == [0, 0, 0]
    assert logins() == 1


def test_each_read_sees_the_present_even_if_the_server_has_hung_up_in_between(server):
    server.run("create table t (id integer)")
    with Proxy(server.url) as proxy, connected(proxy.url) as connection:
        assert count(connection, table="t") == 0
        server.run("insert into t values (1)")
        assert count(connection, table="t") == 1
        proxy.cut()
        assert count(connection, table="t") == 1


def test_a_query_leaves_nothing_behind_for_the_next_read(mysql):
    query = "select 1 as n from dual where (@seen := coalesce(@seen, 0) + 1) < 3"
    with connected(mysql.url) as connection:
        assert [count(connection, query=query) for _ in range(4)] == [1] * 4


def test_bad_upserts_do_not_go_to_the_server_one_by_one(mysql):
    mysql.run("create table t (k integer primary key, n integer check (n >= 0))")
    write(mysql, "k n", [(k, 0) for k in range(ROWS // 2)])
    with counting(mysql, "run", "rows") as statements:
        failed = write(mysql, "k n", [(k, -1 if k % 3 else 1) for k in range(ROWS)], "upsert", key=("k",))
    assert set(failed) == {k for k in range(ROWS) if k % 3}
    assert mysql.run("select count(*), sum(n) from t") == [(ROWS * 2 // 3, ROWS // 3)]
    assert statements() < 100


def test_upserts_of_values_that_other_rows_keep_do_not_go_to_the_server_one_by_one(mysql):
    mysql.run("create table t (k integer primary key, n integer unique)")
    write(mysql, "k n", [(k, k) for k in range(2 * ROWS)])
    rows = [(k, k + ROWS if k % 2 else -k) for k in range(ROWS)]
    with counting(mysql, "run", "rows") as statements:
        failed = write(mysql, "k n", rows, "upsert", key=("k",))
    assert set(failed) == set(range(1, ROWS, 2))
    assert statements() < 100


def test_a_clean_batch_takes_few_round_trips_to_postgresql(postgresql):
    postgresql.run(f"create table t ({generated_id(postgresql)})")
    with opened(postgresql.url) as target:
        first, second = (batch(target, "id", [(n,) for n in range(at, at + 2000)]) for at in (0, 2000))
        target.write(first)
        with counting(postgresql, "_send", "copy") as messages:
            target.write(second)
    assert messages() == 5


def test_repeated_inserts_do_not_go_to_the_server_one_by_one(mysql):
    mysql.run("create table t (k integer primary key, n integer)")
    with counting(mysql, "run", "rows") as statements:
        failed = write(mysql, "k n", [(n // 2, n) for n in range(ROWS)])
    assert set(failed) == set(range(1, ROWS, 2))
    assert mysql.run("select count(*) from t where n = 2 * k") == [(ROWS // 2,)]
    assert statements() < 100


def test_generated_keys_come_back_for_many_rows_at_once(mysql):
    mysql.run(f"create table t ({generated_id(mysql)}, n integer check (n <> 77))")
    with counting(mysql, "run", "rows") as statements, opened(mysql.url) as target:
        outcomes = target.write(batch(target, "n", [(n,) for n in range(ROWS)], returning=("id",)))
    stored = dict(mysql.run("select n, cast(id as char) from t"))
    assert (list(outcomes.exceptions), len(stored)) == ([77], ROWS - 1)
    assert outcomes.output["id"].to_pylist() == [stored.get(n) for n in range(ROWS)]
    assert statements() < 100 or mysql.has("MySQL")  # It has no RETURNING.


def test_an_update_may_keep_a_missing_parent_that_the_stored_row_names_already(server):
    key = "alter table t add foreign key (p) references parent (id)"
    server.run(
        "create table parent (id integer primary key)",
        "create table t (k integer primary key, p integer, n integer)",
        f"insert into t values {', '.join(f'({k}, 9, 0)' for k in range(20))}",
        *(["set foreign_key_checks = 0", key] if server.dialect == "mysql" else [f"{key} not valid"]),
    )
    failed = write(server, "k p n", [(k, 8 + k % 2, 1) for k in range(20)], "upsert", key=("k",))
    assert set(failed) == set(range(0, 20, 2))
    assert server.run("select sum(n) from t") == [(10,)]
