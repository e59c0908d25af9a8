"""Which files have been captured, known by their bytes and not by their names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pyroaring import BitMap

from redrive.ledger import destinations
from redrive.ledger.changes import pack
from redrive.ledger.database import Row
from redrive.ledger.destinations import Loading
from redrive.ledger.fragments import listed
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.pieces import files_in
from redrive.model.destinations import Destinations, overlap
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


def captures(lease: Lease, object: str, digest: str) -> Iterator[tuple[CapturedFile, Loading]]:
    """Yields each capture of a file, the latest first, with where its run went."""
    for row in lease.ledger.database.rows(
        "select files.*, loaded_into, targets, moved from files join runs on id = origin"
        " left join objects using (origin, object)"
        " where files.integration = ? and object = ? and digest = ? order by capture desc",
        lease.integration,
        object,
        digest,
    ):
        first = Ref(row["origin"], object, row["first_number"])
        yield CapturedFile(digest, first, BitMap.deserialize(row["positions"])), Loading.of(row)


def forget(lease: Lease, object: str, targets: Destinations) -> None:
    """For an object whose table is gone, so that nothing loaded there before can be a repeat."""
    database, own = lease.ledger.database, "integration = ? and object = ?"
    runs = database.tuples(f"select distinct origin from files where {own}", lease.integration, object)
    loadings = destinations.loadings(lease.ledger, object, [run for (run,) in runs])
    kept = [run for run, loading in loadings.items() if not overlap(loading.first, targets)]
    others = f" and origin not in ({listed(kept)})" if kept else ""
    with lease.transaction():
        database.run(f"delete from files where {own}{others}", lease.integration, object)
        database.run(f"update key_files set has_rows = 0 where {own}", lease.integration, object)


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
