"""A server's limit on a statement's time holds back no row that could be written alone."""

from contextlib import closing

import pyarrow as pa
import pytest

from redrive.model.errors import IntegrationError
from tests.connectors.sql.driving import batch, opened, reasons, write
from tests.support.databases import empty_database

LIMIT = 0.4


@pytest.fixture(params=["postgresql", "mysql"])
def server(request, tmp_path):
    """Has a table `t`, whose trigger sleeps for `pause` seconds."""
    with empty_database(request.param, tmp_path) as database:
        database.run("create table t (k integer primary key, pause double precision check (pause >= 0))")
        if database.dialect == "postgresql":
            database.run(
                "create function f() returns trigger language plpgsql as"
                " $$ begin perform pg_sleep(new.pause); return new; end $$",
                "create trigger f before insert on t for each row execute function f()",
            )
        elif "MariaDB" in database.run("select version()")[0][0]:
            database.run(
                "create trigger f before insert on t for each row set @slept = sleep(greatest(new.pause, 0))"
            )
        else:
            pytest.skip("MySQL limits only the time of a query.")
        yield database


@pytest.fixture
def url(server):
    """Leads to the server under the limit."""
    name = server.url.rpartition("/")[2]
    if server.dialect == "postgresql":
        server.set_default(f"statement_timeout = '{LIMIT}s'")
        yield server.url
        return
    server.run(f"create user {name} with max_statement_time {LIMIT}", f"grant all on {name}.* to {name}")
    yield f"mysql://{name}@{server.url.partition('@')[2]}"
    server.run(f"drop user {name}")


@pytest.mark.parametrize("dry_run", [False, True], ids=["run", "dry run"])
def test_a_batch_shrinks_until_it_fits(server, url, dry_run):
    rows = [(k, -1 if k % 100 == 99 else 0.01) for k in range(100)]
    with opened(url, dry_run=dry_run) as target:
        outcomes = target.write(batch(target, "k pause", rows, returning=("k",)))
    assert list(outcomes.exceptions) == [99]
    assert outcomes.output["k"].to_pylist()[:99] == [str(k) for k in range(99)]
    assert server.run("select count(*) from t") == [(0 if dry_run else 99,)]


def test_a_row_that_is_too_slow_by_itself_fails_alone(server, url):
    with opened(url) as target:
        exceptions = target.write(batch(target, "k pause", [(1, 0), (2, 60), (3, 0)])).exceptions
    assert reasons(exceptions) == {1: (None, "takes longer than the server allows for a statement")}
    assert server.run("select k from t order by k") == [(1,), (3,)]


def test_a_server_that_is_too_slow_for_any_row_stops_the_run(server, url):
    with opened(url, dry_run=False) as target, pytest.raises(IntegrationError, match="time limit"):
        target.write(batch(target, "k pause", [(k, 60) for k in range(4)]))


def test_a_row_that_runs_out_of_time_behind_a_lock_is_not_to_blame(server, url):
    write(server, "k pause", [(1, 0)])
    with closing(server.connect()) as rival, opened(url) as target:
        rival.cursor().execute("begin")
        rival.cursor().execute("update t set pause = 1")
        with pytest.raises(IntegrationError, match=r"(?i)lock") as stop:
            target.write(batch(target, "k pause", [(1, 2)], "update", key=("k",)))
    assert stop.value.temporary


def test_a_lookup_shrinks_until_it_fits(postgresql):
    postgresql.run(
        "create table base as select generate_series(0, 59) as k",
        "create function slowly(k integer) returns integer stable language plpgsql as"
        " $$ begin perform pg_sleep(0.01); return k; end $$",
        "create view t as select k, slowly(k) as n from base",
        f"alter database {postgresql.url.rpartition('/')[2]} set statement_timeout = '{LIMIT}s'",
    )
    with opened(postgresql.url) as target:
        assert target.find(pa.table({"k": range(60)}), ["n"])["n"].to_pylist() == list(map(str, range(60)))
