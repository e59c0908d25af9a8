"""Each integration with its health."""

from collections.abc import Iterator
from datetime import datetime

from redrive.definitions.folder import Folder
from redrive.definitions.schedule import Schedule
from redrive.history import runs
from redrive.ledger import leases, outbox, schedules
from redrive.ledger.chosen import Chosen
from redrive.ledger.ledger import Ledger
from redrive.ledger.schedules import Timer
from redrive.model.errors import DefinitionError
from redrive.model.selection import RunFilter, Selection
from redrive.model.statuses import OPEN
from redrive.model.views import Integration

_FAILING = "A destination is failing, so notices are waiting. Look in the log for why, or run: redrive check"


def overview(ledger: Ledger, folder: Folder) -> list[Integration]:
    """By folder, then by name."""
    return sorted(_views(ledger, folder, None), key=lambda each: (each.folder, each.name))


def get(ledger: Ledger, folder: Folder, name: str) -> Integration:
    folder.require(name)
    return next(_views(ledger, folder, name))


def _views(ledger: Ledger, folder: Folder, only: str | None) -> Iterator[Integration]:
    timers, unresolved, failing = schedules.timers(ledger), _unresolved(ledger, only), outbox.failing(ledger)
    projects_notify_error = _notify_error(folder)
    for name in [only] if only else folder.files:
        kind = owner = schedule = error = notify = None
        try:
            settings = folder.definition(name).settings
            kind, owner, notify, schedule = (
                settings.kind,
                settings.owner,
                settings.notify,
                settings.recurrence(),
            )
        except DefinitionError as broken:
            error = str(broken)
        enabled = leases.is_enabled(ledger, name)
        notify_error = projects_notify_error if notify is None else None
        yield Integration(
            *(name, kind, owner, folder.folder_of(name), enabled, error),
            last_run=runs.latest(ledger, name),
            next_run_at=_next_run(ledger.clock(), timers.get(name), schedule) if enabled else None,
            unresolved=unresolved.get(name, 0),
            notify_error=notify_error or (_FAILING if name in failing else None),
        )


def _notify_error(folder: Folder) -> str | None:
    try:
        folder.setting("notify")
    except DefinitionError as error:
        return str(error)
    return None


def _unresolved(ledger: Ledger, name: str | None) -> dict[str, int]:
    chosen = Chosen(ledger, Selection(RunFilter(integration=name), OPEN), with_expired=False)
    rows = chosen.query("select of_integration, sum({records}) as records from {groups} group by 1", "object")
    return {row["of_integration"]: int(row["records"]) for row in rows}


def _next_run(now: datetime, timer: Timer | None, schedule: Schedule | None) -> datetime | None:
    """A schedule that no worker has seen yet has no timer."""
    if timer:
        return timer.due_at
    if not schedule:
        return None
    return now if schedule.every else schedule.after(now, now)
