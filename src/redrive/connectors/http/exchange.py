"""A request, its answer, and the rules of HTTP that need no I/O."""

import codecs
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import msgspec
from yarl import URL

from redrive.connectors.json_text import JsonError

BUSY = frozenset({408, 425, 429, 503})
"""The server says that it did nothing, and that a later try may pass."""

MULTI_STATUS = 207
"""The body says which parts of the request worked, so the status alone is no success."""

UNSTATED_WAIT = 1.0
"""Seconds to wait for a server that wants a pause and does not say how long."""

_LONGEST_ASKED = 86_400
"""Seconds. Some servers send a Unix time for `Retry-After`, which would close the connection for good."""

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_LINK = re.compile(rf'<([^<>]*)>((?:{_QUOTED}|[^"<])*+)')
_PARAMETER = re.compile(rf";\s*+([^\s=;,]++)\s*+(?:=\s*+({_QUOTED}|[^;,]*))?")


class Request(NamedTuple):
    method: str
    url: URL
    body: bytes | None = None
    headers: Mapping[str, str] = {}


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    """Looked up in any letter case."""
    body: bytes
    url: URL
    """Where the answer came from, after redirects."""
    next_link: str | None = None
    """From the `Link` header."""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def throttled(self) -> bool:
        """Tell whether a rate limit turned the request away. Some APIs say so with a 403."""
        return self.status == 429 or (self.status == 403 and "Retry-After" in self.headers)

    @property
    def busy(self) -> bool:
        return self.status in BUSY or self.throttled

    def text(self, errors: str = "strict") -> str:
        """Decode the body by its declared charset, or as UTF-8. Raise JsonError if its bytes do not fit."""
        charset = _charset(self.headers.get("Content-Type", ""))
        try:
            return self.body.decode(charset, errors).removeprefix("\ufeff")
        except UnicodeError:
            raise JsonError(f"is not {charset.upper()} text.") from None
        except (LookupError, ValueError):
            raise JsonError("declares a charset that is not known.") from None

    def document(self) -> bytes:
        """Return the body's text in UTF-8, in which JSON is taken apart."""
        return self.text().encode(errors="surrogatepass")

    @property
    def date(self) -> datetime | None:
        """By the server's own clock, which may not agree with ours."""
        return _http_date(self.headers.get("Date", ""))


class NoAnswer(NamedTuple):
    problem: str
    """A phrase that holds no record value and no secret: `got no answer within 30s`."""
    sent: bool
    """Whether the request may have reached the server."""
    timed_out: bool = False


Answer = Response | NoAnswer


def _charset(content_type: str) -> str:
    """Return the declared charset. As in browsers, a name that is unknown, such as utf8mb4, declares none."""
    header = Message()
    header["Content-Type"] = content_type
    charset = header.get_content_charset("utf-8")
    try:
        codecs.lookup(charset)
    except (LookupError, ValueError):
        return "utf-8"
    return charset


def may_pass_later(answer: Answer) -> bool:
    return isinstance(answer, NoAnswer) or answer.busy or answer.status >= 500


def body_as_json(response: Response) -> str | None:
    """Return the body as JSON, in which any other text is a string. Raise JsonError if it is no text."""
    text = response.text().strip()
    if text in ("", "null"):
        return None
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except UnicodeError:
        raise JsonError("holds half of a surrogate pair.") from None
    except (msgspec.DecodeError, RecursionError):
        return msgspec.json.encode(text).decode()
    return text


def same_origin(one: URL, other: URL) -> bool:
    return (one.scheme, one.raw_host, one.port) == (other.scheme, other.raw_host, other.port)


def resolve(link: str, base: URL) -> URL | None:
    """Where a link in a response leads, or None if that is not a web address."""
    try:
        # A link that is already encoded may be signed, so it is left exactly as it is.
        encoded = link.isascii() and link.isprintable() and " " not in link
        url = base.join(URL(link, encoded=encoded))
        valid = url.scheme in ("http", "https") and url.raw_host and url.port
        return url.with_user(None).with_fragment(None) if valid else None
    except ValueError:
        return None


def next_link(header: str) -> str | None:
    """By RFC 8288. aiohttp's `links` re-encodes the address, and misses `rel="next last"`."""
    for address, rest in _LINK.findall(header):
        # Of a repeated parameter, the first counts. A link with an anchor is about something else.
        parameters = dict(reversed(_PARAMETER.findall(rest.lower())))
        if "next" in parameters.get("rel", "").strip(" \"'").split() and "anchor" not in parameters:
            return str(address).strip()
    return None


def redirected(request: Request, response: Response) -> Request | None:
    """The request to send next, if the response is a redirect that is safe to follow."""
    if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
        return None
    url = resolve(response.headers["Location"], request.url)
    if url is None:
        return None
    only_reads = request.method in ("GET", "HEAD")
    if not same_origin(url, request.url):
        # Any header may be a credential, and so may a part of the body.
        return Request(request.method, url) if only_reads else None
    # The other redirects would turn a write into a GET, whose 200 would pass for success.
    return request._replace(url=url) if only_reads or response.status in (307, 308) else None


def pause_asked(response: Response, now: datetime) -> float:
    """How many seconds the server wants to be left alone."""
    text = response.headers.get("Retry-After", "").strip()
    if not text:
        return UNSTATED_WAIT if response.status == 429 else 0
    if text.isascii() and text.replace(".", "", 1).isdecimal():
        seconds = float(text)
    elif until := _http_date(text):
        seconds = (until - (response.date or now)).total_seconds()
    else:
        seconds = UNSTATED_WAIT
    return min(max(0, seconds), _LONGEST_ASKED)


def backoff(response: Response, tries: int) -> float:
    """Return the seconds to wait after so many throttled tries, doubling where the server names none."""
    return 0 if "Retry-After" in response.headers else UNSTATED_WAIT * 2.0 ** max(0, tries - 2)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
