"""Figures for monitoring, over the whole history."""

from dataclasses import dataclass
from datetime import datetime

from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time
from redrive.model.statuses import RunKind, RunStatus

_STAGES = ("= 'queued'", "= 'running'", "not in ('queued', 'running')")
"""Each has an index of its own."""


@dataclass(frozen=True)
class Activity:
    """An integration's runs of one kind that now have one status."""

    integration: str
    kind: RunKind
    status: RunStatus
    runs: int
    last_finished_at: datetime | None


def of_all(ledger: Ledger) -> list[Activity]:
    tally = (
        "select integration, kind, status, count(*) as runs, max(finished_at) as last"
        " from runs where status {} group by integration, kind, status"
    )
    rows = ledger.database.rows(" union all ".join(map(tally.format, _STAGES)))
    return [
        Activity(
            row["integration"],
            RunKind(row["kind"]),
            RunStatus(row["status"]),
            row["runs"],
            row["last"] and as_time(row["last"]),
        )
        for row in rows
    ]
