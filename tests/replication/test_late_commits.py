"""Transactions that commit after rows with far higher cursor values have been copied."""

import time
import uuid
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import pytest

from scripts import servers
from scripts.programs import Unavailable
from tests.replication.copying import Copying, at
from tests.support.databases import Database, empty_database

TIMES = ["08:00:00", "09:00:00", "10:00:00", "11:00:00"]
CURSORS = {
    "timestamptz": TIMES,
    "timestamp": TIMES,
    "text": TIMES,
    "date": ["2021-08-01", "2021-08-05", "2021-08-09", "2021-08-13"],
}


@pytest.fixture(scope="module")
def pair():
    with ExitStack() as stack:
        try:
            primary = stack.enter_context(servers.postgresql())
        except Unavailable as reason:
            pytest.skip(str(reason))
        standby = stack.enter_context(servers.standby(primary))
        yield Database("postgresql", primary.url), Database("postgresql", standby.url)


class FromStandby(Copying):
    def __init__(self, bench, primary, standby, target):
        super().__init__(bench, primary, target)
        bench.connect(src=standby)
        self._standby = standby

    def run(self):
        # The log reaches the standby up to its last commit.
        self.source.run("create table if not exists beat (n integer)", "insert into beat values (1)")
        [(written,)] = self.source.run("select pg_current_wal_flush_lsn()")
        while self._standby.run(f"select 1 where pg_last_wal_replay_lsn() < '{written}'"):
            time.sleep(0.01)
        return super().run()


@pytest.fixture
def from_standby(bench, pair, tmp_path):
    pair[0].run("drop table if exists t")
    with empty_database("sqlite", tmp_path) as target:
        yield FromStandby(bench, *pair, target)


def begin(database, *statements):
    connection = database.connect()
    for statement in ("begin", *statements):
        connection.cursor().execute(statement)
    time.sleep(0.15 if database.dialect == "mysql" else 0)  # MySQL caches its list of transactions.
    return closing(connection)


def add(database, first, last):
    """Insert rows whose cursor is their id."""
    database.run("insert into t values " + ", ".join(f"({n}, 1, {n})" for n in range(first, last + 1)))


@pytest.mark.parametrize("is_first_run", [False, True])
@pytest.mark.parametrize("stamp", CURSORS)
def test_a_long_transaction_arrives_from_a_standby(from_standby, stamp, is_first_run):
    copying, values = from_standby, CURSORS[stamp]
    copying.prices((1, 10, values[0]), stamp=stamp)
    if not is_first_run:
        copying.run()
    with begin(copying.source, f"insert into t values (2, 20, {at(values[1])})") as slow:
        for id in (3, 4):
            copying.put((id, id * 10, values[id - 1]))
            copying.run()
        slow.commit()
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert copying.differences() == [(0, 0, 0)]


@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
def test_a_long_transaction_arrives_though_its_times_are_not_the_servers(between, dialect):
    copying = between(dialect, "sqlite")
    copying.prices((1, 10, TIMES[0]))
    copying.run()
    with begin(copying.source, f"insert into t values (2, 20, {at(TIMES[1])})") as slow:
        copying.put((3, 30, TIMES[2]))
        copying.run()
        slow.commit()
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]


@pytest.fixture(params=["standby", "postgresql", "mysql"])
def numbers(request, between):
    is_standby = request.param == "standby"
    copying = request.getfixturevalue("from_standby") if is_standby else between(request.param, "sqlite")
    copying.prices((1, 1, 1), stamp="bigint", overlap=2)
    return copying


def test_overlapping_long_transactions_arrive_with_a_number_as_the_cursor(numbers):
    numbers.run()
    with begin(numbers.source, "insert into t values (2, 1, 2)") as first:
        add(numbers.source, 3, 10)
        numbers.run()
        with begin(numbers.source, "insert into t values (11, 1, 11)") as second:
            add(numbers.source, 12, 20)
            numbers.run()
            first.commit()
            assert numbers.run() == {"succeeded": 1}
            add(numbers.source, 21, 30)
            assert numbers.run() == {"succeeded": 10}
            second.commit()
    assert [numbers.run(), numbers.run()] == [{"succeeded": 1}, {}]
    assert numbers.differences() == [(0, 0, 0)]


def test_reading_moves_on_once_the_transaction_has_ended(from_standby):
    copying = from_standby
    copying.prices((1, 10, "08:00:00"), (2, 20, "11:00:00"))
    with begin(copying.source, "insert into t values (3, 30, null)") as slow:
        copying.run()
        slow.rollback()
    copying.run()
    copying.put((4, 40, "09:00:00"))
    assert copying.run() == {}


def test_a_transaction_that_is_newer_than_every_commit_arrives_from_a_standby(from_standby):
    copying = from_standby
    copying.prices((1, 10, "08:00:00"))
    copying.run()
    copying.run = super(FromStandby, copying).run  # No commit may follow.
    with (
        begin(copying.source, "select txid_current()") as quick,
        begin(copying.source, f"insert into t values (2, 20, {at('09:00:00')})") as slow,
    ):
        quick.execute(f"insert into t values (3, 30, {at('11:00:00')}); commit")
        while not copying.run():
            time.sleep(0.01)
        slow.commit()
    del copying.run
    assert copying.run() == {"succeeded": 1}


def test_a_number_that_was_drawn_long_before_its_row_is_written_arrives(between):
    copying = between("postgresql", "sqlite")
    copying.prices((1, 1, 1), stamp="bigint", overlap=2)
    copying.source.run("create sequence ids", "select nextval('ids')")
    copying.run()
    with begin(copying.source, "select nextval('ids')") as slow:
        add(copying.source, 3, 10)
        copying.run()
        slow.execute("insert into t values (2, 1, 2); commit")
    assert copying.run() == {"succeeded": 1}


@pytest.mark.parametrize("dialect", ["postgresql"])
def test_a_long_transaction_arrives_for_a_user_who_may_only_read(between, dialect):
    copying, user = between(dialect, "sqlite"), f"reader_{uuid.uuid4().hex[:8]}"
    copying.prices((1, 10, "08:00:00"))
    url = urlsplit(copying.source.url)
    account = user if dialect == "postgresql" else f"{user}@'127.0.0.1'"
    copying.source.run(f"create user {account}", f"grant select on t to {account}")
    try:
        copying.bench.connect(src=url._replace(netloc=f"{user}@{url.hostname}:{url.port}").geturl())
        copying.run()
        with begin(copying.source, f"insert into t values (2, 20, {at('09:00:00')})") as slow:
            copying.put((3, 30, "11:00:00"))
            copying.run()
            slow.commit()
        assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    finally:
        copying.source.run("drop table t", f"drop user {account}")
