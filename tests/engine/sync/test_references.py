"""A foreign key points to the same row on both sides, though each side has ids of its own."""

from unittest.mock import patch

import pytest

from redrive.connectors.sql.locking import LockingTable
from redrive.engine.sync import references
from redrive.engine.sync.references import References
from tests.support.projects import batches_of, tally
from tests.support.shops import OBJECTS, Shop, shops


def test_inserts_and_updates_are_translated_in_both_directions(across):
    source, target = shops(across)
    for side, name in ((source, "ann"), (source, "bob"), (target, "cy")):
        side.add("customers", name)
        side.add("orders", f"{name}1", name)
        side.add("items", f"{name}1a", f"{name}1")
    assert [across.run(), across.run()] == [{"succeeded": 9}, {}]
    assert source.parents("orders") == {"ann1": "ann", "bob1": "bob", "cy1": "cy"}
    assert source.contents() == target.contents()

    source.edit("orders", "cy1", parent="bob")
    target.add("customers", "di")
    target.edit("orders", "ann1", parent="di")
    target.edit("orders", "bob1", parent=None)
    assert [across.run(), across.run()] == [{"succeeded": 4}, {}]
    assert source.parents("orders") == target.parents("orders") == {"ann1": "di", "bob1": None, "cy1": "bob"}


def test_a_first_run_compares_the_parents_and_not_their_ids(sync):
    source, target = shops(sync)
    for side, other in ((source, "bob"), (target, "ann")):
        side.add("customers", "ann")
        side.add("customers", "bob")
        side.add("orders", "same", "ann")
        side.add("orders", "clash", other)

    assert sync.run() == {"succeeded": 6, "failed": 2}
    sync.bench.project.resolve(keep="source")
    assert target.parents("orders") == {"same": "ann", "clash": "bob"}


@pytest.mark.parametrize("then", ["replay", "run"])
def test_a_record_waits_for_its_parent_and_follows_it(sync, then):
    source, target = shops(sync)
    target.add("customers", "zed")
    source.add("customers", "ann", note="x" * 21)
    source.add("orders", "ann1", "ann")
    source.add("items", "ann1a", "ann1")

    assert [sync.run(), sync.run()] == [{"succeeded": 1, "failed": 1, "skipped": 2}, {}]
    assert target.notes("orders") == {}
    assert (
        "refers to a row of customers that has not reached the target" in sync.unresolved()[1].error.message
    )

    if then == "replay":
        sync.bench.project.edit(1, "customers:1", {"source.note": "short"})
        assert tally(sync.bench.project.replay(1, records=["customers:1"]).counts) == {"succeeded": 3}
    else:
        source.edit("customers", "ann", note="short")
        assert sync.run() == {"succeeded": 3}
    assert (target.parents("items"), target.parents("orders")) == ({"ann1a": "ann1"}, {"ann1": "ann"})
    assert sync.unresolved() == []


@pytest.mark.parametrize("declaring", ["source", "target"])
def test_one_side_declaring_the_foreign_key_is_enough(sync, declaring):
    source, target = Shop(sync.source.database, 2), Shop(sync.target.database, 3)
    for name, side in (("source", source), ("target", target)):
        side.create_all("cascade" if name == declaring else None)
        side.add("customers", name)
        side.add("orders", f"of {name}", name)
    sync.define_objects(OBJECTS)
    sync.run()
    assert (
        source.parents("orders") == target.parents("orders") == {"of source": "source", "of target": "target"}
    )


def staff(sync, more=""):
    sides = Shop(sync.source.database, 2), Shop(sync.target.database, 3)
    for side in sides:
        side.create("staff", "staff", "set null", more)
    sync.define_objects([{"table": "staff", "key": "code"}])
    return sides


