"""Groups key files into series: those that one step wrote to one target, with keys digested in one way."""

import hashlib
from dataclasses import dataclass, replace

import msgspec

from redrive.ledger.ages import Age
from redrive.ledger.database import Row
from redrive.ledger.leases import Lease
from redrive.model.location import Location

NEWEST = "newest_capture, newest_run, newest_position, newest_number"
"""The columns of `key_files` that hold the age of a file's newest record."""


@dataclass(frozen=True)
class Series:
    object: str
    step: str
    key: tuple[str, ...]
    """The names of the key's columns, in the order in which they are digested."""
    deletes: bool
    location: Location | None
    comparison: str | None
    """How the target compared keys. Like `location`, it is not known for files of the first format."""
    version: str | None
    """The column whose values the files hold beside the digests."""
    id: str = ""


def register(lease: Lease, series: Series) -> str:
    """Adds the series unless it is there, and returns its id."""
    location = series.location and replace(series.location, login=None)
    row = {
        "integration": lease.integration,
        "object": series.object,
        "step": series.step,
        "key_names": _json(series.key),
        "deletes": series.deletes,
        "location": _json(location),
        "comparison": series.comparison,
        "version": series.version,
    }
    id = hashlib.sha256(_json(row).encode()).hexdigest()[:32]
    with lease.transaction():
        lease.ledger.database.insert_many(
            "key_series", ["id", *row], [[id, *row.values()]], "on conflict do nothing"
        )
    return id


def with_newer_than(lease: Lease, age: Age) -> list[Series]:
    """Lists the integration's series that hold a record newer than that age."""
    rows = lease.ledger.database.rows(
        "select * from key_series where integration = ? and exists"
        f" (select 1 from key_files where series = key_series.id and ({NEWEST}) > (?, ?, ?, ?)) order by id",
        lease.integration,
        *age,
    )
    return list(map(_series, rows))


def newest(lease: Lease, series: Series) -> Age:
    """Returns the age of the newest record in a series."""
    order = ", ".join(f"{column} desc" for column in NEWEST.split(", "))
    sql = f"select {NEWEST} from key_files where series = ? order by {order} limit 1"
    return Age(*lease.ledger.database.tuples(sql, series.id)[0])


def prune(lease: Lease) -> None:
    """Drops the series that have no file left."""
    with lease.transaction():
        lease.ledger.database.run(
            "delete from key_series where integration = ?"
            " and not exists (select 1 from key_files where series = key_series.id)",
            lease.integration,
        )


def _series(row: Row) -> Series:
    key = msgspec.json.decode(row["key_names"], type=tuple[str, ...])
    location = row["location"] and msgspec.json.decode(row["location"], type=Location)
    return Series(
        row["object"],
        row["step"],
        key,
        bool(row["deletes"]),
        location,
        row["comparison"],
        row["version"],
        row["id"],
    )


def _json(value: object) -> str:
    return msgspec.json.encode(value, order="deterministic").decode()
