"""Each object's LastSyncTime, and digests of the records that were last seen around it."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import msgspec
import pyarrow as pa

from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.store import file_of
from redrive.ledger.streams import SUFFIX

_AT = "integration = ? and object = ? and side = ?"


class Place(NamedTuple):
    """Whose cursor it is."""

    integration: str
    object: str
    side: str = ""


@dataclass(frozen=True)
class Hold:
    """Transactions that were open during a read, and where reads start until they have ended."""

    start: int | None
    """A cursor value. None is the very start."""
    newest: int | None = None
    """The highest of their ids."""
    names: frozenset[str] = frozenset()


@dataclass(frozen=True)
class StoredCursor:
    basis: str | None = None
    """A digest of the source and target that it holds for. None holds for any."""
    position: str | None = None
    """LastSyncTime."""
    floor: int | None = None
    """The lowest cursor value whose records are among the digests."""
    seen_by: int | None = None
    """The run that left the digests."""
    completed: bool = False
    """Whether that run ended as `succeeded` or `partial`."""
    base: int | None = None
    """The cursor value that the overlap is counted from. None stands for the position."""
    holds: tuple[Hold, ...] = ()
    purpose: str | None = None
    """A digest of all that is in `basis` but the source."""


def get(ledger: Ledger, place: Place) -> StoredCursor:
    if not (row := ledger.database.row(f"select * from cursors where {_AT}", *place)):
        return StoredCursor()
    holds = msgspec.json.decode(row["holds"], type=tuple[Hold, ...])
    return StoredCursor(
        row["basis"],
        row["position"],
        row["floor"],
        row["seen_by"],
        bool(row["completed"]),
        row["base"],
        holds,
        row["purpose"],
    )


def places(ledger: Ledger, integration: str) -> list[Place]:
    sql = "select object, side from cursors where integration = ? order by object, side"
    return [Place(integration, row["object"], row["side"]) for row in ledger.database.rows(sql, integration)]


def save(lease: Lease, place: Place, cursor: StoredCursor) -> None:
    with lease.transaction():
        lease.ledger.database.run(f"delete from cursors where {_AT}", *place)
        holds = msgspec.json.encode(cursor.holds).decode()
        lease.ledger.database.insert("cursors", place._asdict() | vars(cursor) | {"holds": holds})


def switch_target(lease: Lease, place: Place, target: str) -> None:
    """Put the cursor aside if the target has changed, and take up the one that this target had before."""
    ledger = lease.ledger
    saved = _by_target(ledger, place)
    former = next((name for name, cursor in saved.items() if cursor is None), None)
    if former == target:
        return
    cursor, earlier = get(ledger, place), saved.get(target)
    rows: list[dict[str, object]] = [{"target": target, "saved": None}]
    with lease.transaction():
        if cursor.basis is not None:  # Otherwise it has been reset, which holds for the next target.
            if former:
                rows.append({"target": former, "saved": msgspec.json.encode(cursor).decode()})
            if earlier:
                save(lease, place, earlier)
        sql = f"delete from cursor_targets where {_AT} and (target = ? or saved is null)"
        ledger.database.run(sql, *place, target)
        ledger.database.insert("cursor_targets", *(place._asdict() | row for row in rows))


def forget_earlier_targets(lease: Lease) -> None:
    """Drop the cursors that the integration has put aside."""
    with lease.transaction():
        sql = "delete from cursor_targets where integration = ? and saved is not null"
        lease.ledger.database.run(sql, lease.integration)


def _by_target(ledger: Ledger, place: Place) -> dict[str, StoredCursor | None]:
    rows = ledger.database.tuples(f"select target, saved from cursor_targets where {_AT}", *place)
    return {target: saved and msgspec.json.decode(saved, type=StoredCursor) for target, saved in rows}


def add_seen(lease: Lease, place: Place, run: int, chunks: Iterable[pa.Table]) -> Callable[[], None]:
    """They count once the returned function has been called, and a cursor that names this run is saved."""
    inline = []
    for number, chunk in enumerate(chunks):
        name = file_name(place, run, number)
        content = lease.ledger.store.put(name, chunk, lease.number)
        row = place._asdict() | {"run": run, "chunk": number, "content": content}
        if file_of(name, content):  # Noted at once, so that it is pruned even if the run gets no further.
            _insert_seen(lease, [row])
        else:  # Many small tables share one commit.
            inline.append(row)
    return partial(_insert_seen, lease, inline)


def _insert_seen(lease: Lease, rows: list[dict[str, object]]) -> None:
    with lease.transaction():
        lease.ledger.database.insert("seen", *rows)


def seen(ledger: Ledger, place: Place, run: int) -> Iterator[pa.Table]:
    sql = f"select chunk, content from seen where {_AT} and run = ? order by chunk"
    for row in ledger.database.rows(sql, *place, run):
        yield ledger.store.get(file_name(place, run, row["chunk"]), row["content"])


def prune(lease: Lease, place: Place) -> None:
    """Drops the digests that no longer count."""
    ledger = lease.ledger
    current = get(ledger, place).seen_by or 0
    for row in ledger.database.rows(
        f"select distinct run from seen where {_AT} and run <> ?", *place, current
    ):
        if any(each and each.seen_by == row["run"] for each in _by_target(ledger, place).values()):
            continue
        lease.delete_files(_folder(place, row["run"]))
        with lease.transaction():
            ledger.database.run(f"delete from seen where {_AT} and run = ?", *place, row["run"])


def has_delivered(ledger: Ledger, place: Place) -> bool:
    """Whether any record of the object has ever succeeded."""
    return bool(
        ledger.database.row(
            "select 1 from runs join outcomes on origin = runs.id"
            " where integration = ? and object = ? and outcomes.status = 'succeeded' limit 1",
            place.integration,
            place.object,
        )
    )


def runs_with_values(ledger: Ledger, place: Place) -> list[int]:
    """List the runs whose snapshots still hold records of the object, newest first."""
    sql = (
        "select distinct origin, capture from runs join pieces on origin = runs.id"
        " where integration = ? and object = ? and state is not null order by capture desc, origin desc"
    )
    return [row["origin"] for row in ledger.database.rows(sql, place.integration, place.object)]


def file_name(place: Place, run: int, chunk: int) -> str:
    return f"{_folder(place, run)}/{chunk}{SUFFIX}"


def _folder(place: Place, run: int) -> str:
    return f"seen/{hashlib.sha256(json.dumps(place).encode()).hexdigest()[:16]}-{run}"
