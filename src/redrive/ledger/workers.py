"""The table of live workers. One that stops reporting drops off."""

import json
import os
import socket
from collections.abc import Mapping
from datetime import timedelta

from redrive.ledger import leases
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time
from redrive.model.workers import Worker

_FORGOTTEN = timedelta(days=1)
"""Until then, one that was only frozen comes back with the time at which it started."""


def report(ledger: Ledger, jobs: int, lacks: Mapping[str, str]) -> None:
    """That this process is a worker, and alive."""
    database, now = ledger.database, ledger.database.now()
    news = (json.dumps(lacks), now, now + ledger.takeover_after, leases.process_id())
    if not database.row(
        "update workers set lacks = ?, seen_at = ?, alive_until = ? where id = ? returning 1", *news
    ):
        from importlib.metadata import version

        database.run("delete from workers where alive_until < ?", now - _FORGOTTEN)
        database.run(
            "insert into workers (lacks, seen_at, alive_until, id, host, process, version, jobs, started_at)"
            " values (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(*news, socket.gethostname(), os.getpid(), version("redrive"), jobs, now),
        )


def leave(ledger: Ledger) -> None:
    ledger.database.run("delete from workers where id = ?", leases.process_id())


def alive(ledger: Ledger, *, but_this: bool = False) -> list[Worker]:
    """Oldest first."""
    holders = leases.held(ledger)
    return [
        Worker(
            row["host"],
            row["process"],
            row["version"],
            row["jobs"],
            as_time(row["started_at"]),
            as_time(row["seen_at"]),
            sorted(name for name, holder in holders.items() if holder.startswith(row["id"])),
            json.loads(row["lacks"]),
        )
        for row in ledger.database.rows(
            "select * from workers where alive_until > ? order by started_at, id", ledger.database.now()
        )
        if not (but_this and row["id"] == leases.process_id())
    ]
