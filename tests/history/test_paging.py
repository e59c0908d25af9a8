from collections import Counter
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from redrive.history import records, search
from redrive.history.values import as_text
from redrive.ledger import groups, runs
from redrive.model.errors import UsageError
from redrive.model.selection import choose_records
from redrive.model.statuses import OPEN


def some_of(**choices):
    pairs = [(name, value) for name, values in choices.items() for value in values]
    return st.lists(st.sampled_from(pairs), max_size=2).map(dict)


RUN_FILTERS = {
    "integration": ["stock", "Hooks", "nothing"],
    "name": ["O", "hoo", "%"],
    "owner": ["ann", "bo"],
    "folder": ["web", "farm", "we"],
    "app": ["db", "d"],
    "state": ["unresolved,scheduled", "expired,resolved"],
    "since": ["30h"],
    "until": ["1h"],
}
RECORD_FILTERS = some_of(
    **RUN_FILTERS,
    status=["all", "all", "dismissed", "succeeded,failed", "halted"],
    object=["apples", "events"],
    run_status=["partial", "succeeded"],
)
RUNS = st.lists(st.sampled_from([1, 3, 10, 19, 28, 29]), max_size=3, unique=True).filter(
    lambda r: len(r) != 1
)
LIMITS = st.sampled_from([2, 3, 7, 50])


def joined(ask, limit):
    pages = [ask(after=None, limit=limit)]
    while pages[-1].next:
        pages.append(ask(after=pages[-1].next, limit=limit))
    items = [item for page in pages for item in page.items]
    assert all(len(page.items) <= limit and page.total in (None, len(items)) for page in pages)
    return items, pages


def one_run_at_a_time(bench, ids, filters):
    """The status of each chosen record, found without the query that is under test."""
    ledger, selection = bench.project._ledger, choose_records(bench.clock(), ids, filters, OPEN)
    found = [
        (group, group.numbers if run.replay_of else group.live)
        for run in runs.find(ledger, selection.runs)
        if run.state or run.id in ids
        for group in (groups.made_by if run.replay_of else groups.live)(ledger, run.id, selection.statuses)
        if selection.object in (None, group.piece.object)
    ]
    return {
        (group.piece.run, group.piece.object, number): group.status
        for group, numbers in sorted(found, key=lambda each: each[0].id)
        for number in numbers
    }


@settings(max_examples=20)
@given(some_of(**RUN_FILTERS, status=["partial"], kind=["replay"], job=[1], replay_of=[10]), LIMITS)
def test_pages_of_runs_join_into_the_whole_list(busy, filters, limit):
    items, pages = joined(lambda **page: busy.project.history.runs(**page, **filters), limit)
    assert items == list(busy.project.runs(**filters))
    assert all(len(page.items) == limit for page in pages[:-1])


@settings(max_examples=20)
@given(RUNS, RECORD_FILTERS, LIMITS)
def test_pages_of_records_join_into_the_whole_list(busy, ids, filters, limit):
    items, pages = joined(lambda **page: busy.project.history.records(*ids, **page, **filters), limit)
    with patch.object(search, "RUNS_AT_ONCE", 4):
        assert items == list(busy.project.records(*ids, **filters))
    expected = one_run_at_a_time(busy, ids, filters)
    in_order = sorted(expected, key=lambda each: (each[0], each[1] == "apples", each[2]))
    assert [(each.run, each.object, each.number, each.status) for each in items] == [
        (*record, expected[record]) for record in in_order
    ]
    assert pages[0].total == len(items)
    assert all(len(page.items) == limit for page in pages[:-1])


@settings(max_examples=12)
@given(RECORD_FILTERS, LIMITS)
def test_pages_of_causes_count_the_records_that_they_stand_for(busy, filters, limit):
    filters |= {"status": "failed", "state": filters.get("state", "unresolved")}
    items, _ = joined(lambda **page: busy.project.history.causes(**page, **filters), limit)
    assert items == busy.project.causes(**filters)
    found = list(busy.project.records(**filters))
    assert {cause.id: cause.count for cause in items} == Counter(each.error.cause for each in found)
    assert [cause.count for cause in items] == sorted((cause.count for cause in items), reverse=True)
    for cause in items:
        own = [each for each in found if each.error.cause == cause.id]
        origins = {each.run for each in own}
        assert (cause.runs, cause.first_run, cause.last_run) == (len(origins), min(origins), max(origins))
        assert cause.example in {each.error.message for each in own}


@pytest.mark.parametrize(
    "text", ["PLAIN", "émile", 'a, "b', '[1,"b"]', "x\ny", "1e-7", "edited", '"x" is', "4,5"]
)
def test_a_search_that_runs_out_of_time_on_every_page_still_finds_every_record(busy, text):
    def holds(record):
        texts = [record.error.message if record.error else "", *map(as_text, (record.values or {}).values())]
        return any(text.lower() in each.lower() for each in texts)

    expected = list(filter(holds, busy.project.records(status="all")))
    with (
        patch.object(records, "SEARCH_SECONDS", 0),
        patch.object(search, "RUNS_AT_A_GLANCE", 9),
        patch.object(search, "_SEARCHED_AT_ONCE", 4),
    ):
        items, pages = joined(
            lambda **page: busy.project.history.records(search=text, status="all", **page), 9
        )
    assert expected
    assert items == expected == list(busy.project.records(search=text, status="all"))
    assert len(pages) > 3


@pytest.mark.parametrize("wrong", [{"after": "x"}, {"after": "1-2-3-4"}, {"limit": 0}, {"limit": 1001}])
def test_a_place_or_a_length_that_makes_no_sense_is_refused(busy, wrong):
    history = busy.project.history
    for ask in (history.runs, history.records, history.causes):
        with pytest.raises(UsageError, match="page"):
            ask(**wrong)


def test_a_place_past_the_end_gives_an_empty_page(busy):
    far, history = "9" * 15, busy.project.history
    assert history.records(after=f"{far}-0-0").items == []
    assert history.records(10, after=f"10-1-{far}").items == []
    assert history.runs(after="0").items == history.causes(after="0-0").items == []
