"""One run's read of what has changed in a source, and the moves of its cursor."""

import hashlib
import json
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors import relocation
from redrive.engine.cursors.layouts import LayoutChange
from redrive.engine.cursors.marks import Mark
from redrive.engine.cursors.recognition import Background
from redrive.engine.cursors.relocation import Contents
from redrive.engine.cursors.sieve import Sieve
from redrive.engine.cursors.window import Window
from redrive.engine.plans.route import Intake
from redrive.ledger import changes, cursors, groups
from redrive.ledger.changes import Change
from redrive.ledger.cursors import Place, StoredCursor
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import Outcome
from redrive.model.refs import Part, as_array
from redrive.model.source import Capture, Keyed, Piece, Source, Tabular, Tracking, tracking_of
from redrive.model.statuses import OPEN, ErrorKind, Status
from redrive.model.types import Field
from redrive.steps.matching import alike

_MAY_REPEAT = Outcome(
    "it may have been delivered before the source's columns changed", kind=ErrorKind.IN_DOUBT
)


@dataclass
class Scan:
    """`yield from Scan(intake, object).read(source)` is all that a route needs.

    The route names the sides of its cursors in `cursor_sides`, which is `("",)` where it has one source.
    """

    intake: Intake
    object: str
    side: str = ""
    basis: Sequence[str] = ()
    """What else the cursor holds for, such as the target. When that changes, all is read again."""
    once: bool = False
    """For records that must not be delivered twice, and are all that the object captures. What a failed run
    delivered is dropped, and what it left out is superseded as it is captured again."""
    in_full: bool = False
    """Reads and compares everything each time, whatever the cursor says."""
    holds_doubts: bool = True
    """Records that may be repeats fail as in doubt. A caller that drops repeats by itself turns it off."""
    unused: Callable[[tuple[Field, ...]], Collection[str]] = lambda fields: ()
    """Names those of the fields that have no effect on what is delivered."""

    @property
    def place(self) -> Place:
        return Place(self.intake.lease.integration, self.object, self.side)

    def resumes(self, tracking: Tracking) -> bool:
        """Whether it knows what an earlier run saw of this source."""
        stored = self._stored(tracking, None)
        return stored is not None and stored.seen_by is not None

    def has_completed(self, tracking: Tracking) -> bool:
        """Tell whether the last run that read this source, on the same basis, got to its end."""
        stored = self._stored(tracking, None)
        return stored is not None and stored.completed

    def earlier_fields(self) -> tuple[Field, ...]:
        """Give the source's fields as the last read found them."""
        lease = self.intake.lease
        run = cursors.get(lease.ledger, self.place).seen_by or 0
        return Snapshot(lease.ledger, lease.integration, run, self.object, "", ()).with_known_fields().fields

    def restart(self, why: str = "The target has lost its rows") -> None:
        """Forget the cursor, even if this run fails."""
        if cursors.get(self.intake.lease.ledger, self.place) != StoredCursor():
            self._note(f"{why}, so everything is read again.")
            cursors.save(self.intake.lease, self.place, StoredCursor())

    def read(self, source: Source) -> Iterator[Piece]:
        """The records that no completed run has seen as they are now."""
        tracking = tracking_of(source)
        if self._has_moved(tracking) and not self._follow(source, tracking):
            return iter(())
        return self.sift(source.read, tracking, source)

    def _has_moved(self, tracking: Tracking) -> bool:
        """Tell whether only the source's address has changed, where reading it anew could repeat records."""
        if not (self.once and self.holds_doubts) or self.intake.again or tracking.keeps_state:
            return False
        stored = cursors.get(self.intake.lease.ledger, self.place)
        return stored.purpose == self._purpose(tracking) and stored.basis != self._basis(tracking)

    def _follow(self, source: Source, tracking: Tracking) -> bool:
        """Keep the cursor if the moved source has the same data. Return False if it has none to tell by."""
        lease = self.intake.lease
        stored, contents = cursors.get(lease.ledger, self.place), Contents.SAME
        if stored.seen_by is not None:  # Otherwise a person has set it.
            since = Window(self.object, tracking, stored, stored.floor, self.in_full).since()
            seen = cursors.seen(lease.ledger, self.place, stored.seen_by)
            contents = relocation.compare(source.read, since, seen, self._captured())
        if contents is Contents.MIXED:
            command = f"redrive cursor {lease.integration}"
            raise IntegrationError(
                f"{self.object}: The source is at a new address, and has only some of the records that were "
                f"read at the old one, so nothing was read. To go on from a value, use: {command} --set "
                f"VALUE. To deliver all of its records, use: {command} --reset."
            )
        if contents is Contents.SAME:
            self._note("The source is at a new address, and reading goes on from LastSyncTime.")
            cursors.save(lease, self.place, replace(stored, basis=self._basis(tracking)))
        return contents is not Contents.EMPTY

    def sift(
        self, read: Callable[[Capture], Iterable[Piece]], tracking: Tracking, source: Source | None = None
    ) -> Iterator[Piece]:
        """The same, for any function that reads."""
        lease, run = self.intake.lease, self.intake.run
        cursors.prune(lease, self.place)
        if (stored := self._stored(tracking, source)) is None:
            self._note("The source or the target has changed, so everything is read again.")
        stored = replace(
            stored or StoredCursor(), basis=self._basis(tracking), purpose=self._purpose(tracking)
        )
        start = StoredCursor() if self.intake.again else stored
        least = start.floor if self.once else None
        window = Window(self.object, tracking, start, least, self.in_full)
        bookmarks = deque([start.position], maxlen=1)
        since = start.position if tracking.keeps_state else _text(window.since())
        capture = Capture(
            note=self._note,
            since=None if self.in_full else since,
            horizon=window.limit,
            bookmark=bookmarks.append,
        )
        with Sieve(lease.ledger.folder, window, self._background(source) if self.once else None) as sieve:
            captured = 0
            for piece in sieve.sift(read(capture), self._seen(start)):
                captured += piece.values.num_rows
                yield piece
            self.intake.on_capture.append(cursors.add_seen(lease, self.place, run, sieve.memory()))
        if captured and tracking.cursor is not None and window.is_blind and not start.position:
            self._note(
                f"No record has a number or an ISO 8601 time in {tracking.cursor}, "
                "so each run compares them all."
            )
        if sieve.doubtful and self.holds_doubts:
            self._doubt(sieve.doubtful)
        floor = window.next_since()
        position = bookmarks[-1] if tracking.keeps_state else _text(window.reached())
        held = replace(stored, seen_by=run, completed=False)
        moved = StoredCursor(
            stored.basis,
            position,
            floor and floor.order,
            run,
            True,
            window.next_base(),
            window.next_holds(),
            stored.purpose,
        )
        self.intake.on_capture.append(lambda: self._hold(held, start, sieve.met_again))
        self.intake.on_completion.append(lambda: cursors.save(lease, self.place, moved))

    def _basis(self, tracking: Tracking) -> str:
        facts = json.dumps([tracking.identity, tracking.cursor, [], *self.basis])
        return hashlib.sha256(facts.encode()).hexdigest()[:32]

    def _purpose(self, tracking: Tracking) -> str:
        return self._basis(replace(tracking, identity=""))

    def _stored(self, tracking: Tracking, source: Source | None) -> StoredCursor | None:
        """Give the cursor, unless it is for another source or target. Its column may have been renamed."""
        stored = cursors.get(self.intake.lease.ledger, self.place)
        if stored.basis in (None, self._basis(tracking)):
            return stored
        if tracking.cursor is None or not isinstance(source, Tabular):
            return None
        successors = LayoutChange(self.earlier_fields(), source.fields()).successors
        names = (old.name for old, new in successors.items() if alike(tracking.cursor, [new.name]))
        return stored if stored.basis in (self._basis(replace(tracking, cursor=n)) for n in names) else None

    def _background(self, source: Source | None) -> Background:
        key = source.key if isinstance(source, Keyed) else tuple
        return Background(self.earlier_fields(), self._captured, key, self.unused)

    def _captured(self) -> Iterator[Piece]:
        ledger = self.intake.lease.ledger
        for run in cursors.runs_with_values(ledger, self.place):
            snapshot = Snapshot.of_run(ledger, run)[self.object]
            names = [field.name for field in snapshot.fields]
            for part in reversed(snapshot.parts()):
                saved = snapshot.read(part, names)
                yield Piece(snapshot.fields, saved.captured.select(names), unreadable=saved.unreadable)

    def _doubt(self, numbers: BitMap) -> None:
        """Have those records fail as they are captured, since nobody knows whether they would be repeats."""
        lease, run = self.intake.lease, self.intake.run

        def record() -> None:
            parts = Snapshot.of_run(lease.ledger, run)[self.object].parts()
            doubts = [
                Change(Part(piece, held & numbers), _MAY_REPEAT) for piece, held in parts if held & numbers
            ]
            changes.record(lease, doubts, {run: run})

        self.intake.held[self.object] = numbers
        self.intake.on_capture.append(record)

    def _seen(self, cursor: StoredCursor) -> Iterator[pa.Table]:
        """Only the records that a failed run left out keep their number."""
        if cursor.seen_by is None:
            return
        unfinished = self.once and not cursor.completed
        left = self._left_out(cursor.seen_by) if unfinished else []
        numbers = as_array(BitMap.union(BitMap(), *(part.numbers for part in left)))
        for table in cursors.seen(self.intake.lease.ledger, self.place, cursor.seen_by):
            if not (cursor.completed or self.once):
                table = table.filter(table["number"].is_null())
            kept = pc.if_else(pc.is_in(table["number"], numbers), table["number"], None)
            yield table.set_column(table.column_names.index("number"), "number", kept)

    def _left_out(self, run: int) -> list[Part]:
        """What is in doubt may have been written, so it waits in its own run."""
        waiting = groups.live(self.intake.lease.ledger, run, OPEN, self.object)
        if any(group.kind is ErrorKind.IN_DOUBT for group in waiting):
            self.intake.passed_over.add(run)
        return groups.merge((group, group.live) for group in waiting if group.kind is not ErrorKind.IN_DOUBT)

    def _hold(self, cursor: StoredCursor, earlier: StoredCursor, met_again: BitMap) -> None:
        cursors.save(self.intake.lease, self.place, cursor)
        if met_again and earlier.seen_by:
            parts = (Part(piece, numbers & met_again) for piece, numbers in self._left_out(earlier.seen_by))
            changes.record(self.intake.lease, [Change.to(Status.SUPERSEDED, part) for part in parts], {})

    def _note(self, note: str) -> None:
        self.intake.notes.append(f"{self.object}: {note}")


def _text(mark: Mark | None) -> str | None:
    return None if mark is None else str(mark)
