"""Notices that are yet to be sent, and how sending stands with each destination."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from redrive.ledger.database import Row
from redrive.ledger.fragments import marks
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time


class Topic(StrEnum):
    RUN = "run"
    EXPIRY = "expiry"
    SILENCE = "silence"


@dataclass(frozen=True)
class Notice:
    id: int
    integration: str
    topic: Topic
    subject: int
    """A run, or the stored time at which a silence began."""
    made_at: datetime


@dataclass(frozen=True)
class Destination:
    """One URL, as one integration sends to it."""

    integration: str
    id: str
    claims: int
    due_at: datetime
    """Until then it is left alone: it has failed, has had its share, or is being sent to."""
    paced_to: datetime
    """When the messages that it has had will no longer count against it."""
    failures: int
    failing_since: datetime | None


def add(lease: Lease, run: int) -> None:
    """Notes that a run's notice is due. It joins the transaction that ends the run, so no crash loses it."""
    put(lease.ledger, lease.integration, Topic.RUN, run)


def put(ledger: Ledger, integration: str, topic: Topic, subject: int | datetime) -> None:
    """Does nothing if this has been noted before."""
    now = ledger.clock()
    ledger.database.run(
        "insert into notices (integration, topic, subject, made_at, due_at, fed) values (?, ?, ?, ?, ?, ?)"
        " on conflict do nothing",
        integration,
        topic,
        subject,
        now,
        now,
        topic is not Topic.RUN,
    )


def unfed(ledger: Ledger, limit: int) -> list[Notice]:
    """Those that the failure flows have not had yet, oldest first."""
    rows = ledger.database.rows("select * from notices where fed = 0 order by id limit ?", limit)
    return [_notice(row) for row in rows]


def mark_fed(ledger: Ledger, notices: Iterable[Notice]) -> None:
    ledger.database.run_many("update notices set fed = 1 where id = ?", [(each.id,) for each in notices])


def due(ledger: Ledger) -> dict[str, int]:
    """By integration, the newest of its notices that are due."""
    rows = ledger.database.rows("select integration, id from notices where due_at <= ?", ledger.clock())
    return {row["integration"]: row["id"] for row in sorted(rows, key=lambda row: row["id"])}


def failing(ledger: Ledger) -> set[str]:
    """The integrations with a notice that waits for a destination whose last try failed."""
    # A URL that has been replaced keeps its row, but has not been tried since the notice was made.
    rows = ledger.database.rows(
        "select integration from destinations where failures > 0 and exists (select 1 from notices where"
        " notices.integration = destinations.integration and notices.due_at is not null"
        " and made_at <= destinations.due_at)"
    )
    return {row["integration"] for row in rows}


def postpone(ledger: Ledger, integration: str, through: int, until: datetime) -> None:
    sql = "update notices set due_at = ? where integration = ? and id <= ? and due_at <> ?"
    ledger.database.run(sql, until, integration, through, until)


def close(ledger: Ledger, integration: str, destinations: Collection[str]) -> None:
    """Takes out the notices that all of these destinations have."""
    having = (
        "select count(*) from told where told.integration = notices.integration and notice = notices.id"
        f" and destination in ({marks(destinations) or 'null'})"
    )
    with ledger.database.transaction():
        ledger.database.run(
            "update notices set due_at = null"
            f" where integration = ? and due_at is not null and ({having}) = ?",
            integration,
            *destinations,
            len(destinations),
        )
        ledger.database.run(
            "delete from told where integration = ?"
            " and exists (select 1 from notices where id = notice and due_at is null)",
            integration,
        )


def destination(ledger: Ledger, integration: str, id: str) -> Destination:
    row = ledger.database.row("select * from destinations where integration = ? and id = ?", integration, id)
    if not row:
        sql = "insert into destinations (integration, id) values (?, ?) on conflict do nothing"
        ledger.database.run(sql, integration, id)
        return destination(ledger, integration, id)
    return Destination(
        integration,
        id,
        row["claims"],
        as_time(row["due_at"]),
        as_time(row["paced_to"]),
        failures=row["failures"],
        failing_since=row["failing_since"] and as_time(row["failing_since"]),
    )


def waiting(ledger: Ledger, to: Destination) -> list[Notice]:
    """The open notices that it does not have, oldest first."""
    rows = ledger.database.rows(
        "select * from notices where integration = ? and due_at is not null and not exists ("
        "select 1 from told where told.integration = notices.integration and destination = ?"
        " and notice = notices.id) order by id",
        to.integration,
        to.id,
    )
    return [_notice(row) for row in rows]


def claim(ledger: Ledger, to: Destination, until: datetime) -> bool:
    """The sole right to send to it until then. False if anyone has claimed it since it was read."""
    sql = (
        "update destinations set claims = claims + 1, due_at = ?"
        " where integration = ? and id = ? and claims = ? and due_at = ? returning 1"
    )
    return bool(ledger.database.row(sql, until, to.integration, to.id, to.claims, to.due_at))


def release(ledger: Ledger, to: Destination, done: Iterable[Notice]) -> None:
    """Ends the claim. It stores the destination as given, and the notices that it is done with."""
    with ledger.database.transaction():
        sql = "insert into told values (?, ?, ?) on conflict do nothing"
        ledger.database.run_many(sql, [(to.integration, to.id, notice.id) for notice in done])
        ledger.database.run(
            "update destinations set claims = claims + 1, due_at = ?, paced_to = ?, failures = ?,"
            " failing_since = ? where integration = ? and id = ? and claims = ?",
            to.due_at,
            to.paced_to,
            to.failures,
            to.failing_since,
            to.integration,
            to.id,
            to.claims + 1,
        )


def _notice(row: Row) -> Notice:
    return Notice(row["id"], row["integration"], Topic(row["topic"]), row["subject"], as_time(row["made_at"]))
