"""Compiles each plan once, for all the snapshots that can share it."""

from collections.abc import Hashable

from redrive.engine.plans.plan import Plan
from redrive.engine.plans.route import Route
from redrive.ledger.snapshots import Snapshot


class Planner:
    def __init__(self) -> None:
        self._plans: dict[tuple[str, Hashable, str | None], Plan] = {}

    def plan(self, route: Route, snapshot: Snapshot, label: str | None) -> Plan:
        key = (route.object, route.layout(snapshot), label)
        if key not in self._plans:
            self._plans[key] = route.plan(snapshot, label)
        return self._plans[key]

    def check(self, route: Route, snapshot: Snapshot) -> list[Plan]:
        """Every plan that the snapshot needs, so that what is wrong with one is raised before any write."""
        return [
            self.plan(route, snapshot, label) for label in dict.fromkeys(snapshot.labels.values()) or [None]
        ]

    def prepare_targets(self, route: Route, snapshot: Snapshot) -> None:
        if route.prepare_targets(snapshot):
            self._plans.clear()  # Other objects' relations may lead to this one's target.
