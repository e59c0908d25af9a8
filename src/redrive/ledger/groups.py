"""Reads records' statuses. They are kept in groups, so the ledger grows with batches and not with rows."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any

import msgspec
from pyroaring import BitMap

from redrive.ledger.filters import Condition
from redrive.ledger.fragments import listed, marks, packed
from redrive.ledger.ledger import Ledger
from redrive.ledger.runs import StoredRun
from redrive.ledger.stored import as_time
from redrive.model.errors import NotFoundError, UsageError, suggest
from redrive.model.refs import Part, Ref
from redrive.model.selection import Selection
from redrive.model.statuses import ErrorKind, Status

_PACKED = "made_by, made_at, status, cause, step, kind, column_name, reason, due_at, was, attempt"


class Group(msgspec.Struct, frozen=True):
    """Records of one piece that got the same status, for the same cause, at the same moment."""

    id: int
    piece: Ref
    run: int | None
    made_by: str | None
    made_at: datetime
    status: Status
    cause: str | None
    step: str | None
    kind: ErrorKind | None
    column: str | None
    reason: str | None
    due: datetime | None
    was: Status | None
    """What scheduled records become if Autoreplay lets them go."""
    attempt: int
    """Which of Autoreplay's attempts is due then."""
    numbers: BitMap
    live: BitMap
    """Those whose status this still is."""


def history(ledger: Ledger, piece: Ref) -> list[Group]:
    """Oldest first."""
    return where(ledger, "origin = ? and object = ? and piece = ?", *piece)


def live(ledger: Ledger, origin: int, statuses: Iterable[Status], object: str | None = None) -> list[Group]:
    """The groups that hold an original run's records with those statuses now."""
    statuses = list(statuses)
    condition = f"origin = ? and live_count > 0 and status in ({marks(statuses)})"
    if object is None:
        return where(ledger, condition, origin, *statuses)
    return where(ledger, condition + " and object = ?", origin, *statuses, object)


def live_in(ledger: Ledger, origins: Iterable[int]) -> list[Group]:
    """The groups that hold those original runs' records now."""
    return where(ledger, f"origin in ({listed(origins)}) and live_count > 0")


def made_by(ledger: Ledger, run: int, statuses: Iterable[Status]) -> list[Group]:
    statuses = list(statuses)
    return where(ledger, f"run = ? and status in ({marks(statuses)})", run, *statuses)


def lists_of(ledger: Ledger, runs: Iterable[int]) -> dict[int | None, list[Group]]:
    """By run, the records that it has yet to deliver."""
    lists: dict[int | None, list[Group]] = {run: [] for run in runs}
    for group in where(ledger, f"run in ({listed(filter(None, lists))}) and status = 'pending'"):
        lists[group.run].append(group)
    return lists


def newest_success(ledger: Ledger, integration: str, object: str) -> Ref | None:
    latest = (
        "select id from runs where integration = ? and replay_of is null and exists ("
        " select 1 from outcomes where origin = runs.id and object = ? and outcomes.status = 'succeeded'"
        ") order by capture desc, id desc limit 1"
    )
    condition = f"origin = ({latest}) and object = ? and status = 'succeeded'"
    found = where(ledger, condition, integration, object, object)
    return max((group.piece._replace(number=group.numbers.max()) for group in found), default=None)


def merge(chosen: Iterable[tuple[Group, BitMap]]) -> list[Part]:
    return merge_parts((group.piece, numbers) for group, numbers in chosen)


def merge_parts(parts: Iterable[tuple[Ref, BitMap]]) -> list[Part]:
    """One for each piece, in order."""
    numbers: dict[Ref, BitMap] = {}
    for piece, some in parts:
        numbers[piece] = numbers[piece] | some if piece in numbers else some.copy()
    return [Part(piece, numbers[piece]) for piece in sorted(numbers) if numbers[piece]]


def by_run(parts: Iterable[Part]) -> dict[int, list[Part]]:
    of_runs: dict[int, list[Part]] = {}
    for part in parts:
        of_runs.setdefault(part.piece.run, []).append(part)
    return of_runs


def memos(ledger: Ledger, piece: Ref, step: str) -> dict[int, str]:
    """By record number, the last memo that the step's target left."""
    rows = ledger.database.rows(
        "select memos from outcomes where origin = ? and object = ? and piece = ? and step = ?"
        " and memos is not null order by id",
        *piece,
        step,
    )
    return {number: memo for row in rows for number, memo in json.loads(row["memos"])}


def check_names(run: StoredRun, selection: Selection) -> None:
    """Raises UsageError for an object or a record that the run does not have."""
    tallies = run.counts if run.replay_of else run.snapshot_counts
    for object in filter(None, [selection.object, *selection.records]):
        if object not in tallies:
            raise UsageError(f'Run {run.id} has no object "{object}".{suggest(object, tallies)}')
        total = sum(tallies[object].values())
        if not run.replay_of and (highest := max(selection.records.get(object, [0]))) > total:
            raise NotFoundError(
                f"Run {run.id} has no record {object}:{highest}. It has {total:,} of {object}."
            )


def where(ledger: Ledger, condition: str, *parameters: object) -> list[Group]:
    """Oldest first."""
    # Sorted here, or SQLite might read the whole table in its order to save itself a sort.
    columns = f"id, origin, object, piece, run, {packed(ledger.database, _PACKED)}, numbers, live"
    rows = ledger.database.tuples(f"select {columns} from outcomes where {condition}", *parameters)
    unpack = BitMap.deserialize
    return [
        Group(id, Ref(origin, object, piece), run, *_unpacked(rest), unpack(numbers), unpack(live))  # type: ignore[call-arg]
        for id, origin, object, piece, run, rest, numbers, live in sorted(rows, key=itemgetter(0))
    ]


def around(pieces: Sequence[Ref]) -> Condition:
    """The groups of those pieces, and perhaps of others in their runs."""
    origins, numbers = {piece.run for piece in pieces}, {piece.number for piece in pieces}
    objects = Condition.among("object", {piece.object for piece in pieces})
    return Condition.all(
        [Condition(f"origin in ({listed(origins)}) and piece in ({listed(numbers)})"), objects]
    )


@lru_cache(maxsize=256)  # Groups that were made together are mostly alike.
def _unpacked(stored: str) -> tuple[Any, ...]:
    made_by, made_at, status, cause, step, kind, column, reason, due, was, attempt = json.loads(stored)
    what = (Status(status), cause, step, kind and ErrorKind(kind), column, reason)
    return (made_by, as_time(made_at), *what, due and as_time(due), was and Status(was), attempt)
