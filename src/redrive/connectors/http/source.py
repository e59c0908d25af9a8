"""A paged JSON API as a source."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field, StrictBool

from redrive.connectors.http.client import Client
from redrive.connectors.http.expressions import Expression
from redrive.connectors.http.pages import Pages
from redrive.connectors.http.paging import Paging
from redrive.connectors.http.paths import NO_PATH, Path
from redrive.connectors.http.walk import read_all
from redrive.connectors.json_records import pieces_of
from redrive.definitions.overlap import Overlap
from redrive.definitions.section import Section, Settings
from redrive.model.source import Capture, Piece, Tracking


def _named(cursor: object) -> object:
    return {"field": cursor} if isinstance(cursor, str) else cursor


Parameter = str | StrictBool
"""A lenient boolean would take the numbers 1 and 0 for itself."""


class CursorSettings(Settings):
    field: str
    """The field that rises whenever a record changes."""
    param: str | None = None
    """The query parameter that takes LastSyncTime. Without it, the API is read in full each time."""


class SourceSettings(Settings):
    path: Path = NO_PATH
    """What to GET, from the connection's `url` on."""
    params: dict[str, Parameter | list[Parameter]] = Field(default_factory=dict)
    """Query parameters. A list repeats its name."""
    records: str | None = None
    """The dotted path to the list in an answer. Leave it out if the body is the list."""
    paginate: Paging | None = None
    """How to find the next page."""
    success: Expression | None = None
    """A condition on `status` and `body` that each page must meet. An answer of 207 needs one."""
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
        field, param = (settings.cursor.field, settings.cursor.param) if settings.cursor else (None, None)
        self.tracking = Tracking(self._name, field, settings.overlap, needs_since=param is not None)

    def check(self) -> None:
        self._client.check()

    def read(self, capture: Capture) -> Iterator[Piece]:
        settings = self._settings
        params = {key: _as_texts(given) for key, given in settings.params.items()}
        if settings.cursor and settings.cursor.param and capture.since is not None:
            params[settings.cursor.param] = [_as_parameter(capture.since)]
        url = self._client.url(settings.path.fill({})).extend_query(params)
        pages = Pages(self._client, self._name, url, capture, settings.records, settings.success)
        if settings.paginate is None:
            return pieces_of(pages.only(), self._name)
        return pieces_of(read_all(pages, settings.paginate, capture), self._name)


def _as_texts(given: Parameter | list[Parameter]) -> list[str]:
    values = given if isinstance(given, list) else [given]
    return [str(each).lower() if isinstance(each, bool) else each for each in values]


def _as_parameter(since: str) -> str:
    """Whole seconds and `Z` are what most APIs take."""
    return re.sub(r"\.\d+", "", since).replace("+00:00", "Z")
