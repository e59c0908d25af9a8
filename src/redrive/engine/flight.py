"""One batch on its way through a plan, shedding the records that do not pass."""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise, repeat
from time import monotonic
from typing import NamedTuple

import pyarrow as pa
from pyroaring import BitMap

from redrive.engine.plan import Plan
from redrive.ledger import events, pieces
from redrive.ledger.changes import Change
from redrive.ledger.snapshots import Snapshot
from redrive.model.batch import Batch
from redrive.model.events import EVENT
from redrive.model.outcomes import Outcome, Outcomes
from redrive.model.refs import Part, Parts, Ref
from redrive.model.source import PIECE_BYTES

BATCH_SECONDS = 3
"""About how long a slow target should take over a batch. Progress, `cancel` and a shutdown wait for that."""

Work = Sequence[tuple[Snapshot, Part]]
"""Records of one object, oldest first."""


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


def flights(plan: Plan, work: Work) -> Generator[Flight, None, None]:
    """Batches that have been through the steps before the first effect. Small parts travel together."""
    limits = _limits(plan)
    loaded: list[_Loaded] = []
    records, size, limit = 0, 0, next(limits)
    for rest in _load(plan, work):
        while True:
            count = len(rest.part.numbers)
            if loaded and (plan.one_at_a_time or size > PIECE_BYTES / 2 or records + count > limit):
                yield _prepared(plan, loaded)
                loaded, records, size, limit = [], 0, 0, limits.send(records)
            if not plan.smallest_batch or count <= limit:
                break
            loaded, records, rest = [rest.slice(0, limit)], limit, rest.slice(limit, count)
        loaded.append(rest)
        records += count
        size += len(rest.values) if isinstance(rest.values, str) else rest.values.nbytes
    if loaded:
        yield _prepared(plan, loaded)


def _limits(plan: Plan) -> Generator[int, int, None]:
    """The most records for each batch in turn. It is sent how many the one before had."""
    limit = plan.smallest_batch or pieces.PIECE_RECORDS
    # Where batches are prepared one ahead, the time that has passed is that of the last but one.
    under_way = deque([] if plan.reads_own_writes else [0])
    while True:
        began = monotonic()
        under_way.append((yield min(limit, pieces.PIECE_RECORDS)))
        rate = under_way.popleft() / max(monotonic() - began, 0.001)
        if plan.smallest_batch:
            limit = max(plan.smallest_batch, int(rate * BATCH_SECONDS))
            limit = min(limit, plan.largest_batch or limit)


class _Loaded(NamedTuple):
    part: Part
    values: pa.Table | str
    """Or an event as it came, since a table for each would cost more than its delivery."""
    unreadable: dict[int, Outcome]
    """By number."""

    def slice(self, start: int, end: int) -> "_Loaded":
        assert not isinstance(self.values, str)
        numbers = self.part.numbers[start:end]
        own = {number: self.unreadable[number] for number in self.unreadable.keys() & numbers}
        return _Loaded(Part(self.part.piece, numbers), self.values.slice(start, end - start), own)


def _load(plan: Plan, work: Work) -> Iterator[_Loaded]:
    origins = [snapshot.run for snapshot, _ in work]
    as_they_came = events.unedited(work[0][0].ledger, origins) if plan.compose and work else repeat(None)
    for (snapshot, part), event in zip(work, as_they_came, strict=False):
        if event:  # It is what composing would make of it.
            yield _Loaded(part, event, {})
            continue
        saved, numbers = snapshot.read(part, plan.reads), part.numbers
        faults = {numbers[at]: Outcome(each.reason, each.message) for at, each in saved.unreadable.items()}
        values = saved.values
        if plan.compose:
            composed = plan.compose(snapshot, values)
            values = composed.output
            faults = {numbers[at]: each for at, each in composed.exceptions.items()} | faults
        whole = _Loaded(part, values, faults)
        yield from (whole.slice(at, at + 1) for at in range(len(numbers))) if plan.one_at_a_time else [whole]


def _prepared(plan: Plan, loaded: list[_Loaded]) -> Flight:
    parts = Parts(each.part for each in loaded)
    tables = []
    for are_events, neighbours in groupby(loaded, lambda each: isinstance(each.values, str)):
        values = [each.values for each in neighbours]
        tables += [pa.table({EVENT: pa.array(values, pa.string())})] if are_events else values
    flight = Flight(parts, Batch(parts.runs, parts.numbers, pa.concat_tables(tables).combine_chunks()))
    faults = ((each.part.piece, *fault) for each in loaded for fault in each.unreadable.items())
    flight.absorb(None, Outcomes({parts.position(piece, number): fault for piece, number, fault in faults}))
    for step in plan.preparation:
        if flight.parts:
            flight.absorb(step.name, step.apply(flight.batch))
    return flight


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
