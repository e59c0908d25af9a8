"""A step without effects. It can be run again, ahead of its turn, or only to see what it would say."""

from typing import Protocol

from redrive.model.batch import Batch
from redrive.model.outcomes import Outcomes


class Step(Protocol):
    @property
    def name(self) -> str:
        """Later steps find its output under this name."""

    def apply(self, batch: Batch) -> Outcomes: ...


def public_name(step: str | None) -> str | None:
    """What the user calls a step. Redrive's own parts follow a colon: `deal:mapping`, or just `:write`."""
    return (step or "").partition(":")[0] or None
