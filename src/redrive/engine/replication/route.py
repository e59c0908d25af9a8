"""One object of a replication, from its source to its replica."""

import json
from collections.abc import Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from redrive.engine.cursors.scan import Scan
from redrive.engine.cursors.spool import PieceSpool
from redrive.engine.plan import Plan
from redrive.engine.replication import deletions, extremes, keys
from redrive.engine.replication.keyless import ROW, with_row_keys
from redrive.engine.replication.replica import Key, Replica
from redrive.engine.route import Intake, Route
from redrive.ledger import cursors
from redrive.ledger.leases import Lease
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError, suggest
from redrive.model.selection import LARGEST_NUMBER
from redrive.model.source import DELETIONS, Capture, Keyed, Piece, Source, Tabular, Tracking, tracking_of
from redrive.model.target import Shape, Target
from redrive.model.types import Form
from redrive.steps.matching import alike

_KEY = "key"
"""The topic under which a run remembers the source's key, for replays that cannot ask."""


class TableRoute(Route):
    cursor_sides = ("",)

    def __init__(self, object: str, source: Source, replica: Replica, key: Key) -> None:
        self.object = object
        self.source = source
        self.source_kind = source.kind
        self.replica = replica
        self.given_key = key
        self._layouts: dict[int, Hashable] = {}

    def frozen(self) -> AbstractContextManager[None]:
        return self.source.frozen() if isinstance(self.source, Tabular) else nullcontext()

    def declared_names(self) -> list[str]:
        """Of the source's fields. Empty where only its records tell."""
        return [field.name for field in self.source.fields()] if isinstance(self.source, Tabular) else []

    def source_key(self) -> Key:
        """In the source's own names. It may ask the source and the target."""
        replica, names = self.replica, self.declared_names()
        key = self.given_key or self._own_key() or (replica.shape or Shape()).primary_key
        if names and ROW.name not in names and (replica.has(ROW.name) or not key):
            replica.by_content = True
            if replica.lacks_row_keys and not replica.contents.is_empty():
                raise IntegrationError(
                    f"{replica.where}: {self.object} has no key, so it cannot be matched with the rows that "
                    f'the target\'s {replica.table} already has. Empty that table, or name a "key".'
                )
            return (ROW.name,)
        if not key:
            raise IntegrationError(f'{replica.where}: {self.object} has no key. Name its fields under "key".')
        return tuple(self._field(name, names) for name in key) if names else key

    def records(self, lease: Lease, capture: Capture) -> Iterator[Piece]:
        """One read of the source, once its key is known."""
        if not isinstance(self.source, Tabular):
            # JSON leaves out what is empty, so a field that only earlier records had must be set to NULL.
            columns = [column.name for column in (self.replica.shape or Shape()).columns]
            earlier = self._snapshot(lease, LARGEST_NUMBER).with_known_fields().fields
            yield Piece.empty([f for f in earlier if f.form is Form.JSON and alike(f.name, columns)])
        pieces = self.source.read(capture)
        yield from with_row_keys(pieces, lease.ledger.folder) if self.replica.by_content else pieces

    def read(self, intake: Intake) -> Iterator[Piece]:
        snapshot = self._snapshot(intake.lease, intake.run)
        with PieceSpool(intake.lease.ledger.folder) as present:
            with self.frozen():
                key = self.source_key()
                snapshot.remember(_KEY, json.dumps(key))
                pieces = extremes.noting(self.source, self._changes(intake, key, present), snapshot)
                yield from pieces if self._is_unique(key) else self._noting_repeats(intake, key, pieces)
            yield from self._deletions(intake, key, present)

    def _changes(self, intake: Intake, key: Key, present: PieceSpool) -> Iterator[Piece]:
        """If deletes are wanted, it leaves in `present` the key of every record that the source has."""
        source, replica, tracking = self.source, self.replica, tracking_of(self.source)
        # A new column may have values in rows that no cursor would bring.
        basis = [
            *self._place,
            json.dumps(key),
            str(replica.deletes == "flag"),
            *sorted(self.declared_names()),
        ]
        scan = Scan(intake, self.object, basis=basis)
        if self._has_lost_rows(scan):
            scan.restart()
        if replica.by_content:  # An edit that left the cursor alone would flag the row and not bring it anew.
            tracking = Tracking(tracking.identity)
            if not replica.may_have_rows:
                intake.notes.append(
                    f"{self.object}: It has no key, so each run compares all of its rows by their content."
                )
        keeps_keys = self._deletes
        if not isinstance(source, Tabular):
            scan.in_full = replica.deletes != "ignore"
        elif keeps_keys and tracking.is_incremental and not intake.again:
            present.extend(source.read(Capture(), key))
            keeps_keys = False

        def read(capture: Capture) -> Iterator[Piece]:
            for piece in self.records(intake.lease, capture):
                if keeps_keys:
                    present.add(_only(piece, key) if isinstance(source, Tabular) else piece)
                yield piece

        return scan.sift(read, tracking)

    def _own_key(self) -> Key:
        return self.source.key() if isinstance(self.source, Keyed) else ()

    def _snapshot(self, lease: Lease, run: int) -> Snapshot:
        """Enough of one to ask the ledger about the object."""
        return Snapshot(lease.ledger, lease.integration, run, self.object, self.source_kind, ())

    def _is_unique(self, key: Key) -> bool:
        """Whether the source enforces it, and the target tells apart all that the source does."""
        if self.replica.by_content or not isinstance(self.source, Tabular):  # An API's pages may overlap.
            return True
        columns = [each for each in (self.replica.shape or Shape()).columns if alike(each.name, key)]
        folds = any(each.ignores_case or each.ignores_padding for each in columns)
        own = self._own_key()
        return bool(own) and set(own) <= set(key) and not folds

    def _noting_repeats(self, intake: Intake, key: Key, pieces: Iterable[Piece]) -> Iterator[Piece]:
        with PieceSpool(intake.lease.ledger.folder) as captured:
            for piece in pieces:
                captured.add(piece)
                yield piece
            if captured.rows and (count := keys.repeats(self.replica, key, captured)):
                intake.notes.append(
                    f"{self.object}: {count:,} of its rows repeat another's {', '.join(key)}, as the target "
                    'compares keys, and only the last of each is kept. Choose a "key" that is unique.'
                )

    def _deletions(self, intake: Intake, key: Key, present: PieceSpool) -> Iterator[Piece]:
        """They are sifted like any records, so that one which failed is not captured again by every run."""

        def read(capture: Capture) -> Iterable[Piece]:
            if not self._deletes:
                return ()
            return deletions.deleted(intake.lease, self.object, self.replica, key, present, capture.note)

        scan = Scan(intake, self.object, DELETIONS, basis=self._place)
        if self._deletes or scan.resumes(Tracking()):
            yield from scan.sift(read, Tracking())

    @property
    def _place(self) -> list[str]:
        return [self.replica.writing().target.identity(), self.replica.table]

    @property
    def _deletes(self) -> bool:
        return self.replica.deletes != "ignore" and self.replica.may_have_rows

    def _has_lost_rows(self, scan: Scan) -> bool:
        if not self.replica.may_have_rows:
            return True
        return (
            cursors.has_delivered(scan.intake.lease.ledger, scan.place) and self.replica.contents.is_empty()
        )

    def _field(self, name: str, names: list[str]) -> str:
        if len(found := alike(name, names)) != 1:
            raise IntegrationError(
                f'{self.replica.where}: {self.object} has no key column "{name}".{suggest(name, names)}'
            )
        return found[0]

    def _key(self, snapshot: Snapshot) -> Key:
        self.replica.by_content |= ROW in snapshot.fields
        return self.given_key or tuple(json.loads(snapshot.recall(_KEY) or "[]"))

    def plan(self, snapshot: Snapshot, label: str | None) -> Plan:
        compile = self.replica.deletion_plan if label == DELETIONS else self.replica.plan
        return compile(self.object, snapshot, self._key(snapshot))

    def key_plan(self, snapshot: Snapshot, label: str | None) -> Plan | None:
        return self.replica.key_plan(self.object, snapshot, self._key(snapshot))

    def prepare_targets(self, snapshot: Snapshot) -> bool:
        return self.replica.prepare(snapshot, self._key(snapshot))

    def layout(self, snapshot: Snapshot) -> Hashable:
        if snapshot.run not in self._layouts:
            self._layouts[snapshot.run] = (
                snapshot.fields,
                self._key(snapshot),
                extremes.fields_with(snapshot),
            )
        return self._layouts[snapshot.run]

    def target_of(self, step: str) -> Target:
        return self.replica.deleting

    def targets(self) -> list[Target]:
        return [self.replica.writing().target]

    def repeats_lost_runs(self) -> bool:
        return False  # It writes the rows as they are now, by their keys.

    def check_source(self) -> None:
        self.source.check()
        self.source_key()

    def check_targets(self) -> list[str]:
        return self.replica.writing().check()

    def follows(self, other: Route) -> bool:
        assert isinstance(other, TableRoute)
        return other is not self and self.replica.writing().refers_to(other.replica.writing())


def _only(piece: Piece, names: Key) -> Piece:
    fields = tuple(field for field in piece.fields if field.name in names)
    return replace(piece, fields=fields, values=piece.values.select([field.name for field in fields]))
