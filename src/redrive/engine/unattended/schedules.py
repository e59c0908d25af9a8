"""Queues a run when an integration's schedule says so."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

from redrive.definitions.schedule import Schedule
from redrive.engine.context import Context
from redrive.engine.unattended import queue
from redrive.ledger import schedules
from redrive.ledger.schedules import Timer
from redrive.model.errors import DefinitionError

LOOK_BACK = timedelta(hours=1)
"""How late a new schedule may be seen and still fire. Under cron, nobody looks until after the tick."""

_MINUTE = timedelta(minutes=1)


def fire_due(context: Context) -> list[int]:
    """Returns the ids of the runs that it queued."""
    timers = schedules.timers(context.ledger)
    fired = (_attend(context, name, timers.get(name)) for name in context.folder.files)
    return [run for run in fired if run]


def _attend(context: Context, name: str, timer: Timer | None) -> int | None:
    try:
        schedule = context.folder.definition(name).settings.recurrence()
    except DefinitionError:
        # It keeps to its last good schedule: a run that fails is noticed, and one that never starts is not.
        schedule = _schedule(timer.rule) if timer else None
    if schedule is None:
        if timer:
            schedules.remove(context.ledger, name)
        return None
    if timer is None or timer.rule != _rule(schedule):
        fired_at = timer.fired_at if timer else None
        fresh = Timer(name, _rule(schedule), _first_tick(context, name, schedule, fired_at), fired_at)
        if not schedules.swap(context.ledger, timer, fresh):
            return None
        timer = fresh
    return _fire(context, schedule, timer) if timer.due_at <= context.ledger.clock() else None


def _first_tick(context: Context, name: str, schedule: Schedule, fired_at: datetime | None) -> datetime:
    """Of a schedule that is new or has changed. It may be past already."""
    now = context.ledger.clock()
    if schedule.every:
        last = schedules.last_run_at(context.ledger, name)
        tick = max(last + schedule.every, now) if last else now
        # Cron starts `redrive tick` a varying moment after the minute. It must never come just too early.
        return tick if schedule.every % _MINUTE else tick.replace(second=0, microsecond=0)
    saved_at = context.folder.saved_at(name)
    start = max(now - LOOK_BACK, min(saved_at, now), fired_at or now - LOOK_BACK)
    return schedule.after(start, start)


def _fire(context: Context, schedule: Schedule, timer: Timer) -> int | None:
    """One run stands for all the ticks that have passed, unless the integration was off for them."""
    ledger, now = context.ledger, context.ledger.clock()
    on_since = schedules.on_since(ledger, timer.integration)
    wanted = on_since is not None and (
        on_since <= timer.due_at or schedule.after(on_since - timedelta.resolution, timer.due_at) <= now
    )
    following = replace(timer, due_at=schedule.after(now, timer.due_at), fired_at=now)
    with ledger.database.transaction():
        if schedules.swap(ledger, timer, following) and wanted:
            return queue.enqueue(replace(context, actor="schedule"), timer.integration)
    return None


def _rule(schedule: Schedule) -> str:
    if schedule.every:
        return json.dumps({"every": schedule.every.total_seconds()})
    return json.dumps({"cron": schedule.cron, "timezone": schedule.timezone})


def _schedule(rule: str) -> Schedule:
    given = json.loads(rule)
    return Schedule(every=timedelta(seconds=given["every"])) if "every" in given else Schedule(**given)
