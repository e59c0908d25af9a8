import tracemalloc

import pytest

from redrive.connectors import json_cursor, json_records
from redrive.definitions.section import Section
from redrive.model.errors import DefinitionError, IntegrationError
from redrive.model.source import Capture
from tests.support.api import Reply

FIVE = [{"id": str(n)} for n in range(1, 6)]


@pytest.fixture(autouse=True)
def three_pages(api):
    api.add("things", *({"id": n} for n in range(1, 6)))
    api.page_size = 2


@pytest.mark.parametrize(
    ("paginate", "requests"),
    [
        ({"next_url": "links.next"}, 8),
        ({"link_header": True}, 8),
        ({"token": {"field": "next_cursor", "param": "cursor"}}, 8),
        ({"token": {"field": "results.-1.id", "param": "offset"}, "has_more": "has_more"}, 4),
        ({"page": "page"}, 10),
        ({"page": {"size": 1}}, 14),
        ({"offset": True}, 10),
        ({"offset": {"size": 100}, "has_more": "has_more"}, 6),
    ],
    ids=str,
)
def test_each_kind_of_paging_reads_every_record_once(api, read, paginate, requests):
    assert read(records="results", paginate=paginate) == FIVE
    assert len(api.calls) == requests


def test_numbers_keep_every_digit(api, read):
    api.misbehave(Reply(200, b'\xef\xbb\xbf[{"id": 9007199254740993, "v": 0.12345678901234567891}]'))
    assert read() == [{"id": "9007199254740993", "v": "0.12345678901234567891"}]


def test_parameters_go_with_every_page(api, read):
    api.add("things", *({"id": n, "kind": "a&b"} for n in (6, 7, 8)))
    assert len(read(records="results", params={"kind": "a&b"}, paginate={"page": True})) == 3


def test_a_list_repeats_its_parameter_on_every_page(api, read):
    api.misbehave(Reply(200, [{"id": 1}]), when=lambda call: call.query["page"] == "1")
    api.misbehave(Reply(200, []))
    read(params={"f": ["a", 2, True], "none": []}, paginate={"page": True})
    assert {call.target.partition("?")[2] for call in api.calls} == {
        f"f=a&f=2&f=true&page={page}" for page in (1, 2, 3)
    }


def test_a_relative_link_is_followed_as_written_and_keeps_the_key(api, connection, read):
    def is_first(call):
        return call.path == "/things"

    api.misbehave(Reply(200, {"results": [], "next": "more?sig=a%2Fb"}), times=1, when=is_first)
    read(records="results", paginate={"next_url": "next"})
    api.misbehave(Reply(200, {"results": [], "next": "/more"}), when=is_first)
    read(connection(url=f"{api.url}?key=1"), records="results", paginate={"next_url": "next"})
    assert [call.target for call in api.calls if not is_first(call)] == ["/more?sig=a%2Fb", "/more?key=1"]


@pytest.mark.parametrize(
    "paginate", [{"page": "p"}, {"next_url": "next"}, {"token": {"field": "next", "param": "t"}}], ids=str
)
def test_paging_that_would_never_end_is_an_error(api, read, paginate):
    api.misbehave(Reply(200, {"results": [{"id": 1}], "next": "/things"}))
    with pytest.raises(IntegrationError, match="repeats an earlier page"):
        read(records="results", paginate=paginate)


def test_a_page_that_fails_once_is_asked_for_again(api, read):
    api.misbehave(Reply(502), when=lambda call: "offset" in call.query, times=1)
    assert read(records="results", paginate={"link_header": True}) == FIVE


