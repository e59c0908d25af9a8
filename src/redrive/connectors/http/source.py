"""A paged JSON API as a source."""

import codecs
import hashlib
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Annotated

from pydantic import BeforeValidator, Field
from yarl import URL

from redrive.connectors.http.client import Client
from redrive.connectors.http.exchange import Response
from redrive.connectors.http.paging import Paging, first_page, next_page, promises_more
from redrive.connectors.http.paths import NO_PATH, Path
from redrive.connectors.json_records import pieces_of, records_at
from redrive.connectors.json_text import JsonError, is_list, value_at, wrapped_lists
from redrive.definitions.overlap import Overlap
from redrive.definitions.section import Section, Settings
from redrive.model.errors import IntegrationError
from redrive.model.source import Capture, Horizon, Piece, Tracking

_MORE = (
    "has_more",
    "hasMore",
    "next",
    "next_page",
    "next_cursor",
    "nextPageToken",
    "links.next",
    "@odata.nextLink",
)
"""Where APIs commonly say that a page is not the last."""

_ADVICE = "Check the names under `paginate:` against the API's documentation."


def _named(cursor: object) -> object:
    return {"field": cursor} if isinstance(cursor, str) else cursor


class CursorSettings(Settings):
    field: str
    """The field that rises whenever a record changes."""
    param: str | None = None
    """The query parameter that takes LastSyncTime. Without it, the API is read in full each time."""


class SourceSettings(Settings):
    path: Path = NO_PATH
    """What to GET, from the connection's `url` on."""
    params: dict[str, bool | str | list[bool | str]] = Field(default_factory=dict)
    """Query parameters. A list repeats its name."""
    records: str | None = None
    """The dotted path to the list in an answer. Leave it out if the body is the list."""
    paginate: Paging | None = None
    """How to find the next page."""
    cursor: Annotated[CursorSettings, BeforeValidator(_named)] | None = None
    """Takes only the records that have changed, by this field."""
    overlap: Overlap | None = None
    """How far back from LastSyncTime a run reads again. Default: `10m`, or `1000`."""


class HttpSource:
    kind = "http"
    gathers = False

    def __init__(self, client: Client, section: Section) -> None:
        self._client = client
        self._settings = settings = section.parse(SourceSettings)
        if settings.path.parts:
            raise section.error("a source's path cannot have {expression} parts.", "path")
        if settings.overlap is not None and not settings.cursor:
            raise section.error('"overlap" needs a "cursor".', "overlap")
        self._name = f"{client.host} {settings.path.label}"
        self.tracking = Tracking(
            self._name, settings.cursor.field if settings.cursor else None, settings.overlap
        )

    def check(self) -> None:
        self._client.check()

    def read(self, capture: Capture) -> Iterator[Piece]:
        settings = self._settings
        params = {key: _as_texts(given) for key, given in settings.params.items()}
        if settings.cursor and settings.cursor.param and capture.since is not None:
            params[settings.cursor.param] = [_as_parameter(capture.since)]
        url = self._client.url(settings.path.fill({})).extend_query(params)
        return pieces_of(self._records(url, capture), self._name)

    def _records(self, first: URL, capture: Capture) -> Iterator[bytes]:
        paging = self._settings.paginate
        url = first = first_page(paging, first) if paging else first
        counted = bool(paging and (paging.page or paging.offset))
        seen: set[bytes] = set()
        total = 0
        for number in count(1):
            what = f"Page {number:,} of {self._name}"
            response = self._client.run(self._client.read(url, what))
            response = response._replace(body=response.body.removeprefix(codecs.BOM_UTF8))
            if number == 1 and capture.horizon and (answered := response.date):
                capture.horizon(Horizon(answered))
            if response.status == 204:
                return
            before, content = total, hashlib.sha256()
            try:
                for record in self._records_of(response.body):
                    total += 1
                    content.update(record + b"\n")
                    yield record
                following = next_page(paging, first, response, number, total) if paging else None
            except JsonError as error:
                raise IntegrationError(f"{what} {error}") from None
            if number == 1 and following is None and total:
                self._note_a_lone_page(response, capture.note)
            # A feed that has run dry answers with no records and the token that it was given.
            if total == before and (not promises_more(paging, response) if counted else following == url):
                return
            mark = (content if counted else hashlib.sha256(str(url).encode())).digest()
            if mark in seen:
                raise IntegrationError(f"{what} repeats an earlier page, so it would never end. {_ADVICE}")
            seen.add(mark)
            if following is None:
                return
            url = following

    def _records_of(self, body: bytes) -> Iterator[bytes]:
        path = self._settings.records
        if path is None and (keys := wrapped_lists(body)):
            raise JsonError(
                f'is an object with a list under "{keys[0]}". Set `records: {keys[0]}` to read that list, '
                'or `records: "."` if the object itself is the record.'
            )
        return records_at(body, path)

    def _note_a_lone_page(self, response: Response, note: Callable[[str], None]) -> None:
        """A mistake in `paginate:` looks just like an API that has one page."""
        paging = self._settings.paginate
        if response.next_link and not (paging and paging.link_header):
            note(
                f"{self._name} links to a next page that was not read. Set `paginate: {{link_header: true}}`."
            )
        elif paging and (absent := [path for path in paging.fields if not value_at(response.body, path)]):
            note(f'{self._name} gave one page only, with nothing at "{absent[0]}".')
        elif not paging and (sign := next((path for path in _MORE if _is_set(response, path)), None)):
            note(f'{self._name} has "{sign}", so there may be pages that were not read. Set `paginate:`.')


def _is_set(response: Response, path: str) -> bool:
    value = None if is_list(response.body) else value_at(response.body, path)
    return value is not None and bytes(value) not in (b"false", b"0", b'""')


def _as_texts(given: bool | str | list[bool | str]) -> list[str]:
    values = given if isinstance(given, list) else [given]
    return [str(each).lower() if isinstance(each, bool) else each for each in values]


def _as_parameter(since: str) -> str:
    """Whole seconds and `Z` are what most APIs take."""
    return re.sub(r"\.\d+", "", since).replace("+00:00", "Z")
