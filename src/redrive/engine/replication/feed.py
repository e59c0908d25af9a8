"""An object's source as a replication reads it: with a key."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from redrive.engine.cursors.layouts import LayoutChange
from redrive.engine.replication import retyping, tombstones
from redrive.engine.replication.flagging import FLAG
from redrive.engine.replication.keyless import ROW, with_row_keys
from redrive.engine.replication.replica import Key, Replica
from redrive.ledger.leases import Lease
from redrive.ledger.snapshots import Snapshot
from redrive.model import batch
from redrive.model.errors import IntegrationError, suggest
from redrive.model.selection import LARGEST_NUMBER
from redrive.model.source import Capture, Keyed, Piece, Source, Tabular, tracking_of
from redrive.model.target import Shape
from redrive.model.types import Form
from redrive.steps.matching import alike


@dataclass(frozen=True)
class Feed:
    object: str
    source: Source
    replica: Replica
    given_key: Key

    def frozen(self) -> AbstractContextManager[None]:
        return self.source.frozen() if isinstance(self.source, Tabular) else nullcontext()

    def names(self) -> list[str]:
        """Of the source's fields. Empty where only its records tell."""
        return [field.name for field in self.source.fields()] if isinstance(self.source, Tabular) else []

    def own_key(self) -> Key:
        return self.source.key() if isinstance(self.source, Keyed) else ()

    def key(self) -> Key:
        """In the source's own names. It may ask the source and the target."""
        replica, names = self.replica, self.names()
        key = self.given_key or self.own_key() or self._replicas_key(names)
        if names and ROW.name not in names and (replica.has(ROW.name) or not key):
            key = self._key_by_content()
        elif not key:
            raise self._error('has no key. Name its fields under "key".')
        elif names:
            key = tuple(self._field(name, names) for name in key)
        if replica.deletes == "flag" and FLAG.name in names:
            raise self._error(
                f"has a column {FLAG.name} of its own, which flagging would overwrite. "
                'Set "deletes: remove", or read it by a "query" that leaves the column out.'
            )
        return key

    def records(self, lease: Lease, capture: Capture) -> Iterator[Piece]:
        """Give the records that a run delivers from. Ask for the key first."""
        return self.read(lease, capture)

    def read(self, lease: Lease, capture: Capture) -> Iterator[Piece]:
        """Read the source now. Rows that it says are deleted come last, labelled `DELETIONS`."""
        if not isinstance(self.source, Tabular):
            # JSON leaves out what is empty, so a field that only earlier records had must be set to NULL.
            columns = [column.name for column in (self.replica.shape or Shape()).columns]
            earlier = self.snapshot(lease, LARGEST_NUMBER).with_known_fields().fields
            yield Piece.empty([f for f in earlier if f.form is Form.JSON and alike(f.name, columns)])
        if field := tracking_of(self.source).tombstone:
            pieces = tombstones.read(
                self.source, capture, field, self.replica, self.key(), lease.ledger.folder
            )
        else:
            pieces = self.source.read(capture)
        yield from with_row_keys(pieces, lease.ledger.folder) if self.replica.by_content else pieces

    def all(self, names: Key | None = None) -> Iterable[Piece]:
        """Read every row of a database, as of the same moment as `records`, with at least these fields."""
        assert isinstance(self.source, Tabular)
        return self.source.read(Capture(), names)

    def snapshot(self, lease: Lease, run: int) -> Snapshot:
        """Enough of one to ask the ledger about the object."""
        return Snapshot(lease.ledger, lease.integration, run, self.object, self.source.kind, ())

    def note_types(self, lease: Lease, snapshot: batch.Snapshot) -> list[str]:
        """Tell a new snapshot which columns have had other types. Name those altered since the last read."""
        if not isinstance(self.source, Tabular):
            return []
        earlier = self.snapshot(lease, LARGEST_NUMBER).with_known_fields()
        change = LayoutChange(earlier.fields, self.source.fields())
        retyping.note(change, earlier, snapshot)
        return [new.name for _, new in retyping.altered(change)]

    def _replicas_key(self, names: list[str]) -> Key:
        """Empty if the source lacks a column of it, such as a number that the table gives its rows."""
        key = (self.replica.shape or Shape()).primary_key
        return key if not names or all(alike(name, names) for name in key) else ()

    def _key_by_content(self) -> Key:
        replica = self.replica
        if self.given_key:
            raise self._error(f'was copied without a key. To use "key", drop the target\'s {replica.table}.')
        replica.by_content = True
        if replica.lacks_row_keys and not replica.contents.is_empty():
            raise self._error(
                f"has no key, so it cannot be matched with the rows that the target's {replica.table} "
                'already has. Empty that table, or name a "key".'
            )
        return (ROW.name,)

    def _field(self, name: str, names: list[str]) -> str:
        if len(found := alike(name, names)) != 1:
            raise self._error(f'has no key column "{name}".{suggest(name, names)}')
        return found[0]

    def _error(self, message: str) -> IntegrationError:
        return IntegrationError(f"{self.replica.where}: {self.object} {message}")
