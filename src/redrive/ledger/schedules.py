"""When each schedule fires next."""

from dataclasses import dataclass
from datetime import datetime

from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time


@dataclass(frozen=True)
class Timer:
    integration: str
    rule: str
    """The schedule that `due_at` was worked out from."""
    due_at: datetime
    fired_at: datetime | None = None


def timers(ledger: Ledger) -> dict[str, Timer]:
    return {
        row["integration"]: Timer(
            row["integration"],
            row["rule"],
            as_time(row["due_at"]),
            row["fired_at"] and as_time(row["fired_at"]),
        )
        for row in ledger.database.rows("select * from schedules")
    }


def swap(ledger: Ledger, old: Timer | None, new: Timer) -> bool:
    """False if another process has changed the timer since it was read."""
    values = (new.rule, new.due_at, new.fired_at, new.integration)
    if old is None:
        sql = "insert into schedules (rule, due_at, fired_at, integration) values (?, ?, ?, ?)"
        return bool(ledger.database.row(f"{sql} on conflict do nothing returning 1", *values))
    sql = (
        "update schedules set rule = ?, due_at = ?, fired_at = ?"
        " where integration = ? and rule = ? and due_at = ? returning 1"
    )
    return bool(ledger.database.row(sql, *values, old.rule, old.due_at))


def remove(ledger: Ledger, integration: str) -> None:
    ledger.database.run("delete from schedules where integration = ?", integration)


def last_run_at(ledger: Ledger, integration: str) -> datetime | None:
    sql = "select started_at from runs where integration = ? and replay_of is null order by id desc limit 1"
    row = ledger.database.row(sql, integration)
    return as_time(row["started_at"]) if row else None


def on_since(ledger: Ledger, integration: str) -> datetime | None:
    """When the integration was last switched on. Long ago if it has never been off, and None while it is."""
    row = ledger.database.row(
        "select enabled, switched_at from integrations where integration = ?", integration
    )
    if row and not row["enabled"]:
        return None
    return as_time(row["switched_at"] or 0 if row else 0)
