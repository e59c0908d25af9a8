"""After a counter is reset, a new row under an old id is not taken for an edit of the old row."""

import pytest

from tests.support.syncing import synced

RESETS = {
    "sqlite": ["delete from {table}", "delete from sqlite_sequence"],
    "postgresql": ["truncate {table} restart identity"],
    "mysql": ["truncate {table}"],
}
RESTORES = {
    "sqlite": "update sqlite_sequence set seq = 1",
    "postgresql": "select setval(pg_get_serial_sequence('contacts', 'id'), 1)",
    "mysql": "alter table contacts auto_increment = 2",
}


def reset(side):
    side.database.run(*(each.format(table=side.table) for each in RESETS[side.database.dialect]))


def start(sync, *emails, **options):
    """Sync some rows whose ids start from 1 on both sides."""
    sync.define(**options)
    reset(sync.source)
    reset(sync.target)
    sync.start_with(*emails)
    return sync.target.rows()


@pytest.mark.parametrize("new", [["x"], ["x", "y", "z", "zz"]])
def test_new_rows_under_old_ids_overwrite_no_partner(across, new):
    rows = start(across, "ann", "bob", "cy")
    reset(across.source)
    for email in new:
        across.source.add(email, email.title(), "2")

    assert across.run()["failed"] == len(new[:3])
    assert across.run() == {}
    across.bench.project.replay(integration="t")
    assert across.target.rows().items() >= rows.items()


@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
def test_a_table_that_is_truncated_and_has_caught_up_is_noticed(bench, tmp_path, dialect):
    with synced(bench, tmp_path, source=dialect) as sync:
        rows = start(sync, "ann")
        reset(sync.source)
        sync.source.add("x", "X", "2")

        assert sync.run() == {"failed": 1}
        assert sync.target.rows() == rows


def test_a_reset_is_noticed_on_the_side_that_only_the_sync_has_filled(sync):
    rows = start(sync, "ann", "bob")
    reset(sync.target)
    sync.target.add("x", "X", "2")

    assert sync.run() == {"failed": 1}
    assert sync.source.rows() == rows


def test_a_replay_writes_nothing_to_a_row_that_has_taken_its_partners_id(sync):
    start(sync, "ann", "bob")
    sync.target.refuse_phones_like("9")
    sync.source.edit("ann", phone="9")
    assert sync.run() == {"failed": 1}
    sync.target.accept_all()
    reset(sync.target)
    sync.target.add("x", "X", "1")

    sync.bench.project.replay(integration="t")
    assert sync.target.rows() == {"x": ("X", "1")}


def test_ids_are_trusted_again_once_the_old_ones_are_settled(sync):
    start(sync, "ann", "bob")
    reset(sync.source)
    assert sync.run() == {}
    sync.source.add("x", "X", "2")
    assert sync.run() == {"succeeded": 1}
    sync.source.edit("x", email="y", name="Y")

    assert sync.run() == {"succeeded": 1}
    assert list(sync.target.rows()) == ["ann", "bob", "y"]


def test_a_new_row_behind_the_cursor_is_not_trusted_later(sync):
    rows = start(sync, "ann", "bob", pair={"overlap": 0})
    reset(sync.source)
    sync.source.database.run("insert into contacts (email, name, stamp) values ('x', 'X', -5)")
    assert [sync.run(), sync.run()] == [{"failed": 1}, {}]
    sync.source.edit("x", phone="2")

    assert sync.run() == {"failed": 1}
    assert sync.target.rows() == rows


@pytest.mark.parametrize(("keep", "emails"), [("source", {"ann"}), ("target", {"ann", "bob"})])
def test_rows_that_an_older_dump_lacks_are_deleted_only_by_choice(across, keep, emails):
    rows = start(across, "ann", "bob", deletes="remove", conflict="source")
    across.source.delete("bob")
    across.source.database.run(RESTORES[across.source.database.dialect])

    assert [across.run(), across.run()] == [{"failed": 1}, {}]
    assert across.target.rows() == rows
    across.bench.project.resolve(keep=keep)
    assert across.agreed().keys() == emails

    across.source.add("cy")
    across.source.delete("ann")
    assert across.run() == {"succeeded": 2}


def test_a_new_id_for_the_database_makes_new_rows_of_those_in_doubt(sync):
    start(sync, "ann", "bob")
    reset(sync.source)
    sync.source.add("x", "X", "2")
    assert sync.run() == {"failed": 1}
    sync.source.database.run("update _redrive_receipts set outcomes = 'new' where id = 'database'")

    assert sync.run() == {"succeeded": 3}
    assert sync.agreed().keys() == {"ann", "bob", "x"}


