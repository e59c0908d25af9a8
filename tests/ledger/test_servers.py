"""A ledger behind PgBouncer, and on a server with limits."""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from redrive import IntegrationError
from redrive.ledger import schema
from redrive.ledger.database import Database as LedgerDatabase
from scripts import servers
from scripts.programs import Unavailable
from tests.connectors.sql.driving import connected
from tests.support.databases import Database, empty_database, missing
from tests.support.serving import eventually, serve  # noqa: F401

LEFT_IN_THE_SESSION = """
    select name from pg_settings where source = 'session' and setting <> reset_val
    union all select name from pg_prepared_statements
    union all select relname from pg_class where relnamespace = pg_my_temp_schema()
    union all select locktype from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()
"""


@contextmanager
def pooled(database, **settings):
    try:
        with servers.pgbouncer(database.url, **settings) as pooler:
            yield Database("postgresql", pooler.url)
    except Unavailable as reason:
        missing(str(reason))


@pytest.fixture
def three_pools(postgresql):
    """Three databases behind a pooler that has one session for each."""
    with (
        empty_database("postgresql", None) as second,
        empty_database("postgresql", None) as third,
        pooled(postgresql, default_pool_size=1, query_wait_timeout=20) as first,
    ):
        names = (urlsplit(each.url).path for each in (first, second, third))
        yield [Database("postgresql", urlsplit(first.url)._replace(path=name).geturl()) for name in names]


def test_runs_and_a_worker_leave_nothing_in_a_pools_only_session(bench, three_pools, serve):  # noqa: F811
    ledger, source, target = three_pools
    source.run(
        "create table t (id integer primary key, n integer)", "insert into t select generate_series(1, 50)"
    )
    bench.configure(ledger=ledger.url)
    bench.connect(src=source, db=target)
    bench.define("r", kind="replication", source={"connection": "src"}, target={"connection": "db"})
    for dry_run in (True, False, False):
        source.run("update t set n = coalesce(n, 0) + 1")
        assert bench.project.run("r", dry_run=dry_run).counts.succeeded == 50
    worker = serve("worker")
    source.run("insert into t values (51)")
    queued = bench.project.run("r", background=True)
    eventually(lambda: bench.project.show(queued.id).status == "succeeded")
    assert worker.stop() == 0
    bench.project.backup(bench.root / "backup.zip")

    assert target.run("select count(*) from t") == [(51,)]
    assert [pool.run(LEFT_IN_THE_SESSION) for pool in three_pools] == [[]] * 3


def test_workers_that_start_together_behind_a_pooler_leave_no_lock(bench, postgresql, serve):  # noqa: F811
    with pooled(postgresql, server_round_robin=1) as pool, ThreadPoolExecutor() as threads:
        list(threads.map(pool.run, ["select pg_sleep(0.1)"] * 5))
        bench.configure(ledger=pool.url)
        workers = list(threads.map(serve, ["worker"] * 2))
        assert [worker.stop() for worker in workers] == [0, 0]
        here = "database = (select oid from pg_database where datname = current_database())"
        assert postgresql.run(f"select * from pg_locks where locktype = 'advisory' and {here}") == []
        assert postgresql.run("select * from advisory_locks") == []


def test_a_stalled_transaction_is_ended_behind_a_pooler_too(postgresql):
    with (
        pooled(postgresql, server_reset_query_always=1) as pool,
        closing(LedgerDatabase(pool.url, timedelta(milliseconds=200))) as database,
    ):
        assert database.tuples("show jit") == [("off",)]
        with pytest.raises(IntegrationError, match="cannot be used"), database.transaction():
            time.sleep(0.4)


def test_a_pooler_that_allows_no_transaction_is_refused_at_once_with_the_reason(bench, postgresql):
    with pooled(postgresql, pool_mode="statement") as pool:
        with connected(pool.url) as connection, pytest.raises(IntegrationError, match="pool_mode") as target:
            connection.check()
        bench.configure(ledger=pool.url)
        with pytest.raises(IntegrationError, match="pool_mode") as ledger:
            bench.project.runs()
    assert not (ledger.value.temporary or target.value.temporary)


def test_a_pool_with_no_connection_to_spare_is_named_as_the_cause(postgresql):
    with (
        pooled(postgresql, default_pool_size=1, query_wait_timeout=0.1) as pool,
        connected(pool.url) as connection,
        closing(LedgerDatabase(pool.url)) as ledger,
        ledger.transaction(),
        pytest.raises(IntegrationError, match="Raise its pool size") as raised,
    ):
        connection.check()
    assert raised.value.temporary


@pytest.mark.parametrize("in_transaction", [False, True])
def test_a_session_that_was_ended_while_idle_is_replaced(postgresql, in_transaction):
    postgresql.needs("PostgreSQL 14")
    postgresql.set_default("idle_session_timeout = '200ms'")
    with closing(LedgerDatabase(postgresql.url)) as database:
        time.sleep(0.5)
        with database.transaction() if in_transaction else nullcontext():
            assert database.tuples("select 1") == [(1,)]


@pytest.mark.parametrize("is_pooled", [False, True])
def test_what_is_read_after_a_lock_is_fresh_whatever_the_default_isolation(postgresql, is_pooled):
    postgresql.set_default("default_transaction_isolation = serializable")
    postgresql.run("create table t (n integer)")
    with (
        pooled(postgresql) if is_pooled else nullcontext(postgresql) as place,
        closing(LedgerDatabase(place.url)) as database,
        database.transaction(),
    ):
        database.lock("t")
        postgresql.run("insert into t values (1)")
        assert database.tuples("select n from t") == [(1,)]


def test_transaction_timeout_does_not_end_the_ledgers_long_transactions(postgresql):
    postgresql.needs("PostgreSQL 17")
    postgresql.set_default("transaction_timeout = '200ms'")
    with closing(LedgerDatabase(postgresql.url)) as database, database.transaction():
        assert database.tuples("select 1 from pg_sleep(0.3)") == [(1,)]


def test_a_user_who_may_not_create_the_ledger_is_told_so(postgresql):
    user, url = f"user_{uuid.uuid4().hex[:12]}", urlsplit(postgresql.url)
    postgresql.run(f"create user {user}", "revoke create on schema public from public")
    try:
        with (
            closing(
                LedgerDatabase(url._replace(netloc=f"{user}@{url.hostname}:{url.port}").geturl())
            ) as database,
            pytest.raises(IntegrationError, match="permission denied for schema public"),
        ):
            schema.migrate(database)
    finally:
        postgresql.run(f"drop user {user}")
