"""One object of a replication, from its source to its replica."""

import json
from collections.abc import Hashable, Iterable, Iterator

from redrive.engine.plans.plan import Plan
from redrive.engine.plans.route import Intake, Route
from redrive.engine.replication import extremes
from redrive.engine.replication.changes import Changes
from redrive.engine.replication.feed import Feed
from redrive.engine.replication.keyless import ROW
from redrive.engine.replication.replica import Key
from redrive.engine.replication.rivals import COLLISIONS
from redrive.ledger.snapshots import Snapshot
from redrive.model.source import DELETIONS, Piece
from redrive.model.target import Target

_KEY = "key"
"""The topic under which a run remembers the source's key, for replays that cannot ask."""


class TableRoute(Route):
    cursor_sides = ("",)

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self.object = feed.object
        self.source = feed.source
        self.source_kind = feed.source.kind
        self.replica = feed.replica
        self._keys: dict[int, Key] = {}
        self._layouts: dict[int, Hashable] = {}

    def read(self, intake: Intake) -> Iterator[Piece]:
        return self._read(intake, None)

    def _read(self, intake: Intake, instead: Iterable[Piece] | None) -> Iterator[Piece]:
        changes, snapshot = Changes(intake, self.feed), self.feed.snapshot(intake.lease, intake.run)
        yield from changes.pieces(instead)
        self._keys[intake.run] = changes.key
        intake.on_capture.append(lambda: snapshot.remember(_KEY, json.dumps(changes.key)))

    def _key(self, snapshot: Snapshot) -> Key:
        self.replica.by_content |= ROW in snapshot.fields
        known = self.feed.given_key or self._keys.get(snapshot.run)
        return known or tuple(json.loads(snapshot.recall(_KEY) or "[]"))

    def plan(self, snapshot: Snapshot, label: str | None) -> Plan:
        special = {DELETIONS: self.replica.deletion_plan, COLLISIONS: self.replica.collision_plan}
        compile = special.get(label or "", self.replica.plan)
        return compile(self.object, snapshot, self._key(snapshot))

    def key_plan(self, snapshot: Snapshot, label: str | None) -> Plan | None:
        if label == COLLISIONS:
            return None
        return self.replica.key_plan(self.object, snapshot, self._key(snapshot))

    def prepare_targets(self, snapshot: Snapshot) -> bool:
        return self.replica.prepare(snapshot, self._key(snapshot))

    def layout(self, snapshot: Snapshot) -> Hashable:
        if snapshot.run not in self._layouts:
            layout = (snapshot.fields, self._key(snapshot), extremes.fields_with(snapshot))
            self._layouts[snapshot.run] = layout
        return self._layouts[snapshot.run]

    def target_of(self, step: str) -> Target:
        return self.replica.deleting

    def targets(self) -> list[Target]:
        return [self.replica.target]

    def repeats_lost_runs(self) -> bool:
        return False  # It writes the rows as they are now, by their keys.

    def check_source(self) -> None:
        self.source.check()
        self.feed.key()

    def check_targets(self) -> list[str]:
        return self.replica.writing().check()

    def follows(self, other: Route) -> bool:
        assert isinstance(other, TableRoute)
        return other is not self and self.replica.writing().refers_to(other.replica.writing())
