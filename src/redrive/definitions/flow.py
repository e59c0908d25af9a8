"""`kind: flow`."""

from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from redrive.definitions.options import Options
from redrive.definitions.schedule import Schedule
from redrive.definitions.section import Delegated, Settings
from redrive.definitions.units import Duration
from redrive.definitions.writing import WriteSettings
from redrive.model.events import EVENT
from redrive.model.types import plain_name

TRIGGERS = ("webhook", "poll", "schedule", "failure")
STEP_TYPES = ("filter", "set", "lookup", "write", "http", "notify", "python", "delay")
ITEM = "item"

POLL_INTERVAL = timedelta(minutes=5)


def _only(settings: Settings, keys: tuple[str, ...]) -> str:
    given = [key for key in keys if key in settings.model_fields_set]
    if len(given) != 1:
        found = f" This has {' and '.join(given)}." if given else ""
        raise ValueError(f"give exactly one of: {', '.join(keys)}.{found}")
    if getattr(settings, given[0]) is None:
        raise ValueError(f"{given[0]} is empty.")
    return given[0]


class Trigger(Settings):
    webhook: Delegated | None = None
    """A run for each call to `POST /hooks/NAME`."""
    poll: Delegated | None = None
    """A source, whose new records are the events. It is read every 5 minutes, or by `schedule`."""
    schedule: Schedule | None = None
    """One event at each tick."""
    failure: Delegated | None = None
    """An event for each run of another integration that ends `failed` or `partial`."""

    @field_validator("webhook", "failure", mode="before")
    @classmethod
    def _may_be_bare(cls, given: object) -> object:
        return {} if given is None else given

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        _only(self, TRIGGERS)
        return self

    @property
    def kind(self) -> str:
        return _only(self, TRIGGERS)


class FlowStep(Settings):
    name: str
    """What later expressions call its output."""
    when: str | bool | None = None
    """A condition. Where it is false or NULL, the step is passed over."""
    for_each: str | None = Field(None, min_length=1)
    """An expression for a list. The step runs for each `item` of it."""
    filter: str | bool | None = None
    """A condition. Where it is false or NULL, the record is `filtered`."""
    set: Delegated | None = None
    """Works out values for later steps: names, and an expression for each."""
    lookup: Delegated | None = None
    """Finds a row of a table, or an item of an API."""
    write: WriteSettings | None = None
    """Writes to a table, a file or an API."""
    http: Delegated | None = None
    """Sends a request. Its output is the answer's `status` and `body`."""
    notify: Delegated | None = None
    """Sends a message by mail, Slack or another service."""
    python: str | None = None
    """Calls a function in the project, named like `pricing:quote`."""
    timeout: Duration | None = None
    """Of a `python` step: how long one call may take. Default: no limit."""
    delay: Any = None
    """Waits this long, or until a time."""

    @field_validator("name")
    @classmethod
    def _can_be_named(cls, name: str) -> str:
        if plain_name(name) in (EVENT, ITEM):
            raise ValueError(f'"{name}" has its own meaning in expressions. Choose another.')
        if not plain_name(name) or not name.isprintable() or name.startswith("_") or {":", "."} & {*name}:
            raise ValueError(f'"{name}" cannot name a step. Use a word such as new_contact.')
        return name

    @model_validator(mode="after")
    def _has_one_type(self) -> Self:
        if _only(self, STEP_TYPES) != "python" and self.timeout is not None:
            raise ValueError("only a python step takes a timeout here. An API's is set on its connection.")
        if self.timeout is not None and not self.timeout:
            raise ValueError("timeout must be longer than 0s.")
        return self

    @property
    def type(self) -> str:
        return _only(self, STEP_TYPES)


class Flow(Options):
    trigger: Trigger
    """What starts a run."""
    steps: tuple[FlowStep, ...] = Field(min_length=1)
    """What is done with each event, in order."""
    partition_by: str | None = Field(None, min_length=1)
    """An expression on `event`. Events with different values are independent, and may share a batch."""
    # How expressions read text. `Reading` validates these.
    timezone: str | None = None
    """The zone in which expressions read times that have no offset. Default: `UTC`."""
    date_format: str | None = None
    """How expressions read dates in text, such as `DD/MM/YYYY`."""
    decimal: str | None = None
    """The decimal mark by which expressions read numbers in text: `"."` or `","`."""

    @field_validator("trigger")
    @classmethod
    def _is_the_only_schedule(cls, trigger: Trigger, flow: ValidationInfo) -> Trigger:
        if trigger.schedule and flow.data.get("schedule"):
            raise ValueError('it is a schedule, and the flow has another under "schedule". Remove one.')
        return trigger

    def recurrence(self) -> Schedule | None:
        default = None if self.trigger.poll is None else Schedule(every=POLL_INTERVAL)
        return self.trigger.schedule or self.schedule or default

    def needs_event(self) -> bool:
        return self.recurrence() is None


class FindSettings(Settings):
    """A `lookup` step. Its other keys say where to look, as a target's do."""

    match: dict[str, Any] = Field(min_length=1)
    """Columns, and an expression for the value that each must have."""
    returns: tuple[str, ...] | str = Field((), alias="return")
    """The columns to take. Default: all, or an API's `id`."""
    if_none: Literal["halt", "fail", "continue"] = "halt"
    """What becomes of a record that has no match. `continue` gives an output of NULL."""
    if_many: Literal["fail", "first"] = "fail"
    """What becomes of a record that has several. `first` goes by the returned values' text."""
