"""`kind: sync`."""

from typing import Literal

from pydantic import Field

from redrive.definitions.options import Options
from redrive.definitions.overlap import Overlap
from redrive.definitions.section import Names, Settings


class End(Settings):
    connection: str


class TablePair(Settings):
    """Columns go by their names in the source, unless a setting says otherwise."""

    table: str
    target_table: str | None = None
    name: str | None = None
    key: Names = ()
    columns: dict[str, str] | None = Field(default=None, min_length=1)
    cursor: str | None = None
    target_cursor: str | None = None
    overlap: Overlap | None = None


class Sync(Options):
    source: End
    target: End
    objects: tuple[TablePair, ...] = Field(min_length=1)
    conflict: Literal["fail", "source", "target"] = "fail"
    deletes: Literal["ignore", "remove"] = "ignore"
