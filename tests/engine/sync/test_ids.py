"""Whether a row with a new key is the row that had its id."""

import pytest

from tests.support.syncing import synced

UUIDS = {
    "sqlite": "text primary key default (lower(hex(randomblob(16))))",
    "postgresql": "uuid primary key default gen_random_uuid()",
    "mysql": "char(36) primary key default (uuid())",
}


@pytest.mark.parametrize("deletes", ["remove", "ignore"])
def test_a_new_key_with_all_new_values_is_an_edit_where_ids_never_return(across, deletes):
    across.define({"columns": {"name": "full_name"}}, deletes=deletes)
    across.start_with("ann", "bob")
    across.target.edit("ann", phone="only here")
    across.source.edit("ann", email="anne", name="Anne")
    across.target.edit("bob", email="rob", name="Rob")

    assert [across.run(), across.run()] == [{"succeeded": 2}, {}]
    assert across.target.rows() == {"anne": ("Anne", "only here"), "rob": ("Rob", None)}
    assert across.source.rows() == {"anne": ("Anne", "1"), "rob": ("Rob", "1")}


def with_id(sync, id, **options):
    """Make the source's table anew, with ann and bob, and sync it."""
    source = sync.source
    columns = "email varchar(40) unique, name varchar(40), phone varchar(40), stamp integer"
    source.database.run("drop table contacts", f"create table contacts (id {id}, {columns})")
    sync.define(**options)
    sync.start_with("ann", "bob")


def test_a_generated_uuid_never_returns(across):
    with_id(across, UUIDS[across.source.database.dialect])
    across.source.edit("bob", email="rob", name="Rob", phone="2")

    assert across.run() == {"succeeded": 1}
    assert across.target.ids()["rob"] in (501, 502)


@pytest.mark.parametrize(
    ("dialect", "setup", "id"),
    [
        ("sqlite", "select 1", "integer primary key /* autoincrement */"),
        ("postgresql", "create sequence s cycle", "integer primary key default nextval('s')"),
        ("mysql", "select 1", "varchar(40) default (concat(rand())) primary key"),
    ],
)
def test_where_an_id_can_return_it_is_a_conflict(bench, tmp_path, dialect, setup, id):
    with synced(bench, tmp_path, source=dialect) as sync:
        sync.source.database.run(setup)
        with_id(sync, id, deletes="remove")
        sync.source.edit("bob", email="rob", name="Rob", phone="2")

        assert [sync.run(), sync.run()] == [{"failed": 1}, {}]
        assert sync.target.rows()["bob"] == ("Bob", "1")
        (record,) = sync.unresolved()
        assert (record.error.kind, record.versions.target["email"]) == ("conflict", "bob")
        assert "may be an edit or another row" in record.error.message


@pytest.mark.parametrize("conflict", ["fail", "source", "target"])
@pytest.mark.parametrize(
    ("keep", "row"), [("source", {"cy": ("Cy", "1")}), ("target", {"bob": ("Bob", "1")})]
)
def test_only_a_person_says_what_a_row_under_a_used_id_is(sync, conflict, keep, row):
    with_id(sync, "integer primary key", conflict=conflict)
    sync.source.delete("bob")
    sync.source.add("cy", "Cy", "1")
    assert [sync.run(), sync.run()] == [{"failed": 1}, {}]

    sync.bench.project.resolve(keep=keep)

    assert sync.agreed() == {"ann": ("Ann", "1")} | row
    assert sorted(sync.target.ids().values()) == [501, 502]


def test_nothing_is_written_to_a_row_that_may_be_another(sync):
    with_id(sync, "integer primary key")
    sync.source.edit("bob", email="cy", name="Cy")
    sync.target.edit("bob", phone="Bob's")

    assert sync.run() == {"failed": 2}
    assert sync.source.rows()["cy"] == ("Cy", "1")
    sync.bench.project.resolve(keep="target")
    assert sync.agreed()["bob"] == ("Bob", "Bob's")


def test_a_new_key_alone_is_an_edit_under_any_id(sync):
    with_id(sync, "integer primary key")
    sync.source.edit("bob", email="rob")
    assert sync.run() == {"succeeded": 1}
    assert sync.target.ids() == {"ann": 501, "rob": 502}


def test_a_row_under_an_id_that_a_run_has_seen_free_is_a_new_row(sync):
    with_id(sync, "integer primary key")
    sync.source.delete("bob")
    sync.run()
    sync.source.stamp += 1
    sync.source.add("cy", "Bob", "1")

    assert sync.run() == {"succeeded": 1}
    assert list(sync.target.rows()) == ["ann", "bob", "cy"]


def test_a_row_that_comes_back_behind_the_cursor_keeps_its_partner(sync):
    with_id(sync, "integer primary key", pair={"overlap": 0})
    sync.source.delete("ann")
    sync.run()
    sync.source.database.run("insert into contacts values (1, 'ann', 'Ann', '1', -5)")

    sync.define({"overlap": 0}, deletes="remove")
    sync.run()

    assert (list(sync.agreed()), sync.target.ids()["ann"]) == (["ann", "bob"], 501)


def test_a_table_that_is_loaded_again_in_another_order_swaps_no_partners(sync):
    sync.target.database.run("create table loose (id integer primary key, email text, phone text)")
    sync.define_objects([{"table": "contacts", "target_table": "loose", "key": "email"}])
    sync.source.add("ann", phone="1")
    sync.source.add("bob", phone="2")
    sync.run()
    sync.source.database.run(
        "delete from contacts",
        "insert into contacts (id, email, phone) values (2, 'bob', '2'), (3, 'ann', '1')",
    )

    assert sync.run() == {"failed": 2}
    assert sync.target.database.run("select * from loose") == [(1, "ann", "1"), (2, "bob", "2")]
