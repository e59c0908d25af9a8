"""Takes the chosen records of one run or of many through the delivery loop, in the right order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pyroaring import BitMap

from redrive.engine.delivery import lost_keys
from redrive.engine.delivery.batching import flights
from redrive.engine.delivery.loop import Delivery
from redrive.engine.delivery.max_failures import Allowance
from redrive.engine.plans.plan import Plan
from redrive.engine.plans.planner import Planner
from redrive.engine.plans.route import Route
from redrive.engine.turn import Turn
from redrive.ledger import changes, groups, runs
from redrive.ledger.changes import Acting, Change
from redrive.ledger.snapshots import Snapshot
from redrive.model.outcomes import AWAITS_PARENT
from redrive.model.refs import Part
from redrive.model.source import DELETIONS
from redrive.model.statuses import Status


@dataclass
class Itinerary:
    """Run by run, and within a run object by object. Neighbours that share a plan are delivered together."""

    turn: Turn
    routes: Sequence[Route]
    planner: Planner
    acting: Acting
    in_doubt: bool = False
    _delivery: Delivery = field(init=False)
    _plan: Plan | None = None
    _work: list[tuple[Snapshot, Part]] = field(default_factory=list)

    def deliver(
        self, snapshots: Mapping[int, Mapping[str, Snapshot]], chosen: Mapping[int, Sequence[Part]]
    ) -> None:
        """Delivers the chosen records. Both mappings are by original run, in the order of capture."""
        lost_keys.rebuild(self.turn, self.routes, [run for run in chosen if self.acting[run] != run])
        total = sum(len(part.numbers) for parts in chosen.values() for part in parts)
        self._delivery = Delivery(self.turn, self.acting, total, self._allowance(), self.in_doubt)
        for origin, parts in chosen.items():
            self._deliver_run(snapshots[origin], parts)
        self._flush()
        self._delivery.supersede_older()

    def _deliver_run(self, snapshots: Mapping[str, Snapshot], parts: Sequence[Part]) -> None:
        delivered: set[str] = set()
        deletions: list[tuple[Route, Snapshot, Part]] = []
        for route in self.routes:
            if not (snapshot := snapshots.get(route.object)):
                continue
            if snapshot.fields and not snapshot.labels and self.acting[snapshot.run] == snapshot.run:
                # An export with no records still makes its file.
                self._delivery.deliver(self.planner.plan(route, snapshot, None), [])
            own = [part for part in parts if part.piece.object == route.object]
            if route.parents & delivered:
                own = groups.merge_parts([*own, *self._followers(route, snapshot, own)])
            while own:
                delivered.add(route.object)
                for part in own:
                    if (snapshot.labels[part.piece] or "").startswith(DELETIONS):
                        deletions.append((route, snapshot, part))
                    else:
                        self._add(route, snapshot, part)
                own = list(self._followers(route, snapshot, [])) if route.object in route.parents else []
        # Children are deleted before their parents.
        for deletion in sorted(deletions, key=lambda each: -self.routes.index(each[0])):
            self._add(*deletion)

    def _add(self, route: Route, snapshot: Snapshot, part: Part) -> None:
        plan = self.planner.plan(route, snapshot, snapshot.labels[part.piece])
        # A batch finds its records by their ids, which must therefore ascend.
        if plan is not self._plan or (self._work and snapshot.run < self._work[-1][0].run):
            self._flush()
        self._plan = plan
        self._work.append((snapshot, part))

    def _flush(self) -> None:
        if self._plan and self._work:
            self._delivery.deliver(self._plan, self._work)
        self._work = []

    def _followers(self, route: Route, snapshot: Snapshot, chosen: Sequence[Part]) -> Iterator[Part]:
        """Children that were not chosen, but whose parents have loaded by now. They join the replay."""
        self._flush()
        lease, taken, run = self.turn.lease, dict(chosen), self.acting[snapshot.run]
        waiting = groups.merge(
            (group, group.live - taken.get(group.piece, BitMap()))
            for group in groups.live(lease.ledger, snapshot.run, [Status.SKIPPED], route.object)
            if group.reason == AWAITS_PARENT and group.run != run
        )
        for piece, numbers in waiting:
            plan = self.planner.plan(route, snapshot, snapshot.labels[piece])
            for flight in flights(plan, [(snapshot, Part(piece, numbers))]):
                numbers = numbers - BitMap(
                    s.number for s in flight.setbacks if s.outcome.reason == AWAITS_PARENT
                )
            if numbers and (numbers := numbers - route.awaiting_parents(snapshot, Part(piece, numbers))):
                changes.record(
                    lease, [Change.to(Status.PENDING, Part(piece, numbers), binding=False)], self.acting
                )
                self._delivery.total += len(numbers)
                yield Part(piece, numbers)

    def _allowance(self) -> Allowance:
        """A percentage is of all that the runs captured, however few are being replayed."""
        if not (limit := self.turn.definition.settings.max_failures):
            return Allowance(None)
        originals = runs.get_many(self.turn.lease.ledger, list(self.acting))
        return Allowance(limit.of(sum(run.standing.total for run in originals)))
