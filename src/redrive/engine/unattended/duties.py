"""The parts of a tick, and the other things that only a worker or a server asks of a project."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from redrive.definitions.folder import Folder
from redrive.definitions.section import Section
from redrive.engine.context import Context
from redrive.engine.machines import fitness
from redrive.engine.notices import sending
from redrive.engine.unattended import queue, ticking, working
from redrive.ledger import home, workers
from redrive.ledger.ledger import Ledger
from redrive.model.events import Event
from redrive.model.views import Tick


@dataclass(frozen=True)
class Duties:
    _ledger: Ledger
    _actor: str
    _folder: Callable[[bool], Folder]
    """The definitions in force now. With True, a broken redrive.yaml counts as it last was sound."""

    def attend(self, jobs: int, *, first: bool = False) -> None:
        """Lists this process as a worker for `takeover_after`. At first it checks the snapshot store."""
        if first:
            home.settle(self._ledger)
        self._ledger.database.evict_stalled()
        workers.report(self._ledger, jobs, fitness.lacking(self._context(forgiving=True)))

    def leave(self) -> None:
        workers.leave(self._ledger)

    def housekeep(self) -> Tick:
        """Settles dead runs, erases expired ones, and queues those whose schedule is due."""
        return ticking.housekeep(self._context())

    def due(self) -> list[str]:
        """The integrations for which `work` has something to do."""
        return working.unattended(self._ledger)

    def work(self, name: str, stop: threading.Event | None = None) -> list[int]:
        """Does a round of an integration's due work, unless another process has its turn.

        Once `stop` is set, it leaves its runs to the next worker after the current batch.
        """
        return working.work(replace(self._context(), stopping=(stop or threading.Event()).is_set), name)

    def send_notices(self) -> int:
        return sending.send_due(self._context())

    def receive(self, folder: Folder, name: str, events: Sequence[Event]) -> list[int]:
        """Stores a flow's events under the definitions by which they were just checked."""
        return queue.receive(Context(folder, self._ledger, self._actor, is_worker=True), name, events)

    def last_definition(self, name: str) -> Section | None:
        """The integration's file as its latest run saw it, for when the file itself is broken."""
        return queue.last_definition(self._context(forgiving=True), name)

    def _context(self, forgiving: bool = False) -> Context:
        return Context(self._folder(forgiving), self._ledger, self._actor, is_worker=True)
