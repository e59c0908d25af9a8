"""A flow's step with effects: rows are prepared, handed to a target, and answered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from redrive.model.types import Kind
from redrive.steps.step import Step
from redrive.steps.writer import Writer


@dataclass(frozen=True)
class Effect:
    preparation: tuple[Step, ...]
    writer: Writer
    kinds: Mapping[str, Kind]
    """Of the columns that the writer gets back, which make the step's output."""
    shown: Callable[[pa.Table], list[str | None]]
    """The writer's rows as JSON, for the step's input."""
    stored: Callable[[pa.Table], list[str | None]] = lambda rows: [None] * rows.num_rows
    """For rows that are not written, the output that the target's own rows with their keys would give."""
