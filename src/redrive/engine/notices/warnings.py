"""Raises the notices that no run gives rise to: records about to expire, and a source gone silent."""

from contextlib import suppress
from datetime import datetime, timedelta

from redrive.engine.context import Context
from redrive.ledger import outbox, runs, schedules, watches
from redrive.ledger.ledger import Ledger
from redrive.ledger.outbox import Topic
from redrive.ledger.runs import StoredRun
from redrive.ledger.watches import Watch
from redrive.model.errors import UsageError
from redrive.model.views import Counts

BEFORE_EXPIRY = timedelta(days=3)

_WHILE_PENDING = timedelta(minutes=10)
_RUNS_AT_ONCE = 500


def warn_of_expiry(ledger: Ledger) -> None:
    while found := watches.expiring(ledger, _RUNS_AT_ONCE):
        for run in sorted(found):
            watches.consider_again(ledger, run, _consider(ledger, runs.get(ledger, run)))


def _consider(ledger: Ledger, run: StoredRun) -> datetime | None:
    """Raises its warning if this is the time. Returns when to look again, if ever."""
    now = ledger.clock()
    if not run.expires_at:
        return None
    # With a short retention, three days' warning would follow on the heels of the run's own notice.
    retention = run.expires_at - run.started_at
    warn_at = run.expires_at - (BEFORE_EXPIRY if retention > BEFORE_EXPIRY else retention / 2)
    if now < warn_at:
        return warn_at
    counts = Counts.of(run.snapshot_counts.values())
    if not counts.failed + counts.skipped:
        return now + _WHILE_PENDING
    if now < run.expires_at:
        outbox.put(ledger, run.integration, Topic.EXPIRY, run.id)
    return None


def warn_of_silence(context: Context, integration: str | None) -> None:
    known = watches.on_sources(context.ledger)
    for name in [integration] if integration else context.folder.files:
        with suppress(UsageError):  # A broken file has its own notice, as soon as it is run.
            if patience := context.folder.definition(name).settings.expect_every:
                _listen(context.ledger, name, patience, known.get(name))


def _listen(ledger: Ledger, name: str, patience: timedelta, watch: Watch | None) -> None:
    now = ledger.clock()
    if watch and now < watch.counts_from + patience:
        return
    since = watch.since if watch else now
    # Nothing is expected of an integration while it is off.
    began = max(watches.last_arrival(ledger, name) or since, schedules.on_since(ledger, name) or now)
    silent = began + patience <= now
    if silent:
        outbox.put(ledger, name, Topic.SILENCE, began)
    watches.keep(ledger, name, Watch(since, now if silent else began))
