"""Finds the rows that the source no longer has."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import as_set, chosen
from redrive.engine.cursors.spool import PieceSpool, Spool, shares
from redrive.engine.replication import keys
from redrive.engine.replication.replica import Key, Replica
from redrive.ledger.leases import Lease
from redrive.model.source import DELETIONS, Piece
from redrive.model.types import Field, Form
from redrive.steps.digests import DIGEST
from redrive.values.conversion import as_json
from redrive.values.converted import whole


def deleted(
    lease: Lease,
    object: str,
    replica: Replica,
    key: Key,
    present: PieceSpool,
    vacated: Collection[bytes],
    note: Callable[[str], None],
) -> Iterator[Piece]:
    """A record for each key that is not `present`, which is all that a complete read of the source found.

    A key that only a failed record has counts too, so that a replay cannot bring its row back. So do the
    keys with the digests `vacated`, for which only another spelling is present.
    """
    if not present.rows:
        if not replica.contents.is_empty():
            note("The source came back empty, so nothing was deleted.")
        return
    # A key that fails for its spelling may still be that of a stored row.
    mapping, columns = replica.mapping(present, key, verbatim=False)
    by_name = {field.name: field for field in present.fields}
    fields = [by_name[name] for name in mapping.only(columns).reads]
    with PieceSpool(present.folder) as known, Spool(present.folder) as ours, Spool(present.folder) as theirs:
        keys.digest_all(mapping, columns, present, theirs)
        if _is_unsound(present, theirs):
            note("Some of the source's keys could not be read, so nothing was deleted.")
            return
        known.extend(_as_source(piece, columns, fields) for piece in keys.stored(replica, columns))
        known.extend(keys.waiting(lease, object, fields))
        keys.digest_all(mapping, columns, known, ours)
        gone = BitMap.union(BitMap(), *(_absent(a, b, vacated) for a, b in shares(ours, theirs)))
        yield from (replace(piece, label=DELETIONS) for piece in chosen(known, gone))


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
