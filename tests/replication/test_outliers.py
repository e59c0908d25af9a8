"""Cursor values that are far too high."""

from datetime import UTC, datetime, timedelta

import pytest

from redrive.model.source import Capture
from tests.replication.test_incremental_imports import ids


def numbered(*numbers):
    return [(n, 1, n) for n in numbers]


def test_a_few_numbers_that_are_far_too_high_hide_nothing(copying):
    copying.prices(*numbered(1, 2, 5_000_000), stamp="bigint")
    copying.run()
    copying.put(*numbered(3, 9_000_000, 9_000_001))
    assert copying.run() == {"succeeded": 3}
    copying.put(*numbered(4))
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert copying.differences() == [(0, 0, 0)]


@pytest.mark.parametrize("first", [[5_000_000], [5_000_000, 5_000_001], [5_000_000, 9_000_000]])
def test_high_numbers_hide_nothing_when_the_table_has_had_no_others(local, first):
    local.prices(*numbered(*first), stamp="bigint")
    assert [local.run(), local.run()] == [{"succeeded": len(first)}, {}]
    for number in (1, 2):
        local.put(*numbered(number))
        assert [local.run(), local.run()] == [{"succeeded": 1}, {}]


def test_a_read_starts_at_the_overlap_once_rows_lie_below_it(local, asked):
    local.prices(*numbered(*range(5001, 5004)), stamp="bigint", overlap=2)
    local.run()
    local.put(*numbered(5004))
    assert [local.run(), local.run()] == [{"succeeded": 1}, {}]
    assert asked == [None, None, "5002"]


def test_a_high_number_hides_nothing_when_all_other_rows_have_left(local):
    local.prices(*numbered(1, 5_000_000), stamp="bigint")
    local.run()
    local.source.run("delete from t where id = 1")
    local.run()
    local.put(*numbered(2))
    assert local.run() == {"succeeded": 1}


def test_an_import_inserts_each_row_once_beside_a_high_number_that_many_rows_share(local, asked):
    local.prices(stamp="bigint")
    local.target.run("create table t (id integer, price integer)")
    task = {"source": {"connection": "src", "table": "t", "cursor": "changed"}}
    local.bench.define("r", kind="import", tasks=[task | {"target": {"connection": "db", "table": "t"}}])
    fill = "insert into t with recursive s(n) as (select {} union all select n + 1 from s where n < {}) {}"
    local.source.run(fill.format(-1500, -1, "select n, 1, 999999999 from s"))
    for first in (1, 3001, 6001):
        local.source.run(fill.format(first, first + 2999, "select n, 1, n from s"))
        local.run()
    assert ids(local) == [*range(-1500, 0), *range(1, 9001)]
    assert asked == [None, "2000", "5000"]


def test_numbers_that_rise_by_leaps_are_not_read_again_for_ever(local, asked):
    local.prices(*((n, 1, n * 10**6) for n in range(1, 1501)), stamp="bigint", overlap=0)
    assert [local.run(), local.run()] == [{"succeeded": 1500}, {}]
    assert asked == [None, str(501 * 10**6)]


@pytest.mark.parametrize("future", ["9999-12-31 23:59:59", "2999-01-01 00:00:00", "infinity"])
def test_times_in_the_far_future_hide_nothing_from_later_runs(between, future):
    copying = between("postgresql", "postgresql")
    copying.prices((1, 10, "09:00:00"))
    copying.run()
    copying.source.run(f"insert into t values (2, 20, '{future}')")
    assert copying.run() == {"succeeded": 1}
    copying.put((3, 30, "10:00:00"), (4, 40, f"{datetime.now(UTC) - timedelta(days=1):%F %T}"))
    assert [copying.run(), copying.run()] == [{"succeeded": 2}, {}]


@pytest.fixture
def asked(monkeypatch):
    """Collects where each read of a cursor starts."""
    starts = []

    def capture(**given):
        starts.append(given["since"])
        return Capture(**given)

    monkeypatch.setattr("redrive.engine.cursors.scan.Capture", capture)
    return starts
