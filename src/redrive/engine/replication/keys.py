"""The keys that an object has in its replica, and in records that still wait for a replay."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.cursors.spool import PieceSpool, Spool
from redrive.engine.replication.flagging import FLAG
from redrive.engine.replication.replica import Key, Replica
from redrive.engine.replication.rivals import COLLISIONS
from redrive.ledger import groups, runs
from redrive.ledger.leases import Lease
from redrive.ledger.snapshots import Snapshot
from redrive.model.refs import Part
from redrive.model.selection import RunFilter
from redrive.model.source import DELETIONS, Capture, Piece
from redrive.model.statuses import OPEN, SnapshotState
from redrive.model.types import Field
from redrive.steps import digests
from redrive.steps.mapping import Mapping
from redrive.steps.rules import as_batch

NO_KEY = pa.scalar(b"\xff" * 15 + b"\x7f", digests.DIGEST)
"""The digest of a key that is empty, or that the table could not hold."""


def key_digests(mapping: Mapping, key: Key, values: pa.Table) -> pa.Array:
    """Equal wherever the table takes two records' keys for the same."""
    keys = mapping.only(key)
    return digests.key_digests(keys.apply(as_batch(values)).output, keys.columns).fill_null(NO_KEY)


def digest_all(mapping: Mapping, key: Key, pieces: PieceSpool, into: Spool) -> None:
    for values in pieces.scan(mapping.only(key).reads):
        into.add_digests(key_digests(mapping, key, values))


def stored(replica: Replica, names: Sequence[str]) -> Iterator[Piece]:
    """These columns of the replica's rows, without the rows that are flagged as deleted."""
    flags = replica.deletes == "flag" and replica.has(FLAG.name)
    for piece in replica.contents.read(Capture(), [*names, *[FLAG.name] * flags]):
        if flags:
            yield piece.take(
                pc.indices_nonzero(pc.not_equal(piece.values[FLAG.name], "true").fill_null(True))
            )
        else:
            yield piece


def waiting(lease: Lease, object: str, fields: Sequence[Field]) -> Iterator[Piece]:
    """Give these fields of the rows that a replay could yet write."""
    return (piece for _, piece in waiting_parts(lease, object, fields) if piece.label != COLLISIONS)


def waiting_parts(lease: Lease, object: str, fields: Sequence[Field]) -> Iterator[tuple[Part, Piece]]:
    """Give these fields of all unresolved records but deletions."""
    ledger, names = lease.ledger, [field.name for field in fields]
    states = frozenset({SnapshotState.UNRESOLVED, SnapshotState.SCHEDULED})
    for run in runs.find(ledger, RunFilter(integration=lease.integration, states=states)):
        unresolved = groups.live(ledger, run.id, OPEN, object)
        if not unresolved:
            continue
        snapshot = Snapshot.of_run(ledger, run.id)[object]
        if not {(field.name, field.form) for field in fields} <= {(f.name, f.form) for f in snapshot.fields}:
            continue
        for part in groups.merge((group, group.live) for group in unresolved):
            if (label := snapshot.labels[part.piece]) != DELETIONS:
                yield part, Piece(tuple(fields), snapshot.read(part, names).values.select(names), label=label)
