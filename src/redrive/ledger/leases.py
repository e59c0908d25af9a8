"""An integration's switch, and the lease that lets it do one thing at a time."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from filelock import FileLock, Timeout

from redrive.ledger import schema
from redrive.ledger.database import Row
from redrive.ledger.ledger import Ledger
from redrive.ledger.stored import as_time
from redrive.model.clock import system_clock
from redrive.model.errors import IntegrationError

BEATS = 4
"""How often a lease is renewed in the time that it lasts."""

_PLACE_KEPT = timedelta(seconds=2)
"""How long workers stand back for a waiter that has fallen silent."""

_PROGRAM = uuid.uuid4().hex[:16]


class BusyError(IntegrationError):
    """A live process holds the lease."""


@dataclass(frozen=True)
class Lease:
    """The right to change an integration's records. Each new holder gets a higher number."""

    ledger: Ledger
    integration: str
    number: int

    @classmethod
    def for_new_runs(cls, ledger: Ledger, integration: str) -> "Lease":
        """Anyone may have this at any time, since a run that is being queued is nobody else's yet."""
        return cls(ledger, integration, 0)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A ledger transaction that a holder who was given up for dead can no longer make."""
        database, key = self.ledger.database, (self.integration, self.number)
        with database.transaction():
            if self.number and key not in database.fenced and not self.beat():
                schema.require_known(database)
                raise IntegrationError(f"Another process has taken over {self.integration}.", temporary=True)
            database.fenced.add(key)
            yield

    def beat(self) -> bool:
        """Renews it. False once it has changed hands, or a newer Redrive has upgraded the ledger."""
        return bool(
            self.ledger.database.rows(
                "update integrations set held_until = ? where integration = ? and lease = ?"
                " and (select version from ledger) <= ? returning lease",
                self.ledger.database.now() + self.ledger.takeover_after,
                self.integration,
                self.number,
                len(schema.MIGRATIONS),
            )
        )

    def confirm(self) -> None:
        """Raises if it has changed hands. So whatever was read before is none of a later holder's."""
        with self.transaction():
            pass

    def delete_files(self, folder: str) -> None:
        """Of the snapshot store."""
        if names := self.ledger.store.names(folder):
            self.confirm()
            self.ledger.store.remove(names)


def process_id() -> str:
    """Unique among all machines. The names of this process's holders start with it."""
    return f"{_PROGRAM}-{os.getpid()}-"


@contextmanager
def hold(ledger: Ledger, integration: str, waiting: Callable[[], None] | None) -> Iterator[Lease]:
    """Waits its turn, calling `waiting` meanwhile.

    With None it raises BusyError instead, also while another is waiting. Otherwise a busy worker, which
    claims again at once, would keep a command out for good.
    """
    holder, lease = process_id() + uuid.uuid4().hex[:16], None
    lock = ledger.folder / "locks" / holder
    try:
        with FileLock(lock, mode=0o600):
            if waiting:
                lease = _claim(ledger, integration, holder) or _wait(ledger, integration, holder, waiting)
            elif _is_awaited(ledger, integration) or not (lease := _claim(ledger, integration, holder)):
                raise BusyError(f"{integration} is busy.", temporary=True)
            try:
                with _beating(lease):
                    yield lease
            finally:
                ledger.database.run("update integrations set holder = null where holder = ?", holder)
                lease = None
    finally:
        if not lease:  # One that the ledger was not there to take back is known to be free by its file.
            lock.unlink(missing_ok=True)


def held(ledger: Ledger) -> dict[str, str]:
    """The integrations whose lease a live process holds, each with its holder."""
    rows = ledger.database.rows("select * from integrations where holder is not null")
    return {row["integration"]: row["holder"] for row in rows if _is_alive(ledger, row)}


def register(ledger: Ledger, integrations: Iterable[str]) -> None:
    """Give a row to each of the integrations that has never had a turn."""
    sql = "insert into integrations (integration) values (?) on conflict do nothing"
    ledger.database.run_many(sql, [[name] for name in integrations])


def last_write(lease: Lease) -> int:
    """Return the highest lease number that any of the integration's receipts should have."""
    return int(_state(lease.ledger, lease.integration)["last_write"])


