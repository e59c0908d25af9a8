"""An integration's switch, and the lease that lets it do one thing at a time."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from filelock import FileLock, Timeout

from redrive.ledger.database import Row, as_time
from redrive.ledger.ledger import Ledger
from redrive.model.clock import system_clock
from redrive.model.errors import IntegrationError

HEARTBEAT = timedelta(seconds=10)
PRESUMED_DEAD = timedelta(seconds=45)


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
                raise IntegrationError(f"Another process has taken over {self.integration}.", temporary=True)
            database.fenced.add(key)
            yield

    def beat(self) -> bool:
        sql = "update integrations set heartbeat = ? where integration = ? and lease = ? returning lease"
        return bool(self.ledger.database.rows(sql, system_clock(), self.integration, self.number))


@contextmanager
def hold(ledger: Ledger, integration: str, waiting: Callable[[], None] | None) -> Iterator[Lease]:
    """Waits its turn, calling `waiting` meanwhile. With None it raises BusyError instead."""
    holder = uuid.uuid4().hex
    lock = ledger.folder / "locks" / holder
    try:
        with FileLock(lock, mode=0o600):
            while not (lease := _claim(ledger, integration, holder)):
                if waiting is None:
                    raise BusyError(f"{integration} is busy.", temporary=True)
                waiting()
                time.sleep(0.05)
            try:
                with _beating(lease):
                    yield lease
            finally:
                ledger.database.run("update integrations set holder = null where holder = ?", holder)
    finally:
        lock.unlink(missing_ok=True)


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
    ledger.database.run(
        "insert into integrations (integration) values (?) on conflict do nothing", integration
    )
    return _state(ledger, integration)


def _claim(ledger: Ledger, integration: str, holder: str) -> Lease | None:
    state = _state(ledger, integration)
    if state["holder"] and _is_alive(ledger, state):
        return None
    claimed = ledger.database.row(
        "update integrations set lease = lease + 1, holder = ?, heartbeat = ?"
        " where integration = ? and lease = ? returning lease",
        holder,
        system_clock(),
        integration,
        state["lease"],
    )
    if claimed and state["holder"]:
        (ledger.folder / "locks" / state["holder"]).unlink(missing_ok=True)
    return Lease(ledger, integration, claimed["lease"]) if claimed else None


def _is_alive(ledger: Ledger, state: Row) -> bool:
    """A holder on this machine is known by its file lock, which dies with it. Others, by their heartbeat."""
    lock = ledger.folder / "locks" / state["holder"]
    if not lock.exists():
        return not ledger.database.is_sqlite and system_clock() - as_time(state["heartbeat"]) < PRESUMED_DEAD
    try:
        with FileLock(lock, blocking=False, mode=0o600):
            return False
    except Timeout:
        return True


@contextmanager
def _beating(lease: Lease) -> Iterator[None]:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT.total_seconds()):
            with suppress(IntegrationError):  # The holder's own next transaction will report it.
                lease.beat()

    thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
