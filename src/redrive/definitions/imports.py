"""`kind: import`."""

from typing import Literal

from pydantic import Field

from redrive.definitions.options import Options
from redrive.definitions.section import Delegated
from redrive.definitions.writing import WriteSettings


class Task(WriteSettings):
    name: str | None = None
    source: Delegated
    where: str | bool | None = None
    repeats: Literal["stop", "allow"] | None = None


class Import(Options):
    tasks: tuple[Task, ...] = Field(min_length=1)
    repeats: Literal["stop", "allow"] = "stop"
