"""A delete takes nothing with it that exists nowhere else."""

import threading
from contextlib import closing

import pytest

from tests.support.shops import OBJECTS, Shop, shops


def stocked(sync, on_delete="cascade", **options):
    """Both sides have two customers, with an order and an item each."""
    source, target = shops(sync, on_delete, **{"deletes": "remove"} | options)
    for name in ("ann", "bob"):
        source.add("customers", name)
        source.add("orders", f"{name}1", name)
        source.add("items", f"{name}1a", f"{name}1")
    assert sync.run() == {"succeeded": 6}
    return source, target


def settled(sync, source, target):
    assert source.contents() == target.contents()
    assert (sync.run(), sync.unresolved()) == ({}, [])
    return [sorted(source.notes(table)) for table in ("customers", "orders", "items")]


def test_a_cascade_over_rows_that_are_in_step_goes_through(sync):
    source, target = stocked(sync)
    source.delete("customers", "ann")
    assert sync.run() == {"succeeded": 3}
    assert settled(sync, source, target) == [["bob"], ["bob1"], ["bob1a"]]


@pytest.mark.parametrize(
    ("across", "keep", "left"),
    [
        ("sqlite-postgresql", "source", [["bob"], ["bob1"], ["bob1a"]]),
        ("postgresql-mysql", "source", [["bob"], ["bob1"], ["bob1a"]]),
        ("mysql-sqlite", "target", [["ann", "bob"], ["ann1", "ann2", "bob1"], ["bob1a"]]),
    ],
    indirect=["across"],
)
def test_a_delete_waits_for_an_edited_and_a_new_child_until_a_person_chooses(across, keep, left):
    source, target = stocked(across)
    source.delete("customers", "ann")
    target.edit("orders", "ann1", note="edited")
    target.add("orders", "ann2", "ann")

    assert [across.run(), across.run()] == [{"succeeded": 1, "failed": 3, "skipped": 1}, {}]
    across.bench.project.replay(2)
    assert target.notes("orders") == {"ann1": "edited", "ann2": None, "bob1": None}
    assert across.bench.standing(2) == {"succeeded": 1, "failed": 3, "skipped": 1}
    assert (
        "would also delete rows that have not been synced: 2 of orders"
        in across.unresolved()[0].error.message
    )

    result = across.bench.project.resolve(keep=keep)

    assert {run.status for run in result.runs} == {"succeeded"}
    assert settled(across, source, target) == left


@pytest.mark.parametrize("conflict", ["fail", "source"])
def test_a_new_grandchild_holds_up_the_delete_until_it_has_moved(sync, conflict):
    source, target = stocked(sync, conflict=conflict)
    source.delete("customers", "ann")
    target.add("items", "new", "ann1")
    sync.run()
    sync.run()
    assert target.parents("items") == {"new": "ann1", "bob1a": "bob1"}

    target.edit("items", "new", parent="bob1")
    sync.run()
    assert settled(sync, source, target) == [["bob"], ["bob1"], ["bob1a", "new"]]


def test_a_child_that_is_added_after_the_read_holds_up_the_delete(sync):
    source, target = stocked(sync)
    source.delete("customers", "ann")
    late = ["ann2"]
    sync.run(watch=lambda p: p.stage == "delivering" and late and target.add("orders", late.pop(), "ann"))
    assert target.parents("orders") == {"ann2": "ann", "bob1": "bob"}


@pytest.mark.parametrize("across", ["sqlite-postgresql", "sqlite-mysql"], indirect=True)
def test_a_child_that_commits_while_the_delete_waits_for_its_lock_is_seen(across):
    source, target = shops(across, deletes="remove")
    for name in ("ann", "bob"):
        source.add("customers", name)
    across.run()
    source.delete("customers", "ann")
    with closing(target.database.connect()) as rival:
        cursor = rival.cursor()
        cursor.execute("begin")
        cursor.execute(f"insert into orders (code, parent) values ('o', {target.id_of('customers', 'ann')})")
        commit = threading.Timer(0.3, cursor.execute, ["commit"])
        counts = across.run(watch=lambda p: p.stage == "delivering" and not commit.ident and commit.start())
        commit.join()
    assert (counts, target.parents("orders")) == ({"failed": 1}, {"o": "ann"})


