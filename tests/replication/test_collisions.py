"""Two records of a source never share one row of its copy."""

import random

import pytest

from redrive.connectors.sql.source import SqlSource
from tests.support.api import Api, Reply
from tests.support.projects import batches_of, tally

ICU = "create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
COLLATIONS = [
    ("sqlite", "text collate nocase", "001A00000XYZ", "001A00000XYz"),
    ("sqlite", "text collate rtrim", "a", "a "),
    ("mysql", "varchar(20) collate utf8mb4_general_ci", "001A00000XYZ", "001A00000XYz"),
    ("mysql", "varchar(20) collate utf8mb4_bin", "a", "a "),
    ("mysql", "varchar(20) collate utf8mb4_unicode_ci", "かな", "カナ"),
    ("mysql", "varchar(20) collate utf8mb4_general_ci", "🙂", "🙁"),
    ("postgresql", "citext", "Émile", "éMILE"),
    ("postgresql", "text collate loose", "ａb", "ab"),
]


def named(copying, type="text collate nocase", key="primary key", **options):
    """Create `t` on both sides, with a name for each id."""
    if copying.target.dialect == "postgresql":
        copying.target.run("create extension citext", ICU)
    copying.source.run(f"create table t (id varchar(20) {key}, name text, changed integer)")
    copying.target.run(f"create table t (id {type} primary key, name text, changed integer)")
    copying.define({"table": "t", "key": "id", "cursor": "changed", "overlap": 0}, **options)
    copying.changes = 0


def put(copying, id, name, replaces=True):
    copying.changes += 1
    copying.source.run(
        f"delete from t where id = '{id}' and {replaces}",
        f"insert into t values ('{id}', '{name}', {copying.changes})",
    )


def rows(copying, where="true"):
    return sorted(copying.target.run(f"select id, name from t where {where}"))


@pytest.mark.parametrize(
    ("dialect", "type", "first", "second", "runs"),
    [(*each, at % 2 + 1) for at, each in enumerate(COLLATIONS)],
)
def test_the_second_of_two_keys_that_the_target_takes_for_one_fails(
    between, dialect, type, first, second, runs
):
    copying = between("sqlite", dialect)
    named(copying, type)
    put(copying, first, "one")
    if runs == 2:
        copying.run()
    put(copying, second, "two")
    with batches_of(1):
        assert copying.run()["failed"] == 1
    refusing = copying.last

    put(copying, first, "edited")
    assert [copying.run(), copying.run()] == [{"succeeded": 1}, {}]
    assert tally(copying.project.replay(refusing.id).counts) == {"failed": 1}
    assert copying.differences(repair=True) == [(0, 0, 1)]
    assert rows(copying) == [(first, "edited")]


@pytest.mark.parametrize("by", ["replay", "run"])
def test_the_second_arrives_once_the_target_tells_them_apart(between, by):
    copying = between("sqlite", "postgresql")
    named(copying, "citext")
    put(copying, "A", "one")
    put(copying, "a", "old")
    copying.run()
    assert 'id "a" is the same to the target as id "A"' in copying.bench.errors(copying.last.id)[2]
    put(copying, "a", "two")
    copying.run()
    put(copying, "A", "edited")
    copying.run()
    copying.target.run("alter table t alter id type text")

    assert (tally(copying.project.replay().counts) if by == "replay" else copying.run()) == {"succeeded": 1}
    assert (copying.project.replay().counts.total, copying.run()) == (0, {})
    assert rows(copying) == [("A", "edited"), ("a", "two")]


@pytest.mark.parametrize(
    ("deletes", "live"), [("remove", [("a", "two")]), ("flag", []), ("ignore", [("A", "one")])]
)
def test_a_row_passes_to_the_second_key_only_if_the_first_is_removed(local, deletes, live):
    named(local, deletes=deletes)
    put(local, "A", "one")
    put(local, "a", "two")
    local.run()
    refusing = local.last
    local.source.run("delete from t where id = 'A'")
    local.run()

    assert rows(local, "not _redrive_deleted" if deletes == "flag" else "true") == live
    assert local.bench.standing(refusing.id).get("failed", 0) == (deletes != "remove")


def test_deleting_the_second_leaves_the_row_of_the_first(local):
    named(local, deletes="remove")
    put(local, "A", "one")
    put(local, "a", "two")
    local.run()
    local.source.run("delete from t where id = 'a'")
    assert (local.run(), local.project.replay().counts.total, rows(local)) == ({}, 0, [("A", "one")])


def test_a_first_record_that_failed_keeps_its_claim(local):
    named(local, "text collate nocase check (name <> 'bad')")
    put(local, "A", "bad")
    local.run()
    put(local, "a", "two")
    assert (local.run(), local.bench.standing(1)) == ({"failed": 1}, {"failed": 1})


