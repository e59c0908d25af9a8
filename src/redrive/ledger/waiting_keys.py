"""Keeps the key digests of an object's unresolved records, so that a run need not work them out again.

They only say which records are worth a look. One that is missing or stale costs no more than a record that is
found to be superseded when it is replayed, and not before.
"""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from redrive.ledger import groups, streams
from redrive.ledger.filters import using
from redrive.ledger.groups import Group
from redrive.ledger.leases import Lease
from redrive.ledger.pieces import PIECE_RECORDS

SCHEMA = pa.schema({"run": pa.int64(), "number": pa.int64(), "key": pa.binary(16)})

STOPPED = "live_count > 0 and outcomes.status <> 'succeeded' and outcomes.status <> 'pending'"
"""The condition of the indexes on records that have stopped short, which a query must repeat to use them."""
_WAITING = (
    f"of_integration = ? and {STOPPED} and outcomes.status in ('failed', 'skipped', 'scheduled')"
    " and (select state from runs where runs.id = origin) <> 'expired'"
)


@dataclass(frozen=True)
class WaitingKeys:
    basis: str
    """Stands for the definition and the edits by which the keys were worked out."""
    last_group: int = 0
    """The records of later groups are not among them."""
    path: tuple[str, ...] = ()
    """Of the target's location."""
    keys: pa.Table = field(default_factory=SCHEMA.empty_table)


class Backlog(NamedTuple):
    """An object's unresolved records."""

    records: int
    last_group: int


def backlogs(lease: Lease) -> dict[str, Backlog]:
    """Returns a backlog for each object that has unresolved records."""
    rows = lease.ledger.database.tuples(
        f"select object, sum(live_count), max(id) from outcomes {using(lease.ledger, 'stopped_by_object')}"
        f" where {_WAITING} group by object",
        lease.integration,
    )
    return {object: Backlog(int(records), last) for object, records, last in rows}


def groups_after(lease: Lease, object: str, group: int) -> list[Group]:
    """Lists the groups of unresolved records that were made after that one."""
    return groups.where(
        lease.ledger, f"{_WAITING} and object = ? and id > ?", lease.integration, object, group
    )


def last_edit(lease: Lease) -> int:
    """Returns a number that changes whenever a record is edited."""
    return lease.ledger.database.tuples("select max(id) from edits")[0][0] or 0


def get(lease: Lease, object: str, basis: str) -> WaitingKeys:
    """Returns the keys that were saved on this basis, which may be none."""
    sql = "select * from waiting_keys where integration = ? and object = ? and basis = ? order by chunk"
    if not (rows := lease.ledger.database.rows(sql, lease.integration, object, basis)):
        return WaitingKeys(basis)
    keys = pa.concat_tables(streams.decode(row["digests"], f"The waiting keys of {object}") for row in rows)
    return WaitingKeys(basis, rows[0]["last_group"], tuple(json.loads(rows[0]["path"])), keys)


def save(lease: Lease, object: str, waiting: WaitingKeys) -> None:
    """Replaces an object's keys."""
    shared = {"integration": lease.integration, "object": object, "basis": waiting.basis}
    described = shared | {"last_group": waiting.last_group, "path": json.dumps(waiting.path)}
    with lease.transaction():
        sql = "delete from waiting_keys where integration = ? and object = ?"
        lease.ledger.database.run(sql, lease.integration, object)
        for chunk, start in enumerate(range(0, waiting.keys.num_rows or 1, PIECE_RECORDS)):
            digests = streams.encode(waiting.keys.slice(start, PIECE_RECORDS).combine_chunks())
            lease.ledger.database.insert("waiting_keys", described | {"chunk": chunk, "digests": digests})