@pytest.mark.parametrize(
    ("across", "size"),
    [("sqlite-postgresql", 100), ("postgresql-mysql", 100), ("mysql-sqlite", 2)],
    indirect=["across"],
)
def test_rows_of_one_table_may_refer_to_each_other_in_any_order_and_in_circles(across, size):
    source, target = staff(across)
    bosses = {"a": "b", "b": "c", "c": None, "self": "self", "x": "y", "y": "x"}
    for name in bosses:
        source.add("staff", name)
    for name, boss in bosses.items():
        source.edit("staff", name, parent=boss)

    with batches_of(size):
        assert [across.run(), across.run()] == [{"succeeded": 6}, {}]
    assert target.parents("staff") == bosses


def test_no_row_goes_ahead_of_a_parent_that_is_refused(sync):
    source, target = staff(sync)
    target.run(
        "create trigger t before insert on staff when new.note = 'bad' begin select raise(abort, 'no'); end"
    )
    source.add("staff", "boss", note="bad")
    source.add("staff", "deputy", "boss")
    source.add("staff", "clerk", "deputy")
    source.add("staff", "free")

    assert sync.run() == {"succeeded": 1, "failed": 1, "skipped": 2}
    assert list(target.notes("staff")) == ["free"]
    source.edit("staff", "boss", note="good")
    assert sync.run() == {"succeeded": 3}
    assert target.parents("staff") == source.parents("staff")


def test_a_table_that_demands_the_parent_gets_it_level_by_level(sync):
    source, target = staff(sync, ", check (code is null or code = 'a' or parent is not null)")
    source.run("insert into staff (id, code, parent) values (7, 'c', 8), (8, 'b', 9), (9, 'a', null)")
    assert sync.run() == {"succeeded": 3}
    assert target.parents("staff") == {"a": None, "b": "a", "c": "b"}


def test_a_long_chain_takes_a_few_writes(sync):
    source, target = staff(sync)
    rows = ", ".join(f"({n}, 'n{n}', {n + 1 if n < 300 else 'null'})" for n in range(1, 301))
    source.run(f"insert into staff (id, code, parent) values {rows}")

    with patch.object(LockingTable, "put", autospec=True, side_effect=LockingTable.put) as put:
        assert sync.run() == {"succeeded": 300}

    assert put.call_count == 2
    assert target.parents("staff") == source.parents("staff")


def test_tables_that_refer_to_each_other_are_linked_by_the_second_run(sync):
    for side in (sync.source, sync.target):
        side.database.run(
            "create table staff (id integer primary key, code text, team integer not null references teams)",
            "create table teams (id integer primary key, code text, lead integer references staff)",
        )
    sync.source.database.run(
        "insert into teams values (5, 'red', 7)", "insert into staff values (7, 'ann', 5)"
    )
    sync.define_objects([{"table": "staff", "key": "code"}, {"table": "teams", "key": "code"}])

    assert [sync.run(), sync.run()] == [{"succeeded": 1, "skipped": 1}, {"succeeded": 1}]
    assert sync.target.database.run("select * from staff, teams") == [(1, "ann", 1, 1, "red", 1)]
    assert sync.unresolved() == []


def test_a_foreign_key_may_be_the_key_and_be_referred_to_with_several_columns(across):
    source, target = shops(across)
    for side in (source, target):
        side.run(
            "create table seats (customer integer, seat integer, primary key (customer, seat),"
            " foreign key (customer) references customers (id))",
            "create table tickets (code varchar(9) primary key, customer integer, seat integer,"
            " foreign key (customer, seat) references seats (customer, seat))",
        )
        for name in ("ann", "bob"):
            side.add("customers", name)
        side.run("insert into seats select id, 1 from customers")
    source.run("insert into seats values (2, 2)", "insert into tickets values ('t', 2, 2)")
    across.define_objects([{"table": "tickets"}, {"table": "seats"}, OBJECTS[-1]])

    assert across.run() == {"succeeded": 10}
    assert target.run("select * from seats order by 1, 2") == [(3, 1), (3, 2), (4, 1)]
    assert target.run("select * from tickets") == [("t", 3, 2)]
    target.run("update tickets set customer = 4, seat = 1")
    assert [across.run(), across.run()] == [{"succeeded": 1}, {}]
    assert source.run("select * from tickets") == [("t", 3, 1)]