@pytest.mark.parametrize(
    ("target", "type"),
    [("mysql", "varchar(20)"), ("postgresql", "citext"), ("sqlite", "text collate nocase")],
)
def test_a_key_that_changes_case_where_both_sides_ignore_it_is_an_edit(between, target, type):
    copying = between("mysql", target)
    named(copying, type)
    put(copying, "Bob", "one")
    copying.run()
    put(copying, "bob", "one")
    assert (copying.run(), rows(copying)) == ({"succeeded": 1}, [("bob", "one")])


def test_a_row_that_repeats_a_key_fails_until_the_source_has_one_again(copying):
    named(copying, "varchar(20)", key="")
    for id, name in (("a", "one"), ("a", "two"), ("b", "three")):
        put(copying, id, name, replaces=False)
    assert copying.run() == {"succeeded": 2, "failed": 1}
    put(copying, "c", "four")
    copying.run()
    put(copying, "b", "five", replaces=False)
    assert [copying.run(), copying.run()] == [{"failed": 1}, {}]
    assert rows(copying) == [("a", "one"), ("b", "three"), ("c", "four")]
    assert copying.differences() == [(0, 0, 2)]

    copying.source.run("delete from t where name in ('one', 'five')")
    assert (copying.run(), copying.project.replay().counts.total) == ({"succeeded": 2}, 0)
    assert copying.differences() == [(0, 0, 0)]


def test_a_new_table_gets_the_first_of_the_rows_that_share_a_key(copying):
    copying.source.run("create table t (id int, price int)", "insert into t values (1, 5), (1, 7), (2, 6)")
    copying.define({"table": "t", "key": "id"}, deletes="remove")
    assert copying.run(dry_run=True) == copying.run() == {"succeeded": 2, "failed": 1}
    assert (copying.run(), copying.target.run("select * from t order by id")) == ({}, [(1, 5), (2, 6)])

    copying.project.edit(1, "t:3", {"id": "3"})
    assert tally(copying.project.replay(1).counts) == {"succeeded": 1}


def test_a_table_that_loses_its_key_does_not_lose_rows_unnoticed(between):
    copying = between("postgresql", "sqlite")
    copying.prices((1, 10, None), cursor=None)
    copying.run()
    copying.source.run("alter table t drop constraint t_pkey", "insert into t values (1, 11, null)")
    assert (copying.run(), copying.copied()) == ({"failed": 1}, [(1, 10)])


def test_repeats_are_sought_only_among_the_keys_that_a_run_captured(local, monkeypatch):
    local.prices(*((n, n, n) for n in range(50)), stamp="integer")
    local.define({"name": "t", "query": "select * from t", "key": "id", "cursor": "changed", "overlap": 0})
    local.run()
    local.put((7, 8, 50))
    counts, pieces = [], SqlSource._pieces
    monkeypatch.setattr(
        SqlSource, "_pieces", lambda *a: (counts.append(len(p.values)) or p for p in pieces(*a))
    )
    assert (local.run(), counts) == ({"succeeded": 1}, [2, 1])


def test_an_api_may_send_a_key_twice_but_not_two_keys_for_one_row(local):
    local.target.run("create table t (id text collate nocase primary key, name text)")
    records = [{"id": id, "name": name} for id, name in (("A", "old"), ("a", "two"), ("A", "one"))]
    with Api() as api:
        api.misbehave(lambda call: Reply(body=records))
        local.bench.connect(src=api.url)
        local.define({"path": "/t", "key": "id"})
        assert (local.run(), rows(local)) == ({"succeeded": 2, "failed": 1}, [("A", "one")])
        assert local.differences() == [(0, 0, 1)]


@pytest.mark.parametrize("seed", [0])
def test_after_any_history_each_source_row_is_in_the_copy_or_unresolved(local, seed):
    dice = random.Random(seed)
    named(local, deletes="remove")
    put(local, "z", "stays")
    for step in range(20):
        for id in dice.sample(["ab", "Ab", "aB", "c", "C"], 2):
            if dice.random() < 0.6:
                put(local, id, f"{id} {step}")
            else:
                local.source.run(f"delete from t where id = '{id}'")
        runs = [local.project.run("r")]
        if dice.random() < 0.3:
            runs.append(local.project.replay())
        source, copied = set(local.source.run("select id, name from t")), set(rows(local))
        waiting = [
            record.values
            for run in local.project.runs()
            if not run.replay_of
            for record in local.project.records(run.id)
        ]
        assert copied <= source
        assert sorted((each["id"], each["name"]) for each in waiting) == sorted(source - copied)
