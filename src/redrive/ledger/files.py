"""Which files have been captured, known by their bytes and not by their names."""

from collections.abc import Iterable
from dataclasses import dataclass

from pyroaring import BitMap

from redrive.ledger.changes import pack
from redrive.ledger.database import Row
from redrive.ledger.fragments import listed
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.pieces import files_in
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
        "select files.* from files join runs on id = origin"
        " where files.integration = ? and object = ? and digest = ? order by capture desc limit 1",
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


def loaded_again(ledger: Ledger, integration: str, object: str, runs: BitMap) -> dict[int, int]:
    """By run, a later one that inserted with no unique key to protect it, and may have had its records."""
    loads = ledger.database.rows(
        """
        select distinct id, capture, again, state, files
        from runs left join pieces on origin = id and object = ?
        where id in (select newest_run from key_files where integration = ? and object = ? and has_rows = 1)
        order by capture
        """,
        object,
        integration,
        object,
    )
    if not loads:
        return {}
    run_of = {row["capture"]: row["id"] for row in loads}
    of_file = {name: row["capture"] for row in loads for name in _names(row)}
    of_any = max((row["capture"] for row in loads if row["again"] or row["state"] == "expired"), default=0)
    later: dict[int, int] = {}
    for row in ledger.database.rows(
        "select distinct origin, capture, files from pieces join runs on id = origin"
        f" where origin in ({listed(runs)}) and object = ?",
        object,
    ):
        latest = max(of_any, *(of_file.get(name, 0) for name in _names(row)))
        if latest > max(row["capture"], later.get(row["origin"], 0)):
            later[row["origin"]] = latest
    return {run: run_of[capture] for run, capture in later.items()}


def _names(piece: Row) -> list[str | None]:
    """Records that are from no file all count as being from the same one."""
    return [name for name, _ in files_in(piece["files"])] or [None]
