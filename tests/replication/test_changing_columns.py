"""Inserting imports and polls deliver each row once, whatever becomes of the source's columns."""

import random

import pytest

from redrive.ledger import cursors
from tests.flows.building import write
from tests.support.api import Api, Reply
from tests.support.projects import tally

TABLE = "create table t (id integer primary key, price integer, note varchar(20), extra integer, day date)"
CHANGES = {
    "added": ["alter table t add column more integer default 7"],
    "dropped": ["alter table t drop column extra"],
    "renamed": ["alter table t rename column extra to other"],
    "replaced": ["alter table t drop column extra", "alter table t add column extra integer default 7"],
    "mapped and dropped": ["alter table t drop column note"],
    "mapped and renamed": ["alter table t rename column note to remark"],
}
RETYPED = {
    "postgresql": [
        "alter table t alter extra type numeric(9, 2)",
        "alter table t alter price type numeric(9, 2), alter id type bigint, alter day type timestamp",
        "alter table t alter note type char(30)",
    ],
    "mysql": [
        "alter table t modify extra decimal(9, 2)",
        "alter table t modify price decimal(9, 2), modify id bigint, modify day datetime",
        "alter table t modify note varchar(20) first",
    ],
}


def loading(copying, kind="import", cursor="id", source=None, **options):
    """Define `r` to insert the rows of `t`, and give the source three of them."""
    copying.source.run(TABLE)
    add(copying, 1, 2, 4)
    copying.target.run("create table t (id integer, price integer, note text)")
    define(copying, kind, (source or {"table": "t"}) | {"connection": "src", "cursor": cursor}, **options)


def define(copying, kind, source, **options):
    if kind == "poll":
        steps = [write("out", "t", {"id": "event.id", "price": "event.price"})]
        copying.bench.define("r", kind="flow", trigger={"poll": source}, steps=steps, **options)
    else:
        task = {"source": source, "target": {"connection": "db", "table": "t"}}
        copying.bench.define("r", kind="import", tasks=[task], **options)


def add(copying, *ids):
    rows = ", ".join(f"({id}, 10, '2021-08-05')" for id in ids)
    copying.source.run(f"insert into t (id, price, day) values {rows}")


def fill(copying):
    copying.source.run("update t set note = 'a', extra = id * 2")


def ids(copying):
    return [id for id, _ in copying.copied()]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    ("kind", "cursor", "source"),
    [("import", "id", None), ("import", "day", {"query": "select * from t"}), ("poll", "day", None)],
)
def test_a_changed_column_repeats_no_row_and_hides_no_late_one(local, kind, cursor, source, change):
    loading(local, kind, cursor, source, replays={"enabled": False})
    fill(local)
    local.run()
    local.source.run(*CHANGES[change])
    add(local, 3, 5)
    assert [local.run(), local.run()] == [{"succeeded": 2}, {}]
    assert ids(local) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("cursor", ["id", "day"])
@pytest.mark.parametrize("dialect", RETYPED)
def test_a_retyped_or_moved_column_repeats_no_row(between, dialect, cursor):
    copying = between(dialect, "sqlite")
    loading(copying, cursor=cursor)
    fill(copying)
    copying.run()
    for statement, id in zip(RETYPED[dialect], (3, 5, 6), strict=True):
        copying.source.run(statement)
        add(copying, id)
        assert copying.run() == {"succeeded": 1}
    assert ids(copying) == [1, 2, 3, 4, 5, 6]


def test_a_row_is_new_again_only_when_a_value_changes_that_is_delivered(local):
    loading(local)
    local.run()
    local.source.run("update t set extra = 1")
    assert local.run() == {}
    local.source.run("alter table t drop column extra", "update t set price = 11 where id = 2")
    assert local.run() == {"succeeded": 1}
    assert local.target.run("select price from t where id = 2 order by 1") == [(10,), (11,)]


@pytest.mark.parametrize("kind", ["import", "poll"])
def test_a_renamed_cursor_keeps_its_place(local, kind):
    loading(local, kind, "day")
    local.run()
    add(local, 3)
    local.source.run("alter table t rename column day to made")
    define(local, kind, {"connection": "src", "table": "t", "cursor": "made"})
    assert [local.run(), local.run()] == [{"succeeded": 1}, {}]


@pytest.mark.parametrize("change", ["added", "dropped"])
def test_what_a_failed_run_wrote_is_not_repeated_after_a_change(local, change):
    loading(local, cursor="day")
    fill(local)
    local.source.run("update t set day = '2021-0' || id || '-05'")
    failed = local.break_off(after=2)
    local.source.run(*CHANGES[change])
    assert local.run() == {"succeeded": 1}
    assert (ids(local), local.bench.standing(failed.id)) == ([1, 2, 4], {"succeeded": 2, "superseded": 1})


