"""What a sync remembers: which two rows belong together, and how each looked when they last agreed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from struct import Struct
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redrive.ledger.database import Row
from redrive.ledger.fragments import marks
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger

OPPOSITE = {"source": "target", "target": "source"}

Cells = dict[int, tuple[int, int]]
"""By column: the digest of its value, and the number of the reading as of which that holds."""

_CELL = Struct("<IqI")
"""As it is stored: column, digest and reading."""
_IDS_AT_ONCE = 900
_IDS_A_PAGE = 50_000


class Half(NamedTuple):
    id: str | None
    """The row's primary key, or None once the row is known to be gone."""
    cells: Cells

    @property
    def reading(self) -> int:
        """The last one at which anything was learnt about the row."""
        return max(map(itemgetter(1), self.cells.values()), default=0)

    def packed(self) -> "PackedHalf":
        cells = b"".join([_CELL.pack(column, *cell) for column, cell in self.cells.items()])
        return self.id, cells, self.reading


class Pair(NamedTuple):
    """As one side sees it."""

    own: Half
    other: Half

    @property
    def ids(self) -> "Ids":
        return self.own.id, self.other.id

    def packed(self) -> "Packed":
        return self.own.packed(), self.other.packed()


Ids = tuple[str | None, str | None]

PackedHalf = tuple[str | None, bytes, int]
Packed = tuple[PackedHalf, PackedHalf]
"""A pair on its way to the ledger: each half's id, cells and reading."""


@dataclass(frozen=True)
class Pairings:
    """Those of two tables, as one side sees them."""

    ledger: Ledger
    scope: str
    side: str

    def find(self, ids: Iterable[str | None]) -> dict[str | None, Pair]:
        """By this side's ids."""
        return {pair.own.id: pair for pair in self._having(self.side, ids)}

    def find_by_other(self, ids: Iterable[str | None]) -> dict[str | None, Pair]:
        return {pair.other.id: pair for pair in self._having(OPPOSITE[self.side], ids)}

    def halves(self, ids: Iterable[str | None]) -> dict[str | None, Half]:
        """Like `find`, without the cost of the other side's."""
        select = f"select {self.side}_id, {self.side}_cells from pairings"
        found = (_half(row, self.side) for row in self._run(select, self.side, ids))
        return {half.id: half for half in found}

    def readings(self, ids: Iterable[str | None]) -> dict[str | None, int]:
        """Each row's `Half.reading`, without the cost of its cells."""
        select = f"select {self.side}_id as id, {self.side}_reading as reading from pairings"
        return {_text(row["id"]): row["reading"] for row in self._run(select, self.side, ids)}

    def ids(self) -> Iterator[list[str]]:
        """This side's, a page at a time."""
        select = f"select {self.side}_id as id from pairings where scope = ? and {self.side}_id"
        ending, rows = f"? order by 1 limit {_IDS_A_PAGE}", self.ledger.database.rows
        page = rows(f"{select} >= {ending}", self.scope, b"")
        while page:
            yield [row["id"].decode() for row in page]
            page = rows(f"{select} > {ending}", self.scope, page[-1]["id"])

    def with_partners(self, ids: Iterable[str | None]) -> Iterator[Ids]:
        select = f"select {self.side}_id as own, {OPPOSITE[self.side]}_id as other from pairings"
        return ((_text(row["own"]), _text(row["other"])) for row in self._run(select, self.side, ids))

    def bereft(self) -> Iterator[Ids]:
        """The pairs whose row on this side is known to be gone."""
        sql = (
            f"select {OPPOSITE[self.side]}_id as id from pairings where scope = ? and {self.side}_id is null"
        )
        return ((None, _text(row["id"])) for row in self.ledger.database.rows(sql, self.scope))

    def replace(self, lease: Lease, old: Sequence[Ids], new: Sequence[Packed]) -> None:
        """A database may use an id again. The pair that had it has then lost its row."""
        sides = (self.side, OPPOSITE[self.side])
        columns = ", ".join(f"{side}_id, {side}_cells, {side}_reading" for side in sides)
        rows = [
            (lease.integration, self.scope, _stored(own[0]), *own[1:], _stored(other[0]), *other[1:])
            for own, other in new
        ]
        with lease.transaction():
            for at, side in enumerate(sides):
                self._run("delete from pairings", side, (ids[at] for ids in old))
            for at, side in enumerate(sides):
                self._run(f"update pairings set {side}_id = null", side, (pair[at][0] for pair in new))
            self.ledger.database.with_values(
                f"insert into pairings (integration, scope, {columns}) {{values}}", rows
            )

    def mark_gone(self, lease: Lease, ids: Iterable[str | None]) -> None:
        """Take these ids out of their pairs, so that the next row to get one of them counts as new."""
        with lease.transaction():
            self._run(f"update pairings set {self.side}_id = null", self.side, ids)
            sql = "delete from pairings where scope = ? and source_id is null and target_id is null"
            self.ledger.database.run(sql, self.scope)

    def forget(self, lease: Lease) -> None:
        with lease.transaction():
            self.ledger.database.run("delete from pairings where scope = ?", self.scope)

    def _having(self, side: str, ids: Iterable[str | None]) -> Iterator[Pair]:
        for row in self._run("select * from pairings", side, ids):
            yield Pair(_half(row, self.side), _half(row, OPPOSITE[self.side]))

    def _run(self, statement: str, side: str, ids: Iterable[str | None]) -> list[Row]:
        wanted, rows = [id.encode() for id in ids if id is not None], []
        for start in range(0, len(wanted), _IDS_AT_ONCE):
            some = wanted[start : start + _IDS_AT_ONCE]
            sql = f"{statement} where scope = ? and {side}_id in ({marks(some)})"
            rows += self.ledger.database.rows(sql, self.scope, *some)
        return rows


