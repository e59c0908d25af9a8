"""Tells by its records whether a source at a new address holds the data that was read at the old one.

Nothing can be stored in a source to know it by, and a server's own id does not survive a migration.
"""

from collections.abc import Callable, Iterable
from enum import Enum, auto

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.cursors.fingerprints import record_digests
from redrive.engine.cursors.marks import Mark
from redrive.engine.cursors.window import reaches
from redrive.model.source import Capture, Piece
from redrive.steps.digests import DIGEST
from redrive.values.converted import whole

_SAMPLE = 100_000


class Contents(Enum):
    SAME = auto()
    """It has most of the records that were last seen near the cursor."""
    OTHER = auto()
    """It has none of the records that were read before."""
    MIXED = auto()
    EMPTY = auto()


def compare(
    read: Callable[[Capture], Iterable[Piece]],
    since: Mark | None,
    seen: Iterable[pa.Table],
    captured: Iterable[Piece],
) -> Contents:
    """Compare a source with a cursor's memory, and where that settles nothing, with earlier snapshots."""
    recent = _sample(table["digest"].filter(reaches(table["order"], since)) for table in seen)
    _, found = _search(read(Capture(since=since and str(since))), recent)
    if found > len(recent) / 2:
        return Contents.SAME
    rows, found = _search(read(Capture()), pa.concat_arrays([recent, _sample(map(record_digests, captured))]))
    if not rows:
        return Contents.EMPTY
    return Contents.MIXED if found else Contents.OTHER


def _sample(arrays: Iterable[pa.Array | pa.ChunkedArray]) -> pa.Array:
    kept, size = [], 0
    for digests in arrays:
        kept.append(whole(digests))
        if (size := size + len(digests)) >= _SAMPLE:
            break
    return pa.chunked_array(kept, DIGEST).unique()


def _search(pieces: Iterable[Piece], digests: pa.Array) -> tuple[int, int]:
    """Count the records of the pieces, and the digests that any of them has."""
    rows, missing = 0, digests
    for piece in pieces:
        rows += piece.values.num_rows
        missing = missing.filter(pc.invert(pc.is_in(missing, record_digests(piece))))
    return rows, len(digests) - len(missing)
