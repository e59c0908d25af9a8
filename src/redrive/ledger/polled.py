"""The keys that a flow's poll has captured, as digests. They are kept for good, since any may come back."""

from collections.abc import Iterable, Sequence

from redrive.ledger.fragments import marks
from redrive.ledger.leases import Lease

_AT_ONCE = 900


def known(lease: Lease, digests: Sequence[bytes]) -> set[bytes]:
    found: set[bytes] = set()
    for start in range(0, len(digests), _AT_ONCE):
        some = digests[start : start + _AT_ONCE]
        sql = f"select digest from polled where integration = ? and digest in ({marks(some)})"
        found.update(
            bytes(row["digest"]) for row in lease.ledger.database.rows(sql, lease.integration, *some)
        )
    return found


def add(lease: Lease, digests: Iterable[bytes]) -> None:
    with lease.transaction():
        sql = "insert into polled values (?, ?) on conflict do nothing"
        lease.ledger.database.run_many(sql, ((lease.integration, digest) for digest in digests))


def forget(lease: Lease) -> None:
    with lease.transaction():
        lease.ledger.database.run("delete from polled where integration = ?", lease.integration)
