"""Says which of two records is the older: the one that was captured first.

A run's id does not tell, because a queued run has its id long before it reads its source.
"""

from collections.abc import Iterable
from typing import NamedTuple

from redrive.ledger.fragments import listed
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.model.refs import Ref


class Age(NamedTuple):
    """A record's place in the order of its integration's captures. The newer record has the greater one."""

    capture: int
    run: int
    position: int
    """The place of its object among those of the run."""
    number: int = 0


def latest_capture(lease: Lease) -> int:
    """Returns the number of the integration's latest read, which the events that follow it share."""
    sql = "select max(capture) from runs where integration = ? and replay_of is null"
    return lease.ledger.database.tuples(sql, lease.integration)[0][0] or 0


def begin_capture(lease: Lease, run: int) -> None:
    """Makes a run that is about to read its source newer than every other."""
    with lease.transaction():
        lease.ledger.database.run("update runs set capture = ? where id = ?", latest_capture(lease) + 1, run)


def of_record(ledger: Ledger, ref: Ref) -> Age:
    """Returns a record's age."""
    return of_runs(ledger, ref.object, [ref.run])[ref.run]._replace(number=ref.number)


def of_runs(ledger: Ledger, object: str, runs: Iterable[int]) -> dict[int, Age]:
    """Returns, by original run, the age that its records of the object have apart from their numbers."""
    rows = ledger.database.tuples(
        "select capture, id, position from runs join objects on origin = id"
        f" where id in ({listed(runs)}) and object = ?",
        object,
    )
    return {run: Age(capture, run, position) for capture, run, position in rows}
