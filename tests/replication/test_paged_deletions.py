"""A replication of a paged list that changes while it is read."""

import random

import pytest

from redrive.connectors.http import walk
from tests.support.api import Reply, api  # noqa: F401
from tests.support.listing import PAGING, Listing


@pytest.fixture
def listing(local, api):  # noqa: F811
    local.bench.connect(src=api.url)
    return Listing(api, 7)


def replicate(local, listing, kind="offset", deletes="remove", **settings):
    local.define(listing.source(kind, name="t", key="id", **settings), deletes=deletes)
    local.run()


def copied(local):
    return [id for (id,) in local.target.run("select id from t order by id")]


@pytest.mark.parametrize("kind", PAGING)
def test_a_row_that_slips_between_pages_stays_and_one_that_is_gone_goes(local, listing, kind):
    replicate(local, listing, kind)
    listing.delete(5)
    listing.once(lambda: listing.edit(1))
    local.run()
    assert copied(local) == listing.ids == [1, 2, 3, 4, 6, 7]


@pytest.mark.parametrize("repair", [False, True])
def test_a_row_that_only_one_read_lacks_is_not_deleted(local, listing, repair):
    listing.size = 10
    replicate(local, listing, "link")
    listing.delete(5)
    listing.api.behave()
    listing.api.misbehave(Reply(200, {"data": listing.rows[1:]}), times=1)
    listing.api.misbehave(listing.page)
    local.differences(repair=True) if repair else local.run()
    assert copied(local) == listing.ids


def test_no_second_read_is_made_when_no_row_is_missing(local, listing):
    listing.size = 10
    replicate(local, listing, "link")
    local.run()
    assert len(listing.api.calls) == 2


def test_a_deletion_waits_for_a_read_in_which_no_row_moves(local, listing, monkeypatch):
    monkeypatch.setattr(walk, "HELD_BYTES", 0)
    replicate(local, listing)
    listing.delete(5)
    previous = [0]

    def edit_in_each_read(start):
        if start == 3 and previous[0] == 2 and previous[1:4] == [1, 0, 0]:
            listing.edit(listing.rows[0]["id"])
        previous.insert(0, start)

    listing.before_page = edit_in_each_read
    local.run()
    assert (5 in copied(local), "nothing was deleted" in local.last.notes[-1]) == (True, True)
    listing.before_page = lambda start: None
    local.run()
    assert copied(local) == listing.ids


@pytest.mark.parametrize("kind", ["offset", "page", "token"])
@pytest.mark.parametrize("deletes", ["ignore", "remove"])
def test_no_live_row_is_deleted_or_missed_for_good(local, listing, kind, deletes):
    chance = random.Random(f"{kind} {deletes}")
    listing.newest_first = chance.random() < 0.5
    replicate(local, listing, kind, deletes, cursor="at")

    def change(start):
        if chance.random() < 0.25:
            id = chance.choice(listing.ids)
            chance.choice([listing.edit, listing.edit, listing.delete])(id)
            if len(listing.rows) < 7:
                listing.insert()

    for _ in range(4):
        before, listing.before_page = set(copied(local)), change
        local.project.run("r")
        assert before & set(listing.ids) <= set(copied(local))
    listing.before_page = lambda start: None
    local.run()
    assert set(listing.ids) <= set(copied(local))
    assert deletes == "ignore" or copied(local) == listing.ids
