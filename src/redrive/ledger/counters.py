"""What a sync last saw of the counter that one side's ids come from, and of that side's generation."""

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
    generation: int = 0


def get(pairs: Pairings) -> StoredCounter:
    row = pairs.ledger.database.row(f"select * from counters where {_AT}", pairs.scope, pairs.side)
    if not row:
        return StoredCounter()
    return StoredCounter(row["highest"], row["storage"], Reset(row["reset"]), row["generation"])


def save(lease: Lease, pairs: Pairings, counter: StoredCounter) -> None:
    with lease.transaction():
        lease.ledger.database.run(f"delete from counters where {_AT}", pairs.scope, pairs.side)
        lease.ledger.database.run(
            "insert into counters values (?, ?, ?, ?, ?, ?, ?)",
            *(lease.integration, pairs.scope, pairs.side),
            *(counter.highest and min(counter.highest, _LARGEST), counter.storage, counter.reset.value),
            counter.generation,
        )


def advance(lease: Lease, pairs: Pairings, id: int) -> None:
    """Note an id that the counter has given to a row which the sync inserted."""
    id = min(id, _LARGEST)
    sql = f"update counters set highest = ? where {_AT} and highest < ?"
    with lease.transaction():
        lease.ledger.database.run(sql, id, pairs.scope, pairs.side, id)


def generation_id(scope: str, side: str) -> str:
    """Name the row among a side's receipts that holds its generation."""
    return f"sync {scope} {side}"


def note_generation(lease: Lease, pairs: Pairings, generation: int) -> None:
    """Note the generation to which a side has just been advanced. Only a restore makes one come twice."""
    if generation:
        known = get(pairs)
        reset = Reset.CERTAIN if generation <= known.generation else known.reset
        save(lease, pairs, known._replace(reset=reset, generation=generation))


def settle(lease: Lease, pairs: Pairings) -> None:
    """Trust the side's ids again."""
    with lease.transaction():
        lease.ledger.database.run(f"update counters set reset = 0 where {_AT}", pairs.scope, pairs.side)
