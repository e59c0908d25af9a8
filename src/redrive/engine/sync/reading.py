"""One run's read of both sides: the rows that differ from what was last agreed, and those that are gone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.cursors.scan import Scan
from redrive.engine.cursors.spool import Spool, shares
from redrive.engine.plans.route import Intake
from redrive.engine.sync import merging, records
from redrive.engine.sync.records import Label, Row, Tables, Waiting
from redrive.engine.sync.sides import Side
from redrive.ledger import changes, pairings
from redrive.ledger.changes import Change
from redrive.ledger.pairings import OPPOSITE, Ids
from redrive.model.source import Capture, Piece, tracking_of
from redrive.model.statuses import Status
from redrive.model.target import Operation
from redrive.model.types import Field, Form
from redrive.steps.digests import md5
from redrive.values.converted import whole

ROWS_AT_ONCE = 5_000
"""The most in a piece, which bounds how many pairs are in memory while reading."""

_SETTLED = Field("_redrive_settled", Form.TYPED)

T = TypeVar("T")


class Reading:
    """A row's newest record holds all of its edits that have yet to travel, and so supersedes the older."""

    def __init__(self, intake: Intake, tables: Tables, winner: str | None, removes: bool) -> None:
        self._intake = intake
        self._lease = lease = intake.lease
        self._tables = tables
        self._winner = winner
        self._removes = removes
        self._number = pairings.start_reading(lease, tables.object)
        self._pairings = {name: tables.pairings(lease.ledger, name) for name in tables.sides}
        self._waiting = list(records.waiting(lease.ledger, lease.integration, tables))
        self._watched = {row for each in self._waiting for row in (each.row, each.partner) if row}
        self._met: set[Row] = set()
        """Of the watched rows, those that have been read anew or found gone."""
        self._gone: dict[str, set[Ids]] = {name: set() for name in tables.sides}
        self._doomed: dict[str, set[Row]] = {}
        """For each side whose ids were all read: the other side's rows that its deletions would remove."""

    def pieces(self) -> Iterator[Piece]:
        """The side that loses conflicts comes first, so that it has conceded when the winner arrives."""
        sides = self._tables.facing(OPPOSITE[self._winner or "target"])
        if self._intake.again and any(map(_is_empty, sides)):
            self._pairings["source"].forget(self._lease)
        for side in sides:
            with side.source.frozen():
                yield from self._scan(side)
                if self._removes:
                    self._find_gone(side)
            yield from self._read_again(side)
        yield from self._read_again(sides[0])
        for side in sides:
            yield from self._deletions(side)
        overtaken = [each for each in self._waiting if self._is_overtaken(each)]
        news = [Change.to(Status.SUPERSEDED, part) for part in records.as_parts(overtaken)]
        self._intake.on_capture.append(partial(changes.record, self._lease, news, {}))

    def _scan(self, side: Side) -> Iterator[Piece]:
        basis = [self._tables.scope, *map(str, sorted(side.columns))]
        scan = Scan(self._intake, self._tables.object, side.name, basis=basis)
        for piece in scan.sift(partial(self._read, side), tracking_of(side.source)):
            yield from self._changed(side, piece)

    def _read(self, side: Side, capture: Capture) -> Iterator[Piece]:
        """A row that Redrive has written since is not the row that was seen, even if it has changed back."""
        for read in side.source.read(capture, side.read_names):
            for start in range(0, len(read.values) or 1, ROWS_AT_ONCE):
                piece = read.take(pa.arange(start, min(start + ROWS_AT_ONCE, len(read.values))))
                readings = self._pairings[side.name].readings(ids := side.ids(piece.values))
                settled = pa.array(map(readings.get, ids), pa.int64()).cast(pa.string())
                values = piece.values.append_column(_SETTLED.name, settled)
                yield replace(piece, fields=(*piece.fields, _SETTLED), values=values)

    def _changed(self, side: Side, piece: Piece) -> Iterator[Piece]:
        known, ids = self._pairings[side.name], side.ids(piece.values)
        if self._watched:
            self._met |= self._watched & {(side.name, id) for id in ids}
        changed, strangers = dict.fromkeys(range(len(ids)), Operation.INSERT), []
        halves = known.halves(ids)
        paired = [at for at, id in enumerate(ids) if id in halves]
        found = side.digests(piece.values.take(pa.array(paired, pa.int64())))
        for index, at in enumerate(paired):
            half, digests = halves[ids[at]], found[index]
            if not merging.edits(half, digests):
                del changed[at]
            elif merging.is_stranger(half, digests, side.key):
                strangers.append(half.id)
            else:
                changed[at] = Operation.UPDATE
        if self._removes:
            self._gone[side.name].update(known.with_partners(strangers))
        if changed:
            piece = piece.take(pa.array(list(changed)))
            saved = records.as_piece(
                Label(side.name, self._number), [*changed.values()], (side, piece.values)
            )
            yield replace(saved, unreadable=piece.unreadable)

    def _read_again(self, side: Side) -> Iterator[Piece]:
        """Rows that the cursor has passed, but whose records may get through now."""
        due = {each.row for each in self._waiting if not each.label.deletes and self._is_due(each)}
        ids = sorted(id for name, id in due - self._met if name == side.name and id is not None)
        for some in _in_pieces(ids):
            yield from self._changed(side, Piece((), side.table.find(side.id_values(some), side.read_names)))

    def _is_due(self, record: Waiting) -> bool:
        if record.is_conflict and record.group.status is not Status.DISMISSED:
            return self._winner is not None or not self._met.isdisjoint((record.row, record.partner))
        return record.group.status is Status.SKIPPED

    def _find_gone(self, side: Side) -> None:
        known, folder = self._pairings[side.name], self._lease.ledger.folder
        watched = {id for name, id in self._watched if name == side.name}
        with Spool(folder) as present, Spool(folder) as remembered:
            for piece in side.source.read(Capture(), side.id_names):
                present.add(_spoolable(ids := side.ids(piece.values)))
                watched.difference_update(ids)
            for some in known.ids():
                remembered.add(_spoolable(some))
            absent = [
                id
                for ours, theirs in (shares(remembered, present) if remembered.rows else ())
                for id in ours["id"].filter(pc.invert(pc.is_in(ours["id"], whole(theirs["id"])))).to_pylist()
            ]
        gone = {*known.with_partners(absent), *known.bereft()}
        if present.rows:
            self._gone[side.name] |= gone
            self._doomed[side.name] = {(OPPOSITE[side.name], id) for _, id in self._gone[side.name]}
            self._met |= {(side.name, id) for id in watched}
        elif gone:
            self._intake.notes.append(
                f"{self._tables.object}: {side.table.name} in the {side.name} is empty, so nothing is "
                f"deleted. To fill it from the other side: redrive run {self._lease.integration} --again"
            )

    def _deletions(self, side: Side) -> Iterator[Piece]:
        """One that has failed is not captured again for nothing."""
        other, gone = self._tables.facing(side.name)[1], self._gone[side.name]
        held = {each.row for each in self._waiting if each.label.deletes and not self._is_due(each)}
        fresh = [ids for ids in gone if ids[1] is not None and (other.name, ids[1]) not in held]
        for some in _in_pieces(sorted(fresh, key=str)):
            ours, theirs = zip(*some, strict=True)
            yield records.as_piece(
                Label(side.name, self._number, deletes=True),
                [Operation.DELETE] * len(some),
                (side, side.id_texts(ours)),
                (other, other.id_texts(theirs)),
            )
        self._pairings[side.name].replace(self._lease, [ids for ids in gone if ids[1] is None], ())

    def _is_overtaken(self, record: Waiting) -> bool:
        if not record.label.deletes:
            return record.row in self._met
        side = record.label.side
        return side in self._doomed and (self._is_due(record) or record.row not in self._doomed[side])


def _spoolable(ids: Sequence[str | None]) -> pa.Table:
    texts = pa.array(ids, pa.string())
    return pa.table({"id": texts, "digest": md5(texts.fill_null(""))})


def _is_empty(side: Side) -> bool:
    return not sum(len(piece.values) for piece in side.source.read(Capture(), side.id_names))


def _in_pieces(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + ROWS_AT_ONCE] for start in range(0, len(items), ROWS_AT_ONCE))
