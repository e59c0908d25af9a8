"""All the unattended work that is due, done once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from redrive.engine import chores, schedules, working
from redrive.engine.context import Context
from redrive.engine.notices import sending
from redrive.history import runs as run_views
from redrive.ledger import queue
from redrive.model.views import Tick


def tick(context: Context) -> Tick:
    """An integration that another process is busy with is left to that process, or to the next tick."""
    done, worked = housekeep(context), _work_off(context)
    notices = send_notices(context)
    worked += _work_off(context)  # The failure flows that those notices started.
    return replace(
        done, runs=run_views.get_many(context.ledger, worked), notices=notices + send_notices(context)
    )


def housekeep(context: Context) -> Tick:
    done = chores.tidy(context)
    schedules.fire_due(context)
    return done


def send_notices(context: Context) -> int:
    return sending.send_due(context)


@contextmanager
def notifying(context: Context, integration: str | None) -> Iterator[None]:
    """For commands, so that their notices go out where no worker runs. None is all integrations."""
    try:
        yield
    finally:
        sending.send_due(context, integration)


def _work_off(context: Context) -> list[int]:
    worked: list[int] = []
    for name in queue.due_integrations(context.ledger):
        while runs := working.work(context, name):
            worked += runs
    return worked
