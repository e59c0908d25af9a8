"""`run`: starts an original run, in this process or for a worker."""

from contextlib import suppress

from redrive.engine.chores import take_turn
from redrive.engine.context import Context
from redrive.engine.plans.route import Intake
from redrive.engine.runs import original, pending
from redrive.engine.turn import Turn
from redrive.engine.unattended import queue
from redrive.history import runs as run_views
from redrive.ledger import leases, runs
from redrive.model.errors import DefinitionError, Interrupted, UsageError
from redrive.model.events import Event
from redrive.model.statuses import RunStatus
from redrive.model.views import Run


def run(context: Context, name: str, again: bool, event: bytes | None) -> Run:
    require_runnable(context, name, event)
    with take_turn(context, name) as turn:
        id = runs.start(turn.lease, context.actor, again=again) if event is None else _start_with(turn, event)
        try:
            if event is None:
                original.conduct(turn, Intake(turn.lease, id, again))
            else:
                pending.proceed(turn, [runs.get(context.ledger, id)])
        except KeyboardInterrupt:
            raise Interrupted(run_views.get(context.ledger, id)) from None
    return run_views.get(context.ledger, id)


def enqueue(context: Context, name: str, again: bool, event: bytes | None) -> Run:
    require_runnable(context, name, event)
    context.folder.definition(name)  # Whoever asks should hear of a broken file now.
    id = (
        queue.enqueue(context, name, again)
        if event is None
        else queue.receive(context, name, [Event(event)])[0]
    )
    return run_views.get(context.ledger, id)


def _start_with(turn: Turn, event: bytes) -> int:
    """The event is stored before anything is reached, as a webhook's is, so that no outage can lose it."""
    with turn.lease.transaction():
        (id,) = queue.receive(turn.context, turn.lease.integration, [Event(event)])
        runs.update(turn.lease, [id], status=RunStatus.RUNNING, background=False)
    return id


def require_runnable(context: Context, name: str, event: bytes | None) -> None:
    context.folder.require(name)
    if not leases.is_enabled(context.ledger, name):
        raise UsageError(f"{name} is off. Switch it on with: redrive on {name}")
    if event is not None and context.folder.definition(name).settings.kind != "flow":
        raise UsageError(f"Only a flow takes an event, and {name} is not one.")
    with suppress(DefinitionError):  # A broken file is the run's to report.
        if event is None and context.folder.definition(name).settings.needs_event():
            raise UsageError(
                f"{name} runs on the events that its trigger is sent. "
                f"To give it one yourself: redrive run {name} --event FILE"
            )