@pytest.fixture
def whole_digests(monkeypatch):
    """Makes a run remember only what the first release did."""
    add_seen = cursors.add_seen

    def older(lease, place, run, chunks):
        return add_seen(lease, place, run, (chunk.select(["digest", "number"]) for chunk in chunks))

    def run(copying):
        with monkeypatch.context() as patched:
            patched.setattr(cursors, "add_seen", older)
            copying.run()

    return run


@pytest.mark.parametrize(("change", "has_snapshot"), [("added", False), ("dropped", True), ("renamed", True)])
def test_the_digests_of_the_first_release_still_prevent_repeats(local, whole_digests, change, has_snapshot):
    loading(local, replays={"enabled": has_snapshot})
    fill(local)
    whole_digests(local)
    whole_digests(local)
    local.source.run(*CHANGES[change])
    add(local, 3, 5)
    assert [local.run(), local.run()] == [{"succeeded": 2}, {}]


def test_rows_that_nothing_is_left_to_recognise_by_are_in_doubt(local, whole_digests):
    loading(local, replays={"enabled": False})
    fill(local)
    whole_digests(local)
    local.source.run(*CHANGES["dropped"])
    add(local, 5)
    assert [local.run(), local.run()] == [{"succeeded": 1, "failed": 3}, {}]


def test_rows_that_only_a_retyped_column_told_apart_wait_for_a_person(between):
    copying = between("postgresql", "sqlite")
    loading(copying, cursor="day", source={"query": "select id, day from t"})
    copying.run()
    copying.source.run("alter table t alter id type numeric(9, 2)")
    add(copying, 3)
    assert copying.run() == {"failed": 4}
    assert {record.error.kind for record in copying.project.records(copying.last.id)} == {"in_doubt"}
    assert tally(copying.project.replay(copying.last.id, records="t:4", in_doubt=True).counts) == {
        "succeeded": 1
    }
    assert ids(copying) == [1, 2, 3, 4]


def test_rows_that_one_read_lacked_are_not_inserted_again(local):
    loading(local)
    local.run()
    local.source.run("delete from t")
    assert [local.run(), local.run()] == [{}, {}]
    add(local, 1, 2, 3, 4)
    assert local.run() == {"succeeded": 1}


def test_a_field_that_an_api_adds_to_all_records_repeats_none(local):
    records = [{"id": id, "at": "2021-08-05T08:00:00Z"} for id in (1, 2)]
    local.target.run("create table t (id integer, price integer)")
    with Api() as api:
        api.misbehave(lambda call: Reply(body=records))
        local.bench.connect(src=api.url)
        define(local, "import", {"connection": "src", "path": "/t", "cursor": {"field": "at"}})
        local.run()
        records[:] = [record | {"colour": "red"} for record in (*records, records[0] | {"id": 3})]
        assert local.run() == {"succeeded": 1}
        records[0]["price"] = 5
        assert local.run() == {"succeeded": 1}


@pytest.mark.parametrize("seed", range(2))
def test_any_history_of_changed_columns_and_failures_inserts_each_row_once(local, seed):
    dice, spare = random.Random(seed), ["extra"]
    loading(local, cursor=dice.choice(["id", "day"]))
    waiting = dice.sample(range(5, 25), 20)
    for step, id in enumerate(waiting):
        if dice.random() < 0.5 or not spare:
            local.source.run(f"alter table t add column c{step} integer default {step}")
            spare.append(f"c{step}")
        if dice.random() < 0.5:
            name = spare.pop(dice.randrange(len(spare)))
            spare += [f"r{step}"] * (renames := dice.random() < 0.5)
            action = f"rename column {name} to r{step}" if renames else f"drop column {name}"
            local.source.run(f"alter table t {action}")
        add(local, id)
        if dice.random() < 0.3:
            local.break_off(after=0)
        elif dice.random() < 0.7:
            local.run()
    local.run()
    local.project.replay()
    assert ids(local) == sorted([1, 2, 4, *waiting])


def test_a_poll_by_key_repeats_no_event_when_columns_come_or_its_key_is_renamed(local):
    loading(local)
    local.source.run("update t set note = 'key ' || id where id > 1")
    source = {"connection": "src", "table": "t", "key": "note"}
    define(local, "poll", source)
    local.run()
    local.source.run("delete from t where id = 4", *CHANGES["added"], *CHANGES["mapped and renamed"])
    define(local, "poll", source | {"key": "remark"})
    assert [local.run(), local.run()] == [{}, {}]
    local.source.run("insert into t (id, remark) values (5, 'key 4'), (6, 'key 6')")
    assert (local.run(), ids(local)) == ({"succeeded": 1}, [1, 2, 4, 6])


@pytest.mark.parametrize("change", ["added", "renamed"])
def test_a_changed_column_does_not_get_a_second_load_past_its_guard(local, change):
    loading(local, cursor=None)
    fill(local)
    local.run()
    local.source.run(*CHANGES[change])
    assert "--again" in local.project.run("r").error
