"""Keeps a run's records from going to another database or API than the one that they were captured for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from pyroaring import BitMap

from redrive.engine.plans.route import Route
from redrive.ledger import destinations, groups
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.pasts import Past
from redrive.ledger.runs import StoredRun
from redrive.model.destinations import Destination, Destinations, Identifiable, Identification, are_replaced
from redrive.model.errors import IntegrationError, RedriveError
from redrive.model.refs import Part
from redrive.model.statuses import REPLAYABLE, Status
from redrive.model.target import Target
from redrive.steps.calls import Calls

_NOT_LOADED = REPLAYABLE | {Status.SCHEDULED, Status.PENDING}


@dataclass
class Directory:
    """Finds where an integration's routes lead now. With a lease, it notes what it learns."""

    ledger: Ledger
    integration: str
    lease: Lease | None = None
    _ids: dict[str, str | None] = field(default_factory=dict)
    """By address, of the systems that have been asked."""

    @classmethod
    def of(cls, lease: Lease) -> "Directory":
        return cls(lease.ledger, lease.integration, lease)

    def find(self, route: Route, *, ask: bool = True, create: bool = False) -> Destinations:
        """Without `ask`, each system is taken for the one that was last at its address."""
        lasting = filter(is_lasting, route.targets())
        return frozenset(self._destination(target, ask, create) for target in lasting)

    def known(self, route: Route, *, ask: bool) -> Destinations:
        """Finds those of a route's systems that have answered before, or that answer now."""
        assert self.lease
        for target in filter(is_lasting, route.targets() if ask else ()):
            with suppress(RedriveError):
                self._destination(target, ask=True, create=False)
        met = destinations.systems(self.lease)
        return [each for each in self.find(route, ask=False) if each.system in met]

    def _destination(self, target: Target, ask: bool, create: bool) -> Destination:
        address, found = target.identity(), Identification()
        if isinstance(target, Identifiable):
            is_unknown = address not in self._ids or (create and self._ids[address] is None)
            found = target.identify(ask=ask and is_unknown, create=create)
            if ask and is_unknown:
                self._ids[address] = found.id
        id = self._ids.get(address)
        # An id that has just been made says nothing against the system that was at this address.
        system = destinations.system_at(self.ledger, self.integration, address, None if create else id)
        if self.lease and ask and found.exists:
            destinations.meet(self.lease, system, address, id)
        return Destination(system, found.table, found.root)

    def system_of(self, target: Target, *, ask: bool = False) -> str:
        """Names the system at a target's address. Without `ask`, that is the one last found there."""
        return self._destination(target, ask, create=False).system

    def is_at(self, target: Target, address: str) -> bool:
        """Tells whether a target is in the system that was last at an address, though it may have moved."""
        if target.identity() == address:
            return True
        earlier = destinations.system_at(self.ledger, self.integration, address)
        return self._destination(target, ask=True, create=False).system == earlier

    def went_elsewhere(self, targets: Iterable[Target], object: str, runs: Iterable[int]) -> set[int]:
        """Picks the runs in which an object is known not to have written to these targets' systems."""
        here = [Destination(self.system_of(target)) for target in targets]
        loadings = destinations.loadings(self.ledger, object, runs)
        shares = {run: loading.share_in(here, per_table=False) for run, loading in loadings.items()}
        return {run for run, share in shares.items() if share is not None and not share}

    def any_moved(self, object: str, runs: Iterable[int]) -> bool:
        """Tells whether any of the runs has been allowed into a new target."""
        return any(
            each.first != each.present for each in destinations.loadings(self.ledger, object, runs).values()
        )

    def strangers(self, route: Route, known: Mapping[Destinations, BitMap], *, ask: bool = True) -> BitMap:
        """Picks, of runs by their targets, those that were meant for others than the present ones."""
        present = self.find(route, ask=ask)
        return BitMap().union(*(runs for before, runs in known.items() if are_replaced(before, present)))


def is_lasting(target: Target) -> bool:
    """Tells whether a target keeps rows. A file has a new name each time, and a notice stores nothing."""
    return not (target.publishes or isinstance(target, Calls))


def admit(lease: Lease, routes: Sequence[Route], runs: Sequence[StoredRun]) -> dict[str, BitMap]:
    """Gives the present targets to the runs that have none or may have new ones.

    Returns, by object, the original runs that are meant for other targets.
    """
    directory, astray = Directory.of(lease), {}
    past = Past(lease.ledger, BitMap(run.origin for run in runs))
    allowed = BitMap(run.origin for run in runs if run.new_target)
    for route in routes:
        known, present = past.targets(route.object), directory.find(route)
        strangers = directory.strangers(route, known) & past.runs
        astray[route.object] = strangers - allowed
        if astray[route.object] != past.runs:  # Otherwise nothing is to be left in that database.
            directory.find(route, create=True)
        if frozenset() in known:
            destinations.assign(lease, route.object, past.runs, present)
        with lease.transaction() if strangers & allowed else nullcontext():
            for origin in strangers & allowed:
                left = groups.live(lease.ledger, origin, _NOT_LOADED, route.object)
                destinations.move(
                    lease, route.object, origin, present, BitMap().union(*(g.live for g in left))
                )
    return astray


@contextmanager
def noting_addresses(lease: Lease, routes: Sequence[Route], runs: Sequence[StoredRun]) -> Iterator[None]:
    """Ties events to the systems that are or last were at their targets' addresses, if the block fails.

    An address at which nothing has ever answered ties nothing, since it may be a slip that is put right.
    """
    try:
        yield
    except RedriveError as error:
        if events := [run.id for run in runs if not run.replay_of]:
            directory, is_outage = (
                Directory.of(lease),
                isinstance(error, IntegrationError) and error.temporary,
            )
            for route in routes:
                with suppress(RedriveError):  # The block's own error is the one to report.
                    if known := directory.known(route, ask=not is_outage):
                        destinations.assign(lease, route.object, events, known)
        raise


def check(origin: int, parts: Iterable[Part], astray: Mapping[str, BitMap]) -> None:
    """Raises if any of a run's records would go to another target than their own."""
    for object in sorted({part.piece.object for part in parts}):
        if origin in astray.get(object, ()):
            raise IntegrationError(
                f"{object} now leads to another database or API than it did for run {origin}, so nothing "
                "was sent. Point its connection back, or replay with --new-target."
            )
