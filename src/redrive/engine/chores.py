"""Taking a turn, and the chores that come first in each: settling dead runs and erasing expired ones."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from redrive.engine import ending, recovery
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.turn import Turn
from redrive.history import runs as run_views
from redrive.ledger import erasure, key_files, leases, runs
from redrive.model.errors import IntegrationError, UsageError
from redrive.model.progress import Progress
from redrive.model.views import Run, Tick


@contextmanager
def take_turn(
    context: Context, integration: str, *, wait: bool = True, done: Tick | None = None
) -> Iterator[Turn]:
    """Without `wait`, it raises BusyError while another process has the turn."""
    waiting = (lambda: context.watch(Progress("waiting", integration))) if wait else None
    with (
        leases.hold(context.ledger, integration, waiting) as lease,
        Connections(context.folder, context.dry_run) as connections,
    ):
        turn = Turn(context, lease, connections)
        _catch_up(turn, done or Tick())
        yield turn
        key_files.prune(lease)
        for target, receipts in turn.receipts.items():
            with suppress(IntegrationError):  # A receipt left behind does no harm.
                target.forget(receipts)


def tidy(context: Context) -> Tick:
    """Does the chores of each integration that has any and is not busy."""
    done = Tick()
    for integration in {
        run.integration for run in runs.running(context.ledger) + runs.overdue(context.ledger)
    }:
        with suppress(leases.BusyError), take_turn(context, integration, wait=False, done=done):
            pass
    return done


def purge(context: Context, run: int) -> Run:
    stored = runs.get(context.ledger, run)
    if stored.replay_of:
        raise UsageError(
            f"Run {run} is a replay and has no snapshot. Its original is run {stored.replay_of}."
        )
    with take_turn(context, stored.integration) as turn:
        erasure.erase(turn.lease, run)
    return run_views.get(context.ledger, run)


def scratch_folder(context: Context, integration: str) -> Path:
    """Where a dry run keeps its ledger."""
    return context.ledger.folder / "dry-runs" / hashlib.sha256(integration.encode()).hexdigest()[:16]


def _catch_up(turn: Turn, done: Tick) -> None:
    """Whatever is still running when the lease changes hands has lost its process."""
    ledger, integration = turn.lease.ledger, turn.lease.integration
    shutil.rmtree(scratch_folder(turn.context, integration), ignore_errors=True)
    recovery.settle_writes(turn)
    for run in runs.running(ledger):
        if run.integration == integration:
            ending.end(turn, run.id, ending.DIED)
            done.settled.append(run.id)
    for run in runs.overdue(ledger):
        if run.integration == integration:
            erasure.erase(turn.lease, run.id)
            done.expired.append(run.id)
