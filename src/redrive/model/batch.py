"""Records on their way through a plan."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from redrive.model.types import Field

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Batch:
    """Records of one object, in the order of their capture. They may come from several runs."""

    runs: pa.Array
    numbers: pa.Array
    values: pa.Table
    """A column of saved text for each of the snapshot's fields, with edits applied, and `_file`."""
    outputs: Mapping[str, pa.Table] = field(default_factory=dict)
    """What the earlier steps gave, by their names."""

    def __len__(self) -> int:
        return len(self.numbers)

    def filter(self, mask: pa.Array) -> Batch:
        outputs = {name: output.filter(mask) for name, output in self.outputs.items()}
        return Batch(self.runs.filter(mask), self.numbers.filter(mask), self.values.filter(mask), outputs)


class Snapshot(Protocol):
    """All that one run captured of one object, for what must be decided once for a whole column."""

    @property
    def fields(self) -> tuple[Field, ...]: ...

    def scan(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """The saved text of these fields (or `_file`) in every readable record, a piece at a time."""

    def recall(self, topic: str) -> str | None:
        """What the latest run of this object, up to this one, settled about the topic."""

    def remember(self, topic: str, decision: str) -> None:
        """Keeps a decision, free of record values, for later runs of this object."""
