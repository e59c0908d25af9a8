"""Reconciling one object: a survey of its differences, and a route that captures those alone."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace

import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import as_set, chosen
from redrive.engine.cursors.spool import PieceSpool, Spool, shares
from redrive.engine.plans.route import Intake
from redrive.engine.replication import extremes, keys
from redrive.engine.replication.comparison import Differences, compare
from redrive.engine.replication.feed import Feed
from redrive.engine.replication.replica import Key
from redrive.engine.replication.route import TableRoute
from redrive.engine.turn import Turn
from redrive.ledger.leases import Lease
from redrive.model.progress import Progress
from redrive.model.source import DELETIONS, Capture, Horizon, Piece, Tabular
from redrive.values.converted import whole


@dataclass(frozen=True)
class Survey(Feed):
    """One full read of a source, and how its replica differs. It stands in for the source in a repair."""

    rows: PieceSpool
    found: Differences
    key_then: Key
    names_then: list[str]
    horizons: list[Horizon]
    bookmarks: list[str]

    @property
    def needs_repair(self) -> bool:
        found = self.found
        return bool(found.missing or found.different or (found.extra and self.replica.deletes != "ignore"))

    def frozen(self) -> AbstractContextManager[None]:
        return nullcontext()

    def names(self) -> list[str]:
        return self.names_then

    def key(self) -> Key:
        return self.key_then

    def all(self, names: Key | None = None) -> Iterable[Piece]:
        return self.rows

    def records(self, lease: Lease, capture: Capture) -> Iterator[Piece]:
        assert capture.horizon
        for horizon in self.horizons:
            capture.horizon(horizon)
        yield from self.rows
        for bookmark in self.bookmarks:
            capture.bookmark(bookmark)


def survey(turn: Turn, feed: Feed, files: ExitStack) -> Survey:
    """Its rows can be read until `files` is closed."""
    rows = files.enter_context(PieceSpool(turn.lease.ledger.folder))
    horizons, bookmarks = list[Horizon](), list[str]()
    with feed.frozen():
        key, names = feed.key(), feed.names()
        feed.note_types(turn.lease, rows)
        pieces = feed.records(turn.lease, Capture(horizon=horizons.append, bookmark=bookmarks.append))
        live = (piece for piece in pieces if piece.label != DELETIONS)
        for piece in extremes.noting(feed.source, live, rows):
            rows.add(piece)
            turn.context.watch(Progress("capturing", feed.object, rows.rows))
    found = compare(rows, feed.replica, key, later_wins=not isinstance(feed.source, Tabular))
    return Survey(
        feed.object, feed.source, feed.replica, feed.given_key, rows, found, key, names, horizons, bookmarks
    )


class Repair(TableRoute):
    """It leaves the cursor as a full copy would, since each record is then either in place or captured."""

    def __init__(self, turn: Turn, feed: Feed) -> None:
        """Unless the feed is a survey, it makes one when it is read."""
        super().__init__(feed)
        self._turn = turn

    def read(self, intake: Intake) -> Iterator[Piece]:
        with ExitStack() as files:
            if not isinstance(self.feed, Survey):
                self.feed = survey(self._turn, self.feed, files)
            rows, found = self.feed.rows, self.feed.found
            due = found.missing | found.different | (self._overdue(intake, rows) if rows.rows else BitMap())
            yield from self._read(replace(intake, again=True), chosen(rows, due))

    def _overdue(self, intake: Intake, rows: PieceSpool) -> BitMap:
        """Records that are in place, but must supersede an older one that a replay would write over them."""
        mapping, key = self.replica.mapping(rows, self.feed.key())
        fields = [field for field in rows.fields if field.name in mapping.only(key).reads]
        with PieceSpool(rows.folder) as waiting, Spool(rows.folder) as ours, Spool(rows.folder) as theirs:
            waiting.extend(keys.waiting(intake.lease, self.object, fields))
            if not waiting.rows:
                return BitMap()
            keys.digest_all(mapping, key, rows, ours)
            keys.digest_all(mapping, key, waiting, theirs)
            hits = (
                now["row"].filter(pc.is_in(now["digest"], whole(old["digest"])))
                for now, old in shares(ours, theirs)
            )
            return BitMap.union(BitMap(), *map(as_set, hits))
