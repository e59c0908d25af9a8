"""A batch of deletes gives the result of one at a time, whatever they cascade to."""

from unittest.mock import patch

import pytest

from redrive.connectors.sql import sets
from tests.connectors.sql.driving import write

KEYS = [(k,) for k in range(1, 21)]


def refers(column, parent, rule=""):
    return f"foreign key ({column}) references {parent} (k) {rule}"


@pytest.fixture
def parents(database):
    database.run("create table t (k integer primary key)")
    write(database, "k", KEYS)
    return database


@pytest.mark.parametrize("is_direct", [True, False])
@pytest.mark.parametrize("rows", [KEYS, KEYS[::-1]], ids=["rising", "falling"])
def test_a_row_that_is_still_needed_fails_though_a_later_delete_frees_it(parents, rows, is_direct):
    (needed,), (owner,) = rows[0], rows[-1]
    cascade, held = "on delete cascade", "t" if is_direct else "m"
    parents.run(
        f"create table m (k integer primary key, {refers('k', 't', cascade)})",
        "insert into m select k from t",
        f"create table c (a int, b int, {refers('a', 't', cascade)}, {refers('b', held)})",
        f"insert into c values ({owner}, {needed})",
    )
    assert list(write(parents, "k", rows, "delete", key=("k",))) == [0]
    assert parents.run("select k from t") == [(needed,)]


def test_cascades_that_never_meet_go_as_a_set(parents):
    parents.run(
        f"create table c (a int, {refers('a', 't', 'on delete cascade')})", "insert into c values (1)"
    )
    with patch.object(sets, "_delete", side_effect=sets._delete) as as_set:
        assert not write(parents, "k", KEYS, "delete", key=("k",))
    assert (as_set.call_count, parents.run("select * from c")) == (1, [])