def test_one_side_may_refer_by_id_and_the_other_by_name(sync):
    source, target = Shop(sync.source.database, 2), Shop(sync.target.database, 3)
    source.create_all()
    target.create("customers")
    target.run("create table orders (code text primary key, parent text references customers (CODE))")
    source.add("customers", "ann")
    source.add("orders", "a1", "ann")
    target.add("customers", "bob")
    target.run("insert into orders values ('b1', 'bob')")
    sync.define_objects(OBJECTS[1:])

    assert [sync.run(), sync.run()] == [{"succeeded": 4}, {}]
    assert dict(target.run("select * from orders")) == source.parents("orders") == {"a1": "ann", "b1": "bob"}


@pytest.mark.parametrize("conflict", ["fail", "target"])
def test_a_foreign_key_that_was_once_copied_as_a_number_is_found_and_shown(sync, conflict):
    source, target = shops(sync, conflict=conflict)
    for name in ("ann", "bob"):
        source.add("customers", name)
    source.add("orders", "bob1", "bob")
    with patch.object(References, "translated", return_value=[]):
        sync.run()
        sync.run()
    assert target.parents("orders") == {"bob1": "ann"}

    assert [sync.run(), sync.run()] == [{"failed": 2}, {}]
    assert "leads to different rows" in sync.unresolved()[0].error.message
    sync.bench.project.resolve(keep="source")

    assert source.parents("orders") == target.parents("orders") == {"bob1": "bob"}
    assert (sync.run(), sync.unresolved()) == ({}, [])


def test_no_row_is_linked_to_a_parent_that_may_be_another(sync):
    source, target = Shop(sync.source.database, 2), Shop(sync.target.database, 3, "integer primary key")
    for side in (source, target):
        side.create_all()
    sync.define_objects(OBJECTS)
    source.add("customers", "ann", note="a")
    sync.run()
    target.delete("customers", "ann")
    target.add("customers", "bob", note="b")
    source.add("orders", "ann1", "ann")

    assert sync.run() == {"failed": 1, "skipped": 1}
    assert target.notes("orders") == {}


def test_a_parent_outside_the_sync_is_named(sync):
    shops(sync)
    sync.define_objects([OBJECTS[1]])
    (check,) = sync.bench.project.check("t")
    assert "parent is copied as it is" in check.notes[0]


@pytest.mark.parametrize("keep", ["source", "target"])
def test_rows_that_may_be_others_and_refer_to_each_other_can_be_resolved(sync, keep):
    source, target = Shop(sync.source.database, 2, "integer primary key"), Shop(sync.target.database, 3)
    for side in (source, target):
        side.create("staff", "staff")
    sync.define_objects([{"table": "staff", "key": "code"}])
    for name in "ab":
        source.add("staff", name)
    sync.run()
    source.edit("staff", "a", code="x", parent="b")
    source.edit("staff", "b", code="y", parent="x")

    assert sync.run() == {"failed": 2}
    sync.bench.project.resolve(keep=keep)

    bosses = {"x": "y", "y": "x"} if keep == "source" else {"a": None, "b": None}
    assert source.parents("staff") == target.parents("staff") == bosses
    assert sync.unresolved() == []


def test_an_idle_run_looks_up_no_parent_of_a_link_that_it_has_translated(sync):
    source, target = Shop(sync.source.database, 2), Shop(sync.target.database, 2)
    for side in (source, target):
        side.create_all()
    sync.define_objects(OBJECTS)
    source.add("customers", "ann")
    source.add("orders", "ann1", "ann")
    sync.run()
    assert source.run("select parent from orders") == target.run("select parent from orders")

    with patch.object(references, "translate_all", wraps=references.translate_all) as translate:
        assert sync.run() == {}
    assert not translate.called
