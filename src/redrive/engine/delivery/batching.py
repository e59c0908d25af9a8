"""Loads saved records, and cuts or gathers them into batches of a size that suits the target."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from itertools import groupby, pairwise, repeat
from time import monotonic
from typing import NamedTuple

import pyarrow as pa

from redrive.engine.delivery.flight import Flight
from redrive.engine.plans.plan import Plan
from redrive.ledger import events, pieces
from redrive.ledger.snapshots import Snapshot
from redrive.model.batch import Batch
from redrive.model.events import EVENT
from redrive.model.outcomes import Outcome, Outcomes
from redrive.model.refs import Part, Parts
from redrive.model.source import PIECE_BYTES

BATCH_SECONDS = 3
"""About how long a slow target should take over a batch. Progress, `cancel` and a shutdown wait for that."""

Work = Sequence[tuple[Snapshot, Part]]
"""Records of one object, oldest first."""


def flights(plan: Plan, work: Work) -> Generator[Flight, None, None]:
    """Batches that have been through the steps before the first effect. Small parts travel together."""
    limits = _limits(plan)
    loaded: list[_Loaded] = []
    records, size, limit = 0, 0, next(limits)
    for rest in _load(plan, work):
        while True:
            count = len(rest.part.numbers)
            if loaded and (plan.cut or size > PIECE_BYTES / 2 or records + count > limit):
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
        if plan.cut:
            parts = Parts([part])
            starts = plan.cut.starts(Batch(parts.runs, parts.numbers, values))
            yield from (whole.slice(*span) for span in pairwise([0, *starts, len(numbers)]))
        else:
            yield whole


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
