"""What a sync last saw of the counter that one side's ids come from."""

from enum import IntEnum
from typing import NamedTuple

from redrive.ledger.leases import Lease
from redrive.ledger.pairings import Pairings

_AT = "scope = ? and side = ?"
_LARGEST = 2**63 - 1
"""Stored in place of any higher id, which MySQL's unsigned columns can hold."""


class Reset(IntEnum):
    """What is known of a reset whose effects on the pairs have not been settled."""

    NONE = 0
    POSSIBLE = 1
    CERTAIN = 2


class StoredCounter(NamedTuple):
    highest: int | None = None
    storage: str | None = None
    reset: Reset = Reset.NONE


def get(pairs: Pairings) -> StoredCounter:
    row = pairs.ledger.database.row(f"select * from counters where {_AT}", pairs.scope, pairs.side)
    return StoredCounter(row["highest"], row["storage"], Reset(row["reset"])) if row else StoredCounter()


def save(lease: Lease, pairs: Pairings, counter: StoredCounter) -> None:
    with lease.transaction():
        lease.ledger.database.run(f"delete from counters where {_AT}", pairs.scope, pairs.side)
        lease.ledger.database.run(
            "insert into counters values (?, ?, ?, ?, ?, ?)",
            *(lease.integration, pairs.scope, pairs.side),
            *(counter.highest and min(counter.highest, _LARGEST), counter.storage, counter.reset.value),
        )


def advance(lease: Lease, pairs: Pairings, id: int) -> None:
    """Note an id that the counter has given to a row which the sync inserted."""
    id = min(id, _LARGEST)
    sql = f"update counters set highest = ? where {_AT} and highest < ?"
    with lease.transaction():
        lease.ledger.database.run(sql, id, pairs.scope, pairs.side, id)


def settle(lease: Lease, pairs: Pairings) -> None:
    """Trust the side's ids again."""
    with lease.transaction():
        lease.ledger.database.run(f"update counters set reset = 0 where {_AT}", pairs.scope, pairs.side)