@pytest.mark.parametrize(
    ("reply", "message", "temporary"),
    [
        (Reply(500, b"database\nis down"), "was answered 500: database is down", True),
        (None, "lost its connection", True),
        (Reply(404), "was answered 404", False),
        (Reply(200, b"<html>"), "is not valid JSON", False),
        (Reply(200, b'{"results": [{"id": 3}'), "is not valid JSON", False),
        (Reply(200, {"error": "quota"}), 'has nothing at "results"', False),
        (
            Reply(200, {"results": [], "links": {"next": "file:///a"}}),
            "links to a next page that is not",
            False,
        ),
    ],
)
def test_a_failed_page_fails_the_read(api, read, reply, message, temporary):
    api.misbehave(reply, when=lambda call: "offset" in call.query)
    with pytest.raises(IntegrationError, match=f"Page 2 of .* /things {message}") as caught:
        read(records="results", paginate={"next_url": "links.next"})
    assert caught.value.temporary is temporary


@pytest.mark.parametrize("body", [b'[{"id": 1}, {"id": 2}', b'[{"id": 1}] [{"id": 2}]', b'[{"id": "\xe8"}]'])
def test_a_list_that_goes_wrong_after_its_first_records_fails_the_read(api, read, body):
    api.misbehave(Reply(200, body))
    with pytest.raises(IntegrationError, match=r"Page 1 of .* is not (valid JSON|UTF-8 text)"):
        read()


@pytest.mark.parametrize(("wrapper", "settings"), [(b"[%b]", {}), (b'{"data": [%b]}', {"records": "data"})])
def test_short_records_are_not_all_taken_out_of_an_answer_at_once(
    api, connection, monkeypatch, wrapper, settings
):
    monkeypatch.setattr(json_cursor, "BLOCK_BYTES", 2**12)
    monkeypatch.setattr(json_records, "PIECE_BYTES", 2**16)
    body = wrapper % b",".join([b'{"id": 1}'] * 100_000)
    api.misbehave(Reply(200, body))
    pieces = connection().source(Section({"path": "/things", **settings})).read(Capture())
    tracemalloc.start()
    try:
        next(pieces)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 5 * len(body)


def test_a_wrapped_list_is_not_taken_for_one_record(read):
    with pytest.raises(IntegrationError, match="Set `records: results`"):
        read()
    assert len(read(records=".")) == 1


def test_pages_that_may_have_been_missed_are_pointed_out(api, read):
    notes = []
    read(records="results", notes=notes)
    api.page_size = None
    read(records="results", paginate={"next_url": "link.next"}, notes=notes)
    assert "Set `paginate: {link_header: true}`" in notes[0]
    assert 'nothing at "link.next"' in notes[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"paginate": {"page": "p", "link_header": True}}, "exactly one of"),
        ({"paginate": "page"}, "write it as a mapping"),
        ({"paginate": {"nexturl": "a"}}, 'Did you mean "next_url"'),
        ({"path": "/a/{b}"}, "cannot have"),
        ({"path": "/a/{b"}, "do not pair up"),
        ({"path": "http://127.0.0.1/a"}, "write only the rest"),
    ],
)
def test_bad_settings_are_explained(read, settings, message):
    with pytest.raises(DefinitionError, match=message):
        read(**settings)


def test_an_empty_page_is_not_the_end_while_more_are_promised(api, read):
    api.misbehave(Reply(200, {"results": [], "has_more": True}), when=lambda call: call.query["page"] == "2")
    assert read(records="results", paginate={"page": True, "has_more": "has_more"}) == [*FIVE[:2], FIVE[4]]


def test_a_token_of_false_is_the_end(api, read):
    api.misbehave(Reply(200, {"results": [{"id": 1}], "next": False}))
    assert read(records="results", paginate={"token": {"field": "next", "param": "t"}}) == FIVE[:1]


@pytest.mark.parametrize("more", [True, False])
def test_a_body_that_tells_of_unread_pages_is_pointed_out(api, read, more):
    notes = []
    api.misbehave(Reply(200, {"results": [{"id": 1}], "has_more": more}))
    read(records="results", notes=notes)
    assert any('"has_more"' in note for note in notes) is more
