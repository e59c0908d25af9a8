"""Reconciling one object: a survey of its differences, and a route that captures those alone."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace

import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import as_set, chosen
from redrive.engine.cursors.spool import PieceSpool, Spool, shares
from redrive.engine.replication import extremes, keys
from redrive.engine.replication.comparison import Differences, compare
from redrive.engine.replication.replica import Key
from redrive.engine.replication.route import TableRoute
from redrive.engine.route import Intake
from redrive.engine.turn import Turn
from redrive.ledger.leases import Lease
from redrive.model.progress import Progress
from redrive.model.source import DELETIONS, Capture, Horizon, Piece
from redrive.values.converted import whole


@dataclass(frozen=True)
class Survey:
    """One full read of a source, and how its replica differs."""

    key: Key
    names: list[str]
    rows: PieceSpool
    horizons: list[Horizon]
    bookmarks: list[str]
    found: Differences


def survey(turn: Turn, route: TableRoute, files: ExitStack) -> Survey:
    """Its rows can be read until `files` is closed."""
    rows = files.enter_context(PieceSpool(turn.lease.ledger.folder))
    horizons, bookmarks = list[Horizon](), list[str]()
    with route.frozen():
        key, names = route.source_key(), route.declared_names()
        pieces = route.records(turn.lease, Capture(horizon=horizons.append, bookmark=bookmarks.append))
        for piece in extremes.noting(route.source, pieces, rows):
            rows.add(piece)
            turn.context.watch(Progress("capturing", route.object, rows.rows))
    return Survey(key, names, rows, horizons, bookmarks[-1:], compare(rows, route.replica, key))


class Repair(TableRoute):
    """A survey stands in for its source.

    It leaves the cursor as a full copy would, since each record is then either in place or captured.
    """

    _survey: Survey

    def __init__(self, turn: Turn, route: TableRoute, made: Survey | None) -> None:
        """With no survey, it makes one when it is read."""
        super().__init__(route.object, route.source, route.replica, route.given_key)
        self._turn = turn
        self._route = route
        self._made = made

    def frozen(self) -> AbstractContextManager[None]:
        return nullcontext()

    def declared_names(self) -> list[str]:
        return self._survey.names

    def source_key(self) -> Key:
        return self._survey.key

    def records(self, lease: Lease, capture: Capture) -> Iterator[Piece]:
        assert capture.horizon
        for horizon in self._survey.horizons:
            capture.horizon(horizon)
        yield from self._survey.rows
        for bookmark in self._survey.bookmarks:
            capture.bookmark(bookmark)

    def read(self, intake: Intake) -> Iterator[Piece]:
        with ExitStack() as files:
            self._survey = self._made or survey(self._turn, self._route, files)
            rows, found = self._survey.rows, self._survey.found
            if rows.rows:
                yield from chosen(rows, found.missing | found.different | self._overdue(intake, rows))
            yield from (
                piece for piece in super().read(replace(intake, again=True)) if piece.label == DELETIONS
            )

    def _overdue(self, intake: Intake, rows: PieceSpool) -> BitMap:
        """Records that are in place, but must supersede an older one that a replay would write over them."""
        mapping, key = self.replica.mapping(rows, self.source_key())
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
