"""Reads a source so that no file is captured twice, whatever it is called by now."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.route import Intake
from redrive.ledger import files, groups, runs
from redrive.ledger.files import CapturedFile
from redrive.model.refs import Ref, as_array
from redrive.model.source import Capture, Piece, Source, SourceFile
from redrive.model.statuses import UNRESOLVED, ErrorKind, SnapshotState, Status

_NAMED_IN_NOTES = 5


@dataclass
class FileMemory:
    intake: Intake
    object: str
    _names: dict[str, str] = field(default_factory=dict)
    _passed: list[str] = field(default_factory=list)
    _left_out: dict[str, BitMap] = field(default_factory=dict)

    def read(self, source: Source, once: bool) -> Iterator[Piece]:
        """With `once`, files that were captured before are passed over. Either way, these are remembered."""
        captured: list[CapturedFile] = []
        self.intake.on_capture.append(lambda: files.add(self.intake.lease, captured))
        current, number, position = None, 1, 0
        for whole in source.read(Capture(self._is_new if once else lambda file: True, self._note)):
            piece = whole
            if file := whole.file:
                if file != current:
                    current, position = file, 0
                    captured.append(
                        CapturedFile(file.digest, Ref(self.intake.run, self.object, number), BitMap())
                    )
                positions = BitMap(range(position, position + whole.values.num_rows))
                if file.digest in self._left_out:
                    positions &= self._left_out[file.digest]
                    piece = whole.take(pc.subtract(as_array(positions), position))
                captured[-1].positions.update(positions)
                position += whole.values.num_rows
            number += piece.values.num_rows
            yield piece
        if self._passed:
            more = len(self._passed) - _NAMED_IN_NOTES
            names = "; ".join(self._passed[:_NAMED_IN_NOTES]) + (f"; and {more:,} more" if more > 0 else "")
            self._note(f"Passed over {names}. To load a file twice, use --again.")

    def _note(self, note: str) -> None:
        self.intake.notes.append(f"{self.object}: {note}")

    def _is_new(self, file: SourceFile) -> bool:
        lease = self.intake.lease
        if (twin := self._names.setdefault(file.digest, file.name)) != file.name:
            self._passed.append(f"{file.name}, which is the same as {twin}")
            return False
        earlier = files.latest(lease.ledger, lease.integration, self.object, file.digest)
        if earlier is None:
            return True
        run = earlier.first.run
        waiting = groups.live(lease.ledger, run, UNRESOLVED | {Status.SCHEDULED}, self.object)
        if runs.get(lease.ledger, run).state is SnapshotState.EXPIRED:
            # Nothing is left to replay, so the file itself must bring what that run left out.
            certain = (group.live for group in waiting if group.kind is not ErrorKind.IN_DOUBT)
            if numbers := BitMap.union(BitMap(), *certain) & earlier.numbers:
                self._left_out[file.digest] = BitMap(
                    earlier.positions[n - earlier.first.number] for n in numbers
                )
                self._note(
                    f"Run {run} captured {file.name}, so only the {len(numbers):,} it left out are read."
                )
                return True
        elif any(group.live.intersect(earlier.numbers) for group in waiting):
            self.intake.passed_over.add(run)
        self._passed.append(f"{file.name}, which run {run} captured")
        return False
