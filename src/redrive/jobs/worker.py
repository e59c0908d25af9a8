"""A worker: a dispatcher, its queue, and a thread for each chore, so that none holds up another."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from redrive.engine.unattended.duties import Duties
from redrive.jobs import queue
from redrive.jobs.dispatch import Dispatcher
from redrive.jobs.log import log, report
from redrive.jobs.projects import Projects
from redrive.ledger.leases import BEATS
from redrive.ledger.schema import OutdatedError
from redrive.model.errors import IntegrationError
from redrive.model.workers import JOBS

STALLED_SECONDS = 30
REPORT_SECONDS = 2
CHORE_GRACE_SECONDS = 10
"""How long a stop waits for a chore, such as a mail under way. The next worker takes up what is cut off."""


@dataclass(frozen=True)
class Worker:
    projects: Projects
    dispatcher: Dispatcher

    def is_healthy(self) -> bool:
        return time.monotonic() - self.dispatcher.looked_at < STALLED_SECONDS


@contextmanager
def working(
    projects: Projects, jobs: int = JOBS, give_up: Callable[[], None] = lambda: None
) -> Iterator[Worker]:
    """Works meanwhile. At the end it lets each batch under way finish, and leaves the rest to the next.

    If a newer Redrive upgrades the ledger, it calls `give_up`, and raises OutdatedError at the end.
    """
    stop = threading.Event()
    dispatcher = Dispatcher(projects, stop)
    with (
        _present(projects, jobs, give_up),
        queue.opened(projects.settings, jobs, dispatcher.drain) as offers,
    ):
        threads = [
            _start(partial(dispatcher.watch, offers)),
            _repeat("keep house", partial(_perform, projects, Duties.housekeep), 1, stop),
            _repeat("send notices", partial(_perform, projects, Duties.send_notices), 1, stop),
            _repeat("prune finished jobs", offers.prune, 60, stop),
        ]
        try:
            yield Worker(projects, dispatcher)
        finally:
            stop.set()
            if busy := dispatcher.still_busy(1):
                log.info("Waiting for %s to finish a batch. Signal again to stop at once.", ", ".join(busy))
                dispatcher.still_busy(None)
            for thread in threads:
                thread.join(CHORE_GRACE_SECONDS)


@contextmanager
def _present(projects: Projects, jobs: int, give_up: Callable[[], None]) -> Iterator[None]:
    """Keeps this process on the list of workers. It fails at once if the ledger or the store is wrong."""
    gone, faults = threading.Event(), []

    def attend() -> None:
        try:
            _perform(projects, lambda duties: duties.attend(jobs))
        except OutdatedError as outdated:
            faults.append(outdated)
            give_up()

    _perform(projects, lambda duties: duties.attend(jobs, first=True))
    seconds = min(REPORT_SECONDS, projects.settings.takeover_after().total_seconds() / BEATS)
    thread = _repeat("report to the ledger", attend, seconds, gone)
    try:
        yield
    finally:
        gone.set()
        thread.join(CHORE_GRACE_SECONDS)
        with suppress(IntegrationError):  # Then it drops off the list by itself.
            _perform(projects, Duties.leave)
    if faults:
        raise faults[0]


def _perform(projects: Projects, chore: Callable[[Duties], object]) -> None:
    with projects.borrow() as project:
        chore(project.duties)


def _repeat(doing: str, chore: Callable[[], None], seconds: float, stop: threading.Event) -> threading.Thread:
    def loop() -> None:
        while not stop.is_set():
            try:
                chore()
            except Exception as error:
                report(doing, error)
            stop.wait(seconds)

    return _start(loop)


def _start(loop: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    return thread
