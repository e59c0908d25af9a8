"""Reads a source so that no file is captured twice, whatever it is called by now."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.plans.route import Intake
from redrive.ledger import ages, destinations, files, groups, runs
from redrive.ledger.ages import Age
from redrive.ledger.files import CapturedFile
from redrive.ledger.groups import Group
from redrive.model.refs import Ref, as_array
from redrive.model.source import Capture, Piece, Source, SourceFile
from redrive.model.statuses import OPEN, ErrorKind, SnapshotState, Status
from redrive.model.words import plural

_NAMED_IN_NOTES = 5
_PIECE = attrgetter("piece.number")


@dataclass
class FileMemory:
    intake: Intake
    object: str
    key: tuple[str, ...] = ()
    """Of a task that overwrites rows."""
    per_table: bool = True
    """Whether a file is loaded anew into another table of the same database."""
    neighbours: Callable[[], Iterable[str]] = tuple
    """Lists the other tasks that write to the same target."""
    _moved: dict[str, BitMap] = field(default_factory=dict)
    """By file, the positions that an earlier run has brought here from another target."""
    _names: dict[str, str] = field(default_factory=dict)
    _passed: list[str] = field(default_factory=list)
    _left_out: dict[str, BitMap] = field(default_factory=dict)
    _waiting: dict[int, list[Group]] = field(default_factory=dict)

    def read(self, source: Source, once: bool) -> Iterator[Piece]:
        """With `once`, files that were captured before are passed over. Either way, these are remembered."""
        captured: list[CapturedFile] = []
        self.intake.on_capture.append(lambda: self._remember(captured))
        current, number, position = None, 1, 0
        capture = Capture(self._is_new if once else lambda file: True, self._note, once=once)
        for whole in source.read(capture):
            piece = whole
            if file := whole.file:
                if file != current:
                    current, position = file, 0
                    captured.append(
                        CapturedFile(file.digest, Ref(self.intake.run, self.object, number), BitMap())
                    )
                positions = BitMap(range(position, position + whole.values.num_rows))
                if file.digest in self._left_out or file.digest in self._moved:
                    positions &= self._left_out.get(file.digest, positions)
                    positions -= self._moved.get(file.digest, BitMap())
                    piece = whole.take(pc.subtract(as_array(positions), position))
                captured[-1].positions.update(positions)
                position += whole.values.num_rows
            number += piece.values.num_rows
            yield piece
        if self._passed:
            more = len(self._passed) - _NAMED_IN_NOTES
            names = "; ".join(self._passed[:_NAMED_IN_NOTES]) + (f"; and {more:,} more" if more > 0 else "")
            self._note(f"Passed over {names}. To load a file twice, use --again.")

    def _remember(self, captured: list[CapturedFile]) -> None:
        files.add(self.intake.lease, captured)
        if captured or self._passed:
            destinations.assume(self.intake.lease, self.object, self.intake.targets.get(self.object, ()))

    def _latest_here(self, file: SourceFile) -> CapturedFile | None:
        """Finds the file's latest capture for the present targets. What went to others counts for nothing."""
        here = self.intake.targets.get(self.object, ())
        for earlier, loading in files.captures(self.intake.lease, self.object, file.digest):
            if (share := loading.share_in(here, per_table=self.per_table)) is None:
                self._moved.pop(file.digest, None)
                return earlier
            if moved := share & earlier.numbers:
                positions = (earlier.positions[number - earlier.first.number] for number in moved)
                self._moved.setdefault(file.digest, BitMap()).update(positions)
        return None

    def _note(self, note: str) -> None:
        self.intake.notes.append(f"{self.object}: {note}")

    def _is_new(self, file: SourceFile) -> bool:
        lease = self.intake.lease
        if (twin := self._names.setdefault(file.digest, file.name)) != file.name:
            self._passed.append(f"{file.name}, which is the same as {twin}")
            return False
        earlier = self._latest_here(file)
        if earlier is None:
            return True
        run = earlier.first.run
        waiting = self._waiting_in(earlier)
        if waiting and runs.get(lease.ledger, run).state is not SnapshotState.EXPIRED:
            self.intake.passed_over.add(run)
        elif numbers := self._to_read_again(file, earlier, waiting):
            self._left_out[file.digest] = BitMap(earlier.positions[n - earlier.first.number] for n in numbers)
            left_out = plural(len(numbers), "record")
            self._note(f"Run {run} captured {file.name}, so only what it left out is read: {left_out}.")
            return True
        self._passed.append(f"{file.name}, which run {run} captured")
        return False

    def _waiting_in(self, file: CapturedFile) -> list[Group]:
        """Its records that have yet to load. A run may have thousands of files, so it is asked only once."""
        run, first = file.first.run, file.first.number
        if run not in self._waiting:
            found = groups.live(self.intake.lease.ledger, run, OPEN, self.object)
            self._waiting[run] = sorted(found, key=_PIECE)
        waiting, numbers = self._waiting[run], file.numbers
        # The file may start in the middle of a piece that it shares.
        before = bisect_right(waiting, first, key=_PIECE)
        start = bisect_left(waiting, _PIECE(waiting[before - 1]), key=_PIECE) if before else 0
        stop = bisect_left(waiting, first + len(numbers), key=_PIECE)
        return [group for group in waiting[start:stop] if group.live.intersect(numbers)]

    @cached_property
    def _newest_success(self) -> Age | None:
        """The age of the newest record that any task has written to the target."""
        lease = self.intake.lease
        objects = (self.object, *self.neighbours())
        newest = (groups.newest_success(lease.ledger, lease.integration, object) for object in objects)
        return max((ages.of_record(lease.ledger, ref) for ref in newest if ref), default=None)

    def _to_read_again(self, file: SourceFile, earlier: CapturedFile, left_out: list[Group]) -> BitMap:
        """Nothing is left to replay, so the file itself must bring what its run left out.

        Read again, a record counts as new. So it is held back if a newer one may have written its key
        unnoticed: in a later run, or in its own while its key could not be read.
        """
        numbers, held = BitMap(), 0
        newest = self._newest_success if left_out and self.key else None
        age = ages.of_record(self.intake.lease.ledger, earlier.first)
        for group in (group for group in left_out if group.kind is not ErrorKind.IN_DOUBT):
            own = group.live & earlier.numbers
            keyless = group.status is Status.FAILED and (group.column in self.key or group.step is None)
            if newest and (newest.run != age.run or keyless):
                safe = BitMap(number for number in own if age._replace(number=number) > newest)
                held, own = held + len(own) - len(safe), safe
            numbers |= own
        if held:
            self._note(
                f"{held:,} records of {file.name} never loaded, and might now overwrite newer ones. "
                "Put those that still hold in a new file."
            )
        return numbers
