"""Finds the rows that the source no longer has."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import as_set, chosen
from redrive.engine.cursors.spool import PieceSpool, Spool, shares
from redrive.engine.replication import keys
from redrive.engine.replication.feed import Feed
from redrive.engine.replication.replica import Key
from redrive.ledger.leases import Lease
from redrive.model.source import DELETIONS, Capture, Piece, Tabular
from redrive.model.types import Field, Form
from redrive.steps.digests import DIGEST
from redrive.steps.mapping import Mapping
from redrive.values.conversion import as_json
from redrive.values.converted import whole

_EMPTY = "The source came back empty, so nothing was deleted."


class Inventory(ExitStack):
    """What one full read of a source found."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.rows = self.enter_context(PieceSpool(folder))
        self.tombstones = self.enter_context(PieceSpool(folder))
        self.is_incomplete = False

    def listening(self, capture: Capture) -> Capture:
        """Return the capture through which the source says how far this read can be trusted."""

        def incomplete() -> None:
            self.is_incomplete = True

        return replace(capture, incomplete=incomplete)

    def add(self, piece: Piece) -> None:
        (self.tombstones if piece.label == DELETIONS else self.rows).add(piece)


def deleted(
    lease: Lease,
    feed: Feed,
    key: Key,
    found: Inventory,
    vacated: Collection[bytes],
    note: Callable[[str], None],
) -> Iterator[Piece]:
    """Yield a record for each key that the source has a tombstone for, or no longer has.

    A key that only a failed record has counts too, so that a replay cannot bring its row back. So do the
    keys with the digests `vacated`, for which only another spelling is present.
    """
    replica, folder = feed.replica, found.rows.folder
    if not (found.rows.rows or found.tombstones.rows):
        if not replica.contents.is_empty():
            note(_EMPTY)
        return
    # A key that fails for its spelling may still be that of a stored row.
    mapping, columns = replica.mapping(found.rows, key, verbatim=False)
    by_name = {field.name: field for field in found.rows.fields}
    fields = [by_name[name] for name in mapping.only(columns).reads]
    with PieceSpool(folder) as known, Spool(folder) as ours:
        known.extend(_as_source(piece, columns, fields) for piece in keys.stored(replica, columns))
        known.extend(keys.waiting(lease, feed.object, fields))
        keys.digest_all(mapping, columns, known, ours)

        def lacking_in(read: Inventory) -> BitMap:
            if not read.rows.rows:
                if not read.tombstones.rows:
                    note(_EMPTY)
                return BitMap()
            with Spool(folder) as theirs:
                keys.digest_all(mapping, columns, read.rows, theirs)
                if _is_unsound(read.rows, theirs):
                    note("Some of the source's keys could not be read, so nothing was deleted.")
                    return BitMap()
                return BitMap.union(BitMap(), *(_absent(a, b, vacated) for a, b in shares(ours, theirs)))

        gone, lacking = _among(ours, mapping, columns, found.tombstones), lacking_in(found)
        # A database is read as of one moment. Any other source may have passed over a row that is alive.
        if lacking - gone and not isinstance(feed.source, Tabular):
            with Inventory(folder) as again:
                for piece in feed.read(lease, again.listening(Capture())):
                    again.add(piece)
                lacking &= lacking_in(again)
                if lacking and again.is_incomplete:
                    note("The read may have missed some rows, so nothing was deleted for being absent.")
                    lacking.clear()
        yield from (replace(piece, label=DELETIONS) for piece in chosen(known, gone | lacking))


def _among(known: Spool, mapping: Mapping, key: Key, tombstones: PieceSpool) -> BitMap:
    """Return the positions of the known keys that have a tombstone, each key once."""
    if not tombstones.rows:
        return BitMap()
    with Spool(known.folder) as dead:
        keys.digest_all(mapping, key, tombstones, dead)
        places = (
            ours["row"].take(pc.index_in(d["digest"], whole(ours["digest"])))
            for ours, d in shares(known, dead)
        )
        return BitMap.union(BitMap(), *map(as_set, places))


def _is_unsound(present: PieceSpool, digests: Spool) -> bool:
    """Whether no key is usable, or a garbled record may be hiding one."""
    usable = 0
    for piece, table in zip(present, digests, strict=True):
        has_key = pc.not_equal(whole(table["digest"]), keys.NO_KEY)
        if not all(has_key[at].as_py() for at in piece.unreadable or ()):
            return True
        usable += has_key.true_count
    return not usable


def _as_source(stored: Piece, key: Key, fields: Sequence[Field]) -> Piece:
    """The replica's keys as the source would have written them."""
    kinds = {field.name: field.type.kind for field in stored.fields}
    texts = {}
    for name, field in zip(key, fields, strict=True):
        text = whole(stored.values[name])
        texts[field.name] = as_json(text, kinds[name]) if field.form is Form.JSON else text
    return Piece(tuple(fields), pa.table(texts))


def _absent(known: pa.Table, present: pa.Table, vacated: Collection[bytes]) -> BitMap:
    """Each key once."""
    sought = pa.concat_arrays([whole(present["digest"]), pa.array([keys.NO_KEY])])
    is_vacated = pc.is_in(known["digest"], pa.array(vacated, DIGEST))
    gone = known.filter(pc.or_(pc.invert(pc.is_in(known["digest"], sought)), is_vacated))
    return as_set(gone["row"].take(pc.index_in(gone["digest"], whole(gone["digest"]))))
