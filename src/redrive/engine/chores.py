"""Taking a turn, and the chores that come first in each: settling dead runs and erasing expired ones."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.delivery import recovery
from redrive.engine.runs import ending
from redrive.engine.runs.stops import DIED, Halt
from redrive.engine.turn import Turn
from redrive.ledger import erasure, home, key_files, leases, queue, runs
from redrive.ledger.leases import Lease
from redrive.ledger.runs import StoredRun
from redrive.model.errors import IntegrationError
from redrive.model.progress import Progress
from redrive.model.views import Tick

MAX_TAKEOVERS = 10
"""A run that outlives so many workers may be what kills them."""


@contextmanager
def take_turn(
    context: Context, integration: str, *, wait: bool = True, done: Tick | None = None
) -> Iterator[Turn]:
    """Without `wait`, it raises BusyError while another process has the turn."""
    home.settle(context.ledger)
    waiting = context.waiting_for(integration) if wait else None
    with (
        leases.hold(context.ledger, integration, waiting) as lease,
        Connections(context.folder, context.dry_run) as connections,
    ):
        turn = Turn(replace(context, watch=partial(_between_batches, context, lease)), lease, connections)
        _catch_up(turn, done or Tick())
        with context.folder.secrets.redacting():
            yield turn
        with suppress(IntegrationError):  # The snapshot store may be out of reach. The next turn tries again.
            home.settle(context.ledger)
            key_files.prune(lease)
        for target, receipts in turn.receipts.items():
            with suppress(IntegrationError):  # A receipt left behind does no harm.
                target.forget(receipts)


def tidy(context: Context) -> Tick:
    """Does the chores of each integration that has any and is not busy."""
    ledger, done = context.ledger, Tick()
    names = {*runs.busy(ledger), *erasure.overdue(ledger)}
    if context.is_worker:
        names.update(erasure.left_over(ledger).values())
    for name in names and names.difference(leases.held(ledger)):
        if context.passes_by(name):
            continue
        with suppress(leases.BusyError, home.ElsewhereError), take_turn(context, name, wait=False, done=done):
            pass
    return done


def scratch_folder(context: Context, integration: str) -> Path:
    """Where a dry run keeps its ledger."""
    return context.ledger.folder / "dry-runs" / hashlib.sha256(integration.encode()).hexdigest()[:16]


def _catch_up(turn: Turn, done: Tick) -> None:
    """Whatever is still running when the lease changes hands has lost its process."""
    ledger, integration = turn.lease.ledger, turn.lease.integration
    shutil.rmtree(scratch_folder(turn.context, integration), ignore_errors=True)
    recovery.settle_writes(turn)
    for run in runs.running(turn.lease):
        _take_over(turn, run)
        done.settled.append(run.id)
    overdue = erasure.overdue(ledger).get(integration, [])
    erasure.erase(turn.lease, *overdue)
    done.expired.extend(overdue)
    with suppress(IntegrationError):
        erasure.sweep(turn.lease)


def _take_over(turn: Turn, run: StoredRun) -> None:
    if (run.background or turn.context.is_worker) and run.takeovers < MAX_TAKEOVERS and not run.cancelling:
        runs.update(turn.lease, [run.id], takeovers=run.takeovers + 1)
        ending.hand_over(turn, run)
    else:
        ending.end(turn, [run], DIED)


def _between_batches(context: Context, lease: Lease, progress: Progress) -> None:
    context.watch(progress)
    if context.stopping() or queue.is_cancelling(lease):
        raise Halt
