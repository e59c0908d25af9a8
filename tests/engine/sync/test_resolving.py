"""Both sides end as the person chose."""

import signal

import pytest

from redrive import Project
from redrive.model.errors import UsageError
from tests.support.doomed import arm
from tests.support.forking import exit_code_of
from tests.support.projects import tally

OTHER = {"source": "target", "target": "source"}
BOB = {"bob": ("Bob", "1")}


def record_of(sync, side):
    (record,) = (each for each in sync.unresolved() if each.values["_from"] == side)
    return record.run, f"{record.object}:{record.number}"


def resolve(sync, keep):
    assert {run.status for run in sync.bench.project.resolve(keep=keep).runs} == {"succeeded"}


@pytest.mark.parametrize("deletes", ["ignore", "remove"])
@pytest.mark.parametrize("deleter", OTHER)
@pytest.mark.parametrize("keep", OTHER)
def test_an_edit_against_a_delete_ends_as_chosen(sync, deletes, deleter, keep):
    sync.define(deletes=deletes)
    sync.start_with("ann", "bob")
    getattr(sync, deleter).delete("ann")
    getattr(sync, OTHER[deleter]).edit("ann", phone="2")
    sync.run()

    resolve(sync, keep)

    assert sync.agreed() == BOB | ({} if keep == deleter else {"ann": ("Ann", "2")})


def test_choosing_the_delete_of_a_last_row_deletes_it_in_any_database(across):
    across.define(deletes="remove")
    across.start_with("ann")
    across.source.delete("ann")
    across.target.edit("ann", phone="2")
    across.run()
    resolve(across, "source")
    assert across.agreed() == {}


def test_choosing_a_delete_spares_a_row_that_has_been_edited_again(sync):
    sync.start_with("ann", "bob")
    sync.source.delete("ann")
    sync.target.edit("ann", phone="2")
    sync.run()
    sync.target.edit("ann", phone="3")

    sync.bench.project.resolve(keep="source")

    assert sync.target.rows()["ann"] == ("Ann", "3")
    assert sync.unresolved()[0].versions.target == {"phone": "3"}
    resolve(sync, "source")
    assert sync.agreed() == BOB


def test_choosing_between_edits_does_not_undo_a_delete_that_nobody_has_seen(sync):
    clash(sync)
    sync.target.delete("ann")
    sync.bench.project.resolve(keep="source")
    assert sync.target.rows() == BOB


@pytest.mark.parametrize("change", ["edit", "delete"])
def test_the_winner_is_written_though_no_run_has_read_it(sync, change):
    sync.define(deletes="remove")
    sync.start_with("ann", "bob")
    sync.source.edit("ann", phone="2") if change == "edit" else sync.source.delete("ann")
    assert sync.run(watch=lambda p: p.stage == "delivering" and sync.target.edit("ann", phone="late")) == {
        "failed": 1
    }

    resolve(sync, "target")

    assert sync.agreed() == BOB | {"ann": ("Ann", "late")}


@pytest.mark.parametrize(
    "moment", ["connectors.sql.receipts:Receipts.store", "connectors.sql.locking:LockingTable.atomically"]
)
def test_a_kill_while_the_delete_is_written_leaves_the_choice_open_or_done(sync, moment):
    sync.start_with("ann", "bob")
    sync.source.delete("ann")
    sync.target.edit("ann", phone="2")
    sync.run()
    assert exit_code_of(resolve_until, sync.bench.root, sync.bench.clock, moment) == -signal.SIGKILL

    sync.bench.project.resolve(keep="source")

    assert sync.agreed() == BOB


def resolve_until(root, clock, moment):
    arm(moment, "after", 1)
    Project.open(root, clock=clock).resolve(keep="source")


def clash(sync, **more):
    sync.start_with("ann", "bob")
    sync.source.edit("ann", name="Ours")
    sync.target.edit("ann", name="Theirs", **more)
    assert sync.run() == {"failed": 2}


def correct(sync, side, name):
    sync.bench.project.edit(*record_of(sync, side), {f"{side}.{getattr(sync, side).name}": name})


@pytest.mark.parametrize("keep", OTHER)
@pytest.mark.parametrize("name", ["Merged", "Ann", "Ours", "Theirs"])
def test_a_merged_value_reaches_both_sides(sync, keep, name):
    clash(sync, phone="2")
    correct(sync, keep, name)
    resolve(sync, keep)
    assert sync.agreed() == BOB | {"ann": (name, "2")}


def test_a_merged_value_reaches_a_side_that_folds_it_and_does_not_come_back(across):
    clash(across)
    across.source.restamp_and_fold()
    correct(across, "source", "Merged")
    resolve(across, "source")
    assert (across.source.rows()["ann"][0], across.target.rows()["ann"][0]) == ("merged", "Merged")
    assert across.run() == {}


@pytest.mark.parametrize("keep", OTHER)
def test_a_correction_of_the_losing_version_is_written_nowhere(sync, keep):
    clash(sync)
    kept = getattr(sync, keep).rows()
    correct(sync, OTHER[keep], kept["ann"][0])
    resolve(sync, keep)
    assert sync.agreed() == kept


def test_a_corrected_edit_that_wins_against_a_delete_reaches_both_sides(sync):
    sync.start_with("ann", "bob")
    sync.source.delete("ann")
    sync.target.edit("ann", name="Theirs")
    sync.run()
    correct(sync, "target", "Merged")
    resolve(sync, "target")
    assert sync.agreed()["ann"] == ("Merged", "1")


@pytest.mark.parametrize(
    ("name", "counts", "ours"), [("Theirs", {"succeeded": 2}, "Theirs"), ("New", {"failed": 2}, "Ours")]
)
def test_a_replay_of_a_corrected_conflict_writes_both_sides_or_neither(sync, name, counts, ours):
    clash(sync)
    correct(sync, "source", name)
    assert tally(sync.bench.project.replay(2).counts) == counts
    assert (sync.source.rows()["ann"][0], sync.target.rows()["ann"][0]) == (ours, "Theirs")


@pytest.mark.parametrize("refusing", OTHER)
def test_a_merged_value_that_one_side_refuses_is_written_to_neither(sync, refusing):
    clash(sync)
    getattr(sync, refusing).refuse_phones_like("bad")
    record = record_of(sync, "source")
    sync.bench.project.edit(*record, {"source.name": "Merged", "source.phone": "bad"})

    sync.bench.project.resolve(keep="source")

    assert (sync.source.rows()["ann"], sync.target.rows()["ann"]) == (("Ours", "1"), ("Theirs", "1"))
    sync.bench.project.edit(*record, {"source.phone": "good"})
    sync.bench.project.replay(2)
    assert sync.agreed()["ann"] == ("Merged", "good")


def test_a_merged_value_does_not_overwrite_a_later_edit_of_its_own_side(sync):
    clash(sync)
    correct(sync, "source", "Merged")
    sync.source.edit("ann", name="Later")

    sync.bench.project.resolve(keep="source")

    assert "has changed since it was read" in sync.unresolved()[0].error.message
    sync.run()
    assert sync.agreed()["ann"] == ("Later", "1")


def test_a_value_for_the_other_sides_field_is_refused_rather_than_dropped(sync):
    sync.start_with("ann")
    sync.source.edit("ann", name="Anne")
    sync.target.edit("ann", name="Annie")
    run = sync.bench.project.run("t").id

    with pytest.raises(UsageError, match=r"contacts:1 is the source's record.*target\.full_name"):
        sync.bench.project.edit(run, "contacts:1", {"target.full_name": "Anne Marie"})