def restore_with_an_older_phone(sync, **options):
    start(sync, "ann", "bob", pair={"overlap": 0}, **options)
    sync.source.edit("ann", phone="2")
    assert sync.run() == {"succeeded": 1}
    sync.source.delete("bob")
    sync.source.database.run("update contacts set phone = '1', stamp = 1", RESTORES["sqlite"])


@pytest.mark.parametrize(("keep", "phone"), [("source", "1"), ("target", "2")])
def test_an_older_value_from_a_dump_is_a_conflict(sync, keep, phone):
    restore_with_an_older_phone(sync)

    assert [sync.run(), sync.run()] == [{"failed": 2}, {}]
    assert sync.target.rows()["ann"] == ("Ann", "2")
    sync.bench.project.resolve(keep=keep)
    assert sync.source.rows()["ann"] == sync.target.rows()["ann"] == ("Ann", phone)
    sync.source.edit("ann", phone="3")
    assert sync.run() == {"succeeded": 1}


@pytest.mark.parametrize(("conflict", "phone"), [("source", "1"), ("target", "2")])
def test_the_setting_decides_between_a_restored_value_and_a_newer_one(sync, conflict, phone):
    restore_with_an_older_phone(sync, conflict=conflict)
    sync.run()
    assert sync.source.rows()["ann"] == sync.target.rows()["ann"] == ("Ann", phone)


@pytest.mark.parametrize("dialect", ["postgresql", "mysql"])
@pytest.mark.parametrize("new", ["x", "xyz"])
def test_a_reset_overwrites_nothing_where_the_id_is_the_key(bench, tmp_path, dialect, new):
    with synced(bench, tmp_path, source=dialect) as sync:
        rows = start(sync, "ann", "bob", pair={"key": None, "columns": {"email": "email"}})
        reset(sync.source)
        for email in new:
            sync.source.add(email)

        assert sync.run()["failed"] == 2 * len(new[:2])
        assert sync.target.rows().items() >= rows.items()


def test_edits_still_travel_after_a_table_is_rebuilt(bench, tmp_path):
    with synced(bench, tmp_path, source="mysql") as sync:
        start(sync, "ann", "bob")
        sync.source.database.run("alter table contacts force")
        sync.source.edit("ann", phone="2")
        sync.source.edit("bob", phone="2")

        assert sync.run() == {"succeeded": 2}


def test_a_counter_may_be_higher_than_the_ledger_can_count(bench, tmp_path):
    with synced(bench, tmp_path, target="mysql") as sync:
        sync.target.database.run(
            f"alter table people modify id bigint unsigned auto_increment, auto_increment = {2**63 + 5}"
        )
        sync.start_with("ann", "bob")
        sync.source.delete("ann")
        sync.define(deletes="remove")

        assert sync.run() == {"succeeded": 1}


def dump(side):
    """Save a side's rows and receipts, and return a function that puts them back. Its counter stays."""
    tables = (side.table, "_redrive_receipts")
    side.database.run(*(f"create table dump_{each} as select * from {each}" for each in tables))
    return lambda: side.database.run(
        *(f"delete from {each}" for each in tables),
        *(f"insert into {each} select * from dump_{each}" for each in tables),
    )


@pytest.mark.parametrize("restored", ["source", "target"])
def test_a_restored_database_overwrites_and_deletes_nothing_though_its_counter_stands(across, restored):
    start(across, "ann", pair={"cursor": None}, deletes="remove")
    restore = dump(getattr(across, restored))
    across.source.edit("ann", phone="2")
    across.source.add("bob")
    assert across.run() == {"succeeded": 2}
    rows, kept = across.target.rows(), "target" if restored == "source" else "source"
    restore()

    assert across.run().keys() == {"failed"}
    assert getattr(across, kept).rows() == rows
    across.bench.project.resolve(keep=kept)
    assert across.agreed() == rows


def test_a_restore_that_undoes_only_a_replay_is_noticed(sync):
    start(sync, "ann", pair={"cursor": None})
    sync.target.refuse_phones_like("9")
    sync.source.edit("ann", phone="9")
    assert sync.run() == {"failed": 1}
    sync.target.accept_all()
    restore = dump(sync.target)
    assert sync.bench.project.replay(integration="t").counts.succeeded == 1
    restore()

    assert sync.run() == {"failed": 2}
    assert sync.source.rows() == {"ann": ("Ann", "9")}


def test_new_keys_and_values_in_the_newest_rows_are_edits_while_an_older_row_stands(across):
    start(across, "ann", "bob", "cy")
    across.source.edit("bob", email="rob", name="Rob")
    across.source.edit("cy", email="si", name="Si")

    assert across.run() == {"succeeded": 2}
    assert across.agreed().keys() == {"ann", "rob", "si"}
