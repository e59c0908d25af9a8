"""What a kind of integration must say about each of its objects. Runs and replays do the rest."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pkgutil import resolve_name

from pyroaring import BitMap

from redrive.definitions.integration import Definition
from redrive.engine.connections import Connections
from redrive.engine.plans.plan import Plan
from redrive.ledger.leases import Lease
from redrive.ledger.pasts import Past
from redrive.ledger.snapshots import Snapshot
from redrive.model.destinations import Destinations
from redrive.model.refs import Part
from redrive.model.source import Piece
from redrive.model.target import Target
from redrive.model.types import Form

_KINDS = {
    "import": "redrive.engine.imports.tasks:routes",
    "replication": "redrive.engine.replication.tables:routes",
    "sync": "redrive.engine.sync.pairs:routes",
    "flow": "redrive.engine.flows.events:routes",
}


@dataclass
class Intake:
    """An original run's capture: what it was asked for, and what its objects add to the run."""

    lease: Lease
    run: int
    again: bool = False
    notes: list[str] = field(default_factory=list)
    targets: dict[str, Destinations] = field(default_factory=dict)
    """By object, the databases and APIs that it is captured for."""
    passed_over: set[int] = field(default_factory=set)
    """Earlier runs that hold unresolved records of a file that was passed over."""
    held: dict[str, BitMap] = field(default_factory=dict)
    """By object, the numbers of records that get their outcome with the capture, and are not delivered."""
    on_capture: list[Callable[[], None]] = field(default_factory=list)
    """Called in the ledger transaction that makes the snapshot count."""
    on_completion: list[Callable[[], None]] = field(default_factory=list)
    """Called in the one that ends the run, if that is as `succeeded` or `partial`."""


class Route(ABC):
    """The way of one object's records from its source to its targets. Making one opens no connection."""

    object: str
    source_kind: str
    """A snapshot is replayed only while this is what it was."""
    allows_repeats: bool = False
    parents: frozenset[str] = frozenset()
    """The objects whose records its own may wait for."""
    cursor_sides: tuple[str, ...] = ()
    """One for each cursor that it keeps. A route with one source calls its side `""`."""

    @abstractmethod
    def read(self, intake: Intake) -> Iterator[Piece]:
        """The records to capture."""

    @abstractmethod
    def plan(self, snapshot: Snapshot, label: str | None) -> Plan:
        """For the pieces with that label. Raises for all that would stop delivery, and changes nothing."""

    @abstractmethod
    def target_of(self, step: str) -> Target | None:
        """Whom to ask about a write of that step which was cut off."""

    @abstractmethod
    def targets(self) -> list[Target]:
        """All that it writes to."""

    def repeats_lost_runs(self) -> bool:
        """After a restore: whether it could write again what a run since the backup has written."""
        return True

    @abstractmethod
    def check_source(self) -> None:
        """Raises IntegrationError if a read could not start now."""

    @abstractmethod
    def check_targets(self) -> list[str]:
        """Raises what can be known without a snapshot. Returns what `check` should tell the user."""

    def key_plan(self, snapshot: Snapshot, label: str | None) -> Plan | None:
        """Works out keys alone, so that a record is known by its key even while another column is bad."""
        return None

    def prepare_targets(self, snapshot: Snapshot) -> bool:
        """Creates what is missing. True if that has put earlier plans out of date."""
        return False

    def remember(self, lease: Lease, write_id: str) -> None:  # noqa: B027
        """Called in the ledger transaction that records the outcomes of a write which has landed."""

    def awaiting_parents(self, snapshot: Snapshot, part: Part) -> BitMap:
        """Find the records that still lack a parent, where the steps before the first effect cannot tell."""
        return BitMap()

    def has_changed_for(self, snapshot: Snapshot, part: Part, *, afresh: bool) -> BitMap:
        """Those of the records that cannot go on from where they stopped, or `afresh` cannot start over."""
        return part.numbers if snapshot.source_kind != self.source_kind else BitMap()

    def may_have_changed_for(self, past: Past) -> BitMap:
        """The runs worth asking `has_changed_for` about. It would find nothing in any other."""
        return past.read_otherwise(self.object, self.source_kind)

    def layout(self, snapshot: Snapshot) -> Hashable:
        """Snapshots with the same layout share a plan, and so their records can share batches."""
        # How cells are read is decided from their whole snapshot.
        has_cells = any(field.form in (Form.CELL, Form.SHEET) for field in snapshot.fields)
        return snapshot.run if has_cells or self.parents else snapshot.fields

    def follows(self, other: Route) -> bool:
        """Whether the other object must be delivered first."""
        return False


class Routes:
    """An integration's objects."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self._routes = {route.object: route for route in routes}

    def all(self) -> list[Route]:
        """What a run captures. It may ask the source."""
        return list(self._routes.values())

    def get(self, object: str) -> Route | None:
        """It never asks the source, which may be gone by the time of a replay."""
        return self._routes.get(object)

    def known(self, objects: Iterable[str]) -> list[Route]:
        """Those that the definition lists, and those of these objects. It never asks the source either."""
        return list(filter(None, map(self.get, dict.fromkeys([*self._routes, *objects]))))


def routes_of(definition: Definition, connections: Connections) -> Routes:
    """Each kind's code is loaded only by the integrations that use it."""
    routes: Routes = resolve_name(_KINDS[definition.settings.kind])(definition, connections)
    return routes


def in_delivery_order(routes: Iterable[Route]) -> list[Route]:
    """Each after those that it follows, and otherwise as given."""
    waiting, ordered = dict.fromkeys(routes), []
    followed = cache(lambda route: set(filter(route.follows, waiting)))
    while waiting:
        free = (route for route in waiting if waiting.keys().isdisjoint(followed(route)))
        ordered.append(next(chain(free, waiting)))  # None is free where tables refer to each other.
        del waiting[ordered[-1]]
    return ordered
