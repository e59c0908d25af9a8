"""A program that has a SQLite file open itself while it calls Redrive loses no rows."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.connectors.sql.driving import batch, opened


@pytest.fixture
def file(bench):
    bench.connect(db="sqlite:///app.db")
    bench.imports()
    with closing(sqlite3.connect(path := bench.root / "app.db")) as own:
        own.executescript("pragma journal_mode = wal; create table t (n integer)")
    return path


def stored(file):
    """Lists the rows as another process sees them."""
    code = (
        "import sqlite3, sys; print(*(n for n, in sqlite3.connect(sys.argv[1]).execute('select * from t')))"
    )
    return subprocess.check_output([sys.executable, "-c", code, file], text=True).split()


def test_a_run_is_refused_while_the_program_has_the_log_open(bench, file):
    with closing(sqlite3.connect(file)) as own:
        own.executescript("insert into t values (1)")
        refused = bench.load("n\n3\n")
        own.executescript("insert into t values (2)")
        assert stored(file) == ["1", "2"]
    assert "Close that connection" in refused.error
    assert bench.load("n\n3\n").counts.succeeded == 1


@pytest.mark.parametrize("journal", ["delete", "truncate", "persist"])
def test_a_rollback_journal_is_in_the_way_only_during_a_transaction(bench, file, journal):
    with closing(sqlite3.connect(file)) as own:
        own.executescript(f"pragma journal_mode = {journal}; begin; insert into t values (1)")
        assert "Close that connection" in bench.load("n\n2\n").error
        own.commit()
        assert bench.load("n\n2\n").counts.succeeded == 1
    assert stored(file) == ["1", "2"]


@pytest.mark.parametrize("outlasts", [False, True])
def test_a_connection_that_is_opened_between_two_batches_loses_nothing(file, outlasts):
    with opened(f"sqlite:///{file}") as target:
        target.write(batch(target, "n", [(1,)]))
        own = sqlite3.connect(file)
        own.executescript("insert into t values (2)")
        if not outlasts:
            own.close()
        target.write(batch(target, "n", [(3,)]))
        assert stored(file) == ["1", "2", "3"]
    with closing(own if outlasts else sqlite3.connect(file)) as own:
        own.executescript("insert into t values (4)")
        assert stored(file) == ["1", "2", "3", "4"]


def test_redrives_own_sessions_share_a_file_and_leave_no_log(file):
    def insert(n):
        with opened(f"sqlite:///{file}") as target:
            target.write(batch(target, "n", [(n,)]))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(insert, range(20)))
    insert(20)
    assert [each.name for each in file.parent.glob("app.db*")] == ["app.db"]
    assert len(stored(file)) == 21
