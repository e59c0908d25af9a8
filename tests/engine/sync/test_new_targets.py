"""A sync's pairs and records hold for the two databases that they came from."""

from dataclasses import replace

import pytest

from tests.support.databases import Database


def test_a_deletion_that_was_captured_for_one_database_removes_nothing_from_another(bench, sync, tmp_path):
    sync.define(deletes="remove")
    for email in ("ann", "bo"):
        sync.source.add(email)
    bench.project.run("t")
    sync.target.database.run(
        f"create trigger keep before delete on {sync.target.table} begin select raise(abort, 'no'); end"
    )
    sync.source.delete("ann")
    run = bench.project.run("t").id
    live = replace(sync.target, database=Database("sqlite", f"sqlite:///{tmp_path}/live.db"))
    live.create(min(sync.target.ids().values()))
    live.add("zed")
    bench.connect(b=live.database)

    assert [each.reason for each in bench.project.replay(run).refused] == ["new_target"]
    bench.project.replay(run, new_target=True)
    assert set(live.rows()) == {"zed"}
    bench.project.run("t")
    assert set(live.rows()) == set(sync.source.rows()) == {"bo", "zed"}


@pytest.mark.parametrize("has_id", [False, True])
def test_another_database_at_the_same_address_inherits_no_pairs(across, has_id):
    across.define(deletes="remove")
    across.start_with("ann", "bo")
    target = across.target
    target.database.run(f"drop table {target.table}")
    target.database.run(
        "update _redrive_receipts set outcomes = 'other' where id = 'database'"
        if has_id
        else "drop table _redrive_receipts"
    )
    target.create(first_id=501)
    target.add("zed", "Zed", "9")
    rows = {"ann": ("Ann", "1"), "bo": ("Bo", "1"), "zed": ("Zed", "9")}

    assert across.run() == {"succeeded": 3}
    assert across.agreed() == rows


def test_a_replay_deletes_nothing_from_another_database_at_the_same_address(bench, sync):
    sync.define(deletes="remove")
    sync.start_with("ann", "bo")
    target = sync.target
    target.database.run("create trigger keep before delete on people begin select raise(abort, 'no'); end")
    sync.source.delete("ann")
    run = bench.project.run("t").id
    target.database.run("drop table people", "drop table _redrive_receipts")
    target.create(first_id=501)
    target.add("ann", "Ann", "1")

    bench.project.replay(run)
    assert set(target.rows()) == {"ann"}


def test_pairs_follow_a_database_to_a_new_address(bench, sync, tmp_path):
    sync.define(deletes="remove")
    sync.start_with("ann", "bo", "cy")
    sync.source.edit("ann", email="anne")
    sync.source.delete("bo")
    sync.target.edit("cy", phone="2")
    moved = Database("sqlite", f"sqlite:///{tmp_path}/moved.db")
    sync.target.database.run(f"vacuum into '{tmp_path}/moved.db'")
    sync.target.database = moved
    bench.connect(b=moved)

    assert sync.run() == {"succeeded": 3}
    assert sync.agreed() == {"anne": ("Ann", "1"), "cy": ("Cy", "2")}
