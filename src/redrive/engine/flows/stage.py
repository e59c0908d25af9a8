"""A flow's step in the delivery loop: `when`, `for_each`, and what is taken from earlier attempts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import pyarrow as pa

from redrive.definitions.flow import ITEM
from redrive.engine.delivery.flight import Flight
from redrive.engine.delivery.sending import Sender
from redrive.engine.flows import items
from redrive.engine.flows.items import ForEach
from redrive.engine.flows.names import Mention, narrowed
from redrive.engine.flows.secrecy import hider_for
from redrive.engine.flows.tasks import Heading, Task, Tasks
from redrive.engine.plans.plan import Cut, Stage
from redrive.ledger import traces
from redrive.ledger.traces import PASSED_OVER
from redrive.model.batch import Batch
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.outcomes import FILTERED, SKIPPED, SUPERSEDED, Outcomes
from redrive.model.statuses import Status
from redrive.steps.filter import Filter
from redrive.values.hiding import Hider

_OVERTAKEN = ":overtaken"
"""An output of the batch: whether the latest step with effects that each record came to was superseded."""


class Action(Protocol):
    @property
    def has_effects(self) -> bool: ...

    def run(self, sender: Sender, flight: Flight, tasks: Tasks) -> IntegrationError | None:
        """Ends each task. Returns or raises what must stop the run."""


@dataclass(frozen=True)
class FlowStage(Stage):
    heading: Heading
    action: Action
    when: Filter | None = None
    for_each: ForEach | None = None
    item_reads: Sequence[Mention] = ()
    """What the action and `when` name, where they are run for each item."""
    depends_on_itself: bool = False
    """An item's lookup may find what an earlier item writes."""

    def cuts(self) -> list[Cut]:
        """Return the cut that keeps the items of a batch within bounds, if the step has items."""
        return [Cut(partial(self.for_each.starts, self.item_reads))] if self.for_each else []

    def run(self, sender: Sender, flight: Flight) -> IntegrationError | None:
        if self.action.has_effects:
            sender.ration(flight)
        lease, batch, hider = sender.turn.lease, flight.batch, hider_for(sender.turn)
        saved = traces.of_step(lease.ledger, flight.parts, self.heading.name)
        keys = enumerate(zip(batch.runs.to_pylist(), batch.numbers.to_pylist(), strict=True))
        records = [Task(self.heading, at, key, saved.get(key, {}).get(0)) for at, key in keys]
        due = self._due(Tasks(records, replace(batch, outputs={})), hider, of_items=False)
        if self.for_each:
            expanded = self.for_each.expand(due, saved)
            leaves = [task for own in expanded for task in own]
            stop = self._act_on_items(sender, flight, records, leaves, hider)
            for record, own in zip(due, expanded, strict=True):
                if record.status is None:
                    items.fold(record, own)
            everything = [*records, *leaves]
        else:
            stop = self._act(sender, flight, due)
            leaves = everything = records
        traces.save(lease, (task.trace(hider) for task in everything if not task.is_traced))
        self._pass_on(flight, records, leaves)
        return stop

    def _due(self, tasks: Tasks, hider: Hider, *, of_items: bool) -> Tasks:
        """An effect that has happened stands, whatever `when` would say by now."""
        for task in tasks if self.action.has_effects else ():
            if task.was(Status.SUCCEEDED):
                task.reuse(hider)
        tasks = tasks.open()
        if self.when and tasks and of_items == (ITEM in self.when.reads):
            for row, outcome in self.when.apply(tasks.batch).exceptions.items():
                if outcome == FILTERED:
                    tasks.tasks[row].status = PASSED_OVER
                else:
                    tasks.tasks[row].stop(outcome)
        return tasks.open()

    def _act_on_items(
        self, sender: Sender, flight: Flight, records: list[Task], tasks: list[Task], hider: Hider
    ) -> IntegrationError | None:
        """Take the items a chunk at a time, since each gets its own copy of what the step names."""
        batch = replace(flight.batch, values=narrowed(self.item_reads, flight.batch.values))
        chunks = [[task] for task in tasks] if self.depends_on_itself else items.chunks(tasks, batch.values)
        if len(chunks) <= 1:
            return self._act(sender, flight, self._due(items.as_tasks(tasks, batch), hider, of_items=True))
        stop, room, ended = None, [items.OUTPUT_BYTES] * len(records), set[int]()
        for task in tasks:
            task.is_chunked = True
        for chunk in chunks:
            if not stop and (due := [task for task in chunk if task.position not in ended]):
                stop = self._act(sender, flight, self._due(items.as_tasks(due, batch), hider, of_items=True))
            for task in chunk:
                task.input = task.kept_input()
                room[task.position] -= len(task.output or "")
                if task.has_told_of_its_record() or room[task.position] < 0:
                    ended.add(task.position)
        self._end_chunks(records, tasks, ended, stop, hider)
        return stop

    def _end_chunks(
        self,
        records: list[Task],
        tasks: list[Task],
        ended: set[int],
        stop: IntegrationError | None,
        hider: Hider,
    ) -> None:
        """End the items not reached. `ended` has the records in doubt or with too much output."""
        for task in tasks:
            if task.position in ended and not self.action.has_effects:
                task.output = None  # A replay works it out again, so the ledger is spared it.
                task.stop(SKIPPED)
            elif task.status is None:
                task.leave(hider)
        told = {task.position for task in tasks if task.has_told_of_its_record()}
        for position in ended - told:
            records[position].stop(items.TOO_MUCH_OUTPUT)
        if isinstance(stop, InDoubtError):
            # Recovery gives these records their outcome, which nothing may come before.
            for position in {task.position for task in tasks if task.outcome == SKIPPED} - told:
                records[position].stop(SKIPPED)

    def _act(self, sender: Sender, flight: Flight, tasks: Tasks) -> IntegrationError | None:
        try:
            return self.action.run(sender, flight, tasks) if tasks else None
        except IntegrationError as error:
            # Returned and not raised, so that what earlier steps said of other records is still recorded.
            for task in tasks.open():
                task.stop(SKIPPED)
                task.is_traced = isinstance(error, InDoubtError)
            return error

    def _pass_on(self, flight: Flight, records: list[Task], tasks: list[Task]) -> None:
        outputs = pa.array([record.output for record in records], pa.string())
        flight.batch = replace(
            flight.batch,
            values=flight.batch.values.append_column(self.heading.name, outputs),
            outputs=_with_overtaken(flight.batch, tasks) if self.action.has_effects else flight.batch.outputs,
        )
        # A target's answer has been recorded with it, and a record that was not tried keeps its status.
        answered = {task.position for task in tasks if task.has_told_of_its_record()}
        stopped = {record.position: record.outcome for record in records if record.outcome}
        known = {at: each for at, each in stopped.items() if at in answered or each == SKIPPED}
        flight.absorb(self.heading.name, Outcomes(stopped), recorded=known)


def _with_overtaken(batch: Batch, tasks: list[Task]) -> Mapping[str, pa.Table]:
    before = batch.outputs.get(_OVERTAKEN)
    flags = [False] * len(batch) if before is None else before.column(0).to_pylist()
    for status, flag in ((Status.SUPERSEDED, True), (Status.SUCCEEDED, False)):
        for task in tasks:
            if task.status == status:
                flags[task.position] = flag
    return {_OVERTAKEN: pa.table({_OVERTAKEN: pa.array(flags, pa.bool_())})}


class End(Stage):
    """After the last step. A record whose last effect was superseded ends so too."""

    def run(self, sender: Sender, flight: Flight) -> None:
        traces.drop_setbacks(sender.turn.lease, flight.parts)
        if (flags := flight.batch.outputs.get(_OVERTAKEN)) is not None:
            overtaken = [at for at, flag in enumerate(flags.column(0).to_pylist()) if flag]
            flight.absorb(None, Outcomes(dict.fromkeys(overtaken, SUPERSEDED)))
