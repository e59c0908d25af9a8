"""How far a run has come, for whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    stage: Literal["waiting", "capturing", "delivering"]
    name: str
    """The integration that is busy while waiting, and otherwise the object."""
    done: int = 0
    """Records so far in this stage, over all objects."""
    total: int | None = None
    failed: int = 0


Watcher = Callable[[Progress], None]


def unwatched(progress: Progress) -> None:
    pass
