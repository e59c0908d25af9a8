"""Ask an API for one page of a list, and take its answer apart."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from yarl import URL

from redrive.connectors.http.client import Client
from redrive.connectors.http.exchange import MULTI_STATUS, Response, resolve
from redrive.connectors.http.expressions import Expression, holds
from redrive.connectors.http.paging import Paging
from redrive.connectors.json_records import records_at
from redrive.connectors.json_text import JsonError, is_list, scalar_text, value_at, wrapped_lists
from redrive.model.errors import IntegrationError
from redrive.model.source import Capture, Horizon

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


class Place(NamedTuple):
    """Where a page is. The kind of paging decides which of these the API is told."""

    number: int = 1
    offset: int = 0
    link: URL | None = None


class Page(NamedTuple):
    place: Place
    records: list[bytes]
    ids: list[bytes | None]
    link: URL | None = None
    """The next page's address, where the API gives a link or a token."""
    is_last: bool = False
    promises_more: bool = False

    @property
    def has_ids(self) -> bool:
        """Tell whether an id sets each record apart from the others."""
        return None not in self.ids and len(set(self.ids)) == len(self.ids)


class Pages:
    """The pages of one list, for one read."""

    def __init__(
        self,
        client: Client,
        name: str,
        url: URL,
        capture: Capture,
        records: str | None,
        success: Expression | None,
    ) -> None:
        self.name = name
        self.records_path = records
        self._client = client
        self.url = url
        self._capture = capture
        self._success = success
        self._has_begun = False

    def only(self) -> Iterator[bytes]:
        """Yield the records of a list that has no `paginate:`, a few at a time."""
        with self._answer(self.url, 1) as (response, body):
            if response.status != 204:
                yield from self._records(body)
                self._note_a_lone_page(None, response, body)

    def get(self, paging: Paging, place: Place) -> Page:
        is_first = not self._has_begun
        with self._answer(self._address(paging, place), place.number) as (response, body):
            if response.status == 204:
                return Page(place, [], [], is_last=True)
            records = list(self._records(body))
            more = _text_at(body, paging.has_more) if paging.has_more else None
            is_last, link = bool(paging.has_more) and more in (None, "false", "0"), None
            if not (is_last or paging.page or paging.offset):
                link = self._link(paging, response, body)
                if more and link is None:
                    raise JsonError("says that there are more pages, but not where. Check `paginate:`.")
                # A feed that has run dry answers with no records and the token that it was given.
                is_last = link is None or (not records and link == self._address(paging, place))
            if is_first and is_last and records:
                self._note_a_lone_page(paging, response, body)
        ids = [_id_of(record, paging.id) for record in records]
        return Page(place, records, ids, link, is_last, more == "true")

    @contextmanager
    def _answer(self, url: URL, number: int) -> Iterator[tuple[Response, bytes]]:
        """Give the answer and its body in UTF-8, and name the page in any error about them."""
        client, what = self._client, f"Page {number:,} of {self.name}"
        response = client.run(client.read(url, what))
        if not self._has_begun and self._capture.horizon and (answered := response.date):
            self._capture.horizon(Horizon(answered))
        self._has_begun = True
        try:
            if self._success and not client.run(holds(self._success, response)):
                raise JsonError(f"{client.wording.of(response)} That does not meet `success:`.")
            if response.status == MULTI_STATUS and not self._success:
                raise JsonError(
                    f"{client.wording.of(response)} Only its body says whether it is complete, so set "
                    "`success:`, such as `body.errors is null`."
                )
            yield response, response.document()
        except JsonError as error:
            raise IntegrationError(f"{what} {error}") from None

    def _address(self, paging: Paging, place: Place) -> URL:
        counter = paging.page or paging.offset
        if counter is None:
            return place.link or self.url
        query = {counter.size_param: counter.size} if counter.size else {}
        if paging.page:
            first = 1 if counter.start is None else counter.start
            query[counter.param or "page"] = first + place.number - 1
        else:
            query[counter.param or "offset"] = (counter.start or 0) + place.offset
        return self.url.update_query(query)

    def _link(self, paging: Paging, response: Response, body: bytes) -> URL | None:
        path = paging.token.field if paging.token else paging.next_url
        text = _text_at(body, path) if path else response.next_link
        if not text or text == "false":
            return None
        if paging.token:
            return self.url.update_query({paging.token.param: text})
        if url := resolve(text, response.url):
            return url
        raise JsonError("links to a next page that is not an http or https address.")

    def _records(self, body: bytes) -> Iterator[bytes]:
        if self.records_path is None and (keys := wrapped_lists(body)):
            raise JsonError(
                f'is an object with a list under "{keys[0]}". Set `records: {keys[0]}` to read that list, '
                'or `records: "."` if the object itself is the record.'
            )
        return records_at(body, self.records_path)

    def _note_a_lone_page(self, paging: Paging | None, response: Response, body: bytes) -> None:
        """Point out signs of more pages, since a mistake in `paginate:` looks like an API that has one."""
        name, note = self.name, self._capture.note
        if response.next_link and not (paging and paging.link_header):
            self._capture.incomplete()
            note(f"{name} links to a next page that was not read. Set `paginate: {{link_header: true}}`.")
        elif paging and (absent := [path for path in paging.fields if not value_at(body, path)]):
            note(f'{name} gave one page only, with nothing at "{absent[0]}".')
        elif not paging and (sign := next((path for path in _MORE if _is_set(body, path)), None)):
            self._capture.incomplete()
            note(f'{name} has "{sign}", so there may be pages that were not read. Set `paginate:`.')


def _text_at(body: bytes, path: str) -> str | None:
    return scalar_text(value_at(body, path))


def _id_of(record: bytes, path: str) -> bytes | None:
    try:
        value = value_at(record, path)
    except JsonError:
        return None
    return None if value is None else bytes(value)


def _is_set(body: bytes, path: str) -> bool:
    value = None if is_list(body) else value_at(body, path)
    return value is not None and bytes(value) not in (b"false", b"0", b'""')
