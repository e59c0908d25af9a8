"""A worker: a dispatcher, its queue, and a thread for each chore, so that none holds up another."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from redrive.definitions.folder import Folder
from redrive.jobs import queue
from redrive.jobs.dispatch import Dispatcher
from redrive.jobs.log import log, report
from redrive.jobs.projects import Projects
from redrive.project import Project

STALLED_SECONDS = 30
CHORE_GRACE_SECONDS = 10
"""How long a stop waits for a chore, such as a mail under way. The next worker takes up what is cut off."""


@dataclass(frozen=True)
class Worker:
    projects: Projects
    dispatcher: Dispatcher

    def is_healthy(self) -> bool:
        return time.monotonic() - self.dispatcher.looked_at < STALLED_SECONDS


@contextmanager
def working(projects: Projects) -> Iterator[Worker]:
    """Works meanwhile. At the end it lets each batch under way finish, and leaves the rest to the next."""
    with projects.borrow():  # Makes the state folder, and fails early if the ledger cannot be used.
        folder = Folder(projects.root)
    stop = threading.Event()
    dispatcher = Dispatcher(projects, stop)
    with queue.opened(folder, dispatcher.drain) as jobs:
        threads = [
            _start(partial(dispatcher.watch, jobs)),
            _repeat("keep house", partial(_on_project, projects, Project.housekeep), 1, stop),
            _repeat("send notices", partial(_on_project, projects, Project.send_notices), 1, stop),
            _repeat("prune finished jobs", jobs.prune, 60, stop),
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


def _on_project(projects: Projects, chore: Callable[[Project], object]) -> None:
    with projects.borrow() as project:
        chore(project)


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
