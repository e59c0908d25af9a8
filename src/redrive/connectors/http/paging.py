"""How an API says where its next page is."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator
from yarl import URL

from redrive.connectors.http.exchange import Response, resolve
from redrive.connectors.json_text import JsonError, scalar_text, value_at
from redrive.definitions.section import Settings

KINDS = ("next_url", "link_header", "token", "page", "offset")


class Token(Settings):
    field: str
    """The dotted path to the token in an answer."""
    param: str
    """The query parameter that takes it."""


class Counter(Settings):
    """A page's number, or its first record's."""

    param: str | None = None
    """The query parameter that takes the number. Default: `page` or `offset`."""
    start: int | None = None
    """The first number. Default: `1` for pages, `0` for offsets."""
    size: int | None = Field(default=None, ge=1)
    """How many records to ask for in a page."""
    size_param: str = "limit"
    """The query parameter that takes `size`."""


def _counter(value: Any) -> Any:
    return {} if value is True else {"param": value} if isinstance(value, str) else value


class Paging(Settings):
    next_url: str | None = None
    """The dotted path to the next page's address in an answer."""
    link_header: bool = False
    """Follows the `Link` header's `rel="next"`."""
    token: Token | None = None
    """Sends back a token from each answer."""
    page: Annotated[Counter | None, BeforeValidator(_counter)] = None
    """Counts pages until one is empty. A word is the parameter's name."""
    offset: Annotated[Counter | None, BeforeValidator(_counter)] = None
    """Counts records until a page is empty. A word is the parameter's name."""
    has_more: str | None = None
    """The dotted path to a field that is false on the last page."""

    @model_validator(mode="before")
    @classmethod
    def _is_a_mapping(cls, value: Any) -> Any:
        if isinstance(value, str):
            raise ValueError("write it as a mapping, such as {link_header: true} or {next_url: links.next}.")
        return value

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(bool(getattr(self, kind)) for kind in KINDS) != 1:
            raise ValueError(f"give exactly one of {', '.join(KINDS)}.")
        return self

    @property
    def fields(self) -> list[str]:
        """The paths in a page's body that it depends on."""
        return [path for path in (self.next_url, self.token and self.token.field, self.has_more) if path]


def first_page(paging: Paging, url: URL) -> URL:
    counter = paging.page or paging.offset
    if counter and counter.size:
        url = url.update_query({counter.size_param: counter.size})
    return _counted(paging, url, pages=0, records=0) if counter else url


def next_page(paging: Paging, first: URL, last: Response, pages: int, records: int) -> URL | None:
    """The page after `last`, given how many pages and records have been read. Counters never run out."""
    more = _text_at(last, paging.has_more) if paging.has_more else None
    if paging.has_more and more in (None, "false", "0"):
        return None
    if paging.page or paging.offset:
        return _counted(paging, first, pages, records)
    if paging.token:
        token = _text_at(last, paging.token.field)
        url = first.update_query({paging.token.param: token}) if token and token != "false" else None
    else:
        link = _text_at(last, paging.next_url) if paging.next_url else last.next_link
        url = _followed(link, last) if link and link != "false" else None
    if more and url is None:
        raise JsonError("says that there are more pages, but not where. Check `paginate:`.")
    return url


def promises_more(paging: Paging | None, last: Response) -> bool:
    return bool(paging and paging.has_more and _text_at(last, paging.has_more) == "true")


def _counted(paging: Paging, url: URL, pages: int, records: int) -> URL:
    if page := paging.page:
        return url.update_query({page.param or "page": (1 if page.start is None else page.start) + pages})
    offset = paging.offset or Counter()
    # By the records that came, not by `size`: a server may send fewer than it was asked for.
    return url.update_query({offset.param or "offset": (offset.start or 0) + records})


def _followed(link: str, response: Response) -> URL:
    if url := resolve(link, response.url):
        return url
    raise JsonError("links to a next page that is not an http or https address.")


def _text_at(response: Response, path: str) -> str | None:
    return scalar_text(value_at(response.body, path))
