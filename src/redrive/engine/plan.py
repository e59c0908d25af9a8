"""What every kind of integration compiles to. The delivery loop knows nothing else about it."""

from dataclasses import dataclass

from redrive.steps.step import Step
from redrive.steps.writer import Writer


@dataclass(frozen=True)
class Plan:
    object: str
    steps: tuple[Step | Writer, ...]
    reads: tuple[str, ...] | None = None
    """The saved fields that the steps need, or None for all."""
    notes: tuple[str, ...] = ()
    reads_own_writes: bool = False
    """If so, no batch is prepared before the one ahead of it is written."""
    one_at_a_time: bool = False
    """Each record must see all that the one before it wrote."""

    @property
    def writers(self) -> list[Writer]:
        return [step for step in self.steps if isinstance(step, Writer)]

    @property
    def preparation(self) -> tuple[Step, ...]:
        """The steps before the first effect."""
        steps = []
        for step in self.steps:
            if isinstance(step, Writer):
                break
            steps.append(step)
        return tuple(steps)
