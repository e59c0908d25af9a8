"""The steps that write nothing: those that work something out, and `delay`."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from redrive.engine.delivery.flight import Flight
from redrive.engine.delivery.sending import Sender
from redrive.engine.flows.names import Mention, mentioned
from redrive.engine.flows.secrecy import hider_for
from redrive.engine.flows.tasks import Tasks
from redrive.ledger import runs
from redrive.ledger.traces import PASSED_OVER
from redrive.model.outcomes import Outcome
from redrive.model.statuses import Status
from redrive.steps.delay import Delay
from redrive.steps.document import OUTPUT
from redrive.steps.step import Step
from redrive.values.hiding import LOST

_UNTIL = " until "
"""In a trace's digest, which unlike its output never loses a part that looks like a secret."""


@dataclass(frozen=True)
class Calculation:
    """A step without effects. While its definition and its input are the same, so is its output."""

    step: Step
    definition: str
    reads: Sequence[Mention]
    has_effects = False

    def run(self, sender: Sender, flight: Flight, tasks: Tasks) -> None:
        hider = hider_for(sender.turn)
        for task, input in zip(tasks, mentioned(self.reads, tasks.batch.values), strict=True):
            task.input = input
            task.digest += hashlib.sha256(f"{self.definition}\0{input}".encode()).hexdigest()[:32]
            saved = task.saved if task.was(Status.SUCCEEDED) else None
            # An output that was saved without its secret is better worked out again.
            if saved and saved.digest == task.digest and LOST not in (saved.output or ""):
                task.reuse(hider)
        passed = tasks.open().through(self.step)
        output = passed.batch.outputs.get(self.step.name)
        outputs = ["true"] * len(passed) if output is None else output[OUTPUT].to_pylist()
        for task, each in zip(passed, outputs, strict=True):
            task.succeed(each)


@dataclass(frozen=True)
class Waiting:
    """A record's deadline is set when it first arrives, and is kept in its trace."""

    delay: Delay
    has_effects = True

    def run(self, sender: Sender, flight: Flight, tasks: Tasks) -> None:
        now = sender.turn.lease.ledger.clock()
        deadlines, failures = self.delay.deadlines(tasks.batch, now)
        for row, task in enumerate(tasks):
            if task.was(Status.PENDING) and task.saved and task.saved.digest:
                deadline = datetime.fromisoformat(task.saved.digest.partition(_UNTIL)[2])
            elif row in failures:
                task.stop(failures[row])
                continue
            else:
                deadline = deadlines[row]
            task.digest += f"{_UNTIL}{deadline.isoformat()}"
            task.succeed(json.dumps({"until": deadline.isoformat()}))
            if deadline > now and not sender.turn.context.dry_run:
                task.stop(Outcome(kind=None, status=Status.PENDING, due=deadline))


@dataclass(frozen=True)
class Unknowable:
    """In a dry run, a step that needs what another would have answered."""

    note: str
    has_effects = False

    def run(self, sender: Sender, flight: Flight, tasks: Tasks) -> None:
        for task in tasks:
            task.status = PASSED_OVER
        for origin in {task.record[0] for task in tasks}:
            runs.annotate(sender.turn.lease, sender.acting[origin], [self.note])
