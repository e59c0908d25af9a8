"""The objects of runs from a ledger of the first format that have no key file, but may need one."""

from collections.abc import Iterable

from redrive.ledger.fragments import listed
from redrive.ledger.leases import Lease


def since(lease: Lease, runs: Iterable[int]) -> dict[str, list[int]]:
    """List by object the runs with lost keys that are no older than the oldest of these."""
    rows = lease.ledger.database.tuples(
        "select object, origin from lost_keys join runs on id = origin where lost_keys.integration = ?"
        f" and capture >= (select min(capture) from runs where id in ({listed(runs)}))",
        lease.integration,
    )
    found: dict[str, list[int]] = {}
    for object, run in rows:
        found.setdefault(object, []).append(run)
    return found


def remove(lease: Lease, object: str, run: int) -> None:
    """Note that a run's keys have been saved again."""
    with lease.transaction():
        sql = "delete from lost_keys where integration = ? and object = ? and origin = ?"
        lease.ledger.database.run(sql, lease.integration, object, run)