@pytest.mark.parametrize("deletes", ["remove", "ignore"])
def test_choosing_a_delete_takes_only_the_rows_that_were_shown_and_saved(sync, deletes):
    source, target = stocked(sync, deletes=deletes)
    source.delete("customers", "ann")
    target.edit("customers", "ann", note="edited")
    sync.run()

    for order in ("ann2", "ann3"):
        target.add("orders", order, "ann")
        sync.bench.project.resolve(keep="source")
        assert order in target.notes("orders")
    sync.bench.project.resolve(keep="source")
    assert "no run has saved yet: 2 of orders" in sync.unresolved()[0].error.message

    sync.run()
    sync.bench.project.resolve(keep="source")
    assert source.contents() == target.contents()


def test_a_child_that_has_only_moved_is_never_deleted(sync):
    source, target = stocked(sync)
    source.edit("orders", "ann1", parent="bob", note="x" * 21)
    source.delete("customers", "ann")
    sync.run()
    sync.bench.project.resolve(keep="source")
    sync.run()
    (held,) = (each for each in sync.unresolved() if each.object == "customers")
    assert "rows that the source still has: 1 of items, 1 of orders" in held.error.message

    source.edit("orders", "ann1", note="fits")
    sync.run()
    sync.run()
    assert settled(sync, source, target) == [["bob"], ["ann1", "bob1"], ["ann1a", "bob1a"]]


def test_rows_of_a_table_outside_the_sync_are_deleted_only_by_choice(across):
    source, target = stocked(across)
    target.create("letters", "orders")
    target.create("visits", "customers", "set null")
    target.run(f"insert into letters (parent) values ({target.id_of('orders', 'ann1')})")
    target.run(f"insert into visits (parent) values ({target.id_of('customers', 'ann')})")
    source.delete("customers", "ann")

    assert across.run() == {"succeeded": 1, "failed": 2}
    assert len(target.run("select * from letters")) == 1
    across.bench.project.resolve(keep="source")
    assert settled(across, source, target) == [["bob"], ["bob1"], ["bob1a"]]
    assert target.run("select parent from visits") == [(None,)]


@pytest.mark.parametrize("rule", ["set null", "set default", "restrict"])
def test_a_new_child_keeps_its_parent_under_any_rule(sync, rule):
    source, target = stocked(sync, rule)
    source.delete("items", "ann1a")
    source.delete("orders", "ann1")
    target.add("items", "new", "ann1")

    sync.run()
    assert target.parents("items")["new"] == "ann1"
    sync.bench.project.resolve(keep="target")
    assert settled(sync, source, target) == [["ann", "bob"], ["ann1", "bob1"], ["bob1a", "new"]]


def test_a_link_that_the_database_clears_travels_though_no_cursor_moves(across):
    source, target = (Shop(side.database, 2, stamped=True) for side in (across.source, across.target))
    for side in (source, target):
        side.create("staff", "staff", "set null")
    staff = {"table": "staff", "key": "code", "cursor": "stamp", "overlap": 0}
    across.define_objects([staff], deletes="remove")
    for name, boss in [("boss", None), ("clerk", "boss"), ("other", None)]:
        source.add("staff", name, boss)
    across.run()
    across.run()

    source.delete("staff", "boss")

    assert across.run() == {"succeeded": 2}
    assert target.parents("staff") == {"clerk": None, "other": None}


def test_a_cascade_within_one_table_waits_at_every_level(across):
    source, target = Shop(across.source.database, 2), Shop(across.target.database, 3)
    for side in (source, target):
        side.create("staff", "staff")
    across.define_objects([{"table": "staff", "key": "code"}], deletes="remove")
    for name, boss in [("other", None), ("a", None), ("b", "a"), ("c", "b"), ("d", "a")]:
        source.add("staff", name, boss)
    across.run()
    source.delete("staff", "a")
    target.edit("staff", "c", note="edited")

    across.run()
    assert target.parents("staff") == {"other": None, "a": None, "b": "a", "c": "b"}
    across.bench.project.resolve(keep="target")
    assert (source.parents("staff"), across.unresolved()) == (target.parents("staff"), [])
    assert source.notes("staff")["c"] == "edited"


