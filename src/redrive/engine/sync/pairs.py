"""A sync's routes: one for each pair of tables, with a plan for each direction."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pyroaring import BitMap

from redrive.connectors.sql.connection import SqlConnection
from redrive.definitions.integration import Definition
from redrive.definitions.section import Section
from redrive.definitions.sync import Sync, TablePair
from redrive.engine.connections import Connections
from redrive.engine.destinations import Directory
from redrive.engine.plans.plan import Plan, Stage
from redrive.engine.plans.route import Intake, Route, Routes
from redrive.engine.sync import courier, records, references, resets
from redrive.engine.sync.backlog import Backlogs
from redrive.engine.sync.courier import Courier
from redrive.engine.sync.direction import Direction, step_to
from redrive.engine.sync.dispatch import Decision, Dispatch
from redrive.engine.sync.findings import Findings
from redrive.engine.sync.layout import End, lay_out
from redrive.engine.sync.reading import Reading
from redrive.engine.sync.records import Label, Tables
from redrive.engine.sync.references import References
from redrive.engine.sync.resets import Resets
from redrive.engine.sync.reversal import Reversal
from redrive.ledger import intents
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.pairings import OPPOSITE
from redrive.ledger.pasts import Past
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError
from redrive.model.refs import Part
from redrive.model.source import Piece, tracking_of
from redrive.model.target import Target
from redrive.steps.writer import Writer

SMALLEST_BATCH = 2_000
"""A batch locks its rows against the applications, so it is kept to a few seconds' work."""
LARGEST_BATCH = 10_000
"""Each of its rows takes some kilobytes, for the digests of both sides."""


@dataclass
class Shared:
    """What the objects of a sync know of each other."""

    references: References
    backlogs: Backlogs
    findings: Findings
    resets: Resets
    integration: str
    _directory: Directory | None = None

    def directory(self, ledger: Ledger) -> Directory:
        """Give one directory to all objects, so that each database is asked for its id once."""
        self._directory = self._directory or Directory(ledger, self.integration)
        return self._directory


def routes(definition: Definition, connections: Connections) -> Routes:
    settings, section = definition.settings, definition.section
    assert isinstance(settings, Sync)
    databases = {side: _database(connections, section.at(side)) for side in OPPOSITE}
    found: dict[str, PairRoute] = {}
    tables = References(lambda: [route.tables for route in found.values()])
    shared = Shared(tables, Backlogs(definition.name), Findings(), Resets(), definition.name)
    for at, pair in enumerate(settings.objects):
        route = PairRoute(definition.name, settings, pair, section.at("objects", at), databases, shared)
        if found.setdefault(route.object, route) is not route:
            raise section.error(f'two objects are called "{route.object}". Give one a "name".', "objects", at)
    return Routes(found.values())


def _database(connections: Connections, section: Section) -> SqlConnection[Any]:
    if not isinstance(connection := connections.of(section), SqlConnection):
        raise section.error("each side of a sync must be PostgreSQL, MySQL or SQLite.", "connection")
    return connection


