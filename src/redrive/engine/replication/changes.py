"""One run's read of an object: the rows that are new or changed, and then those that are gone."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from redrive.engine.cursors.scan import Scan
from redrive.engine.cursors.spool import PieceSpool
from redrive.engine.plans.route import Intake
from redrive.engine.replication import deletions, extremes, keys
from redrive.engine.replication.feed import Feed
from redrive.engine.replication.replica import Key
from redrive.ledger import cursors
from redrive.model.source import DELETIONS, Capture, Piece, Tabular, Tracking, tracking_of
from redrive.model.target import Shape
from redrive.steps.matching import alike


class Changes:
    key: Key
    """The source's, once it has been read."""

    def __init__(self, intake: Intake, feed: Feed) -> None:
        self._intake = intake
        self._feed = feed
        self._replica = feed.replica
        self._place = [feed.replica.target.identity(), feed.replica.table]

    def pieces(self) -> Iterator[Piece]:
        feed, lease = self._feed, self._intake.lease
        with PieceSpool(lease.ledger.folder) as present:
            with feed.frozen():
                self.key = feed.key()
                rows = extremes.noting(
                    feed.source, self._rows(present), feed.snapshot(lease, self._intake.run)
                )
                yield from self._noting_repeats(rows) if self._may_repeat() else rows
            yield from self._deletions(present)

    @property
    def _deletes(self) -> bool:
        return self._replica.deletes != "ignore" and self._replica.may_have_rows

    def _rows(self, present: PieceSpool) -> Iterator[Piece]:
        """If deletes are wanted, it leaves in `present` the key of every record that the source has."""
        feed, scan, tracking = self._feed, self._scan(), tracking_of(self._feed.source)
        if self._replica.by_content:  # By its cursor, an edited row might be flagged and not come anew.
            tracking = Tracking(tracking.identity)
            if not self._replica.may_have_rows:
                self._note("It has no key, so each run compares all of its rows by their content.")
        keeps_keys = self._deletes
        if not isinstance(feed.source, Tabular):
            scan.in_full = self._replica.deletes != "ignore"
        elif keeps_keys and tracking.is_incremental and not self._intake.again:
            present.extend(feed.source.read(Capture(), self.key))
            keeps_keys = False

        def read(capture: Capture) -> Iterator[Piece]:
            for piece in feed.records(self._intake.lease, capture):
                if keeps_keys:
                    present.add(_only(piece, self.key) if isinstance(feed.source, Tabular) else piece)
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

    def _may_repeat(self) -> bool:
        """Whether the source does not enforce the key, or the target takes two of its keys for one."""
        if self._replica.by_content or not isinstance(self._feed.source, Tabular):
            return False  # An API's pages may overlap, which is no fault of the key.
        columns = [each for each in (self._replica.shape or Shape()).columns if alike(each.name, self.key)]
        folds = any(each.ignores_case or each.ignores_padding for each in columns)
        return folds or not set() < set(self._feed.own_key()) <= set(self.key)

    def _noting_repeats(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        with PieceSpool(self._intake.lease.ledger.folder) as captured:
            for piece in pieces:
                captured.add(piece)
                yield piece
            if captured.rows and (count := keys.repeats(self._replica, self.key, captured)):
                self._note(
                    f"{count:,} of its rows repeat another's {', '.join(self.key)}, as the target compares "
                    'keys, and only the last of each is kept. Choose a "key" that is unique.'
                )

    def _deletions(self, present: PieceSpool) -> Iterator[Piece]:
        """They are sifted like any records, so that one which failed is not captured again by every run."""
        lease, object = self._intake.lease, self._feed.object

        def read(capture: Capture) -> Iterable[Piece]:
            if not self._deletes:
                return ()
            return deletions.deleted(lease, object, self._replica, self.key, present, capture.note)

        flags = self._replica.deletes == "flag"  # A row that was only flagged has yet to be removed.
        scan = Scan(self._intake, object, DELETIONS, basis=[*self._place, str(flags)])
        if self._deletes or cursors.get(lease.ledger, scan.place).seen_by is not None:
            yield from scan.sift(read, Tracking())

    def _note(self, note: str) -> None:
        self._intake.notes.append(f"{self._feed.object}: {note}")


def _only(piece: Piece, names: Key) -> Piece:
    fields = tuple(field for field in piece.fields if field.name in names)
    return replace(piece, fields=fields, values=piece.values.select([field.name for field in fields]))