@pytest.mark.parametrize("change", ["edit", "child"])
def test_rows_that_refer_to_each_other_can_be_put_back(sync, change):
    source, target = Shop(sync.source.database, 2), Shop(sync.target.database, 3)
    for side in (source, target):
        side.create("staff", "staff")
    sync.define_objects([{"table": "staff", "key": "code"}], deletes="remove")
    for name, boss in [("other", None), ("a", None), ("b", "a")]:
        source.add("staff", name, boss)
    source.edit("staff", "a", parent="b")
    sync.run()
    source.delete("staff", "a")
    if change == "edit":
        target.run("update staff set note = 'edited' where parent")
    else:
        target.add("staff", "c", "a")
    bosses = target.parents("staff")
    sync.run()

    sync.bench.project.resolve(keep="target")

    assert (source.parents("staff"), target.parents("staff"), sync.unresolved()) == (bosses, bosses, [])


def test_a_child_table_that_cannot_be_read_holds_up_the_delete(bench, sqlite, postgresql):
    source, target = Shop(sqlite, 2), Shop(postgresql, 3)
    source.create("customers")
    target.create_all()
    user = postgresql.url.rpartition("/")[2]
    target.run(f"create role {user} login", f"grant all on customers to {user}")
    try:
        bench.connect(a=sqlite, b=postgresql.url.replace("//postgres@", f"//{user}@"))
        ends = {"source": {"connection": "a"}, "target": {"connection": "b"}}
        bench.define("t", kind="sync", objects=OBJECTS[-1:], deletes="remove", **ends)
        for name in ("ann", "bob"):
            source.add("customers", name)
        bench.project.run("t")
        source.delete("customers", "ann")

        (record,) = bench.project.records(bench.project.run("t").id)
        assert "orders, which this user may not read" in record.error.message
    finally:
        target.run(f"drop owned by {user}", f"drop role {user}")


def test_a_replay_does_not_delete_the_partner_of_a_row_that_is_back(sync):
    sync.define(deletes="remove")
    sync.start_with("ann", "bob")
    sync.target.database.run("create trigger t before delete on people begin select raise(abort, 'no'); end")
    sync.source.delete("ann")
    assert sync.run() == {"failed": 1}
    sync.target.database.run("drop trigger t")
    sync.source.database.run("insert into contacts values (2, 'ann', 'Ann', '1', 1)")

    sync.bench.project.replay(2)

    assert list(sync.agreed()) == ["ann", "bob"]


def test_a_dry_run_translates_and_holds_as_the_run_would(across):
    source, target = stocked(across)
    source.delete("customers", "ann")
    target.add("orders", "ann2", "ann")
    for side, name in ((source, "cy"), (target, "di")):
        side.add("customers", name)
        side.add("orders", f"{name}1", name)
    before = source.contents(), target.contents()

    counts = across.run(dry_run=True)

    assert (source.contents(), target.contents()) == before
    assert counts == across.run() == {"succeeded": 6, "failed": 1, "skipped": 1}


def test_a_delete_waits_where_both_sides_share_a_connection(db, bench):
    shop = Shop(db, 2)
    for side in ("ours", "theirs"):
        shop.create(side)
        shop.create(f"{side}_parts", side)
    objects = [
        {"table": f"ours{end}", "target_table": f"theirs{end}", "key": "code"} for end in ("", "_parts")
    ]
    ends = {side: {"connection": "db"} for side in ("source", "target")}
    bench.define("t", kind="sync", objects=objects, deletes="remove", **ends)
    shop.run("insert into ours (id, code) values (7, 'a'), (8, 'b')")
    shop.run("insert into ours_parts (code, parent) values ('a1', 7), ('b1', 8)")
    bench.project.run("t")
    shop.delete("ours", "a")
    shop.edit("theirs_parts", "a1", note="edited")

    assert bench.project.run("t").counts.failed == 3
    assert shop.notes("theirs_parts") == {"a1": "edited", "b1": None}
