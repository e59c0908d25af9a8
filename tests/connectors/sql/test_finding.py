"""Lookups, and the stored values that a write gives back."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from tests.connectors.sql.driving import (
    add_refusing_trigger,
    batch,
    connected,
    generated_id,
    opened,
    target_of,
)


def found(target, match, *returning):
    return sorted(zip(*target.find(pa.table(match), returning).to_pydict().values(), strict=True))


def test_find_gives_every_match_by_the_columns_collation(database):
    folding = {"sqlite": "collate nocase", "postgresql": "collate folding", "mysql": "character set latin1"}
    if database.dialect == "postgresql":
        database.needs("ICU")
        database.run(
            "create collation folding (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    database.run(
        f"create table t (id integer, sku varchar(9) {folding[database.dialect]})",
        "insert into t values (1, 'a'), (2, 'A'), (3, 'b'), (4, null), (5, '?')",
        "create view v as select * from t",
    )
    for name in ("t", "v"):
        with opened(database.url, name) as target:
            match = {"sku": ["B", "Ł", None, "a", "b"]}
            assert found(target, match, "id") == [(0, "3"), (3, "1"), (3, "2"), (4, "3")]
            assert found(target, {"sku": ["a", "a"], "id": [9, 2]}, "sku") == [(1, "A")]
            assert found(target, {"id": pa.array([], pa.int64())}, "sku") == []


def test_find_runs_beside_a_write(database):
    database.run("create table t (id integer primary key)", "insert into t values (0)")
    with connected(database.url) as connection, ThreadPoolExecutor(1) as pool:
        target, lookup = target_of(connection), target_of(connection)
        finds = pool.map(lambda _: found(lookup, {"id": range(-3000, 1)}, "id"), range(5))
        for start in range(1, 100, 20):
            assert not target.write(batch(target, "id", [(start + n,) for n in range(20)])).exceptions
        assert list(finds) == [[(3000, "0")]] * 5


@pytest.mark.parametrize("unique", ["unique", ""])
@pytest.mark.parametrize("trigger", [True, False])
def test_a_write_returns_each_rows_generated_id(database, unique, trigger):
    database.run(f"create table t ({generated_id(database)}, n integer {unique} check (n > -2))")
    if trigger:
        add_refusing_trigger(database)
    with opened(database.url) as target:
        for operation, numbers in (
            ("insert", [5, -2, *range(6, 20)]),
            ("upsert", [30, 5, -2, 30, *range(15, 25)]),
        ):
            write = batch(target, "n", [(n,) for n in numbers], operation, key=("n",), returning=("id", "n"))
            outcomes = target.write(write)
            ids = {n: str(stored) for stored, n in database.run("select id, n from t")}
            assert list(outcomes.exceptions) == [numbers.index(-2)]
            returned = [
                row for at, row in enumerate(outcomes.output.to_pylist()) if at not in outcomes.exceptions
            ]
            assert returned == [{"id": ids[n], "n": str(n)} for n in numbers if n != -2]
        deleted = target.write(batch(target, "n", [(5,), (99,)], "delete", key=("n",), returning=("id",)))
        assert deleted.output["id"].to_pylist() == [ids[5], None]
