"""Which databases and APIs a run writes to, so that what holds for one is never taken to hold for another."""

from collections.abc import Collection
from typing import NamedTuple, Protocol, runtime_checkable


class Identification(NamedTuple):
    """What a target knows of itself, beyond its address."""

    id: str | None = None
    """A database keeps it with its receipts, so it is the same behind any pooler and after a failover."""
    table: str = ""
    root: str = ""
    """A digest of the path below which an API lies on its host."""
    exists: bool = True
    """False for a database that has yet to be made."""


@runtime_checkable
class Identifiable(Protocol):
    def identify(self, *, ask: bool, create: bool = False) -> Identification:
        """Without `ask`, the system is not reached. With `create`, one that has no id is given one."""


class Destination(NamedTuple):
    system: str
    """The address at which the integration first met that database or API."""
    table: str = ""
    root: str = ""


Destinations = Collection[Destination]


def are_replaced(before: Destinations, now: Destinations) -> bool:
    """Tells whether some write now goes to another database or API. To add or remove one is no change."""
    old, new = ({(each.system, each.root) for each in some} for some in (before, now))
    if old - new and new - old:
        return True
    tables = {each.table for each in before if each.table}
    return any(each.table in tables and each not in before for each in now) and not set(before) <= set(now)


def overlap(before: Destinations, now: Destinations, *, per_table: bool = True) -> bool:
    """Tells whether what was loaded before may be in a present target. An export counts wherever it went."""
    old, new = ({(each.system, per_table and each.table) for each in some} for some in (before, now))
    return not (old and new and old.isdisjoint(new))
