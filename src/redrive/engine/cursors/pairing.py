"""Pairs the records of a read with those that an earlier run saw, each at most once."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import as_set, turns
from redrive.engine.cursors.spool import Spool, shares
from redrive.model.refs import as_array
from redrive.values.converted import whole


class Pairing:
    """Records on both sides are known by `row`, their position. Earlier ones also have their `number`."""

    def __init__(self, read: int, remembered: int) -> None:
        self.new = BitMap(range(read))
        """The records of this read that have no partner."""
        self.missed = BitMap(range(remembered))
        """The earlier records that have none."""
        self.undelivered = BitMap()
        """The records of this read whose partners have a number, since a failed run left them out."""
        self.numbers = BitMap()
        """The numbers of those partners."""
        self.rivals = BitMap()
        """The records that last competed for too few partners, so that their order alone decided."""

    def pair(self, read: Spool, remembered: Spool) -> None:
        """Pair the records that have the same `digest`."""
        self.rivals = BitMap()
        for now, before in shares(read, remembered) if read.rows and remembered.rows else ():
            before = before.take(pc.sort_indices(before["number"].is_valid()))
            ours, theirs = whole(now["digest"]), whole(before["digest"])
            if len(pc.unique(ours)) == len(ours):
                places = pc.index_in(ours, theirs)
            else:
                places = pc.index_in(_told_apart(ours), _told_apart(theirs))
                scarce = ours.filter(pc.and_(places.is_null(), pc.is_in(ours, theirs)))
                self.rivals |= as_set(now["row"].filter(pc.is_in(ours, scarce)))
            numbers = before["number"].take(places)
            self.new -= as_set(now["row"].filter(places.is_valid()))
            self.missed -= as_set(before["row"].take(places))
            self.undelivered |= as_set(now["row"].filter(numbers.is_valid()))
            self.numbers |= as_set(numbers)

    def new_in(self, read: Spool) -> Iterator[pa.Table]:
        return _chosen(read, self.new)

    def missed_in(self, remembered: Spool) -> Iterator[pa.Table]:
        return _chosen(remembered, self.missed)


def _chosen(spool: Spool, rows: BitMap) -> Iterator[pa.Table]:
    """Give those rows of each table."""
    for table in spool:
        first, last = (each.as_py() or 0 for each in pc.min_max(table["row"]).values())
        yield table.filter(pc.is_in(table["row"], as_array(rows & BitMap(range(first, last + 1)))))


def _told_apart(digests: pa.Array) -> pa.Array:
    """Number equal records in turn, so that a second one is new where only one was seen."""
    numbers = turns(digests).cast(pa.string()).view(pa.binary())
    return pc.binary_join_element_wise(digests.cast(pa.binary()), numbers, b"")
