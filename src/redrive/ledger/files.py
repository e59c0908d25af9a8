"""Which files have been captured, known by their bytes and not by their names."""

from collections.abc import Iterable
from dataclasses import dataclass

from pyroaring import BitMap

from redrive.ledger.changes import pack
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.model.refs import Ref


@dataclass(frozen=True)
class CapturedFile:
    digest: str
    first: Ref
    positions: BitMap
    """Which of the file's records were captured, counted from 0. They are numbered on from `first`."""

    @property
    def numbers(self) -> BitMap:
        return BitMap(range(self.first.number, self.first.number + len(self.positions)))


def add(lease: Lease, files: Iterable[CapturedFile]) -> None:
    rows = [
        (
            lease.integration,
            file.first.object,
            file.digest,
            file.first.run,
            file.first.number,
            pack(file.positions),
        )
        for file in files
    ]
    with lease.transaction():
        lease.ledger.database.run_many("insert into files values (?, ?, ?, ?, ?, ?)", rows)


def latest(ledger: Ledger, integration: str, object: str, digest: str) -> CapturedFile | None:
    row = ledger.database.row(
        "select * from files where integration = ? and object = ? and digest = ?"
        " order by origin desc limit 1",
        integration,
        object,
        digest,
    )
    if not row:
        return None
    first = Ref(row["origin"], object, row["first_number"])
    return CapturedFile(digest, first, BitMap.deserialize(row["positions"]))


def forget(lease: Lease, object: str) -> None:
    """For an object whose table is gone, so that nothing loaded before can be a repeat."""
    with lease.transaction():
        for change in ("delete from files", "update key_files set has_rows = 0"):
            lease.ledger.database.run(
                f"{change} where integration = ? and object = ?", lease.integration, object
            )


def loaded_again(ledger: Ledger, run: int, object: str) -> int | None:
    """A later run that inserted with no unique key to protect it, and may have had the same records."""
    (row,) = ledger.database.rows(
        """
        select max(later.id) as run from runs earlier
        join key_files on key_files.integration = earlier.integration and object = ? and has_rows = 1
        join runs later on later.id = newest_run and later.id > earlier.id
        where earlier.id = ? and (later.again = 1 or later.state = 'expired' or exists (
            select 1 from pieces own join pieces its on coalesce(its.file, '') = coalesce(own.file, '')
            where own.origin = earlier.id and its.origin = later.id and own.object = ? and its.object = ?
        ))
        """,
        object,
        run,
        object,
        object,
    )
    later: int | None = row["run"]
    return later
