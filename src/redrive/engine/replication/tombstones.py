"""Read a source whose records can say that a row was deleted, or that all earlier rows were replaced."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import as_set, chosen
from redrive.engine.cursors.spool import PieceSpool, Spool, shares
from redrive.engine.replication import keys
from redrive.engine.replication.replica import Key, Replica
from redrive.model.refs import as_array
from redrive.model.source import DELETIONS, Capture, Piece, Source
from redrive.model.words import plural
from redrive.steps.tombstones import is_tombstone
from redrive.values.converted import whole


def read(
    source: Source, capture: Capture, field: str, replica: Replica, key: Key, folder: Path
) -> Iterator[Piece]:
    """Yield the live rows, and then, labelled `DELETIONS`, the records of those that end up deleted."""
    if replica.deletes == "ignore":
        pieces = _ignoring(source, capture, field)
    else:
        pieces = _applying(source, capture, field, replica, key, folder)
    return (_without(piece, field) for piece in pieces)


def _ignoring(source: Source, capture: Capture, field: str) -> Iterator[Piece]:
    ignored = 0
    for piece in source.read(capture):
        dead = is_tombstone(piece.values, field)
        ignored += dead.true_count
        yield piece.take(pc.indices_nonzero(pc.invert(dead))) if dead.true_count else piece
    if ignored:
        capture.note(f'The source sent {plural(ignored, "deletion")}. To apply those, set "deletes".')


def _applying(
    source: Source, capture: Capture, field: str, replica: Replica, key: Key, folder: Path
) -> Iterator[Piece]:
    stale, dead = BitMap(), BitMap()

    def replaces(count: int) -> None:
        stale.add_range(0, count)

    with PieceSpool(folder) as held:
        for piece in source.read(replace(capture, replaces=replaces)):
            dead |= as_set(pc.indices_nonzero(is_tombstone(piece.values, field))).shift(held.rows)
            held.add(piece)
        final, outdated = _last_words(held, dead, replica, key) if dead else (BitMap(), BitMap())
        dropped = stale | dead | outdated
        yield from chosen(held, dropped.flip(0, held.rows)) if dropped else held
        yield from (replace(piece, label=DELETIONS) for piece in chosen(held, final)) if final else ()


def _last_words(held: PieceSpool, dead: BitMap, replica: Replica, key: Key) -> tuple[BitMap, BitMap]:
    """Return the tombstones that are the last record of their key, and all records of those keys."""
    final, outdated, tombstones = BitMap(), BitMap(), as_array(dead)
    with Spool(held.folder) as digests:
        keys.digest_all(*replica.mapping(held, key, verbatim=False), held, digests)
        for (share,) in shares(digests):
            keyed = share.filter(pc.not_equal(share["digest"], keys.NO_KEY))
            last = keyed.group_by("digest", use_threads=False).aggregate([("row", "max")])
            last = last.filter(pc.is_in(last["row_max"], tombstones.cast(pa.int64())))
            final |= as_set(last["row_max"])
            outdated |= as_set(keyed["row"].filter(pc.is_in(keyed["digest"], whole(last["digest"]))))
    return final, outdated


def _without(piece: Piece, name: str) -> Piece:
    if name not in piece.values.column_names:
        return piece
    fields = tuple(field for field in piece.fields if field.name != name)
    return replace(piece, fields=fields, values=piece.values.drop_columns(name))
