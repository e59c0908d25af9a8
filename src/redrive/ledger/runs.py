"""The table of runs."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from redrive.ledger.database import Row, as_time, marks
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.model.errors import UsageError
from redrive.model.selection import LARGEST_NUMBER, RunFilter
from redrive.model.statuses import RunKind, RunStatus, SnapshotState

Tallies = dict[str, dict[str, int]]
"""By object, then by status."""

_PAGE = 500


@dataclass(frozen=True)
class StoredRun:
    id: int
    integration: str
    kind: RunKind
    replay_of: int | None
    status: RunStatus
    error: str | None
    started_at: datetime
    finished_at: datetime | None
    started_by: str
    revision: str | None
    notes: list[str]
    passed_over: list[int]
    counts: Tallies
    state: SnapshotState | None
    saved: bool
    expires_at: datetime | None
    last_replay_at: datetime | None
    snapshot_counts: Tallies

    @property
    def origin(self) -> int:
        return self.replay_of or self.id


def start(lease: Lease, actor: str, replay_of: int | None = None) -> int:
    ledger = lease.ledger
    kind, now = RunKind.REPLAY if replay_of else RunKind.ORIGINAL, ledger.clock()
    with lease.transaction():
        ledger.database.run("update runs set last_replay_at = ? where id = ?", now, replay_of)
        (row,) = ledger.database.rows(
            "insert into runs (integration, kind, replay_of, status, started_at, started_by, folder)"
            " values (?, ?, ?, ?, ?, ?, '') returning id",
            *(lease.integration, kind, replay_of, RunStatus.RUNNING, now, actor),
        )
    return int(row["id"])


def describe(
    lease: Lease, runs: Iterable[int], definition: str, owner: str | None, folder: str, apps: Iterable[str]
) -> None:
    """Records the revision that the runs use, and what history can be filtered by."""
    revision = hashlib.sha256(definition.encode()).hexdigest()[:12]
    bars = "".join(f"|{app}" for app in sorted(apps)) + "|"
    with lease.transaction():
        sql = "insert into revisions values (?, ?, ?) on conflict do nothing"
        lease.ledger.database.run(sql, lease.integration, revision, definition)
        sql = "update runs set revision = ?, owner = ?, folder = ?, apps = ? where id = ?"
        lease.ledger.database.run_many(sql, [(revision, owner, folder, bars, run) for run in runs])


def annotate(lease: Lease, run: int, notes: Iterable[str], passed_over: Iterable[int] = ()) -> None:
    with lease.transaction():
        stored = get(lease.ledger, run)
        lease.ledger.database.run(
            "update runs set notes = ?, passed_over = ? where id = ?",
            json.dumps(list(dict.fromkeys([*stored.notes, *notes]))),
            json.dumps(sorted({*stored.passed_over, *passed_over})),
            run,
        )


def end(lease: Lease, run: int, status: RunStatus, error: str | None) -> None:
    with lease.transaction():
        sql = "update runs set status = ?, error = ?, finished_at = ? where id = ?"
        lease.ledger.database.run(sql, status, error, lease.ledger.clock(), run)


def get(ledger: Ledger, run: int) -> StoredRun:
    row = ledger.database.row("select * from runs where id = ?", run) if 0 < run <= LARGEST_NUMBER else None
    if not row:
        raise UsageError(f"There is no run {run}. See the runs with: redrive runs")
    return _stored_run(row)


def running(ledger: Ledger) -> list[StoredRun]:
    return [_stored_run(row) for row in ledger.database.rows("select * from runs where status = 'running'")]


def overdue(ledger: Ledger) -> list[StoredRun]:
    """Runs that have outlived their retention and are not erased yet."""
    sql = "select * from runs where erased = 0 and expires_at <= ?"
    return [_stored_run(row) for row in ledger.database.rows(sql, ledger.clock())]


def replays_of(ledger: Ledger, run: int) -> list[int]:
    return [
        row["id"] for row in ledger.database.rows("select id from runs where replay_of = ? order by id", run)
    ]


def find(ledger: Ledger, chosen: RunFilter, *, newest_first: bool = False) -> Iterator[StoredRun]:
    """A page at a time, so that no read stays open. Raises UsageError for an id that does not exist."""
    for run in chosen.ids:
        get(ledger, run)
    where, parameters = _conditions(chosen)
    past, order, last = ("<", "desc", LARGEST_NUMBER + 1) if newest_first else (">", "asc", 0)
    sql = (
        "select run.* from runs run join runs original on original.id = coalesce(run.replay_of, run.id)"
        f" where {where} and run.id {past} ? order by run.id {order} limit {_PAGE}"
    )
    while rows := ledger.database.rows(sql, *parameters, last):
        yield from map(_stored_run, rows)
        last = rows[-1]["id"]


def _conditions(chosen: RunFilter) -> tuple[str, list[object]]:
    folder = chosen.folder and chosen.folder.strip("/") + "/"
    conditions: dict[str, Iterable[object]] = {
        f"run.status in ({marks(chosen.statuses)})": chosen.statuses,
        f"original.state in ({marks(chosen.states)})": chosen.states,
        "run.started_at >= ?": [chosen.since],
        "run.started_at < ?": [chosen.before],
        "run.integration = ?": [chosen.integration],
        "run.owner = ?": [chosen.owner],
        f"substr(run.folder || '/', 1, {len(folder or '')}) = ?": [folder],
        "replace(run.apps, ?, '') <> run.apps": [chosen.app and f"|{chosen.app}|"],
    }
    given = {sql: list(values) for sql, values in conditions.items() if any(values)}
    ids = f"run.id in ({', '.join(str(int(run)) for run in chosen.ids)})" if chosen.ids else "true"
    return " and ".join([ids, *given]), [value for values in given.values() for value in values]


def _stored_run(row: Row) -> StoredRun:
    return StoredRun(
        **{name: row[name] for name in ("id", "integration", "replay_of", "error", "started_by", "revision")},
        **{name: json.loads(row[name]) for name in ("notes", "passed_over", "counts", "snapshot_counts")},
        started_at=as_time(row["started_at"]),
        finished_at=row["finished_at"] and as_time(row["finished_at"]),
        expires_at=row["expires_at"] and as_time(row["expires_at"]),
        last_replay_at=row["last_replay_at"] and as_time(row["last_replay_at"]),
        kind=RunKind(row["kind"]),
        status=RunStatus(row["status"]),
        state=row["state"] and SnapshotState(row["state"]),
        saved=bool(row["saved"]),
    )
