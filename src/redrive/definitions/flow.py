"""`kind: flow`."""

from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from redrive.definitions.options import Options
from redrive.definitions.schedule import Schedule
from redrive.definitions.section import Delegated, Settings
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
    poll: Delegated | None = None
    schedule: Schedule | None = None
    failure: Delegated | None = None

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
    when: str | bool | None = None
    for_each: str | None = Field(None, min_length=1)
    filter: str | bool | None = None
    set: Delegated | None = None
    lookup: Delegated | None = None
    write: WriteSettings | None = None
    http: Delegated | None = None
    notify: Delegated | None = None
    python: str | None = None
    delay: Any = None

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
        _only(self, STEP_TYPES)
        return self

    @property
    def type(self) -> str:
        return _only(self, STEP_TYPES)


class Flow(Options):
    trigger: Trigger
    steps: tuple[FlowStep, ...] = Field(min_length=1)
    # How expressions read text. `Reading` validates these.
    timezone: str | None = None
    date_format: str | None = None
    decimal: str | None = None

    def recurrence(self) -> Schedule | None:
        default = None if self.trigger.poll is None else Schedule(every=POLL_INTERVAL)
        return self.trigger.schedule or self.schedule or default


class FindSettings(Settings):
    """A `lookup` step. Its other keys say where to look, as a target's do."""

    match: dict[str, Any] = Field(min_length=1)
    returns: tuple[str, ...] | str = Field((), alias="return")
    if_none: Literal["halt", "fail", "continue"] | None = "halt"
    if_many: Literal["fail", "first"] = "fail"
