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
        *(integration, object, digest),
    )
    if not row:
        return None
    first = Ref(row["origin"], object, row["first_number"])
    return CapturedFile(digest, first, BitMap.deserialize(row["positions"]))


def captured_again(ledger: Ledger, run: int, object: str) -> int | None:
    """A later run that captured one of the same files."""
    (row,) = ledger.database.rows(
        "select max(later.origin) as run from files join files later using (integration, object, digest)"
        " where files.origin = ? and object = ? and later.origin > files.origin",
        *(run, object),
    )
    later: int | None = row["run"]
    return later
