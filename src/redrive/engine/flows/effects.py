"""Hands a step's tasks to its target, through the same intents and receipts as any other write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import pyarrow as pa

from redrive.connectors.http import journal
from redrive.engine.delivery import superseding
from redrive.engine.delivery.flight import Flight, parts_at, rows_at
from redrive.engine.delivery.sending import Sender, intent_for
from redrive.engine.flows import tracing
from redrive.engine.flows.secrecy import hider_for
from redrive.engine.flows.tasks import Tasks
from redrive.ledger import traces
from redrive.ledger.intents import Intent, Tracing
from redrive.ledger.snapshots import Snapshot
from redrive.model.batch import Batch
from redrive.model.errors import IntegrationError
from redrive.model.events import EVENTS
from redrive.model.outcomes import SKIPPED, SUPERSEDED, Outcome
from redrive.model.statuses import Status
from redrive.model.target import Write
from redrive.steps.effect import Effect
from redrive.steps.writer import Writer
from redrive.values.hiding import LOST

_LOST_A_SECRET = Outcome(
    "needs a saved value that held a secret",
    "It needs an earlier step's output that held a secret, which is never saved. "
    "To get that output anew, replay with --from-start.",
)


@dataclass(frozen=True)
class Sending:
    effect: Callable[[Batch], Effect]
    """It may need the first rows, to create its table."""
    has_effects = True

    def run(self, sender: Sender, flight: Flight, tasks: Tasks) -> IntegrationError | None:
        effect = self.effect(tasks.batch)
        for step in effect.preparation:
            tasks = tasks.through(step)
        if not tasks:
            return None
        for task, input in zip(tasks, effect.shown(tasks.batch.outputs[effect.writer.rows]), strict=True):
            task.input = input
        tasks = tasks.without(
            {at: _LOST_A_SECRET for at, task in enumerate(tasks) if LOST in str(task.input)}
        )
        tasks = _not_superseded(sender, effect, tasks)
        return _send_alike(sender, effect, flight, tasks) if tasks else None


def _not_superseded(sender: Sender, effect: Effect, tasks: Tasks) -> Tasks:
    """The others go on to later steps, with what the newer write has left in the target."""
    written = {task.record: task.written_items for task in tasks if task.written_items}
    items = superseding.Items([task.place for task in tasks], written)
    verdicts = superseding.judge(
        sender.turn, effect.writer, tasks.batch, EVENTS, items, in_doubt=sender.in_doubt
    )
    if overtaken := [row for row, verdict in verdicts.items() if verdict == SUPERSEDED]:
        rows = tasks.batch.outputs[effect.writer.rows].take(overtaken)
        for row, output in zip(overtaken, effect.stored(rows), strict=True):
            tasks.tasks[row].status, tasks.tasks[row].output = Status.SUPERSEDED, output
    return tasks.without({row: verdict for row, verdict in verdicts.items() if verdict != SUPERSEDED})


def _send_alike(sender: Sender, effect: Effect, flight: Flight, tasks: Tasks) -> IntegrationError | None:
    """Sends the tasks in one write, or in as many as their target needs for rows that lack columns."""
    if not (starts := effect.writer.starts(tasks.batch)):
        return _send(sender, effect, flight, tasks)
    for task in tasks:
        task.is_chunked |= bool(task.item)
    ended: set[int] = set()  # A record that is in doubt has its outcome, and must not get a second.
    for start, end in pairwise([0, *starts, len(tasks)]):
        alike = Tasks(tasks.tasks[start:end], rows_at(tasks.batch, pa.arange(start, end)))
        alike = alike.without({row: SKIPPED for row, task in enumerate(alike) if task.position in ended})
        if alike and (stop := _send(sender, effect, flight, alike)):
            for task in tasks.open():
                task.stop(SKIPPED)
            return stop
        ended.update(task.position for task in alike if task.has_told_of_its_record())
    return None


def _send(sender: Sender, effect: Effect, flight: Flight, tasks: Tasks) -> IntegrationError | None:
    writer = effect.writer
    places = {position: at for at, position in enumerate(dict.fromkeys(task.position for task in tasks))}
    items = [(places[task.position], task.item, task.place) for task in tasks]
    rows = Tracing(items, dict(effect.kinds), any(task.is_chunked for task in tasks))
    intent = intent_for(sender.turn.lease, writer, parts_at(flight.parts, places), rows)
    if sender.turn.context.dry_run:
        _show(sender, intent, writer, tasks.batch)
    hider = hider_for(sender.turn)
    started = [task.trace(hider) for task in tasks]
    outcomes = sender.write(
        intent, writer, tasks.batch, _request(sender, intent, writer, flight, tasks), started
    )
    if writer.target.publishes:
        # Later steps may count on the file, and each batch's must stand beside those before it.
        sender.publish(intent.object, writer, replay=True)
    for row, (task, output) in enumerate(zip(tasks, tracing.outputs(rows, outcomes.output), strict=True)):
        outcome = outcomes.exceptions.get(row)
        if outcome == SUPERSEDED:
            task.status, task.output = Status.SUPERSEDED, output
        elif outcome:
            task.stop(outcome._replace(early=False))
        else:
            task.succeed(output)
        task.is_traced = True
    return outcomes.stop


def _request(sender: Sender, intent: Intent, writer: Writer, flight: Flight, tasks: Tasks) -> Write:
    ledger, plain = sender.turn.lease.ledger, sender.request(intent, writer, tasks.batch)
    restarts, hider = traces.restarts(ledger, intent.parts), hider_for(sender.turn)
    namespace = sender.turn.namespace

    def record_id(row: int) -> str:
        task = tasks.tasks[row]
        run, number = task.record
        return f"{namespace(run)}/{run}/{number}/{writer.name}/{task.item}/{restarts.get(task.record)}"

    def cut(failed: Sequence[int]) -> int | None:
        if sender.allowance.limit is None:
            return None
        kept = sender.allowance.cut(flight, sorted({tasks.tasks[row].position for row in failed}))
        return None if kept is None else sum(task.position < kept for task in tasks)

    def log(entry: Any) -> None:
        plain.log(journal.without_secrets(entry, hider))

    memos = {row: task.saved.memo for row, task in enumerate(tasks) if task.saved and task.saved.memo}
    return replace(plain, record_id=record_id, cut=cut, log=log, memos={} if sender.in_doubt else memos)


def _show(sender: Sender, intent: Intent, writer: Writer, batch: Batch) -> None:
    """A dry run's sample has the first record as it was saved, and the columns of its row."""
    (part,) = parts_at(intent.parts, [0])
    piece = part.piece
    snapshot = Snapshot.of_run(sender.turn.lease.ledger, piece.run)[piece.object]
    saved = snapshot.read(part).values
    first = replace(rows_at(batch, pa.array([0])), values=saved)
    present = tuple(each for each in writer.columns if each.name in batch.outputs[writer.rows].column_names)
    sender.turn.context.inspect(piece.object, replace(writer, columns=present), first)
