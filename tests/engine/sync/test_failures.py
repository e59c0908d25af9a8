"""The two kinds of failure: what LastSyncTime does, what the next run reads, and what a replay does."""

import pytest

from tests.support.doomed import die_at
from tests.support.projects import batches_of, tally
from tests.support.proxy import Proxy
from tests.support.syncing import synced


def refused_edit(sync):
    sync.start_with("ann", "bob")
    sync.target.refuse_phones_like("bad%")
    sync.source.edit("ann", phone="bad")
    sync.source.edit("bob", phone="2")
    assert sync.run() == {"succeeded": 1, "failed": 1}


def test_last_sync_time_passes_a_refused_record_which_a_replay_delivers(sync):
    refused_edit(sync)

    assert sync.last_sync_times()["source"] == "4"
    assert sync.run() == {}
    sync.target.accept_all()
    assert tally(sync.bench.project.replay(2).counts) == {"succeeded": 1}
    assert sync.agreed() == {"ann": ("Ann", "bad"), "bob": ("Bob", "2")}


@pytest.mark.parametrize("phone", ["3", "1"])
def test_a_later_edit_supersedes_a_refused_one_even_if_it_only_takes_it_back(sync, phone):
    refused_edit(sync)
    sync.source.edit("ann", phone=phone)
    sync.run()

    assert sync.bench.standing(2) == {"succeeded": 1, "superseded": 1}
    assert sync.agreed()["ann"] == ("Ann", phone)


def test_a_record_is_superseded_only_once_a_newer_one_is_written(sync):
    refused_edit(sync)
    sync.source.edit("ann", phone="bad too")
    assert sync.run() == {"failed": 1}
    assert sync.bench.standing(2) == {"succeeded": 1, "failed": 1}

    sync.target.accept_all()
    sync.bench.project.replay(3)

    assert sync.bench.standing(2) == {"succeeded": 1, "superseded": 1}
    assert sync.agreed()["ann"] == ("Ann", "bad too")


def test_a_record_outlasts_its_row_and_a_replay_does_not_bring_that_back(sync):
    sync.define(deletes="remove")
    sync.start_with("ann")
    sync.source.add("bob", "B" * 41)
    sync.run()
    sync.source.delete("bob")

    assert (sync.run(), sync.bench.standing(2)) == ({}, {"failed": 1})
    assert tally(sync.bench.project.replay(2).counts) == {"filtered": 1}
    assert list(sync.agreed()) == ["ann"]


def test_a_replay_does_not_overwrite_what_was_edited_meanwhile(sync):
    refused_edit(sync)
    sync.target.accept_all()
    sync.target.edit("ann", phone="newer")

    sync.bench.project.replay(2)

    assert [each.error.kind for each in sync.unresolved()] == ["conflict"]
    assert sync.target.rows()["ann"] == ("Ann", "newer")


def test_a_corrected_record_is_written_and_neither_value_comes_back(sync):
    refused_edit(sync)
    sync.bench.project.edit(2, "contacts:1", {"source.phone": "good"})
    sync.bench.project.replay(2)

    assert sync.run() == {}
    assert (sync.source.rows()["ann"][1], sync.target.rows()["ann"][1]) == ("bad", "good")


def test_a_value_that_does_not_fit_fails_its_record_alone(sync):
    sync.source.add("ann", "A" * 41)
    sync.source.add("bob", "Bob")
    assert sync.run() == {"succeeded": 1, "failed": 1}
    assert sync.unresolved()[0].error.column == "name"


def test_max_failures_stops_at_the_very_record(sync):
    sync.define(max_failures=0)
    sync.target.refuse_phones_like("bad")
    for email, phone in [("ann", "1"), ("bob", "bad"), ("cy", "3")]:
        sync.source.add(email, None, phone)

    run = sync.bench.project.run("t")

    assert (run.status, tally(run.counts)) == ("failed", {"succeeded": 1, "failed": 1, "skipped": 1})
    assert list(sync.target.rows()) == ["ann"]


@pytest.fixture
def remote(bench, tmp_path):
    """A sync whose target is behind a proxy, with three new rows to send, and the proxy."""
    with synced(bench, tmp_path, target="postgresql") as sync, Proxy(sync.target.database.url) as proxy:
        bench.connect(b=proxy)
        sync.start_with("ann")
        for email in ("bob", "cy", "di"):
            sync.source.add(email)
        with batches_of(1):
            yield sync, proxy


@pytest.mark.parametrize("then", ["run", "replay"])
def test_an_outage_holds_last_sync_time_and_loses_nothing(remote, then):
    sync, proxy = remote
    before = sync.last_sync_times()
    run = sync.bench.project.run("t", watch=lambda p: p.stage == "delivering" and p.done and proxy.refuse())

    assert (run.status, tally(run.counts)) == ("failed", {"succeeded": 1, "skipped": 2})
    assert sync.last_sync_times() == before
    proxy.restore()
    if then == "run":
        assert sync.run() == {"succeeded": 2}
    else:
        sync.bench.project.replay(run.id)
    assert len(sync.agreed()) == 4
    assert sync.bench.standing(run.id) == (
        {"succeeded": 1, "superseded": 2} if then == "run" else {"succeeded": 3}
    )


@pytest.mark.parametrize("landed", [True, False])
def test_an_unanswered_commit_is_settled_before_the_next_run_reads(remote, landed):
    sync, proxy = remote
    proxy.drop_commit_answer(then_refuse=True, deliver=landed)
    assert tally(sync.bench.project.run("t").counts) == {"failed": 1, "skipped": 2}

    proxy.restore()
    assert sync.run() == {"succeeded": 2 if landed else 3}
    assert len(sync.agreed()) == 4


def test_a_scan_for_deletes_that_breaks_deletes_nothing(remote):
    sync, proxy = remote
    sync.define(deletes="remove")
    sync.run()
    sync.target.delete("ann")
    proxy.cut_at(b'copy (select "id" from', then_refuse=True)

    assert sync.bench.project.run("t").status == "failed"
    assert (proxy.trips, len(sync.source.rows())) == (1, 4)


BEFORE_COMMIT = "after connectors.sql.receipts:Receipts.store"
AFTER_COMMIT = "after connectors.sql.locking:LockingTable.atomically"


@pytest.mark.parametrize(
    ("across", "moment", "left"),
    [
        ("sqlite-sqlite", BEFORE_COMMIT, {"succeeded": 1}),
        ("sqlite-postgresql", AFTER_COMMIT, {}),
        ("sqlite-mysql", AFTER_COMMIT, {}),
    ],
    indirect=["across"],
)
def test_a_kill_around_a_commit_loses_no_pair_and_echoes_nothing(across, moment, left):
    across.target.restamp_and_fold()
    across.source.add("Ann@X", "Ann", "1")
    die_at(across.bench, moment)

    assert across.run() == left
    across.target.edit("ann@x", phone="2")
    assert across.run() == {"succeeded": 1}
    assert across.source.rows() == {"Ann@X": ("Ann", "2")}


def test_a_refusal_that_ends_the_transaction_still_fails_its_record_alone(sync):
    sync.target.database.run(
        "create trigger no_bob before insert on people when new.email = 'bob'"
        " begin select raise(rollback, 'not him'); end"
    )
    for email in ("ann", "bob", "cy"):
        sync.source.add(email)
    assert [sync.run(), sync.run()] == [{"succeeded": 2, "failed": 1}, {}]
    assert list(sync.target.rows()) == ["ann", "cy"]
