"""The table of runs."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import msgspec

from redrive.ledger import ages
from redrive.ledger.filters import Condition, of_runs
from redrive.ledger.fragments import listed, marks, packed
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time
from redrive.model.errors import NotFoundError
from redrive.model.selection import LARGEST_NUMBER, RunFilter
from redrive.model.statuses import RunKind, RunStatus, SnapshotState
from redrive.model.views import Counts

Tallies = Mapping[str, Mapping[str, int]]
"""By object, then by status."""

_PAGE = 500

_DESCRIBED = "owner, folder, apps"
"""A new run takes these from an earlier one, so that filters find it even if it never gets to start."""


class StoredRun(msgspec.Struct, frozen=True):
    id: int
    replay_of: int | None
    origin: int
    """The original run whose records it delivers: itself, unless it is a replay."""
    integration: str
    kind: RunKind
    status: RunStatus
    error: str | None
    started_at: datetime
    finished_at: datetime | None
    started_by: str
    owner: str | None
    folder: str
    job: int | None
    revision: str | None
    notes: Sequence[str]
    passed_over: Sequence[int]
    counts: Tallies
    again: bool
    in_doubt: bool
    new_target: bool
    from_start: bool | None
    """True until its steps have been reset, and None if that was never asked for."""
    cancelling: bool
    background: bool
    """It is a worker's, so the next worker takes it up if this one stops."""
    due_at: datetime | None
    takeovers: int
    attempt: int
    """Which of Autoreplay's it is, from 1."""
    retry_at: datetime | None
    holds_notice: bool
    state: SnapshotState | None
    saved: bool
    expires_at: datetime | None
    last_replay_at: datetime | None
    snapshot_counts: Tallies
    own: Counts
    standing: Counts
    """The sums of `counts` and of `snapshot_counts`."""

    @property
    def has_records(self) -> bool:
        """False for an original run until its capture is complete."""
        return bool(self.replay_of or self.state)


def start(lease: Lease, actor: str, **columns: object) -> int:
    """An original run that is running, unless the columns say otherwise."""
    return start_many(lease, actor, [None], **columns)[0]


def start_many(lease: Lease, actor: str, deliveries: Sequence[str | None], **columns: object) -> list[int]:
    """One for each digest of a sender's id, in their order."""
    with lease.transaction():
        row = _new(lease, actor, RunKind.ORIGINAL) | _as_last_described(lease) | columns
        row["capture"] = ages.latest_capture(lease)
        rows = [(*row.values(), delivery) for delivery in deliveries]
        started = lease.ledger.database.insert_many("runs", [*row, "delivery"], rows, "returning id")
    return sorted(each["id"] for each in started)


def start_replays(lease: Lease, actor: str, originals: Collection[int], **columns: object) -> dict[int, int]:
    """By original run, its new replay. Their ids are in the order of the originals' capture."""
    database, row = lease.ledger.database, _new(lease, actor, RunKind.REPLAY) | columns
    chosen = f"id in ({listed(originals)})"
    with lease.transaction():
        database.run(f"update runs set last_replay_at = ? where {chosen}", row["started_at"])
        started = database.tuples(
            f"insert into runs ({', '.join(row)}, {_DESCRIBED}, replay_of)"
            f" select {marks(row)}, {_DESCRIBED}, id from runs where {chosen}"
            " order by capture, id returning replay_of, id",
            *row.values(),
        )
    return dict(started)


def _new(lease: Lease, actor: str, kind: RunKind) -> dict[str, object]:
    row = {"integration": lease.integration, "started_at": lease.ledger.clock(), "started_by": actor}
    return row | {"kind": kind, "status": RunStatus.RUNNING}


def _as_last_described(lease: Lease) -> dict[str, object]:
    sql = f"select {_DESCRIBED} from runs where integration = ? order by id desc limit 1"
    return dict(lease.ledger.database.row(sql, lease.integration) or {})


def update(lease: Lease, runs: Iterable[int], **columns: object) -> None:
    with lease.transaction():
        lease.ledger.database.update("runs", columns, {tuple(columns.values()): list(runs)})


def description(
    lease: Lease, definition: str, owner: str | None, folder: str, apps: Iterable[str] | None = None
) -> dict[str, object]:
    """Keeps the revision, and gives the columns by which a run names it and history is filtered.

    `apps` is None until the run has made its connections.
    """
    revision = hashlib.sha256(definition.encode()).hexdigest()[:12]
    bars = "".join(f"|{app}" for app in sorted(apps or ())) + "|"
    with lease.transaction():
        sql = "insert into revisions values (?, ?, ?) on conflict do nothing"
        lease.ledger.database.run(sql, lease.integration, revision, definition)
        sql = "insert into descriptions values (?, ?, ?, ?) on conflict do nothing"
        lease.ledger.database.run(sql, lease.integration, owner or "", folder, bars)
    return {"revision": revision, "owner": owner, "folder": folder} | ({} if apps is None else {"apps": bars})


def last_revision(ledger: Ledger, integration: str) -> str | None:
    row = ledger.database.row(
        "select definition from runs join revisions using (integration)"
        " where integration = ? and revisions.id = revision order by runs.id desc limit 1",
        integration,
    )
    return row["definition"] if row else None


def annotate(lease: Lease, run: int, notes: Iterable[str], passed_over: Iterable[int] = ()) -> None:
    with lease.transaction():
        stored = get(lease.ledger, run)
        lease.ledger.database.run(
            "update runs set notes = ?, passed_over = ? where id = ?",
            json.dumps(list(dict.fromkeys([*stored.notes, *notes]))),
            json.dumps(sorted({*stored.passed_over, *passed_over})),
            run,
        )


