"""What a sync remembers: which two rows belong together, and how each looked when they last agreed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from redrive.ledger.database import Row, marks
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger

OPPOSITE = {"source": "target", "target": "source"}

Cells = dict[int, tuple[int | None, int]]
"""By column: the digest of its value, and the number of the reading as of which that holds."""

_CELLS = msgspec.msgpack.Decoder(Cells)
_IDS_AT_ONCE = 900


class Half(NamedTuple):
    id: str | None
    """The row's primary key, or None once the row is known to be gone."""
    cells: Cells

    @property
    def reading(self) -> int:
        """The last one at which anything was learnt about the row."""
        return max((reading for _, reading in self.cells.values()), default=0)


class Pair(NamedTuple):
    """As one side sees it."""

    own: Half
    other: Half

    @property
    def ids(self) -> "Ids":
        return self.own.id, self.other.id


Ids = tuple[str | None, str | None]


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

    def readings(self, ids: Iterable[str | None]) -> dict[str | None, int]:
        """Each row's `Half.reading`, without the cost of its cells."""
        select = f"select {self.side}_id as id, {self.side}_reading as reading from pairings"
        return {_text(row["id"]): row["reading"] for row in self._run(select, self.side, ids)}

    def ids(self) -> Iterator[Ids]:
        sql = f"select {self.side}_id as own, {OPPOSITE[self.side]}_id as other from pairings where scope = ?"
        for row in self.ledger.database.rows(sql, self.scope):
            yield _text(row["own"]), _text(row["other"])

    def replace(self, lease: Lease, old: Sequence[Ids], new: Sequence[Pair]) -> None:
        """A database may use an id again. The pair that had it has then lost its row."""
        with lease.transaction():
            for at, side in enumerate((self.side, OPPOSITE[self.side])):
                self._run("delete from pairings", side, (ids[at] for ids in old))
            for at, side in enumerate((self.side, OPPOSITE[self.side])):
                self._run(f"update pairings set {side}_id = null", side, (pair[at].id for pair in new))
            self.ledger.database.insert("pairings", *(self._row(lease.integration, pair) for pair in new))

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

    def _row(self, integration: str, pair: Pair) -> Row:
        row: dict[str, object] = {"integration": integration, "scope": self.scope}
        for side, half in zip((self.side, OPPOSITE[self.side]), pair, strict=True):
            row[f"{side}_id"] = None if half.id is None else half.id.encode()
            row[f"{side}_cells"] = msgspec.msgpack.encode(half.cells)
            row[f"{side}_reading"] = half.reading
        return row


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
    return Half(_text(row[f"{side}_id"]), _CELLS.decode(row[f"{side}_cells"]))


def _text(stored: bytes | None) -> str | None:
    return None if stored is None else stored.decode()
