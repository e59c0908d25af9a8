"""The rules of a mapping that reach beyond the record: lookups and relations."""

from typing import Any, Literal

from pydantic import Field

from redrive.definitions.section import Settings


class LookupSettings(Settings):
    """Its other keys say where to look, as a target's do."""

    match: dict[str, Any] = Field(min_length=1)
    returns: str = Field(alias="return")
    if_none: Literal["fail"] | None = "fail"
    if_many: Literal["fail", "first"] | None = "fail"


class RelationSettings(Settings):
    task: str
    match: dict[str, Any] = Field(min_length=1)
    returns: str | None = Field(None, alias="return")