def get(ledger: Ledger, run: int) -> StoredRun:
    if not (0 < run <= LARGEST_NUMBER and (found := where(ledger, "id = ?", run))):
        raise NotFoundError(f"There is no run {run}. See the runs with: redrive runs")
    return found[0]


def get_many(ledger: Ledger, runs: Sequence[int]) -> list[StoredRun]:
    """Returns those runs in the order of their ids."""
    return where(ledger, f"id in ({listed(runs)}) order by id") if runs else []


def in_order_of_capture(ledger: Ledger, originals: Iterable[int]) -> list[int]:
    """Returns those original runs from the oldest to the newest."""
    sql = f"select id from runs where id in ({listed(originals)}) order by capture, id"
    return [id for (id,) in ledger.database.tuples(sql)]


def named(ledger: Ledger, runs: Sequence[int]) -> list[StoredRun]:
    """In the order given. Raises NotFoundError for one that does not exist."""
    found = {run.id: run for run in get_many(ledger, [run for run in runs if 0 < run <= LARGEST_NUMBER])}
    return [found.get(run) or get(ledger, run) for run in runs]


def where(ledger: Ledger, condition: str, *parameters: object) -> list[StoredRun]:
    sql = f"select id, replay_of, {packed(ledger.database, _PACKED)} from runs where {condition}"
    return [
        msgspec.structs.replace(_unpacked(rest), id=id, replay_of=replay_of, origin=replay_of or id)
        for id, replay_of, rest in ledger.database.tuples(sql, *parameters)
    ]


def running(lease: Lease) -> list[StoredRun]:
    return where(lease.ledger, "status = 'running' and integration = ? order by id", lease.integration)


def still_running(ledger: Ledger, runs: Iterable[int]) -> list[StoredRun]:
    """Those of them that have not ended, oldest first."""
    return where(ledger, f"id in ({listed(runs)}) and status = 'running' order by id")


def busy(ledger: Ledger) -> list[str]:
    """The integrations that have a running run."""
    return [
        row["integration"]
        for row in ledger.database.rows("select distinct integration from runs where status = 'running'")
    ]


def replays_of(ledger: Ledger, originals: Iterable[int]) -> dict[int, list[int]]:
    replays: dict[int, list[int]] = {run: [] for run in originals}
    for id, original in ledger.database.tuples(
        f"select id, replay_of from runs where replay_of in ({listed(replays)}) order by id"
    ):
        replays[original].append(id)
    return replays


def integrations(ledger: Ledger, chosen: RunFilter) -> list[str]:
    """Those that have a chosen run with a snapshot."""
    condition, parameters = Condition.all(of_runs(ledger, chosen))
    with_records = "true" if chosen.only_replays else "state is not null"
    sql = f"select distinct integration from runs where {condition} and {with_records}"
    return sorted(row["integration"] for row in ledger.database.rows(sql, *parameters))


def find(ledger: Ledger, chosen: RunFilter, *, newest_first: bool = False) -> Iterator[StoredRun]:
    """A page at a time, so that no read stays open. Raises UsageError for an id that does not exist."""
    named(ledger, chosen.ids)
    last = LARGEST_NUMBER + 1 if newest_first else 0
    while len(found := page(ledger, chosen, last, _PAGE, newest_first=newest_first)) == _PAGE:
        yield from found
        last = found[-1].id
    yield from found


def page(ledger: Ledger, chosen: RunFilter, after: int, limit: int, *, newest_first: bool) -> list[StoredRun]:
    condition, parameters = Condition.all(of_runs(ledger, chosen))
    past, order = ("<", "desc") if newest_first else (">", "asc")
    return where(ledger, f"{condition} and id {past} ? order by id {order} limit {limit}", *parameters, after)


def count(ledger: Ledger, chosen: RunFilter) -> int:
    condition, parameters = Condition.all(of_runs(ledger, chosen))
    sql = f"select count(*) as runs from runs where {condition}"
    return int(ledger.database.rows(sql, *parameters)[0]["runs"])


@lru_cache(maxsize=256)
def _tallies(stored: str) -> Tallies:
    return msgspec.json.decode(stored, type=dict[str, dict[str, int]])


@lru_cache(maxsize=256)
def _sum(stored: str) -> Counts:
    return Counts.of(_tallies(stored).values())


_DECODERS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("notes", "passed_over"), msgspec.json.decode),
    **dict.fromkeys(("counts", "snapshot_counts"), _tallies),
    **dict.fromkeys(
        (
            "again",
            "in_doubt",
            "new_target",
            "from_start",
            "cancelling",
            "background",
            "holds_notice",
            "saved",
        ),
        bool,
    ),
    **dict.fromkeys(
        ("started_at", "finished_at", "due_at", "retry_at", "expires_at", "last_replay_at"), as_time
    ),
    "kind": cache(RunKind),
    "status": cache(RunStatus),
    "state": cache(SnapshotState),
}
_COLUMNS = StoredRun.__struct_fields__[3:-2]
_PACKED = ", ".join(_COLUMNS)
_DECODED = [(_COLUMNS.index(name), decode) for name, decode in _DECODERS.items()]
_SUMMED = [_COLUMNS.index(name) for name in ("counts", "snapshot_counts")]


@lru_cache(maxsize=256)  # Runs of one event come by the thousand, alike but for their ids.
def _unpacked(stored: str) -> StoredRun:
    values = msgspec.json.decode(stored)
    values += [_sum(values[at]) for at in _SUMMED]
    for at, decode in _DECODED:
        if values[at] is not None:
            values[at] = decode(values[at])
    return StoredRun(0, None, 0, *values)
