"""The parameters that choose runs and records, under the names that the command line has for them."""

from typing import Annotated, Any, Self, TypeVar

from fastapi import Path
from pydantic import Field, StringConstraints, model_validator

from redrive.model.selection import LARGEST_NUMBER, RecordFilters
from redrive.model.views import Page
from redrive.web.api.routing import Given

LARGEST_PAGE = 1000

Item = TypeVar("Item")
Text = Annotated[str, StringConstraints(min_length=1, max_length=1000)]
Number = Annotated[int, Field(ge=1, le=LARGEST_NUMBER)]
Id = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]


class Paging(Given):
    after: Text | None = None
    """The `next` of the page before."""
    limit: int = Field(50, ge=1, le=LARGEST_PAGE)


class History(Given):
    integration: Text | None = None
    name: Text | None = None
    """Part of an integration's name."""
    state: Text | None = None
    """Of the snapshot, with commas between: unresolved, scheduled, halted, resolved, expired."""
    since: Text | None = None
    """A day, a time, or how long ago, such as `1h`. A time with no offset is in the server's time zone."""
    until: Text | None = None
    owner: Text | None = None
    folder: Text | None = None
    app: Text | None = None
    """A connection or a connector."""
    kind: Text | None = None
    """Of the run, with commas between: original, replay, autoreplay."""
    replay_of: Number | None = None
    job: Number | None = None


class Choice(History):
    status: Text | None = None
    """Records' statuses with commas between, or `all`. Default: unresolved ones."""
    run_status: Text | None = None
    object: Text | None = None
    cause: Text | None = None


class Selection(Choice):
    """Records to change. A selection must narrow something, or else say `all`."""

    runs: Annotated[list[Annotated[Number, Field(strict=True)]], Field(min_length=1)] | None = None
    records: Annotated[list[Text], Field(min_length=1)] | None = None
    """Each is `OBJECT:NUMBER`, in the one run that is named."""
    all: bool = False
    """Of every run."""

    @model_validator(mode="after")
    def _is_meant(self) -> Self:
        if not (self.all or self.runs or filters(self)):
            raise ValueError('name runs or a filter, or say "all": true')
        return self


def filters(given: Given) -> Any:
    """Those that were set, as keyword arguments for `Project`."""
    return given.model_dump(include=set(RecordFilters.__optional_keys__), exclude_none=True)


def whole(items: list[Item]) -> Page[Item]:
    """A list that is short by nature has the shape of every other."""
    return Page(items, None, len(items))
