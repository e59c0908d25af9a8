"""A paged list that changes, or hides rows, while it is read."""

import itertools
import random

import pytest

from redrive.connectors.http import walk
from redrive.model.errors import IntegrationError
from tests.support.api import Reply
from tests.support.listing import PAGING, Listing
from tests.support.projects import tally

KINDS = pytest.mark.parametrize("kind", PAGING)
CHANGES = {
    "edit": lambda listing: listing.edit(1),
    "edit later": lambda listing: listing.edit(6),
    "delete": lambda listing: listing.delete(1),
    "insert": Listing.insert,
}


def ids(records):
    return sorted(int(record["id"]) for record in records)


@pytest.fixture
def long_lists(monkeypatch):
    """Every list counts as too long to be read anew."""
    monkeypatch.setattr(walk, "HELD_BYTES", 0)


@KINDS
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_change_between_two_pages_neither_hides_nor_repeats_a_row(api, read, kind, newest_first):
    for change, at in itertools.product(CHANGES.values(), (1, 3)):
        api.behave()
        listing = Listing(api, 7)
        listing.newest_first = newest_first
        listing.once(lambda change=change, listing=listing: change(listing), at)
        assert ids(read(**listing.source(kind))) == listing.ids


@KINDS
@pytest.mark.parametrize("size", [1, 2, 3])
def test_hidden_rows_and_capped_pages_leave_each_row_once(api, read, kind, size):
    listing = Listing(api, 8, size)
    for listing.hidden in ({1}, {2}, {3}, {8}, {2, 5}, set(range(size + 1, 2 * size + 1))):
        assert ids(read(**listing.source(kind))) == listing.ids


@KINDS
def test_equal_rows_on_adjoining_pages_are_all_read(api, read, kind):
    listing = Listing(api, 0)
    listing.rows = [{"v": v} for v in (1, 2, 2, 2, 3, 4, 4, 5)]
    assert [int(record["v"]) for record in read(**listing.source(kind))] == [1, 2, 2, 2, 3, 4, 4, 5]


@KINDS
def test_a_value_that_differs_at_every_request_is_no_shift(api, read, kind):
    listing = Listing(api, 5)
    listing.before_page = lambda start: [row.update(link=len(api.calls)) for row in listing.rows]
    assert ids(read(**listing.source(kind))) == listing.ids

    listing.rows = [{"uuid": row["id"]} for row in listing.rows]
    assert [int(record["uuid"]) for record in read(**listing.source(kind))] == [1, 2, 3, 4, 5]
    assert len(read(**listing.source(kind, paginate=PAGING[kind] | {"id": "uuid"}))) == 5


@KINDS
def test_a_shift_is_noticed_among_rows_with_no_id_and_a_value_that_differs_at_every_request(api, read, kind):
    listing = Listing(api, 0)
    listing.rows = [{"url": f"/files/{n}", "name": n} for n in range(7)]

    def sign(start):
        if start and listing.rows[0]["name"] == 0:
            del listing.rows[0]
        for row in listing.rows:
            row["url"] = f"/files/{row['name']}?signature=s{len(api.calls)}"

    listing.before_page = sign
    assert [int(record["name"]) for record in read(**listing.source(kind))] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("kind", ["page", "token", "link"])
def test_rows_that_change_places_within_their_page_are_no_shift(api, read, kind):
    listing, chance = Listing(api, 23, size=10), random.Random(0)

    def shuffle(start):
        rows = listing.rows[start : start + 10]
        listing.rows[start : start + 10] = chance.sample(rows, len(rows))

    listing.before_page = shuffle
    assert ids(read(**listing.source(kind))) == listing.ids


@pytest.mark.parametrize("refuses", [True, False])
def test_an_api_that_takes_only_whole_pages_as_offsets_is_read(api, read, refuses):
    def page(call):
        number, rest = divmod(int(call.query["offset"]), 3)
        rows = [{"id": id} for id in range(9)][3 * number : 3 * number + 3]
        return Reply(400) if rest and refuses else Reply(200, rows)

    api.misbehave(page)
    assert ids(read(paginate={"offset": True})) == list(range(9))


def test_a_token_that_works_only_once_is_followed(api, read):
    listing = Listing(api, 7)
    api.behave()
    api.misbehave(Reply(410), when=lambda call: call.query and api.calls_to(call.target) > 1)
    api.calls_to = lambda target: [call.target for call in api.calls].count(target)
    api.misbehave(listing.page)
    assert ids(read(**listing.source("token"))) == listing.ids


def test_an_order_that_differs_from_page_to_page_fails_the_read(api, read):
    listing = Listing(api, 9, size=3)
    listing.before_page = lambda start: listing.rows.sort(key=lambda row: row["id"], reverse=start > 0)
    with pytest.raises(IntegrationError, match="sort by a unique field"):
        read(**listing.source("offset"))


def test_an_api_that_ignores_the_offset_fails_the_read(api, read):
    api.misbehave(Reply(200, [{"id": id} for id in range(20)]))
    with pytest.raises(IntegrationError, match="repeats an earlier page"):
        read(paginate={"offset": True})


@KINDS
def test_a_long_busy_list_is_mended_where_it_shifted(api, read, kind, long_lists):
    for seed in range(6):
        api.behave()
        chance, listing = random.Random(seed), Listing(api, 30, size=5)
        listing.newest_first, steady = bool(seed % 2), set(listing.ids)

        def change(start, chance=chance, listing=listing, steady=steady):
            if chance.random() < 0.2:
                id = chance.choice(listing.ids)
                steady.discard(id)
                chance.choice([listing.edit, listing.delete, lambda id: listing.insert()])(id)

        listing.before_page = change
        records = read(**listing.source(kind))
        assert steady <= set(ids(records)), seed
        assert len({(record["id"], record["at"]) for record in records}) == len(records), seed


@pytest.mark.parametrize(("kind", "most"), [("offset", 29), ("page", 45), ("link", 42)])
def test_a_quiet_list_costs_at_most_two_requests_a_page(api, read, kind, most):
    read(**Listing(api, 200, size=10).source(kind))
    assert len(api.calls) <= most


def load(bench, lite, listing, **settings):
    lite.run("create table if not exists t (id integer, at text)")
    bench.connect(api=listing.api.url)
    source = listing.source("offset", connection="api", **settings)
    bench.define("t", kind="import", tasks=[{"source": source, "target": {"connection": "db", "table": "t"}}])
    return bench.project.run("t")


@pytest.mark.parametrize("cursor", [{}, {"cursor": "at"}])
def test_an_inserting_import_writes_each_row_once(bench, lite, api, cursor):
    listing = Listing(api, 5)
    listing.once(lambda: listing.edit(1))
    assert tally(load(bench, lite, listing, **cursor).counts) == {"succeeded": 5}
    assert lite.run("select id from t order by id") == [(id,) for id in listing.ids]


def test_an_inserting_import_fails_rather_than_write_two_forms_of_a_row(bench, lite, api, long_lists):
    listing = Listing(api, 5)
    listing.once(lambda: listing.edit(1))
    assert "might be inserted twice" in load(bench, lite, listing).error
    assert lite.run("select id from t") == []


@KINDS
def test_a_poll_takes_each_row_once(bench, lite, api, kind):
    listing = Listing(api, 5)
    listing.once(lambda: listing.edit(1))
    bench.connect(api=api.url)
    poll = listing.source(kind, connection="api", cursor="at")
    bench.define("f", kind="flow", trigger={"poll": poll}, steps=[{"name": "all", "filter": "true"}])
    assert [tally(bench.project.run("f").counts) for _ in range(2)] == [{"succeeded": 5}, {}]
