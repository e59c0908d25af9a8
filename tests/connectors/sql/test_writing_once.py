"""Receipts: whatever breaks, a batch lands once or is known not to have."""

import uuid
from contextlib import closing, contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

import pyarrow as pa
import pytest

from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.statuses import Status
from tests.connectors.sql.driving import add_refusing_trigger, batch, connected, generated_id, opened, reasons
from tests.support.databases import empty_database
from tests.support.proxy import Proxy

ROWS = [(1,), (-1,), (2,)]
TABLE = "create table t (n integer check (n > 0))"


@pytest.fixture(params=["postgresql", "mysql"])
def server(request, tmp_path):
    with empty_database(request.param, tmp_path) as database:
        database.run(TABLE)
        yield database


def stored(database):
    return [n for (n,) in database.run("select n from t order by n")]


@contextmanager
def locked(database):
    if database.dialect == "sqlite":  # Within a process, two copies of SQLite cannot see each other's locks.
        with connected(database.url) as holder, holder.session.transaction(writing=True):
            yield
        return
    with closing(database.connect()) as holder:
        holder.cursor().execute("lock tables t write" if database.dialect == "mysql" else "begin; lock t")
        yield


@contextmanager
def user_with(server, rights):
    """The URL for a new user who has these rights on `t`, and no others."""
    name, url = f"user_{uuid.uuid4().hex[:8]}", urlsplit(server.url)
    mysql = server.dialect == "mysql"
    account = f"{name}@'127.0.0.1'" if mysql else name
    server.run(
        f"create user {account} {'identified by' if mysql else 'password'} 'p@ss/w#rd'",
        f"grant {rights} on t to {account}",
        *(() if mysql else ["revoke create on schema public from public"]),
    )
    try:
        yield url._replace(netloc=f"{name}:p@ss/w#rd@{url.hostname}:{url.port}").geturl()
    finally:
        server.run(*(() if mysql else [f"drop owned by {name}"]), f"drop user {account}")


def test_writing_an_id_again_changes_nothing(database):
    database.run(TABLE)
    with opened(database.url) as first, opened(database.url) as second:
        write = batch(first, "n", ROWS, returning=("n",))
        exceptions = first.write(write).exceptions
        again = second.write(write)
        assert (again.exceptions, again.output["n"][2].as_py()) == (exceptions, "2")
        assert reasons(second.settle(write.id, []).exceptions) == reasons(exceptions)
        first.forget([write.id])
    assert stored(database) == [1, 2]
    assert database.run("select * from _redrive_receipts") == []


def test_a_receipt_tells_the_outcomes_without_holding_a_value(database):
    database.run(f"create table t ({generated_id(database)}, n integer, email text)")
    add_refusing_trigger(database)
    log, rows = [], [(1, "secret"), (-7654321, "secret"), (3, "secret")]
    with opened(database.url) as target:
        write = batch(
            target, "n email", rows, returning=("id", "email"), cut=lambda failed: 2, log=log.append
        )
        outcomes = target.write(write)
        settled = target.settle(write.id, log)
    assert reasons(settled.exceptions) == reasons(outcomes.exceptions)
    assert (settled.output, settled.exceptions[2].status) == (outcomes.output, Status.SKIPPED)
    [(receipt,)] = database.run("select outcomes from _redrive_receipts")
    assert "secret" not in receipt and "7654321" not in receipt


def test_a_write_that_was_settled_as_lost_can_never_land(database):
    database.run(TABLE)
    with opened(database.url) as frozen, opened(database.url) as successor:
        write = batch(frozen, "n", ROWS)
        assert successor.settle(write.id, []) is None
        successor.forget([write.id])
        with pytest.raises(IntegrationError, match="given up"):
            frozen.write(write)
    assert stored(database) == []


def test_an_interrupted_write_can_be_settled_at_once(database):
    def interrupt(failed):
        raise KeyboardInterrupt

    database.run(TABLE)
    with opened(database.url) as target:
        write = batch(target, "n", ROWS, cut=interrupt)
        with pytest.raises(KeyboardInterrupt):
            target.write(write)
        assert target.settle(write.id, []) is None
    assert stored(database) == []


