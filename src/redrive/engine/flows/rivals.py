"""Finds the steps in which a newer event supersedes an older one of another step."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Destination(NamedTuple):
    connection: object
    place: str
    """A table, or the first part of a path."""
    deletes: bool


def destination(settings: Mapping[str, Any], deletes: bool) -> Destination:
    if table := settings.get("table"):
        return Destination(settings.get("connection"), str(table).rpartition(".")[2].casefold(), deletes)
    endpoints = (settings, *(settings.get(key) or {} for key in ("find", "create", "update", "delete")))
    path = next((str(each["path"]) for each in endpoints if "path" in each), "")
    return Destination(
        settings.get("connection"), path.partition("?")[0].strip("/").partition("/")[0], deletes
    )


def of_step(step: str, destinations: Mapping[str, Destination | None]) -> list[str]:
    """List the other steps that write to the same place, where one of the two deletes."""
    own = destinations[step]
    return [
        name
        for name, other in destinations.items()
        if own and other and name != step and own[:2] == other[:2] and (own.deletes or other.deletes)
    ]
