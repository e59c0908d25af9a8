"""The delivery loop. A first run and a replay differ only in which records they hand to it."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from pyroaring import BitMap

from redrive.engine.delivery import parents_first, sweeping
from redrive.engine.delivery.batching import Work, flights
from redrive.engine.delivery.flight import Flight, Setback, as_changes
from redrive.engine.delivery.max_failures import Allowance
from redrive.engine.delivery.sending import Sender
from redrive.engine.plans.plan import Cut, Plan, Stage
from redrive.engine.turn import Turn
from redrive.ledger import changes, pieces
from redrive.ledger.changes import Acting, Change
from redrive.model.errors import IntegrationError
from redrive.model.progress import Progress
from redrive.model.refs import Part, Ref
from redrive.model.statuses import Status
from redrive.steps.writer import Writer


class Delivery:
    def __init__(
        self, turn: Turn, acting: Acting, total: int, allowance: Allowance, in_doubt: bool = False
    ) -> None:
        self.total = total
        self._turn = turn
        self._acting = acting
        self._allowance = allowance
        self._sender = Sender(turn, acting, allowance, in_doubt)
        self._done = 0

    def supersede_older(self) -> None:
        """Marks the unresolved records that this delivery has superseded."""
        sweeping.sweep(self._turn, self._sender.keyed_writes)

    def deliver(self, plan: Plan, work: Work) -> None:
        """Gives each record an outcome, or raises IntegrationError and leaves the rest pending."""
        early, before = self._sweep(plan, work), None
        # Records that came before their parents go round again for as long as that helps any of them.
        while early and len(early) != before:
            early, before = self._try_again(plan, work, early), len(early)
        orphans = [each._replace(outcome=each.outcome._replace(early=False)) for each in early]
        self._record(plan, orphans, [], len(orphans))
        self._sender.finish(plan)

    def _try_again(self, plan: Plan, work: Work, early: list[Setback]) -> list[Setback]:
        """Send the early records again, parents first where the target can tell, and return those left."""
        work = _narrowed(work, early)
        if len(levels := parents_first.levels(plan, work, early)) > 1:
            return self._by_level(plan, work, levels)
        if not (ordered := parents_first.ordered(plan, work, early)):
            return self._sweep(plan, work)
        left: list[Setback] = []
        for start in range(0, len(ordered), pieces.PIECE_RECORDS):
            some = ordered[start : start + pieces.PIECE_RECORDS]
            left += self._sweep(plan, _narrowed(work, some), [each.ref for each in some])
        return left

    def _by_level(self, plan: Plan, work: Work, levels: list[list[Setback]]) -> list[Setback]:
        """Send each level after the one that it needs, so that no record is tried while it cannot load."""
        left: list[Setback] = []
        for at, level in enumerate(levels, 1):
            left += (stuck := self._sweep(plan, _narrowed(work, level)))
            if len(stuck) == len(level):  # The rest are most likely below these, and one try will show it.
                rest = [each for lower in levels[at:] for each in lower]
                return left + self._sweep(plan, _narrowed(work, rest))
        return left

    def _sweep(self, plan: Plan, work: Work, order: Sequence[Ref] = ()) -> list[Setback]:
        ranks = {ref: rank for rank, ref in enumerate(order)}
        early: list[Setback] = []
        self._report(plan)
        prepared = flights(plan, work)
        with closing(prepared if plan.reads_own_writes else _one_ahead(prepared)) as ready:
            for flight in ready:
                flight.ranks = ranks
                early += self._fly(plan, flight, len(plan.preparation))
        return early

    def _fly(self, plan: Plan, flight: Flight, first: int) -> list[Setback]:
        """Records that have passed the step which stops the run still go through the later ones."""
        stop = None
        for at, step in enumerate(plan.steps[first:], first):
            if not flight.parts:
                break
            if isinstance(step, Writer):
                stop = self._sender.send(plan, step, flight)
            elif isinstance(step, Stage):
                halt = step.run(self._sender, flight)
                stop = stop or halt
            elif not isinstance(step, Cut):
                flight.absorb(step.name, step.apply(flight.batch))
            elif starts := step.starts(flight.batch):
                stop = self._fly_in_turn(plan, flight.split(starts), at + 1) or stop
        return self._land(plan, flight, stop)

    def _fly_in_turn(self, plan: Plan, flights: Iterator[Flight], first: int) -> IntegrationError | None:
        try:
            for flight in flights:
                self._fly(plan, flight, first)
        except IntegrationError as stop:
            return stop
        return None

    def _land(self, plan: Plan, flight: Flight, stop: IntegrationError | None) -> list[Setback]:
        # What was said of records past the last one allowed is forgotten, as if they had not been reached.
        last = self._allowance.last_record(flight)
        reached = [
            each for each in flight.setbacks if not each.outcome.early and not (last and each.ref > last)
        ]
        early = [each for each in flight.setbacks + flight.refusals if each.outcome.early]
        through = () if plan.writers else flight.parts  # A writer's records succeed with its outcomes.
        self._record(plan, reached, flight.refusals, flight.size - len(early), through)
        if stop:
            raise stop
        return early

    def _record(
        self,
        plan: Plan,
        setbacks: list[Setback],
        recorded: list[Setback],
        done: int,
        through: Iterable[Part] = (),
    ) -> None:
        news = [*as_changes(setbacks, self._turn.redact), *(Change.to(Status.SUCCEEDED, p) for p in through)]
        changes.record(self._turn.lease, news, self._acting)
        self._allowance.spend(setbacks + recorded)
        self._done += done
        self._report(plan)
        self._allowance.enforce()

    def _report(self, plan: Plan) -> None:
        self._turn.context.watch(
            Progress("delivering", plan.object, self._done, self.total, self._allowance.failed)
        )


def _narrowed(work: Work, setbacks: list[Setback]) -> Work:
    numbers = {part.piece: BitMap() for _, part in work}
    for setback in setbacks:
        numbers[setback.piece].add(setback.number)
    return [(snapshot, Part(piece, numbers[piece])) for snapshot, (piece, _) in work if numbers[piece]]


def _one_ahead(flights: Iterator[Flight]) -> Generator[Flight, None, None]:
    """Prepares the next batch while the target is busy with this one."""
    with ThreadPoolExecutor(1, thread_name_prefix="prepare") as thread:
        coming = thread.submit(next, flights, None)
        while flight := coming.result():
            coming = thread.submit(next, flights, None)
            yield flight
