"""Compares all of a side's ids with those that its pairs hold."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.cursors.spool import Spool, shares
from redrive.engine.sync.sides import Side
from redrive.ledger.pairings import Pairings
from redrive.model.source import Capture
from redrive.steps.digests import md5
from redrive.values.converted import whole


class Census(NamedTuple):
    is_empty: bool
    absent: list[str | None]
    """The ids that a pair has and the table lacks."""
    unpaired: list[str | None]
    """The other way round."""
    missed: set[str | None]
    """Of the ids that were asked about, those that the table lacks."""


def take(side: Side, known: Pairings, asked: set[str | None], with_unpaired: bool) -> Census:
    absent, unpaired, missed = list[str | None](), list[str | None](), set(asked)
    with Spool(known.ledger.folder) as present, Spool(known.ledger.folder) as remembered:
        for piece in side.source.read(Capture(), side.id_names):
            present.add(_spoolable(ids := side.ids(piece.values)))
            missed.difference_update(ids)
        for some in known.ids():
            remembered.add(_spoolable(some))
        if not remembered.rows:
            unpaired += [id for table in present if with_unpaired for id in table["id"].to_pylist()]
        for ours, theirs in shares(remembered, present) if remembered.rows else ():
            absent += _without(ours, theirs)
            unpaired += _without(theirs, ours) if with_unpaired else ()
        return Census(not present.rows, absent, unpaired, missed)


def is_empty(side: Side) -> bool:
    return not sum(len(piece.values) for piece in side.source.read(Capture(), side.id_names))


def _spoolable(ids: Sequence[str | None]) -> pa.Table:
    texts = pa.array(ids, pa.string())
    return pa.table({"id": texts, "digest": md5(texts.fill_null(""))})


def _without(some: pa.Table, others: pa.Table) -> list[str | None]:
    return list(some["id"].filter(pc.invert(pc.is_in(some["id"], whole(others["id"])))).to_pylist())
