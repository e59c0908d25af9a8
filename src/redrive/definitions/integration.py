"""An integration's file: what all kinds have in common, and what an import adds."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from redrive.definitions.section import Section, Settings
from redrive.definitions.units import Duration
from redrive.model.target import Operation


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


Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
"""A list, which may be written as its one item."""

Delegated = dict[str, Any]
"""Settings that a connector or a step validates."""


class Replays(Settings):
    enabled: bool = True
    retention: Duration = timedelta(days=60)


class Options(Settings):
    owner: str | None = None
    max_failures: Annotated[FailureLimit, BeforeValidator(_failure_limit)] | None = None
    replays: Replays = Replays()


class Task(Settings):
    name: str | None = None
    source: Delegated
    target: Delegated
    operation: Operation = Operation.INSERT
    key: Names = ()
    on_null: Literal["overwrite", "keep"] = "overwrite"
    where: str | bool | None = None
    mapping: Delegated | None = None
    repeats: Literal["stop", "allow"] | None = None


class Import(Options):
    kind: Literal["import"]
    tasks: tuple[Task, ...] = Field(min_length=1)
    repeats: Literal["stop", "allow"] = "stop"


@dataclass(frozen=True)
class Definition:
    """An integration as its file has it now."""

    name: str
    folder: str
    text: str
    """As written, so with the names of its secrets and not their values."""
    section: Section
    settings: Import
