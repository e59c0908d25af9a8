import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redrive.access.bodies import as_object
from redrive.access.calls import Call, Refused

JSON = "application/json; charset=utf-8"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=x"


def read(body, kind, json_field=None, **headers):
    return as_object(Call("orders", "", {"content-type": kind, **headers}, body), json_field)


def part(disposition, value):
    return f"--x\r\nContent-Disposition: form-data; {disposition}\r\n\r\n{value}\r\n".encode()


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


@pytest.mark.parametrize("kind", [JSON, FORM, "text/plain", ""])
def test_json_is_kept_to_the_digit_whatever_it_is_called(kind):
    body = b'{"id": 9007199254740993, "share": 0.12345678901234567891, "huge": 1e999, "price": 1.10}'
    assert read(b"\xef\xbb\xbf" + body + b"\n", kind) == body


def test_an_array_is_one_event_with_items_and_no_body_is_an_empty_event():
    assert read(b"[1.10, {}]", JSON) == b'{"items":[1.10, {}]}'
    assert read(b"", JSON) == read(b"", "") == b"{}"


def test_a_forms_fields_are_text_and_repeated_ones_a_list():
    expected = {"zip": "00742", "dish": "crème brûlée", "tag": ["a", "b"], "note": ""}
    assert json.loads(read(b"zip=00742&dish=cr%C3%A8me+br%C3%BBl%C3%A9e&tag=a&tag=b&note=", FORM)) == expected
    fields = [("zip", "00742"), ("dish", "crème brûlée"), ("tag", "a"), ("tag", "b"), ("note", "")]
    body = b"".join(part(f'name="{name}"', value) for name, value in fields) + b"--x--\r\n"
    assert json.loads(read(body, MULTIPART)) == expected


def test_json_that_a_sender_wraps_in_a_form_is_unwrapped():
    assert read(b"payload=%7B%22n%22%3A1.0%7D", FORM, "payload") == b'{"n":1.0}'


def test_depth_is_counted_outside_strings_up_to_the_limit():
    assert read(nested(100), JSON) == nested(100)
    assert json.loads(read(b'{"a": "%b"}' % (b"[" * 500), JSON)) == {"a": "[" * 500}


BAD = {
    "cut off": (b'{"a": 1', JSON, 400, "not valid JSON"),
    "cut off, as curl sends it": (b'{"a": 1', FORM, 400, "not valid JSON"),
    "two values": (b"{} {}", JSON, 400, "not valid JSON"),
    "NaN": (b'{"a": NaN}', JSON, 400, "not valid JSON"),
    "half a character": (rb'{"a": "\ud800"}', JSON, 400, "not valid JSON"),
    "a scalar": (b"12", JSON, 400, "object or array"),
    "Latin-1": (b'{"a": "cr\xe8me"}', JSON, 400, "not UTF-8"),
    "Latin-1 in a form": (b"a=cr%E8me", FORM, 400, "not UTF-8"),
    "too deep": (nested(101), JSON, 400, "more than 100 deep"),
    "far too deep": (b"[" * 10**6, JSON, 400, "more than 100 deep"),
    "too many fields": (b"a&" * 10**6, FORM, 400, "2,000 fields"),
    "too many keys": (json.dumps(dict.fromkeys(range(2_001))).encode(), JSON, 400, "2,000 fields"),
    "half a form": (part('name="a"', "1"), MULTIPART, 400, "not a whole"),
    "a file": (part('name="a"; filename="a.pdf"', "1") + b"--x--", MULTIPART, 415, "no files"),
    "XML": (b"<order/>", "text/xml", 415, "neither JSON nor a form"),
}


@pytest.mark.parametrize(("body", "kind", "status", "complaint"), BAD.values(), ids=BAD)
def test_a_bad_body_is_refused_with_the_reason(body, kind, status, complaint):
    with pytest.raises(Refused, match=complaint) as refused:
        read(body, kind)
    assert refused.value.status == status


_BITS = [
    b"{",
    b"}",
    b"[",
    b"]",
    b'"a"',
    b":",
    b",",
    b"1",
    b"=",
    b"&",
    b"%",
    b"\xff",
    b"\r\n",
    b"--x--",
    b"\x0c",
]


@given(
    st.lists(st.sampled_from([*_BITS, part('name="a"', ""), part("name*=x", "")])).map(b"".join),
    st.sampled_from([JSON, FORM, MULTIPART, "multipart/form-data", 'multipart/form-data; é="']),
)
def test_any_body_gives_an_object_or_a_refusal(body, kind):
    with suppress(Refused):
        assert isinstance(json.loads(read(body, kind)), dict)
