"""Keeps a job going for each integration that has work due."""

import threading
import time

from redrive.engine.runs.pending import ROUND
from redrive.jobs.log import report
from redrive.jobs.projects import Projects
from redrive.jobs.queue import Queue

LOOK_SECONDS = 0.25
"""How long work may go unnoticed that nobody nudged for: a due time, or another process's request."""
GATHER_SECONDS = 0.15
"""Between rounds, while events keep coming. To set a round up costs as much as to deliver a hundred."""
REST_SECONDS = 5
"""After a job that raised, so that a lasting fault is not met in a tight loop."""


class Dispatcher:
    def __init__(self, projects: Projects, stop: threading.Event) -> None:
        self.looked_at = time.monotonic()
        """When the ledger and the queue last answered."""
        self._projects = projects
        self._stop = stop
        self._wake = threading.Event()
        self._changed = threading.Condition()
        self._busy: set[str] = set()
        self._nudged: set[str] = set()

    def nudge(self, integration: str) -> None:
        """Starts its new work without waiting for the next look."""
        with self._changed:
            self._nudged.add(integration)
            if integration not in self._busy:
                self._wake.set()

    def watch(self, queue: Queue) -> None:
        """Until the worker stops."""
        while not self._stop.is_set():
            self._wake.clear()
            try:
                self._look(queue)
            except Exception as error:
                report("look for due work", error)
            self._wake.wait(LOOK_SECONDS)

    def drain(self, integration: str) -> None:
        """One job does one round, so that a command which is waiting for the integration gets its turn."""
        with self._changed:
            if self._stop.is_set():
                return
            self._busy.add(integration)
            self._nudged.discard(integration)
        try:
            with self._projects.borrow() as project:
                done = project.duties.work(integration, self._stop)
            if integration in self._nudged and 0 < len(done) < ROUND:
                self._stop.wait(GATHER_SECONDS)
            if done:
                self.nudge(integration)  # There may be more.
        except Exception as error:
            report(f"work on {integration}", error)
            self._stop.wait(REST_SECONDS)
        finally:
            with self._changed:
                self._busy.discard(integration)
                self._changed.notify_all()
                if integration in self._nudged:  # Perhaps after the job's last look at the ledger.
                    self._wake.set()

    def still_busy(self, seconds: float | None) -> list[str]:
        """The integrations whose jobs have not ended within that time."""
        with self._changed:
            self._changed.wait_for(lambda: not self._busy, seconds)
            return sorted(self._busy)

    def _look(self, queue: Queue) -> None:
        with self._projects.borrow() as project:
            due = set(project.duties.due())
        with self._changed:
            due -= self._busy
        if due:
            queue.offer(due)
        self.looked_at = time.monotonic()
