"""Reads one object's source into the snapshot, passing over files that have been captured before."""

from dataclasses import dataclass, field, replace

import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.tasks import Route
from redrive.engine.turn import Turn
from redrive.ledger import files, groups, runs
from redrive.ledger.files import CapturedFile
from redrive.ledger.pieces import Recorder
from redrive.model.progress import Progress
from redrive.model.refs import Ref, as_array
from redrive.model.source import Capture, Piece, SourceFile
from redrive.model.statuses import UNRESOLVED, ErrorKind, SnapshotState, Status
from redrive.model.target import Operation

_NAMED_IN_NOTES = 5


@dataclass
class Captured:
    """What the captures of one run have to add to it."""

    notes: list[str] = field(default_factory=list)
    files: list[CapturedFile] = field(default_factory=list)
    passed_over: set[int] = field(default_factory=set)
    """Earlier runs that hold unresolved records of a file that was passed over."""


@dataclass
class _Reading:
    file: SourceFile
    captured: CapturedFile
    wanted: BitMap | None
    read: int = 0


class Capturer:
    def __init__(self, turn: Turn, recorder: Recorder, run: int, route: Route, result: Captured) -> None:
        self._turn = turn
        self._recorder = recorder
        self._run = run
        self._route = route
        self._result = result
        self._seen: dict[str, str] = {}
        self._passed: list[str] = []
        self._left_out: dict[str, BitMap] = {}
        self._reading: _Reading | None = None

    def capture(self, again: bool) -> None:
        route, watch = self._route, self._turn.context.watch
        once = (route.source.gathers or route.operation is Operation.INSERT) and not (
            again or route.allows_repeats
        )
        self._recorder.open(route.object, route.source.kind)
        watch(Progress("capturing", route.object, self._recorder.records()))
        for piece in route.source.read(Capture(self._is_new if once else lambda file: True, self._note)):
            self._recorder.add(route.object, self._tracked(piece, piece.file) if piece.file else piece)
            watch(Progress("capturing", route.object, self._recorder.records()))
        if self._passed:
            more = len(self._passed) - _NAMED_IN_NOTES
            names = "; ".join(self._passed[:_NAMED_IN_NOTES]) + (f"; and {more:,} more" if more > 0 else "")
            self._note(f"Passed over {names}. To load a file twice, use --again.")

    def _note(self, note: str) -> None:
        self._result.notes.append(f"{self._route.object}: {note}")

    def _is_new(self, file: SourceFile) -> bool:
        lease = self._turn.lease
        if (twin := self._seen.setdefault(file.digest, file.name)) != file.name:
            self._passed.append(f"{file.name}, which is the same as {twin}")
            return False
        earlier = files.latest(lease.ledger, lease.integration, self._route.object, file.digest)
        if earlier is None:
            return True
        run = earlier.first.run
        waiting = groups.live(lease.ledger, run, UNRESOLVED | {Status.SCHEDULED}, self._route.object)
        if runs.get(lease.ledger, run).state is SnapshotState.EXPIRED:
            # Nothing is left to replay, so the file itself must bring what that run left out.
            numbers = BitMap.union(BitMap(), *(g.live for g in waiting if g.kind is not ErrorKind.IN_DOUBT))
            if left_out := numbers & earlier.numbers:
                self._left_out[file.digest] = BitMap(
                    earlier.positions[n - earlier.first.number] for n in left_out
                )
                self._note(
                    f"Run {run} captured {file.name}, so only the {len(left_out):,} it left out are read."
                )
                return True
        elif any(group.live.intersect(earlier.numbers) for group in waiting):
            self._result.passed_over.add(run)
        self._passed.append(f"{file.name}, which run {run} captured")
        return False

    def _tracked(self, piece: Piece, file: SourceFile) -> Piece:
        """The wanted records of the piece, noted as having come from their file."""
        if not (self._reading and self._reading.file == file):
            first = Ref(self._run, self._route.object, self._recorder.records(self._route.object) + 1)
            self._reading = _Reading(
                file, CapturedFile(file.digest, first, BitMap()), self._left_out.get(file.digest)
            )
            self._result.files.append(self._reading.captured)
        reading, start = self._reading, self._reading.read
        reading.read += piece.values.num_rows
        positions = BitMap(range(start, reading.read))
        if reading.wanted is not None:
            positions &= reading.wanted
            piece = _only(piece, positions, start)
        reading.captured.positions.update(positions)
        return piece


def _only(piece: Piece, positions: BitMap, start: int) -> Piece:
    indices = pc.subtract(as_array(positions), start)
    faults = (piece.unreadable or {}).items()
    return replace(
        piece,
        values=piece.values.take(indices),
        lines=None if piece.lines is None else piece.lines.take(indices),
        unreadable={positions.rank(start + at) - 1: fault for at, fault in faults if start + at in positions},
    )
