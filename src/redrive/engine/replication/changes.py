"""One run's read of an object: the rows that are new or changed, and then those that are gone."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

from redrive.engine.cursors.scan import Scan
from redrive.engine.destinations import Directory
from redrive.engine.plans.route import Intake
from redrive.engine.replication import deletions, extremes
from redrive.engine.replication.collisions import Collisions
from redrive.engine.replication.deletions import Inventory
from redrive.engine.replication.feed import Feed
from redrive.engine.replication.replica import Key
from redrive.ledger import cursors
from redrive.model.source import DELETIONS, Capture, Piece, Tabular, Tracking, tracking_of


class Changes:
    key: Key
    """The source's, once it has been read."""

    def __init__(self, intake: Intake, feed: Feed) -> None:
        self._intake = intake
        self._feed = feed
        self._replica = feed.replica
        self._place = [Directory.of(intake.lease).system_of(feed.replica.target), feed.replica.table]
        self._has_all = False
        """Whether the key of every record that the source has is being kept."""

    def pieces(self, instead: Iterable[Piece] | None = None) -> Iterator[Piece]:
        """Give what has changed. A repair chooses its own rows `instead`, and the cursor still moves."""
        feed, lease = self._feed, self._intake.lease
        with Inventory(lease.ledger.folder) as found:
            with feed.frozen():
                self.key = feed.key()
                collisions = Collisions(
                    self._intake, feed, self.key, lambda: found.rows if self._has_all else None
                )
                rows = self._rows(found, collisions.may_repeat)
                if instead is not None:
                    deque(rows, maxlen=0)
                rows = collisions.sort(rows if instead is None else instead)
                yield from extremes.noting(feed.source, rows, feed.snapshot(lease, self._intake.run))
            yield from self._deletions(found, collisions.vacated)

    @property
    def _deletes(self) -> bool:
        return self._replica.deletes != "ignore" and self._replica.may_have_rows

    def _rows(self, found: Inventory, may_repeat: bool) -> Iterator[Piece]:
        """Give the new and changed rows. Leave all keys in `found`, if they are needed or come free."""
        feed, scan, tracking = self._feed, self._scan(), tracking_of(self._feed.source)
        if self._replica.by_content:  # By its cursor, an edited row might be flagged and not come anew.
            tracking = Tracking(tracking.identity)
            if not self._replica.may_have_rows:
                self._note("It has no key, so each run compares all of its rows by their content.")
        is_table = isinstance(feed.source, Tabular)
        scan.in_full = not is_table and self._replica.deletes != "ignore"

        def read(capture: Capture) -> Iterator[Piece]:
            is_full = capture.since is None
            self._has_all = self._deletes or (may_repeat and is_full)
            if self._deletes and not is_full:
                found.rows.extend(feed.all(self.key))
            for piece in feed.records(self._intake.lease, found.listening(capture)):
                if self._has_all and is_full:
                    found.add(_only(piece, self.key) if is_table else piece)
                if piece.label != DELETIONS:
                    yield piece

        return scan.sift(read, tracking)

    def _scan(self) -> Scan:
        replica, ledger = self._replica, self._intake.lease.ledger
        names = sorted(self._feed.names())  # A new column may have values in rows that no cursor would bring.
        basis = [*self._place, json.dumps(self.key), str(replica.deletes == "flag"), *names]
        scan = Scan(self._intake, self._feed.object, basis=basis)
        if not replica.may_have_rows or (
            cursors.has_delivered(ledger, scan.place) and replica.contents.is_empty()
        ):
            scan.restart()
        lease, feed = self._intake.lease, self._feed
        retyped = feed.note_types(lease, feed.snapshot(lease, self._intake.run))
        if retyped and tracking_of(feed.source).is_incremental:  # It may have changed every row's value.
            scan.restart(f"The type of {', '.join(retyped)} has changed")
        return scan

    def _deletions(self, found: Inventory, vacated: set[bytes]) -> Iterator[Piece]:
        """They are sifted like any records, so that one which failed is not captured again by every run."""
        lease, object = self._intake.lease, self._feed.object

        def read(capture: Capture) -> Iterable[Piece]:
            if not self._deletes:
                return ()
            return deletions.deleted(lease, self._feed, self.key, found, vacated, capture.note)

        flags = self._replica.deletes == "flag"  # A row that was only flagged has yet to be removed.
        scan = Scan(self._intake, object, DELETIONS, basis=[*self._place, str(flags)])
        if self._deletes or cursors.get(lease.ledger, scan.place).seen_by is not None:
            yield from scan.sift(read, Tracking())

    def _note(self, note: str) -> None:
        self._intake.notes.append(f"{self._feed.object}: {note}")


def _only(piece: Piece, names: Key) -> Piece:
    fields = tuple(field for field in piece.fields if field.name in names)
    return replace(piece, fields=fields, values=piece.values.select([field.name for field in fields]))
