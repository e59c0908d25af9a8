"""Walks chosen records in order: by run, then by object, then by number."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from pyroaring import BitMap

from redrive.ledger.chosen import Chosen, Size
from redrive.ledger.groups import Group
from redrive.ledger.snapshots import Snapshot
from redrive.model.refs import Part, Ref
from redrive.model.selection import LARGEST_NUMBER

_RECORDS_AT_ONCE = 10_000
_BYTES_AT_ONCE = 4 * 2**20


class Place(NamedTuple):
    run: int = 0
    object: int = 0
    """Its position in the run."""
    number: int = 0


class Stretch(NamedTuple):
    """Chosen records of one piece."""

    snapshot: Snapshot
    part: Part
    groups: list[tuple[Group, BitMap]]
    """Those that the records were chosen from, oldest first, each with its chosen records."""

    def place(self, number: int) -> Place:
        return Place(self.snapshot.run, self.snapshot.position, number)

    def only(self, numbers: BitMap) -> Self:
        return self._replace(part=Part(self.part.piece, numbers))


def runs_from(chosen: Chosen, run: int, at_once: int) -> Iterator[list[int]]:
    """The original runs that hold chosen records. No read stays open between them."""
    while origins := chosen.origins(run, at_once):
        yield origins
        if len(origins) < at_once:
            return
        run = origins[-1] + 1


def of_runs(chosen: Chosen, origins: Sequence[int], start: Place, most: int) -> Iterator[list[Stretch]]:
    """From that place on, one large piece at a time, or up to `most` small ones."""
    for at in range(0, len(origins), most):
        sizes = chosen.pieces(origins[at : at + most])
        snapshots = Snapshot.of_runs(chosen.ledger, {piece.run for piece in sizes})
        places = {
            piece: Place(piece.run, snapshots[piece.run][piece.object].position, piece.number)
            for piece in sizes
        }
        for pieces in _together(_from(start, places), sizes, most):
            if found := list(_load(chosen, pieces, snapshots, start)):
                yield found


def _from(start: Place, places: dict[Ref, Place]) -> list[Ref]:
    """In order, from the piece that may hold the start."""
    earlier = (place for place in places.values() if place <= start and place[:2] == start[:2])
    first = max(earlier, default=start)
    return sorted((piece for piece, place in places.items() if place >= first), key=places.__getitem__)


def _together(pieces: list[Ref], sizes: dict[Ref, Size], most: int) -> Iterator[list[Ref]]:
    """As many as are light to hold at once. One that is in a file goes alone."""
    some: list[Ref] = []
    records = weight = 0
    for piece in pieces:
        count, own = sizes[piece]
        own = _BYTES_AT_ONCE if own is None else own
        is_full = len(some) >= most or records + count > _RECORDS_AT_ONCE
        if some and (is_full or weight + own > _BYTES_AT_ONCE):
            yield some
            some, records, weight = [], 0, 0
        some.append(piece)
        records += count
        weight += own
    if some:
        yield some


def _load(
    chosen: Chosen, pieces: Sequence[Ref], snapshots: dict[int, dict[str, Snapshot]], start: Place
) -> Iterator[Stretch]:
    """Without the records before the start, and so without a piece that has no others."""
    groups = defaultdict[Ref, list[tuple[Group, BitMap]]](list)
    for found in chosen.in_pieces(pieces):
        groups[found[0].piece].append(found)
    for piece in pieces:
        snapshot = snapshots[piece.run][piece.object]
        numbers = BitMap.union(BitMap(), *[own for _, own in groups[piece]])
        if (piece.run, snapshot.position) == start[:2]:
            numbers.remove_range(0, min(start.number, LARGEST_NUMBER + 1))
        if numbers:
            yield Stretch(snapshot, Part(piece, numbers), groups[piece])