def note_write(lease: Lease) -> None:
    sql = "update integrations set last_write = lease where integration = ? and last_write < lease"
    lease.ledger.database.run(sql, lease.integration)


def past_lost_turns(known: Iterable[int]) -> int:
    """Choose a number above these. As the time in microseconds, it is also past any that a lost turn had."""
    now = (system_clock() - datetime.fromtimestamp(0, UTC)) // timedelta.resolution
    return max([now, *(number + 1 for number in known)])


def is_enabled(ledger: Ledger, integration: str) -> bool:
    return not ledger.database.row(
        "select 1 from integrations where integration = ? and enabled = 0", integration
    )


def switch(ledger: Ledger, integration: str, *, enabled: bool, actor: str) -> None:
    if _state(ledger, integration)["enabled"] == enabled:
        return
    sql = "update integrations set enabled = ?, switched_by = ?, switched_at = ? where integration = ?"
    ledger.database.run(sql, enabled, actor, ledger.clock(), integration)


def _state(ledger: Ledger, integration: str) -> Row:
    if row := ledger.database.row("select * from integrations where integration = ?", integration):
        return row
    with ledger.database.transaction():
        sql = "insert into integrations (integration) values (?) on conflict do nothing returning 1"
        if ledger.database.row(sql, integration) and ledger.database.row("select 1 from restores"):
            # It may be new only to the backup. Its targets' receipts tell, and without any it counts as new.
            gap = {"first_turn": 1, "last_run": 0, "quiet": True, "strays": "[]"}
            ledger.database.insert("gaps", gap | {"integration": integration})
            sql = "update integrations set last_write = ? where integration = ?"
            ledger.database.run(sql, past_lost_turns(()), integration)
    return _state(ledger, integration)


def _claim(ledger: Ledger, integration: str, holder: str) -> Lease | None:
    state = _state(ledger, integration)
    if state["holder"]:
        if _is_alive(ledger, state):
            return None
        ledger.database.evict_stalled()  # It may be frozen with the lease's row locked.
    claimed = ledger.database.row(
        "update integrations set lease = ?, holder = ?, held_until = ?"
        " where integration = ? and lease = ? and coalesce(held_until, 0) = ? returning lease",
        max(state["lease"], state["last_write"]) + 1,
        holder,
        ledger.database.now() + ledger.takeover_after,
        integration,
        state["lease"],
        state["held_until"] or 0,
    )
    if claimed and state["holder"]:
        (ledger.folder / "locks" / state["holder"]).unlink(missing_ok=True)
    return Lease(ledger, integration, claimed["lease"]) if claimed else None


def _wait(ledger: Ledger, integration: str, holder: str, waiting: Callable[[], None]) -> Lease:
    database, until = ledger.database, None
    try:
        while True:
            waiting()
            now = database.now()
            if until is None or until - now < _PLACE_KEPT / 2:
                until = now + _PLACE_KEPT
                sql = (
                    "insert into waiters values (?, ?, ?) on conflict (holder) do update set waits_until = ?"
                )
                database.run(sql, holder, integration, until, until)
            time.sleep(0.05)
            if lease := _claim(ledger, integration, holder):
                return lease
    finally:
        with suppress(IntegrationError):  # Its place lapses by itself.
            if until:
                database.run(
                    "delete from waiters where holder = ? or waits_until < ?", holder, database.now()
                )


def _is_awaited(ledger: Ledger, integration: str) -> bool:
    sql = "select 1 from waiters where integration = ? and waits_until > ? limit 1"
    return bool(ledger.database.row(sql, integration, ledger.database.now()))


def _is_alive(ledger: Ledger, state: Row) -> bool:
    """Any holder must keep renewing. One on this machine also has a file lock, which dies with it at once."""
    if as_time(state["held_until"]) <= ledger.database.now():
        return False
    lock = ledger.folder / "locks" / state["holder"]
    if not lock.exists():
        return not ledger.database.is_sqlite
    try:
        with FileLock(lock, blocking=False, mode=0o600):
            return False
    except Timeout:
        return True


@contextmanager
def _beating(lease: Lease) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(lease.ledger.takeover_after.total_seconds() / BEATS):
            with suppress(IntegrationError):  # The holder's own next transaction will report it.
                lease.beat()

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
