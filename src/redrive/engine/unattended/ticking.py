"""All the unattended work that is due, done once."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from redrive.definitions.folder import Folder
from redrive.engine import chores
from redrive.engine.authoring import upload_expiry
from redrive.engine.backups import archive
from redrive.engine.context import Context, in_force
from redrive.engine.notices import sending
from redrive.engine.unattended import schedules, working
from redrive.history import runs as run_views
from redrive.ledger import queue
from redrive.model.views import Tick
from redrive.model.waiting import wait_for_all

AT_ONCE = 16
"""How many integrations one tick works on at a time."""


def tick(context: Context) -> Tick:
    """An integration that another process is busy with is left to that process, or to the next tick."""
    done, worked = housekeep(context), _work_off(context)
    notices = sending.send_due(context)
    worked += _work_off(context)  # The failure flows that those notices started.
    ended = run_views.get_many(context.ledger, worked)
    return replace(done, runs=ended, notices=notices + sending.send_due(context))


def housekeep(context: Context) -> Tick:
    done = chores.tidy(context)
    upload_expiry.sweep(context)
    archive.sweep(context.folder.state)
    schedules.fire_due(context)
    return done


@contextmanager
def notifying(context: Context, integration: str | None) -> Iterator[None]:
    """For commands, so that their notices go out where no worker runs. None is all integrations."""
    try:
        yield
    finally:
        sending.send_due(context, integration)


def _work_off(context: Context) -> list[int]:
    """Each integration has a thread, so that a slow one holds up no other."""
    names, stop = list(queue.due_integrations(context.ledger)), threading.Event()
    if len(names) == 1:
        return _drain(context, names[0])
    with ThreadPoolExecutor(AT_ONCE, thread_name_prefix="tick") as threads:
        try:
            jobs = [threads.submit(_drain, _apart(context, stop), name) for name in names]
            wait_for_all(jobs)
        finally:
            stop.set()  # After Ctrl-C, each leaves its runs to the next tick once its batch has ended.
    return [run for job in jobs for run in job.result()]


def _apart(context: Context, stop: threading.Event) -> Context:
    """A folder gathers the secrets to redact as it goes, so threads cannot share one."""
    folder = in_force(Folder(context.folder.root), context.ledger)
    return replace(context, folder=folder, stopping=stop.is_set)


def _drain(context: Context, name: str) -> list[int]:
    worked: list[int] = []
    while not context.stopping() and (runs := working.work(context, name)):
        worked += runs
    return worked
