"""The settings that every kind of integration takes."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from redrive.definitions.schedule import Schedule
from redrive.definitions.section import Names, Settings
from redrive.definitions.units import Duration

WAITS = tuple(timedelta(minutes=minutes) for minutes in (5, 30, 60, 180, 360))
"""Before each of Autoreplay's attempts, counted from the failure before it."""


@dataclass(frozen=True)
class FailureLimit:
    amount: Decimal
    percent: bool

    def of(self, total: int) -> int:
        """How many of that many records may fail without stopping the run."""
        return int(self.amount * total / 100 if self.percent else self.amount)


def _failure_limit(given: object) -> FailureLimit:
    match = re.fullmatch(r"([0-9]+)|([0-9]+(?:\.[0-9]+)?) ?%", str(given))
    if not match or Decimal(match[2] or 0) > 100:
        raise ValueError(f'"{given}" is neither a count, such as 100, nor a percentage, such as 5%.')
    return FailureLimit(Decimal(match[1] or match[2]), percent=not match[1])


class Replays(Settings):
    enabled: bool = True
    retention: Duration = timedelta(days=60)


class Autoreplay(Settings):
    errors: Literal["temporary", "all"] = "temporary"
    schedule: tuple[Duration, ...] = Field(default=WAITS, min_length=1)


class Options(Settings):
    kind: str
    owner: str | None = None
    max_failures: Annotated[FailureLimit, BeforeValidator(_failure_limit)] | None = None
    replays: Replays = Replays()
    autoreplay: bool | Autoreplay | None = None
    """None leaves it to the project's switch."""
    schedule: Schedule | None = None
    notify: Names | None = None
    """In place of the project's."""
    expect_every: Duration | None = None

    def recurrence(self) -> Schedule | None:
        """When it runs by itself."""
        return self.schedule
