"""A PostgreSQL dry run that repeats a few keys leaves few versions, and has a real run's result."""

import random
from unittest.mock import patch

import pyarrow as pa
import pytest

from redrive.connectors.sql import installments
from tests.connectors.sql.driving import batch, opened, reasons


def test_an_upsert_reads_few_pages_however_many_came_before_it(postgresql):
    postgresql.run("create table t (k integer primary key, n integer)")
    rows = [(n % 5, n) for n in range(10_000)]
    with opened(postgresql.url, dry_run=True) as target:
        assert not target.write(batch(target, "k n", rows, "upsert", key=("k",))).exceptions
        ((pages,),) = target._session.rows("select pg_stat_get_xact_blocks_fetched('t'::regclass)")
    assert pages < 25 * len(rows)


@pytest.mark.parametrize("seed", range(10))
def test_the_outcomes_and_the_rows_are_those_of_a_real_run(postgresql, seed):
    chance = random.Random(seed)
    rows = [(chance.randrange(3), chance.choice([None, -1, 0, 1, 2, 3])) for _ in range(40)]
    postgresql.run("create table t (k integer primary key, n integer unique check (n >= 0))")
    results = []
    for dry_run in (True, False):
        with (
            patch.object(installments, "MOST_VERSIONS", 4),
            opened(postgresql.url, dry_run=dry_run) as target,
        ):
            outcomes = target.write(batch(target, "k n", rows, "upsert", key=("k",), keep_on_null=seed > 7))
            results.append(
                (
                    reasons(outcomes.exceptions),
                    target.find(pa.table({"k": range(3)}), ["n"]).sort_by("_position"),
                )
            )
    assert results[0] == results[1]
