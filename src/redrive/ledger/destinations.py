"""The databases and APIs that an integration has met, and which of them each run's records are meant for."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from pyroaring import BitMap

from redrive.ledger.changes import pack
from redrive.ledger.database import Row
from redrive.ledger.fragments import gathered, listed, numbers_in
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.model.destinations import Destination, Destinations, overlap

_ID = "id "
"""Sets an id apart from an address, among the names of a system."""


@dataclass(frozen=True)
class Loading:
    """Where one object of a run went."""

    first: Destinations
    """Empty where that is not known, which counts as anywhere."""
    present: Destinations
    moved: BitMap
    """The records that were still to be loaded when a replay was allowed into a new target."""

    @classmethod
    def of(cls, row: Row) -> "Loading":
        moved = BitMap.deserialize(row["moved"]) if row["moved"] else BitMap()
        return cls(_parsed(row["loaded_into"]), _parsed(row["targets"]), moved)

    def share_in(self, here: Destinations, *, per_table: bool = True) -> BitMap | None:
        """Gives the records that went to these targets or are meant for them, or None for all."""
        if overlap(self.first, here, per_table=per_table):
            return None
        return self.moved if overlap(self.present, here, per_table=per_table) else BitMap()


def system_at(ledger: Ledger, integration: str, address: str, id: str | None = None) -> str:
    """Names a database by its id, and by its address only where that is all that is known."""
    names = _names(ledger, integration)
    if id is not None and _ID + id in names:
        return names[_ID + id]
    last_there = names.get(address, address)
    has_another_id = any(system == last_there and name.startswith(_ID) for name, system in names.items())
    return f"{address} {id}" if id is not None and has_another_id else last_there


def meet(lease: Lease, system: str, address: str, id: str | None) -> None:
    """Notes that a system is at this address now, and has this id."""
    known = _names(lease.ledger, lease.integration)
    if news := [name for name in (address, id and _ID + id) if name and known.get(name) != system]:
        with lease.transaction():
            lease.ledger.database.run_many(
                "insert into systems values (?, ?, ?)"
                " on conflict (integration, name) do update set system_name = excluded.system_name",
                [(lease.integration, name, system) for name in news],
            )


def systems(lease: Lease) -> set[str]:
    return set(_names(lease.ledger, lease.integration).values())


def of_runs(ledger: Ledger, object: str, among: str) -> dict[Destinations, BitMap]:
    """Groups the runs by their targets. `among` is a condition on `origin`."""
    database = ledger.database
    rows = database.rows(
        f"select targets, {gathered(database, 'origin')} as runs from objects"
        f" where object = ? and {among} group by targets",
        object,
    )
    return {_parsed(row["targets"]): BitMap(numbers_in(row["runs"])) for row in rows}


def loadings(ledger: Ledger, object: str, runs: Iterable[int]) -> dict[int, Loading]:
    sql = f"select * from objects where object = ? and origin in ({listed(runs)})"
    return {row["origin"]: Loading.of(row) for row in ledger.database.rows(sql, object)}


def latest(lease: Lease, object: str) -> Destinations:
    row = lease.ledger.database.row(
        "select loaded_into from runs join objects on origin = id where integration = ? and object = ?"
        " and replay_of is null and loaded_into is not null order by capture desc, id desc limit 1",
        lease.integration,
        object,
    )
    return _parsed(row and row["loaded_into"])


def ever(lease: Lease, object: str) -> set[Destination]:
    rows = lease.ledger.database.rows(
        "select distinct loaded_into from runs join objects on origin = id"
        " where integration = ? and object = ?",
        lease.integration,
        object,
    )
    return {each for row in rows for each in _parsed(row["loaded_into"])}


def assign(lease: Lease, object: str, runs: Iterable[int], targets: Destinations) -> None:
    """Gives their targets to those of the runs that have none yet."""
    with lease.transaction():
        lease.ledger.database.run(
            "update objects set targets = ?, loaded_into = coalesce(loaded_into, ?)"
            f" where object = ? and origin in ({listed(runs)}) and targets is null",
            *[_dumped(targets)] * 2,
            object,
        )


def assume(lease: Lease, object: str, targets: Destinations) -> None:
    """Takes the files that were loaded before targets were noted to be in these."""
    with lease.transaction():
        lease.ledger.database.run(
            "update objects set loaded_into = ? where object = ? and loaded_into is null"
            " and origin in (select origin from files where integration = ? and object = ?)",
            *(_dumped(targets), object, lease.integration, object),
        )


def move(lease: Lease, object: str, run: int, targets: Destinations, waiting: BitMap) -> None:
    """Means the rest of a run for new targets. The ids that the old ones gave back mean nothing there."""
    database = lease.ledger.database
    with lease.transaction():
        sql = "update objects set targets = ?, moved = ? where origin = ? and object = ?"
        database.run(sql, _dumped(targets), pack(waiting), run, object)
        database.run("delete from passes where origin = ? and object = ?", run, object)


def _names(ledger: Ledger, integration: str) -> dict[str, str]:
    sql = "select name, system_name from systems where integration = ?"
    return dict(ledger.database.tuples(sql, integration))


def _dumped(targets: Destinations) -> str:
    return json.dumps(sorted(targets), separators=(",", ":"))


@lru_cache(maxsize=64)
def _parsed(stored: str | None) -> frozenset[Destination]:
    return frozenset(Destination(*each) for each in json.loads(stored or "[]"))
