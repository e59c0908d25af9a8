"""Which records a link or a form is about, under the names that the filters have everywhere."""

from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode

from fastapi import Depends, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ConfigDict, Field, ValidationError

from redrive.model.errors import UsageError
from redrive.web.api.choosing import Choice, Number, Text, filters
from redrive.web.console import pages
from redrive.web.console.filters import RunFilters

_REPEATED = ("run", "record")
_BESIDE = ("selection", "csrf", "once", "keep", "search", "after")
"""Fields that come with a selection, and are no part of it."""


class Selection(Choice):
    """A misspelt filter must not widen it, so a name that is not here is refused."""

    model_config = ConfigDict(frozen=True)

    run: list[Number] = Field(default_factory=list)
    record: list[Text] = Field(default_factory=list)
    """The ticked ones. Each is `OBJECT:NUMBER`."""
    scope: Literal["selected", "all"] = "selected"
    """With `all`, the ticks are kept but do not count."""
    in_doubt: bool = False
    from_start: bool = False
    new_target: bool = False

    @property
    def by_ticks(self) -> bool:
        return bool(self.record) and self.scope == "selected"

    @property
    def stated(self) -> "Selection":
        """With the status that a dialog shows. To start over would otherwise take succeeded records too.

        Scheduled records are listed among the failed ones, so it must be said why they are left out.
        """
        return self.model_copy(update={"status": self.status or "failed,skipped,scheduled"})

    @property
    def filters(self) -> Any:
        """Keyword arguments for `Project`."""
        given = filters(self)
        return given | {"records": self.record, "status": None} if self.by_ticks else given

    def packed(self, *without: str) -> str:
        """As a query, for the one field `selection`, since a form may have only 1,000."""
        return urlencode(self.model_dump(exclude_defaults=True, exclude=set(without)), doseq=True)


async def _selection(request: Request) -> Selection:
    """From the query and the form. An empty field is one that was not filled in."""
    pairs = [*request.query_params.multi_items(), *(await request.form()).multi_items()]
    packed = [pair for name, text in pairs if name == "selection" for pair in parse_qsl(str(text))]
    given = [(name, value) for name, value in (*packed, *pairs) if value and name not in _BESIDE]
    lists = {key: list(dict.fromkeys(value for name, value in given if name == key)) for key in _REPEATED}
    try:
        chosen = Selection.model_validate(dict(given) | lists)
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from None
    days = RunFilters(since=chosen.since or "", until=chosen.until or "")
    return chosen.model_copy(update=days.for_runs(pages.zone_of(request)))


Chosen = Annotated[Selection, Depends(_selection)]


async def _confirmed(chosen: Chosen) -> Selection:
    if not chosen.packed():
        raise UsageError("The form does not say which records it means. Go back, and choose them again.")
    return chosen


Confirmed = Annotated[Selection, Depends(_confirmed)]
"""For a change, where an empty form must not mean every record."""
