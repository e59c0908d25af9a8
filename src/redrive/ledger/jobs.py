"""Requests to replay. Each makes a replay run for every original run that it takes records from."""

import hashlib
from collections.abc import Sequence

import msgspec

from redrive.ledger.counts import SUMS, summed
from redrive.ledger.database import Row
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time
from redrive.model.errors import NotFoundError
from redrive.model.selection import LARGEST_NUMBER
from redrive.model.views import Job, Refusal, to_json


def start(ledger: Ledger, actor: str, request: str | None = None) -> tuple[int, bool]:
    """Its id, and whether it is new. It is not if the actor has made a request with this id before."""
    digest = hashlib.sha256(ascii((actor, request)).encode()).hexdigest()[:32] if request else None
    sql = "insert into jobs (started_by, started_at, request) values (?, ?, ?) on conflict do nothing"
    new = ledger.database.row(f"{sql} returning id", actor, ledger.clock(), digest)
    row = new or ledger.database.rows("select id from jobs where request = ?", digest)[0]
    return row["id"], bool(new)


def refuse(ledger: Ledger, job: int, refused: Sequence[Refusal]) -> None:
    if refused:
        ledger.database.run("update jobs set refused = ? where id = ?", to_json(refused), job)


def get(ledger: Ledger, job: int) -> Job:
    row = ledger.database.row("select * from jobs where id = ?", job) if 0 < job <= LARGEST_NUMBER else None
    if not row:
        raise NotFoundError(f"There is no job {job}.")
    return _job(ledger, row)


def latest(ledger: Ledger, limit: int, before: int) -> list[Job]:
    rows = ledger.database.rows("select * from jobs where id < ? order by id desc limit ?", before, limit)
    return [_job(ledger, row) for row in rows]


def _job(ledger: Ledger, row: Row) -> Job:
    (runs,) = ledger.database.rows(
        f"select count(*) as started, count(finished_at) as done, min(id) as first, {SUMS}"
        " from runs where job = ?",
        row["id"],
    )
    return Job(
        id=row["id"],
        started_by=row["started_by"],
        started_at=as_time(row["started_at"]),
        finished=runs["done"] == runs["started"],
        runs=runs["started"],
        runs_done=runs["done"],
        first_run=runs["first"],
        counts=summed(runs),
        refused=msgspec.json.decode(row["refused"], type=list[Refusal]),
    )
