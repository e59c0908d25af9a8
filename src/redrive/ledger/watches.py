"""What the warnings keep an eye on: snapshots that will expire, and sources that may fall silent."""

from dataclasses import dataclass
from datetime import datetime

from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time


@dataclass(frozen=True)
class Watch:
    since: datetime
    """When the integration was first seen to expect records."""
    counts_from: datetime
    """No silence that is yet to be reported can have begun before this."""


def expiring(ledger: Ledger, limit: int) -> list[int]:
    """Unresolved runs that have had no warning, and are due to be considered for one."""
    sql = (
        "select id from runs where state = 'unresolved' and finished_at is not null and warn_at <= ? limit ?"
    )
    return [row["id"] for row in ledger.database.rows(sql, ledger.clock(), limit)]


def consider_again(ledger: Ledger, run: int, at: datetime | None) -> None:
    ledger.database.run("update runs set warn_at = ? where id = ?", at, run)


def on_sources(ledger: Ledger) -> dict[str, Watch]:
    return {
        row["integration"]: Watch(as_time(row["since"]), as_time(row["counts_from"]))
        for row in ledger.database.rows("select * from watches")
    }


def keep(ledger: Ledger, integration: str, watch: Watch) -> None:
    ledger.database.run(
        "insert into watches values (?, ?, ?)"
        " on conflict (integration) do update set counts_from = excluded.counts_from",
        integration,
        watch.since,
        watch.counts_from,
    )


def last_arrival(ledger: Ledger, integration: str) -> datetime | None:
    """The start of its latest run that captured a record."""
    row = ledger.database.row(
        "select started_at from runs where integration = ?"
        " and exists (select 1 from outcomes where origin = runs.id) order by id desc limit 1",
        integration,
    )
    return as_time(row["started_at"]) if row else None
