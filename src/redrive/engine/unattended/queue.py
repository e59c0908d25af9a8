"""Puts work in the queue. None of it waits for the integration's turn, so a busy one still takes events."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from redrive.connectors.json_records import keys_of, pieces_of
from redrive.definitions import document, masking
from redrive.definitions.integration import Definition
from redrive.definitions.options import Replays
from redrive.definitions.section import Section
from redrive.engine.context import Context
from redrive.ledger import events as stored_events
from redrive.ledger import queue, runs
from redrive.ledger.leases import Lease
from redrive.ledger.pieces import Recorder, with_snapshot
from redrive.model.errors import RedriveError, UsageError
from redrive.model.events import EVENTS, Event
from redrive.model.statuses import RunStatus
from redrive.values import documents


class _Arrival(NamedTuple):
    delivery: str | None
    body: bytes
    keys: list[str] | None
    """None unless it is a sound record."""


def queued(context: Context) -> dict[str, object]:
    """What sets a queued run apart from one that starts at once."""
    return {"status": RunStatus.QUEUED, "due_at": context.ledger.clock(), "background": True}


def enqueue(context: Context, name: str, again: bool = False) -> int:
    """An original run. One that is waiting already serves for both."""
    lease = Lease.for_new_runs(context.ledger, name)
    with lease.transaction():
        context.ledger.database.lock(f"queue {name}")
        waiting = (run.id for run in queue.waiting_to_capture(context.ledger, name) if run.again == again)
        return next(waiting, None) or runs.start(lease, context.actor, again=again, **queued(context))


def as_body(event: Mapping[str, object]) -> bytes:
    """With every digit of a Decimal, and times in ISO 8601."""
    if not isinstance(event, Mapping):
        raise UsageError(f"An event is a mapping, or a JSON object as bytes, not {type(event).__name__}.")
    return documents.dump(documents.from_python(event)).encode()


def receive(context: Context, name: str, events: Sequence[Event], trigger: str = "webhook") -> list[int]:
    """Stores a run for each of a flow's events, all in one transaction, even if its file is broken."""
    lease, ledger = Lease.for_new_runs(context.ledger, name), context.ledger
    definition = None
    with suppress(RedriveError):
        definition = context.folder.definition(name)
    if definition:
        trigger = next(iter(definition.section.values.get("trigger", ())), trigger)
    # An event without a sender's id goes by its position, and so repeats no other.
    ids = [_digest(event.delivery) if event.delivery else at for at, event in enumerate(events)]
    arrivals: dict[str | int, _Arrival] = {}
    for id, event in zip(ids, events, strict=True):
        delivery = id if isinstance(id, str) else None
        arrivals.setdefault(id, _Arrival(delivery, event.body, keys_of(event.body)))
    deliveries = [each.delivery for each in arrivals.values() if each.delivery]
    with lease.transaction():
        # Another server may be storing a repeat of one of them at this moment.
        ledger.database.lock(*(f"{name} {delivery}" for delivery in deliveries))
        run_of = dict[str | int, int](queue.delivered_as(ledger, name, deliveries).items())
        new = {id: each for id, each in arrivals.items() if id not in run_of}
        run_of.update(zip(new, _store(context, lease, definition, trigger, list(new.values())), strict=True))
    return [run_of[id] for id in ids]


def _store(
    context: Context, lease: Lease, definition: Definition | None, trigger: str, new: Sequence[_Arrival]
) -> list[int]:
    replays = definition.settings.replays if definition else Replays()
    expires_at = context.ledger.clock() + replays.retention
    columns = queued(context) | with_snapshot(expires_at, replays.enabled)
    if definition:
        columns |= runs.description(lease, definition.text, definition.settings.owner, definition.folder)
    started, sound = runs.start_many(lease, context.actor, [each.delivery for each in new], **columns), {}
    for run, (_, body, keys) in zip(started, new, strict=True):
        if keys is not None:
            sound[run] = (body.decode().strip(), keys)
            continue
        # It becomes a failed record, which says what is wrong with it.
        with Recorder(lease, run) as recorder:
            recorder.open(EVENTS, trigger)
            recorder.add(EVENTS, next(pieces_of([body], "The event")))
        recorder.flush()
        recorder.commit(expires_at, replays.enabled)
    stored_events.store(lease, trigger, sound)
    return started


def last_definition(context: Context, name: str) -> Section | None:
    """The integration's file as its latest run saw it."""
    with suppress(RedriveError):
        if text := runs.last_revision(context.ledger, name):
            with suppress(RedriveError):
                text = masking.unmask(text, context.folder.text(name))
            return context.folder.secrets.fill(document.parse(text, f"an earlier revision of {name}"))
    return None


def _digest(delivery: str) -> str:
    """A sender's id may be of any length, and may say more than should outlast the snapshot."""
    return hashlib.sha256(delivery.encode(errors="backslashreplace")).hexdigest()[:32]
