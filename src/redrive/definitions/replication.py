"""`kind: replication`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from redrive.definitions.options import Options
from redrive.definitions.section import Delegated, Names, Settings

Deletes = Literal["ignore", "flag", "remove"]


class Place(Settings):
    connection: str
    schema_name: str | None = Field(None, alias="schema")


class ObjectSettings(Settings):
    """An object's own keys. All its others belong to its source."""

    name: str | None = None
    target_table: str | None = None
    key: Names = ()
    deletes: Deletes | None = None


def _table_by_name(given: Any) -> Any:
    return {"table": given} if isinstance(given, str) else given


class Replication(Options):
    source: Delegated
    target: Place
    objects: tuple[Annotated[Delegated, BeforeValidator(_table_by_name)], ...] | None = Field(
        None, min_length=1
    )
    """None stands for all of the source's tables."""
    exclude: Names = ()
    deletes: Deletes = "ignore"
