"""One batch on its way through a plan, shedding the records that do not pass."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa
from pyroaring import BitMap

from redrive.ledger.changes import Change
from redrive.model.batch import Batch
from redrive.model.outcomes import Outcome, Outcomes
from redrive.model.refs import Part, Parts, Ref


class Setback(NamedTuple):
    """A record that did not pass a step. Setbacks sort as their records do."""

    piece: Ref
    number: int
    step: str | None
    outcome: Outcome

    @property
    def ref(self) -> Ref:
        return self.piece._replace(number=self.number)


class Flight:
    def __init__(self, parts: Parts, batch: Batch) -> None:
        self.size = len(parts)
        self.parts = parts
        self.batch = batch
        """With `parts`, the records that have passed every step so far."""
        self.setbacks: list[Setback] = []
        self.refusals: list[Setback] = []
        """The setbacks that came from a target, and so were recorded with its answer."""
        self.ranks: Mapping[Ref, int] = {}
        """Each record's place in the order of writing, where that is not the order of the source."""

    def order(self) -> list[int] | None:
        """Return the positions of the remaining records by their ranks, if they have any."""
        if not self.ranks:
            return None
        return sorted(range(len(self.parts)), key=lambda at: self.ranks[self.parts.ref(at)])

    def absorb(self, step: str | None, outcomes: Outcomes, *, recorded: Container[int] = ()) -> None:
        """`recorded` has the positions of the exceptions that the ledger need not be told of."""
        if step and outcomes.output is not None:
            self.batch = replace(self.batch, outputs={**self.batch.outputs, step: outcomes.output})
        for at, each in zip(
            outcomes.exceptions, setbacks(self.parts, step, outcomes.exceptions), strict=True
        ):
            (self.refusals if at in recorded else self.setbacks).append(each)
        self.drop(outcomes.exceptions)

    def drop(self, positions: Iterable[int]) -> None:
        if positions := BitMap(positions):
            self.batch = self.batch.filter(mask_without(positions, len(self.batch)))
            self.parts = self.parts.without(positions)

    def split(self, starts: Sequence[int]) -> Iterator["Flight"]:
        """Hands its remaining records on to flights of their own, which begin at 0 and at these positions."""
        parts, batch = self.parts, self.batch
        self.size -= len(parts)
        self.drop(range(len(parts)))
        for start, end in pairwise([0, *starts, len(parts)]):
            yield Flight(parts_at(parts, range(start, end)), rows_at(batch, pa.arange(start, end)))


def setbacks(parts: Parts, step: str | None, exceptions: Mapping[int, Outcome]) -> list[Setback]:
    return [Setback(*parts.locate(position), step, outcome) for position, outcome in exceptions.items()]


def as_changes(setbacks: Iterable[Setback], redact: Callable[[str], str]) -> Iterator[Change]:
    """One for each piece and cause."""
    alike: dict[object, list[Setback]] = {}
    for setback in sorted(setbacks):
        piece, _, step, outcome = setback
        alike.setdefault(
            (piece, step, outcome.status, outcome.kind, outcome.column, outcome.reason, outcome.due), []
        ).append(setback)
    for group in alike.values():
        piece, _, step, outcome = group[0]
        yield Change(
            Part(piece, BitMap(each.number for each in group)),
            outcome._replace(reason=redact(outcome.reason)),
            step,
            messages=[redact(each.outcome.message) for each in group] if outcome.message else (),
            memos=[(each.number, each.outcome.memo) for each in group if each.outcome.memo],
        )


def parts_at(parts: Parts, positions: Iterable[int]) -> Parts:
    """The records at these positions, which ascend."""
    numbers: defaultdict[Ref, BitMap] = defaultdict(BitMap)
    for piece, number in map(parts.locate, positions):
        numbers[piece].add(number)
    return Parts(Part(*each) for each in numbers.items())


def rows_at(batch: Batch, positions: pa.Array) -> Batch:
    outputs = {name: output.take(positions) for name, output in batch.outputs.items()}
    return Batch(
        batch.runs.take(positions), batch.numbers.take(positions), batch.values.take(positions), outputs
    )


def mask_without(positions: Iterable[int], length: int) -> pa.Array:
    kept = bytearray(b"\1" * length)
    for position in positions:
        kept[position] = 0
    return pa.Array.from_buffers(pa.uint8(), length, [None, pa.py_buffer(kept)]).cast(pa.bool_())
