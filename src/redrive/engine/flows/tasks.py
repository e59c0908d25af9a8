"""What one step has to do for a batch: a task for each record, or for each item of `for_each`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from redrive.engine.delivery.flight import rows_at
from redrive.ledger.traces import RecordKey, Trace
from redrive.model.batch import Batch
from redrive.model.outcomes import SKIPPED, Outcome
from redrive.model.statuses import ErrorKind, Status
from redrive.steps.step import Step
from redrive.values.hiding import Hider

_LONGEST_INPUT = 4_000


class Heading(NamedTuple):
    name: str
    type: str
    place: int


@dataclass(slots=True)
class Task:
    step: Heading
    position: int
    """Of its record in the flight."""
    record: RecordKey
    saved: Trace | None
    item: int = 0
    place: int = 0
    """Of the item in its list, from 1."""
    value: str | None = None
    """The item, as JSON."""
    digest: str = ""
    status: str | None = None
    """None while it is open."""
    input: str | None = None
    output: str | None = None
    outcome: Outcome | None = None
    is_traced: bool = False
    """The ledger knows how it ended."""
    written_items: Mapping[int, int] | None = None
    """By item, the places of its record's items that earlier attempts have written."""
    is_chunked: bool = False
    """Other items of its record go in other chunks, so its record's outcome is not known when it ends."""

    def was(self, status: Status) -> bool:
        """What a step of another type did under the same name does not count."""
        return self.saved is not None and (self.saved.status, self.saved.type) == (status, self.step.type)

    def succeed(self, output: str | None) -> None:
        self.status, self.output = Status.SUCCEEDED, output

    def reuse(self, hider: Hider) -> None:
        assert self.saved
        self.succeed(hider.restore(self.saved.output))
        self.is_traced = True

    def stop(self, outcome: Outcome) -> None:
        self.status, self.outcome = outcome.status, outcome

    def leave(self, hider: Hider) -> None:
        """End a task that was not reached, without forgetting that an earlier attempt did it."""
        if self.was(Status.SUCCEEDED):
            self.reuse(hider)
        else:
            self.stop(SKIPPED)

    def has_told_of_its_record(self) -> bool:
        """Tell whether its outcome was recorded as its record's, together with the target's answer."""
        if not self.is_traced or self.outcome is None or self.outcome == SKIPPED:
            return False
        return not self.is_chunked or self.outcome.kind is ErrorKind.IN_DOUBT

    def kept_input(self) -> str | None:
        """Return its input, unless that would make the ledger hold a large event once for each item."""
        if self.is_chunked and self.input and len(self.input) > _LONGEST_INPUT:
            return f'"{len(self.input):,} characters, which are not kept"'
        return self.input

    def trace(self, hider: Hider) -> Trace:
        name, type, place = self.step
        return Trace(
            *self.record,
            name,
            self.item,
            self.place or place,
            type,
            self.status or Status.PENDING,
            self.digest or None,
            hider.hide(self.kept_input()),
            hider.hide(self.output),
            error=hider.redact(self.outcome.message) or None if self.outcome else None,
        )


@dataclass(frozen=True)
class Tasks:
    tasks: list[Task]
    batch: Batch
    """A row for each task."""

    def __iter__(self) -> Iterator[Task]:
        return iter(self.tasks)

    def __len__(self) -> int:
        return len(self.tasks)

    def open(self) -> Tasks:
        rows = [row for row, task in enumerate(self.tasks) if task.status is None]
        if len(rows) == len(self.tasks):
            return self
        return Tasks([self.tasks[row] for row in rows], rows_at(self.batch, pa.array(rows, pa.int64())))

    def without(self, exceptions: Mapping[int, Outcome]) -> Tasks:
        """Stops those, and gives the rest."""
        for row, outcome in exceptions.items():
            self.tasks[row].stop(outcome)
        return self.open()

    def through(self, step: Step) -> Tasks:
        """Those that pass, with the step's output in their batch."""
        if not self.tasks:
            return self
        outcomes = step.apply(self.batch)
        outputs = {} if outcomes.output is None else {step.name: outcomes.output}
        batch = replace(self.batch, outputs={**self.batch.outputs, **outputs})
        return Tasks(self.tasks, batch).without(outcomes.exceptions)