class PairRoute(Route):
    source_kind = "sync"
    allows_repeats = True
    cursor_sides = tuple(OPPOSITE)

    def __init__(
        self,
        name: str,
        sync: Sync,
        settings: TablePair,
        section: Section,
        databases: dict[str, SqlConnection[Any]],
        shared: Shared,
    ) -> None:
        self.object = settings.name or settings.table
        self.shared = shared
        self.decision: Decision | None = None
        """What a person has chosen, while conflicts are being resolved."""
        self._integration = name
        self._known_scope: str | None = None
        self._settings = settings
        self._section = section
        self._winner = sync.conflict if sync.conflict in OPPOSITE else None
        self._removes = sync.deletes == "remove"
        self._ends = {side: End(side, each, settings, section) for side, each in databases.items()}
        self._couriers = {step_to(side): Courier(end.table) for side, end in self._ends.items()}
        if len({tracking_of(end.source).identity for end in self._ends.values()}) == 1:
            raise section.error("a table cannot be kept in step with itself.", "table")
        if settings.overlap is not None and not (settings.cursor or settings.target_cursor):
            raise section.error('"overlap" needs a "cursor".', "overlap")

    @cached_property
    def tables(self) -> Tables:
        sides = lay_out(self._ends["source"], self._ends["target"], self._settings, self._section)
        return Tables(self.object, sides, self._scope)

    def _scope(self, ledger: Ledger) -> str:
        """Name the pairs after the two databases, wherever those are now, and after the tables' keys."""
        if self._known_scope is None:
            directory = self.shared.directory(ledger)
            places = [end.place_in(directory.system_of(end.table, ask=True)) for end in self._ends.values()]
            keys = [each.id_names for each in self.tables.sides.values()]
            facts = json.dumps([self._integration, self.object, places, keys])
            self._known_scope = hashlib.sha256(facts.encode()).hexdigest()[:16]
        return self._known_scope

    @cached_property
    def parents(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset(each.parent.object for each in self.shared.references.translated(self.tables))

    def read(self, intake: Intake) -> Iterator[Piece]:
        self._require_settled(intake.lease)
        intake.notes += self.check_targets()
        shared = self.shared
        shared.resets.assess(intake.lease.ledger, self.tables, intake.lease)
        backlog = shared.backlogs.load(intake.lease.ledger, self.tables)
        reading = Reading(
            intake, self.tables, shared.references, backlog, shared.findings, self._winner, self._removes
        )
        return self._advancing_generations(intake.lease, reading.pieces())

    def _advancing_generations(self, lease: Lease, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Hand the pieces on. A dump from before this read may lack their changes, so it must look older."""
        changed = set[str]()
        for piece in pieces:
            changed.add(Label.parse(piece.label).side)
            yield piece
        for name in sorted(changed):
            resets.advance_generation(
                lease, self.tables.sides[name], self.tables.pairings(lease.ledger, name)
            )

    def plan(self, snapshot: Snapshot, label: str | None) -> Plan:
        self._require_settled(Lease.for_new_runs(snapshot.ledger, snapshot.integration))
        self._assess_resets(snapshot.ledger)
        parsed = Label.parse(label)
        own, other = self.tables.facing(parsed.side)
        saved = {field.name for field in snapshot.fields}
        present = [tag for tag, column in own.columns.items() if f"{own.name}.{column.name}" in saved]
        needed = [f"{own.name}.{name}" for name in own.id_names]
        if parsed.deletes:
            needed += [f"{other.name}.{name}" for name in other.id_names]
        else:
            needed += [f"{own.name}.{own.columns[tag].name}" for tag in own.key]
        if not saved.issuperset(needed):
            raise IntegrationError(
                f"The key of {self.object} has changed since run {snapshot.run}. "
                f"Read its rows anew with: redrive run {snapshot.integration}"
            )
        forth = self._direction(own.name)
        dispatch = Dispatch(forth, snapshot, parsed, self._winner, self._removes, self.decision)
        stages: list[Stage] = [dispatch]
        if self.decision and self.decision.keep != own.name:
            stages.insert(0, Reversal(dispatch, self._direction(other.name), self.decision.unopposed))
        steps: tuple[Stage | Writer, ...] = (*stages, forth.writer(parsed.deletes, present))
        return Plan(self.object, steps, smallest_batch=SMALLEST_BATCH, largest_batch=LARGEST_BATCH)

    def _assess_resets(self, ledger: Ledger) -> None:
        for tables in (
            self.tables,
            *(each.parent for each in self.shared.references.translated(self.tables)),
        ):
            self.shared.resets.assess(ledger, tables)

    def _direction(self, side: str) -> Direction:
        target = self._couriers[step_to(OPPOSITE[side])]
        return Direction(self.tables, side, target, self.shared.references, self.shared.backlogs)

    def awaiting_parents(self, snapshot: Snapshot, part: Part) -> BitMap:
        label = Label.parse(snapshot.labels[part.piece])
        if label.deletes:
            return part.numbers
        self._assess_resets(snapshot.ledger)
        texts = records.texts_of(self.tables.sides[label.side], snapshot.read(part).values)
        found = references.translate_all(
            snapshot.ledger, self.shared.references.translated(self.tables), label.side, texts
        )
        return BitMap(part.numbers[at] for each in found.values() for at in each.missing)

    def target_of(self, step: str) -> Target | None:
        return self._couriers.get(step)

    def targets(self) -> list[Target]:
        return [end.table for end in self._ends.values()]

    def remember(self, lease: Lease, write_id: str) -> None:
        courier.remember(lease, write_id)

    def check_source(self) -> None:
        for end in self._ends.values():
            end.source.check()

    def check_targets(self) -> list[str]:
        notes = []
        for name, end in self._ends.items():
            if unfilled := end.unfilled(self.tables.sides[name]):
                notes.append(f"{end} can take no new row, because nothing fills {', '.join(unfilled)}.")
            notes += end.shape.notes
        for side, key in self.shared.references.untranslatable(self.tables):
            notes.append(
                f"{', '.join(key.columns)} is copied as it is, though it refers to ids that the {side.name} "
                f"generates for {key.parent.name}. Add that table to the sync to have them translated."
            )
        return [f"{self.object}: {note}" for note in notes]

    def has_changed_for(self, snapshot: Snapshot, part: Part, *, afresh: bool) -> BitMap:
        if changed := super().has_changed_for(snapshot, part, afresh=afresh):
            return changed
        return part.numbers if self.forbids(Label.parse(snapshot.labels[part.piece])) else BitMap()

    def may_have_changed_for(self, past: Past) -> BitMap:
        return super().may_have_changed_for(past) if self._removes else past.runs

    def forbids(self, label: Label) -> bool:
        return label.deletes and not self._removes

    def layout(self, snapshot: Snapshot) -> Hashable:
        return snapshot.run

    def follows(self, other: Route) -> bool:
        if not isinstance(other, PairRoute) or other is self:
            return False
        # Of tables that refer to each other, the one that can do without its parents for a while goes first.
        known = [each for each in self.shared.references.of(self.tables) if each.parent is other.tables]
        if known and all(each.may_follow(side) for each in known for side in OPPOSITE):
            return False
        return any(other._ends[side].table.name in end.shape.parents for side, end in self._ends.items())

    def _require_settled(self, lease: Lease) -> None:
        """Until a write is settled its rows have no pairs, and would be taken for the side's own edits."""
        for intent in intents.unsettled(lease):
            target = self.target_of(intent.step) if intent.object == self.object else None
            if target and self.shared.directory(lease.ledger).is_at(target, intent.target):
                message = f"{self.object} cannot go on until {intent.target} says whether a write landed."
                raise IntegrationError(message, temporary=True)
