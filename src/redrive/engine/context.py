"""What one call on a project has to work with."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

from redrive.definitions.folder import Folder
from redrive.ledger.leases import BusyError
from redrive.ledger.ledger import Ledger
from redrive.model.batch import Batch
from redrive.model.progress import Progress, Watcher, unwatched
from redrive.steps.writer import Writer


@dataclass(frozen=True)
class Context:
    folder: Folder
    ledger: Ledger
    actor: str
    watch: Watcher = unwatched
    dry_run: bool = False
    is_worker: bool = False
    """A worker goes on with a run whose process died. Any other command ends it."""
    stopping: Callable[[], bool] = lambda: False
    """Whether the worker is shutting down."""
    inspect: Callable[[str, Writer, Batch], None] = lambda object, writer, batch: None
    """Sees each batch that is about to be written."""
    patience: float | None = None
    """How many seconds it waits for an integration's turn. None is as long as it takes."""

    def waiting_for(self, integration: str) -> Callable[[], None]:
        """What to call while another has the turn. It raises BusyError once patience has run out."""
        since = monotonic()

        def waiting() -> None:
            if self.patience is not None and monotonic() - since >= self.patience:
                raise BusyError(
                    f"{integration} is running, and does one thing at a time, so it was left as it is. "
                    "Try again when the run has ended, or cancel the run.",
                    temporary=True,
                )
            self.watch(Progress("waiting", integration))

        return waiting

    def passes_by(self, integration: str) -> bool:
        """Whether it is left to a worker whose machine has something for it that this one lacks."""
        if self.ledger.database.is_sqlite:
            return False
        from redrive.engine.machines import fitness

        return fitness.is_for_another(self, integration)


def in_force(folder: Folder, ledger: Ledger) -> Folder:
    """The definitions to go by. One machine has only its folder, and does not load what several need."""
    if ledger.database.is_sqlite:
        return folder
    from redrive.engine.machines import publishing

    return publishing.compare(folder, ledger).view()