def agreed(digests: Mapping[int, pa.Array], reading: int) -> list[bytes]:
    """The packed cells of many rows, in which every column is settled as of one reading."""
    parts = []
    for column, values in digests.items():
        cell = _CELL.pack(column, 0, reading)
        parts += [cell[:4], values.view(pa.binary(8)).cast(pa.binary()), cell[-4:]]
    return list(pc.binary_join_element_wise(*parts, b"").to_pylist())


def start_reading(lease: Lease, object: str) -> int:
    """Its number, from 1."""
    with lease.transaction():
        lease.ledger.database.run(
            "insert into readings values (?, ?, 1)"
            " on conflict (integration, object) do update set latest = readings.latest + 1",
            lease.integration,
            object,
        )
    return latest_reading(lease, object)


def latest_reading(lease: Lease, object: str) -> int:
    sql = "select latest from readings where integration = ? and object = ?"
    return int(lease.ledger.database.rows(sql, lease.integration, object)[0]["latest"])


def runs_with(ledger: Ledger, integration: str, object: str, statuses: Sequence[str]) -> list[int]:
    """Those whose snapshot is still there, and has records of the object with one of these statuses."""
    rows = ledger.database.rows(
        "select distinct origin from outcomes join runs on runs.id = origin"
        " where integration = ? and state <> 'expired' and object = ? and live_count > 0"
        f" and outcomes.status in ({marks(statuses)}) order by origin",
        integration,
        object,
        *statuses,
    )
    return [row["origin"] for row in rows]


def _half(row: Row, side: str) -> Half:
    cells = {column: (digest, reading) for column, digest, reading in _CELL.iter_unpack(row[f"{side}_cells"])}
    return Half(_text(row[f"{side}_id"]), cells)


def _stored(id: str | None) -> bytes | None:
    return None if id is None else id.encode()


def _text(stored: bytes | None) -> str | None:
    return None if stored is None else stored.decode()