@pytest.mark.parametrize("fault", ["before", "during", "commit lost", "answer lost"])
def test_a_broken_connection_is_retried_and_writes_once(server, fault):
    with Proxy(server.url) as proxy, opened(proxy.url) as target:
        write = batch(target, "n", ROWS)
        if fault == "before":
            proxy.cut()
        elif fault == "during":
            proxy.cut_at(b"set outcomes")
        else:
            proxy.drop_commit_answer(deliver=fault == "answer lost")
        assert list(target.write(write).exceptions) == [1]
        assert proxy.trips == (fault != "before")
    assert stored(server) == [1, 2]


def test_an_outage_blames_no_record(server):
    with Proxy(server.url) as proxy, opened(proxy.url) as target:
        write = batch(target, "n", ROWS)
        proxy.cut_at(b"set outcomes", then_refuse=True)
        with pytest.raises(IntegrationError) as raised:
            target.write(write)
    assert raised.value.temporary and not isinstance(raised.value, InDoubtError)
    assert stored(server) == []


@pytest.mark.parametrize("landed", [True, False])
def test_an_unanswered_commit_is_in_doubt_until_the_database_is_back(server, landed):
    with Proxy(server.url) as proxy, opened(proxy.url) as target:
        write = batch(target, "n", ROWS)
        proxy.drop_commit_answer(then_refuse=True, deliver=landed)
        with pytest.raises(InDoubtError):
            target.write(write)
        with pytest.raises(IntegrationError):
            target.settle(write.id, [])
        proxy.restore()
        assert (target.settle(write.id, []) is not None) == landed
    assert stored(server) == ([1, 2] if landed else [])


def test_a_lock_that_is_never_released_is_temporary(database):
    database.run(TABLE)
    with opened(database.url, lock_timeout="50ms") as target:
        write = batch(target, "n", ROWS)
        with locked(database), pytest.raises(IntegrationError, match=r"[Ll]ock") as raised:
            target.write(write)
    assert raised.value.temporary


def test_without_the_right_to_keep_receipts_it_works_and_says_so(server):
    log, many = [], [(n,) for n in range(20)]
    with user_with(server, "insert, trigger") as url, opened(url) as target:
        assert "no receipts" in target.describe().notes[0]
        write = batch(target, "n", many, log=log.append)
        assert list(target.write(write).exceptions) == [0]
        with pytest.raises(IntegrationError, match="cannot tell"):
            target.settle(write.id, log)
    assert stored(server) == list(range(1, 20))


@pytest.mark.parametrize("operation", ["insert", "upsert"])
def test_without_receipts_only_a_harmless_write_is_repeated(server, operation):
    log = []
    with (
        Proxy(server.url) as proxy,
        user_with(replace(server, url=proxy.url), "select, insert, update, trigger") as url,
        opened(url) as target,
    ):
        write = batch(target, "n", ROWS, operation, key=("n",), log=log.append)
        proxy.drop_commit_answer(after=b"redrive_batch")
        if operation == "insert":
            with pytest.raises(InDoubtError):
                target.write(write)
        else:
            assert list(target.write(write).exceptions) == [1]
            assert target.settle(write.id, log) is None
    assert stored(server) == [1, 2]


def test_a_receipt_that_may_not_be_read_is_not_taken_for_missing(server):
    with opened(server.url) as target:
        write = batch(target, "n", ROWS)
        target.write(write)
    with opened(server.url, dry_run=True) as target:
        assert list(target.settle(write.id, []).exceptions) == [1]
    with user_with(server, "insert") as url, opened(url) as target, pytest.raises(IntegrationError):
        target.settle(write.id, [])


def test_a_reader_can_look_up_and_its_writes_blame_no_record(server):
    server.run("insert into t values (4)")
    with user_with(server, "select") as url, opened(url) as target:
        assert target.find(pa.table({"n": [3, 4]}), ["n"]).to_pylist() == [{"_position": 1, "n": "4"}]
        with pytest.raises(IntegrationError, match="denied") as raised:
            target.write(batch(target, "n", ROWS))
    assert not raised.value.temporary and "w#rd" not in str(raised.value)


def test_a_table_without_transactions_is_cut_exactly(mysql):
    mysql.run(f"{TABLE} engine = MyISAM")
    log = []
    with opened(mysql.url) as target:
        assert "no transactions" in target.describe().notes[0]
        write = replace(batch(target, "n", ROWS), cut=lambda failed: failed[0] + 1, log=log.append)
        statuses = {at: outcome.status for at, outcome in target.write(write).exceptions.items()}
        with pytest.raises(IntegrationError):
            target.settle(write.id, log)
    assert (statuses, stored(mysql)) == ({1: Status.FAILED, 2: Status.SKIPPED}, [1])
