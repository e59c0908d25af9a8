"""What every kind of integration compiles to. The delivery loop knows nothing else about it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import pyarrow as pa

from redrive.ledger.snapshots import Snapshot
from redrive.model.batch import Batch
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import Outcomes
from redrive.model.target import Precedence
from redrive.steps.step import Step
from redrive.steps.writer import Writer

if TYPE_CHECKING:
    from redrive.engine.delivery.flight import Flight
    from redrive.engine.delivery.sending import Sender


class Stage(ABC):
    """A step that remembers what it did for each record, so that a replay can go on from there."""

    @abstractmethod
    def run(self, sender: Sender, flight: Flight) -> IntegrationError | None:
        """Leaves in the flight the records that passed. Returns what must stop the run, if anything."""


@dataclass(frozen=True)
class Cut:
    """From here on, a record must not share a batch with certain of those before it."""

    starts: Callable[[Batch], list[int]]
    """The positions, past 0, at which a new batch starts."""


ONE_AT_A_TIME = Cut(lambda batch: list(range(1, len(batch))))


@runtime_checkable
class Slow(Protocol):
    """A target that makes a call for each record."""

    smallest_batch: int
    """The fewest records that keep it busy."""


def smallest_batch(targets: Iterable[object]) -> int | None:
    return max((each.smallest_batch for each in targets if isinstance(each, Slow)), default=None)


@dataclass(frozen=True)
class Plan:
    object: str
    steps: tuple[Step | Writer | Stage | Cut, ...]
    """A `Writer` can only be the last."""
    reads: tuple[str, ...] | None = None
    """The saved fields that the steps need, or None for all."""
    notes: tuple[str, ...] = ()
    reads_own_writes: bool = False
    """If so, no batch is prepared before the one ahead of it is written."""
    cut: Cut | None = None
    """Where a record must see what one before it has written, even in the steps before the first effect."""
    compose: Callable[[Snapshot, pa.Table], Outcomes] | None = None
    """Its output takes the place of saved values, so that snapshots with other fields can share a batch."""
    smallest_batch: int | None = None
    """For slow targets. Batches start at this size, and then hold what takes a few seconds."""
    largest_batch: int | None = None
    """For records that each take much memory on their way. Such batches grow no further."""
    precedences: Callable[[Batch], list[Precedence]] | None = None
    """Tells from saved values which records must be written before the steps can find them for others."""

    @property
    def writers(self) -> list[Writer]:
        return [step for step in self.steps if isinstance(step, Writer)]

    @property
    def preparation(self) -> tuple[Step, ...]:
        """The steps before the first effect."""
        steps = []
        for step in self.steps:
            if isinstance(step, Writer | Stage | Cut):
                break
            steps.append(step)
        return tuple(steps)
