"""Edits that cannot both stand, and deletes."""

import threading

import pytest

from redrive.connectors.sql.locking import LockingTable
from redrive.types import Versions
from tests.support.projects import tally


def clash(sync):
    sync.start_with("ann")
    sync.source.edit("ann", name="Ours")
    sync.target.edit("ann", name="Theirs", phone="2")


@pytest.mark.parametrize(
    ("across", "keep", "name"),
    [("sqlite-postgresql", "source", "Ours"), ("mysql-sqlite", "target", "Theirs")],
    indirect=["across"],
)
def test_edits_to_one_column_overwrite_nothing_until_they_are_resolved(across, keep, name):
    clash(across)

    assert [across.run(), across.run()] == [{"failed": 2}, {}]
    assert (across.source.rows(), across.target.rows()) == ({"ann": ("Ours", "1")}, {"ann": ("Theirs", "2")})
    for record in across.unresolved():
        assert record.error.kind == "conflict"
        assert 'the source has name "Ours", and the target has full_name "Theirs"' in record.error.message
        assert record.versions == Versions({"email": "ann"}, {"name": "Ours"}, {"full_name": "Theirs"})

    across.bench.project.resolve(2, keep=keep)
    assert across.agreed() == {"ann": (name, "2")}


def test_resolving_one_record_takes_its_counterpart_and_no_other(sync):
    sync.start_with("ann", "bob")
    for email in ("ann", "bob"):
        sync.source.edit(email, phone="2")
        sync.target.edit(email, phone="3")
    sync.run()

    result = sync.bench.project.resolve(2, keep="target", records=["contacts:1"])

    assert tally(result.counts) == {"succeeded": 1, "superseded": 1}
    assert sync.source.rows() == {"ann": ("Ann", "3"), "bob": ("Bob", "2")}


@pytest.mark.parametrize(
    ("dismissed", "status"), [(["contacts:1"], "failed"), (["contacts:1", "contacts:2"], "dismissed")]
)
def test_a_dismissed_version_is_written_when_it_is_the_one_to_keep(sync, dismissed, status):
    clash(sync)
    sync.run()
    sync.bench.project.dismiss(2, records=dismissed)

    sync.bench.project.resolve(2, keep="source", status=status)

    assert sync.agreed() == {"ann": ("Ours", "2")}


def test_a_side_that_always_wins_leaves_a_dismissed_conflict_alone(sync):
    clash(sync)
    sync.run()
    sync.bench.project.dismiss(2)
    sync.define(conflict="source")
    assert sync.run() == {}


def test_resolving_never_overwrites_a_version_that_nobody_has_seen(sync):
    clash(sync)
    sync.run()
    sync.target.edit("ann", name="Later")

    sync.bench.project.resolve(2, keep="source")

    assert sync.target.rows()["ann"][0] == "Later"
    assert 'full_name "Later"' in sync.unresolved()[0].error.message


@pytest.mark.parametrize("mended", ["Ours", "Ann"])
def test_a_conflict_that_is_mended_by_hand_goes_away(sync, mended):
    clash(sync)
    sync.run()
    sync.target.edit("ann", name=mended)
    sync.run()
    assert sync.agreed() == {"ann": ("Ours", "2")}


@pytest.mark.parametrize(
    ("winner", "kept", "lost"), [("source", "Ours", "Theirs"), ("target", "Theirs", "Ours")]
)
def test_a_side_that_always_wins_leaves_the_losing_version_in_the_snapshot(sync, winner, kept, lost):
    sync.define(conflict=winner)
    clash(sync)
    sync.run()

    assert sync.agreed() == {"ann": (kept, "2")}
    assert any(lost in record.values.values() for record in sync.bench.project.records(2, status="all"))


def test_a_winner_waits_until_an_edit_made_in_mid_run_has_been_saved(sync):
    sync.define(conflict="source")
    sync.start_with("ann")
    sync.source.edit("ann", name="Ours")

    late = sync.run(watch=lambda p: p.stage == "delivering" and sync.target.edit("ann", name="Late"))

    assert (late, sync.target.rows()) == ({"failed": 1}, {"ann": ("Late", "1")})
    assert sync.run() == {"succeeded": 1, "superseded": 1}
    assert sync.agreed() == {"ann": ("Ours", "1")}


@pytest.mark.parametrize("across", ["sqlite-postgresql", "sqlite-mysql"], indirect=True)
def test_nobody_can_edit_a_row_between_the_check_and_the_write(across, monkeypatch):
    """SQLite's locks hold between processes only, so a thread could not show it there."""
    across.start_with("ann")
    across.source.edit("ann", name="Ours")
    rival = threading.Thread(target=across.target.edit, args=["ann"], kwargs={"name": "Theirs"})
    put = LockingTable.put

    def put_after_the_rival_has_tried(table, write):
        rival.start()
        rival.join(0.3)
        return put(table, write)

    with monkeypatch.context() as patch:
        patch.setattr(LockingTable, "put", put_after_the_rival_has_tried)
        across.run()
    rival.join()
    across.run()

    assert across.agreed() == {"ann": ("Theirs", "1")}


@pytest.mark.parametrize(
    ("across", "keep", "rows"),
    [
        ("sqlite-postgresql", "source", {}),
        ("postgresql-mysql", "source", {}),
        ("mysql-sqlite", "target", {"ann": ("Ann", "2")}),
    ],
    indirect=["across"],
)
def test_a_delete_against_an_edit_is_a_conflict_that_keeps_the_edit(across, keep, rows):
    across.define(deletes="remove")
    across.start_with("ann", "bob")
    across.source.delete("ann")
    across.target.edit("ann", phone="2")

    assert [across.run(), across.run()] == [{"failed": 2}, {}]
    assert across.target.rows()["ann"] == ("Ann", "2")
    for record in across.unresolved():
        assert 'the source has deleted the row, and the target has phone "2"' in record.error.message
        assert record.versions == Versions({"email": "ann"}, None, {"phone": "2"})

    across.bench.project.resolve(keep=keep)
    assert across.agreed() == rows | {"bob": ("Bob", "1")}


def test_deletes_travel_only_when_they_are_asked_to(sync):
    sync.start_with("ann", "bob", "cy")
    sync.source.delete("ann")
    sync.target.delete("bob")
    assert sync.run() == {}

    sync.define(deletes="remove")
    assert sync.run() == {"succeeded": 2}
    assert list(sync.agreed()) == ["cy"]


def test_a_side_that_comes_back_empty_deletes_nothing_and_can_be_filled_again(sync):
    sync.define(deletes="remove")
    sync.start_with("ann")
    sync.target.delete("ann")

    run = sync.bench.project.run("t")

    assert (run.counts.total, list(sync.source.rows())) == (0, ["ann"])
    assert "people in the target is empty, so nothing is deleted" in run.notes[0]
    sync.run(again=True)
    assert list(sync.agreed()) == ["ann"]


def test_children_are_written_after_their_parents_and_deleted_before_them(sync):
    for side in (sync.source, sync.target):
        side.database.run(
            "create table teams (code text primary key)",
            "create table players (name text primary key, team text references teams)",
        )
    sync.define_objects([{"table": "players"}, {"table": "teams"}], deletes="remove")
    sync.target.database.run(
        "insert into teams values ('a'), ('b')", "insert into players values ('x', 'a'), ('y', 'b')"
    )
    assert sync.run() == {"succeeded": 4}

    sync.source.database.run("delete from players where team = 'a'", "delete from teams where code = 'a'")
    assert sync.run() == {"succeeded": 2}
    assert sync.target.database.run("select * from teams, players") == [("b", "y", "b")]
