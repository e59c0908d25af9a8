"""Settings that administrators and hosting services give their servers do not stop the work."""

import time
import uuid
from importlib.metadata import requires
from urllib.parse import urlsplit

import pyarrow as pa
import pytest

from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError
from redrive.model.source import Capture
from tests.connectors.sql.driving import batch, connected, opened, target_of, write


@pytest.fixture
def as_default(monkeypatch):
    """Start each MySQL session with these settings, as if they were global. Other tests share the server."""

    def give(settings):
        configure = MysqlSession._configure
        monkeypatch.setattr(
            MysqlSession, "_configure", lambda self: (self.run(f"set session {settings}"), configure(self))
        )

    return give


def read(connection, query):
    pieces = connection.source(Section({"query": query})).read(Capture())
    return [tuple(row.values()) for piece in pieces for row in piece.values.to_pylist()]


@pytest.fixture
def stranger(mysql):
    """The URL of a new user with a password, whom the server has not seen log in, without TLS."""
    mysql.needs("MySQL")
    url, user = urlsplit(mysql.url), f"user_{uuid.uuid4().hex[:12]}"
    mysql.run(f"create user {user} identified by 'sesame'", f"grant all on {url.path[1:]}.* to {user}")
    yield url._replace(netloc=f"{user}:sesame@{url.hostname}:{url.port}", query="ssl_disabled=true").geturl()
    mysql.run(f"drop user {user}")


def test_the_default_login_of_mysql_works_without_tls(stranger):
    assert any(each.startswith("pymysql[rsa]") and "extra" not in each for each in requires("redrive"))
    with connected(stranger) as connection:
        assert read(connection, "select 1 as n") == [("1",)]


def test_a_package_that_a_login_needs_is_named(stranger, monkeypatch):
    monkeypatch.setattr("pymysql._auth._have_cryptography", False)
    with connected(stranger) as connection, pytest.raises(IntegrationError, match="cryptography"):
        connection.check()


KEYED = "id integer auto_increment primary key, code varchar(9) collate utf8mb4_bin, n integer check (n > 0)"


@pytest.mark.parametrize("key_is_required", [False, True])
@pytest.mark.parametrize(
    "definition",
    [
        f"({KEYED}) partition by hash (id) partitions 2",
        f"({KEYED}, fulltext (code), p integer, foreign key (p) references parent (id)) comment 'CHARSET=x'",
    ],
    ids=["partitions", "full text"],
)
def test_a_dry_run_tries_the_keys_of_a_table_that_cannot_be_temporary(
    mysql, as_default, definition, key_is_required
):
    mysql.run("create table parent (id integer primary key)", f"create table t {definition}")
    mysql.run("insert into t (id, n) values (1, 1)")
    if key_is_required:
        mysql.needs("MySQL")
        as_default("sql_require_primary_key = on")
    with opened(mysql.url, dry_run=True) as target:
        assert list(target.write(batch(target, "id n", [(1, 1), (2, 1), (3, 0)])).exceptions) == [0, 2]
        assert not target.write(batch(target, "code n", [("a", 1), ("b", 1)])).exceptions
    assert mysql.run("select id from t") == [(1,)]


@pytest.mark.parametrize("name", ["t", "v"], ids=["table", "view"])
def test_a_dry_run_copies_what_has_no_key_where_the_server_requires_one(mysql, as_default, name):
    mysql.needs("MySQL")
    mysql.run(
        "create table t (n integer)", "insert into t values (1), (1)", "create view v as select * from t"
    )
    as_default("sql_require_primary_key = on")
    with connected(mysql.url, dry_run=True) as connection:
        target = target_of(connection, name)
        assert not target.write(batch(target, "n", [(1,), (2,)])).exceptions
        again = target_of(connection, name)
        assert len(again.find(pa.table({"n": [1]}), ["n"])) == 3
        assert ([column.name for column in again.describe().columns], again.describe().unique_keys) == (
            ["n"],
            (),
        )
    assert mysql.run("select * from t") == [(1,), (1,)]


def test_a_limit_on_the_size_of_joins_stops_no_read_or_write(mysql, as_default):
    mysql.run("create table t (k integer primary key, n integer)")
    as_default("max_join_size = 10")
    for n in (1, 2):
        assert not write(
            mysql, "k n", [(k, n) for k in range(50)], "update" if n > 1 else "insert", key=("k",)
        )
    with connected(mysql.url) as connection:
        assert read(connection, "select distinct n from t") == [("2",)]


def test_a_server_that_hangs_up_at_each_commit_does_not_end_a_dry_run(mysql, as_default):
    mysql.run("create table t (k integer primary key)")
    as_default("completion_type = 'RELEASE'")
    with opened(mysql.url, dry_run=True) as target:
        assert list(target.write(batch(target, "k", [(1,), (1,)])).exceptions) == [1]


def test_a_short_wait_timeout_does_not_end_a_dry_run(mysql, as_default):
    mysql.run("create table t (k integer primary key)")
    as_default("wait_timeout = 1")
    with opened(mysql.url, dry_run=True) as target:
        assert not target.write(batch(target, "k", [(1,)])).exceptions
        time.sleep(1.3)
        assert list(target.write(batch(target, "k", [(1,)])).exceptions) == [0]


@pytest.mark.parametrize("dry_run", [False, True])
def test_transaction_timeout_ends_no_read_and_no_batch(postgresql, dry_run):
    postgresql.needs("PostgreSQL 17")
    postgresql.run("create table t (n integer check (pg_sleep(0.4)::text = ''))")
    postgresql.set_default("transaction_timeout = '300ms'")
    with connected(postgresql.url, dry_run=dry_run) as connection:
        assert read(connection, "select 1 as n from pg_sleep(0.4)") == [("1",)]
        target = target_of(connection)
        assert not target.write(batch(target, "n", [(1,)])).exceptions


def test_idle_session_timeout_costs_no_read_and_no_batch(postgresql):
    postgresql.needs("PostgreSQL 14")
    postgresql.set_default("idle_session_timeout = '300ms'")
    postgresql.run("create table t (n integer)")
    with connected(postgresql.url) as connection:
        target = target_of(connection)
        for n in (1, 2):
            assert not target.write(batch(target, "n", [(n,)])).exceptions
            assert len(read(connection, "select n from t")) == n
            time.sleep(0.4)
