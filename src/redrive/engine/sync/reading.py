"""One run's read of both sides: the rows that differ from what was last agreed, and those that are gone."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import pyarrow as pa

from redrive.engine.cursors.scan import Scan
from redrive.engine.plans.route import Intake
from redrive.engine.sync import backlog, census, merging, parents, records, resets
from redrive.engine.sync.backlog import Backlog, Place, Subject, Waiting
from redrive.engine.sync.dependents import Dependents
from redrive.engine.sync.findings import Findings
from redrive.engine.sync.merging import Digests
from redrive.engine.sync.records import Label, Row, Tables
from redrive.engine.sync.references import References
from redrive.engine.sync.sides import Side
from redrive.ledger import counters, pairings
from redrive.ledger.counters import Reset
from redrive.ledger.pairings import OPPOSITE, Ids
from redrive.model.outcomes import DELETED_WITH_DEPENDENTS, EDITED_AND_DELETED, EDITED_TWICE
from redrive.model.source import Capture, Piece, tracking_of
from redrive.model.statuses import Status
from redrive.model.target import Operation
from redrive.model.types import Field, Form

ROWS_AT_ONCE = 5_000
"""The most in a piece, which bounds how many pairs are in memory while reading."""

_SETTLED = Field("_redrive_settled", Form.TYPED)

T = TypeVar("T")


class Reading:
    """A row's newest record holds all of its edits that have yet to travel.

    The older ones are superseded when it is written. Only an exact copy takes a record's place at once.
    """

    def __init__(
        self,
        intake: Intake,
        tables: Tables,
        references: References,
        waiting: Backlog,
        findings: Findings,
        winner: str | None,
        removes: bool,
    ) -> None:
        self._intake = intake
        self._lease = lease = intake.lease
        self._tables = tables
        self._references = references
        self._findings = findings
        self._winner = winner
        self._removes = removes
        self._number = pairings.start_reading(lease, tables.object)
        self._pairings = {name: tables.pairings(lease.ledger, name) for name in tables.sides}
        self._parents = parents.Parents(lease.ledger, references, tables, findings)
        self._backlog = waiting
        self._newest = {subject: some[-1] for subject, some in waiting.items()}
        self._watched = {row for each in self._newest.values() for row in (each.row, each.partner) if row}
        self._met: set[Row] = set()
        """Of the watched rows, those that have changed or are gone."""
        self._unedited: set[Row] = set()
        """Of the watched rows, those that were read, and are as they were last agreed."""
        self._gone: dict[str, set[Ids]] = {name: set() for name in tables.sides}
        self._obsolete: list[Place] = []
        for name in tables.sides:
            findings.forget(tables.object, name)

    def pieces(self) -> Iterator[Piece]:
        """Read the side that loses conflicts first, so that it has conceded when the winner arrives."""
        sides = self._tables.facing(OPPOSITE[self._winner or "target"])
        if self._intake.again and any(map(census.is_empty, sides)):
            self._pairings["source"].forget(self._lease)
        contested = self._contest_edits()
        for side in sides:
            with side.source.frozen():
                yield from self._scan(side)
                unpaired = self._find_gone(side) if self._removes or side.reuses_ids else []
                doubtful = self._after_reset(side) if side.reset else []
            yield from self._read_rows(
                side,
                [
                    *unpaired,
                    *doubtful,
                    *contested[side.name],
                    *self._parents.orphaned(side),
                    *self._due(side),
                ],
            )
            yield from self._read_followers(side)
        yield from self._read_rows(sides[0], self._due(sides[0]))
        for side in sides if self._removes else ():
            yield from self._deletions(side)
        for side in sides:
            self._forget_gone(side)
        self._intake.on_capture.append(partial(backlog.supersede, self._lease, self._obsolete))

    def _scan(self, side: Side) -> Iterator[Piece]:
        # Once a foreign key is translated, every row is read again to see where its old value leads.
        translated = sorted(tag for each in self._references.translated(self._tables) for tag in each.tags)
        basis = [
            self._tables.scope(self._lease.ledger),
            *map(str, sorted(side.columns)),
            *(f"translated {tag}" for tag in translated),
        ]
        scan = Scan(self._intake, self._tables.object, side.name, basis=basis)
        tracking, again = tracking_of(side.source), self._intake.again
        # Only what was copied before that can lead astray, and one completed read has found it all.
        are_links_checked = not again and scan.has_completed(tracking)
        for piece in scan.sift(partial(self._read, side), tracking):
            yield from self._changed(side, piece, again, are_links_checked)

    def _read(self, side: Side, capture: Capture) -> Iterator[Piece]:
        """A row that Redrive has written since is not the row that was seen, even if it has changed back."""
        for read in side.source.read(capture, side.read_names):
            for start in range(0, len(read.values) or 1, ROWS_AT_ONCE):
                piece = read.take(pa.arange(start, min(start + ROWS_AT_ONCE, len(read.values))))
                readings = self._pairings[side.name].readings(ids := side.ids(piece.values))
                settled = pa.array(map(readings.get, ids), pa.int64()).cast(pa.string())
                values = piece.values.append_column(_SETTLED.name, settled)
                yield replace(piece, fields=(*piece.fields, _SETTLED), values=values)

    def _changed(
        self, side: Side, piece: Piece, retry: bool, are_links_checked: bool = False
    ) -> Iterator[Piece]:
        """Capture the rows that are new or edited, or that have a record which a newer one must supersede."""
        ids = side.ids(piece.values)
        changed = dict.fromkeys(range(len(ids)), Operation.INSERT)
        halves = self._pairings[side.name].halves(ids)
        paired = [at for at, id in enumerate(ids) if id in halves]
        texts = piece.values.take(pa.array(paired, pa.int64()))
        watched = (
            [at for at, id in enumerate(ids) if (side.name, id) in self._watched] if self._watched else []
        )
        found, passed = side.digests(texts), set()
        mislinked = set() if are_links_checked and not watched else self._parents.mislinked(side, texts)
        for index, at in enumerate(paired):
            changed[at] = Operation.UPDATE
            if not (merging.edits(halves[ids[at]], found[index]) or index in mislinked):
                passed.add(at)
        found = side.digests(piece.values.take(pa.array(watched, pa.int64())))
        for index, at in enumerate(watched):
            if self._is_news((side.name, ids[at]), found[index], at not in passed, ids[at] in halves, retry):
                passed.discard(at)
            else:
                passed.add(at)
        if kept := [at for at in changed if at not in passed]:
            piece = piece.take(pa.array(kept))
            self._findings.capture(self._tables.object, side.name, [ids[at] for at in kept])
            label = Label(side.name, self._number)
            saved = records.as_piece(label, [changed[at] for at in kept], (side, piece.values))
            yield replace(saved, unreadable=piece.unreadable)

    def _is_news(self, row: Row, digests: Digests, is_edited: bool, is_paired: bool, retry: bool) -> bool:
        """Tell whether a watched row needs a record, and note what follows for the records that it has."""
        record = self._newest.get(Subject(row))
        if record and record.digests == digests:
            # A conflict ends with its pair, as when rows are paired afresh.
            if is_edited and not retry and ((record.is_conflict and is_paired) or record.awaits_parent):
                return False
            if not record.is_corrected:
                self._obsolete.append(record.place)
        is_news = is_edited or record is not None
        (self._met if is_news else self._unedited).add(row)
        return is_news

    def _read_rows(self, side: Side, ids: Iterable[str | None]) -> Iterator[Piece]:
        """Read rows that the cursor has passed, unless the run has a record of them already."""
        for some in _in_pieces(self._not_captured(side, set(ids))):
            yield from self._changed(side, Piece((), side.find(some, side.read_names)), retry=True)

    def _read_followers(self, side: Side) -> Iterator[Piece]:
        """Read the rows that have been waiting for a parent, if that has arrived or is on its way."""
        waiting = {
            each.row[1]: each.group.column
            for each in self._newest.values()
            if each.awaits_parent
            and each.group.status is Status.SKIPPED
            and each.label.side == side.name
            and not each.label.deletes
        }
        ready = set()
        for some in _in_pieces(self._not_captured(side, set(waiting))):
            ready |= self._parents.ready(side, side.find(some, side.read_names), waiting)
        # Rows of one table may wait for each other, to any depth.
        is_chain = self._parents.are_own and (
            ready or self._findings.captured(self._tables.object, side.name, list(waiting))
        )
        yield from self._read_rows(side, waiting if is_chain else ready)

    def _not_captured(self, side: Side, ids: set[str | None]) -> list[str | None]:
        return sorted(
            ids - {None} - self._findings.captured(self._tables.object, side.name, list(ids)), key=str
        )

    def _due(self, side: Side) -> list[str | None]:
        """Find the rows whose records may get through now."""
        return [
            each.row[1]
            for each in self._newest.values()
            if each.label.side == side.name
            and not (each.label.deletes or each.awaits_parent)
            and self._is_due(each)
        ]

    def _is_due(self, record: Waiting) -> bool:
        if not record.is_conflict or record.group.status is Status.DISMISSED:
            return record.group.status is Status.SKIPPED
        rows = (record.row, record.partner)
        if not self._met.isdisjoint(rows):
            return True
        # A conflict with an edit also ends when that is taken back, or when the definition names a winner.
        is_with_edit = record.group.reason in (EDITED_TWICE, EDITED_AND_DELETED)
        return is_with_edit and (self._winner is not None or not self._unedited.isdisjoint(rows))

    def _find_gone(self, side: Side) -> list[str | None]:
        """Note the pairs that have lost their row on a side. Give its rows that may be one of those again."""
        known = self._pairings[side.name]
        bereft = set(known.bereft()) if self._removes else set()
        watched = {id for name, id in self._watched if name == side.name}
        count = census.take(
            side, known, watched, with_unpaired=bool(bereft or side.reset) and side.reuses_ids
        )
        gone = {*known.with_partners(count.absent), *bereft}
        if count.is_empty and self._removes:
            if gone:
                self._intake.notes.append(
                    f"{self._tables.object}: {side.table.name} in the {side.name} is empty, so nothing is "
                    f"deleted. To fill it from the other side: redrive run {self._lease.integration} --again"
                )
        elif self._removes:
            self._findings.doomed[self._tables.object, side.name] = {partner for _, partner in gone}
            self._met |= {(side.name, id) for id in count.missed}
        self._gone[side.name] = gone
        return [id for id in count.unpaired if Subject((side.name, id)) not in self._newest]

    def _contest_edits(self) -> dict[str, list[str | None]]:
        """Give, by side, the rows that a reset has put in conflict and that have no record yet."""
        rows: dict[str, list[str | None]] = {name: [] for name in self._tables.sides}
        for name, side in self._tables.sides.items():
            for own, partner in resets.contest_edits(self._lease, side, self._pairings[name]):
                rows[name].append(own)
                rows[OPPOSITE[name]].append(partner)
        return {
            name: [id for id in ids if Subject((name, id)) not in self._newest] for name, ids in rows.items()
        }

    def _after_reset(self, side: Side) -> list[str | None]:
        """Give the rows that may have taken an old id. Once no pair is in doubt, ids are trusted again."""
        known, gone = self._pairings[side.name], self._gone[side.name]
        doubtful = resets.doubtful(side, known) if side.reuses_ids else []
        if self._removes:
            is_held = side.reset is Reset.CERTAIN and any(partner is not None for _, partner in gone)
        else:
            is_held = any(Subject((side.name, own)) in self._newest for own, _ in gone)
        if not (doubtful or is_held):
            self._intake.on_completion.append(partial(counters.settle, self._lease, known))
        return [id for id in doubtful if Subject((side.name, id)) not in self._newest]

    def _deletions(self, side: Side) -> Iterator[Piece]:
        """Capture a side's deletions. One that has failed is not captured again for nothing."""
        other = self._tables.facing(side.name)[1]
        if (doomed := self._findings.doomed.get((self._tables.object, side.name))) is None:
            return
        waiting = {
            each.row[1]: each
            for each in self._newest.values()
            if each.label.deletes and each.label.side == side.name
        }
        due = {id for id, each in waiting.items() if self._is_due(each)} | self._released(
            other, waiting.values()
        )
        # A deletion is obsolete once it is captured again, or its row is back, or both rows are gone.
        for id in due | (waiting.keys() - doomed):
            self._obsolete += [each.place for each in self._backlog[waiting[id].subject]]
        fresh = [
            ids
            for ids in self._gone[side.name]
            if ids[1] is not None and (ids[1] in due or ids[1] not in waiting)
        ]
        for some in _in_pieces(sorted(fresh, key=str)):
            ours, theirs = zip(*some, strict=True)
            yield records.as_piece(
                Label(side.name, self._number, deletes=True),
                [Operation.DELETE] * len(some),
                (side, side.id_texts(ours)),
                (other, other.id_texts(theirs)),
            )

    def _released(self, side: Side, deletions: Collection[Waiting]) -> set[str | None]:
        """Find the rows whose deletion was held up by others, and no longer is."""
        ids = [
            each.row[1]
            for each in deletions
            if each.group.reason == DELETED_WITH_DEPENDENTS and each.group.status is not Status.DISMISSED
        ]
        if not ids:
            return set()
        dependents = Dependents(self._lease.ledger, self._references, self._tables, side.name)
        return {id for some in _in_pieces(ids) for id in set(some) - dependents.look_for(some).keys()}

    def _forget_gone(self, side: Side) -> None:
        """Drop the pairs that have no row left, and free the ids that a new row could get."""
        ids = [
            own
            for own, partner in self._gone[side.name]
            # Under `ignore`, an unresolved edit of a deleted row can still be replayed, which takes its pair.
            if partner is None
            or (side.reuses_ids and (self._removes or Subject((side.name, own)) not in self._newest))
        ]
        if ids:
            self._pairings[side.name].mark_gone(self._lease, ids)


def _in_pieces(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + ROWS_AT_ONCE] for start in range(0, len(items), ROWS_AT_ONCE))
