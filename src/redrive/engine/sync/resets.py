"""Notices that a side has been restored, or its counter reset, so that the pairs no longer describe it.

A restore shows in the side's generation: a number among its receipts, which is advanced whenever the sync
has read changes there or written any. The ledger remembers it, and an older dump has a lower one.
"""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from redrive.engine.sync import merging
from redrive.engine.sync.records import Tables
from redrive.engine.sync.sides import Side, typed_rows
from redrive.ledger import counters
from redrive.ledger.counters import Reset, StoredCounter
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.pairings import Ids, Packed, Pairings
from redrive.model.source import Capture

_LAST_ROWS = 100
"""So many of the highest ids are searched for paired rows."""


class Resets:
    """Sets `Side.reset` for a sync's objects."""

    def __init__(self) -> None:
        self._assessed: set[str] = set()

    def assess(self, ledger: Ledger, tables: Tables, lease: Lease | None = None) -> None:
        """Look at an object's counters once. With a lease, look again, and remember them as they are now."""
        if tables.object in self._assessed and not lease:
            return
        for name, side in tables.sides.items():
            pairs = tables.pairings(ledger, name)
            known = counters.get(pairs)
            found = _assess_generation(side, pairs, _assess_counter(side, pairs, known))
            tables.sides[name] = replace(side, reset=found.reset)
            if lease and found != known:
                counters.save(lease, pairs, found)
        self._assessed.add(tables.object)


def advance_generation(lease: Lease, side: Side, pairs: Pairings) -> None:
    generation = side.table.commit_generation(counters.generation_id(pairs.scope, pairs.side))
    counters.note_generation(lease, pairs, generation)


def doubtful(side: Side, pairs: Pairings) -> list[str | None]:
    """Find all rows that may have taken a paired row's id. They may lie behind the cursor."""
    pieces = side.source.read(Capture(), side.read_names)
    return [id for piece in pieces for id, is_doubtful in _judged(side, pairs, piece.values) if is_doubtful]


def contest_edits(lease: Lease, side: Side, pairs: Pairings) -> list[Ids]:
    """Make conflicts of the changes that a reset may have brought, such as the older values of a dump.

    A table that may only have been rebuilt keeps its edits if it has a key of its own, or an unchanged row.
    """
    is_certain = side.reset is Reset.CERTAIN
    if not (is_certain or (side.reset and side.is_keyed_by_id)):
        return []
    old, new, has_unchanged = list[Ids](), list[Packed](), False
    for piece in side.source.read(Capture(), side.read_names):
        found, digests = pairs.find(ids := side.ids(piece.values)), side.digests(piece.values)
        for at, id in enumerate(ids):
            if not (pair := found.get(id)) or merging.may_be_another(pair.own, digests[at], side.key):
                continue
            if edited := merging.edits(pair.own, digests[at]):
                old.append(pair.ids)
                new.append(merging.contested(pair, edited).packed())
            else:
                has_unchanged = True
    if has_unchanged and not is_certain:
        return []
    pairs.replace(lease, old, new)
    return old


def _assess_generation(side: Side, pairs: Pairings, known: StoredCounter) -> StoredCounter:
    now = side.table.generation(counters.generation_id(pairs.scope, pairs.side))
    if now is None or now >= known.generation:
        return known
    return known._replace(reset=Reset.CERTAIN, generation=now)


def _assess_counter(side: Side, pairs: Pairings, known: StoredCounter) -> StoredCounter:
    if side.recycles_ids or not (now := side.table.counter(side.id_names[0])):
        return known
    reset, is_new = known.reset, bool(now.storage and known.storage and now.storage != known.storage)
    # A new counter that may not be read is taken to have gone back.
    went_back = is_new if now.highest is None or known.highest is None else now.highest < known.highest
    if went_back:
        reset = Reset.CERTAIN
    elif not reset and (is_new or _ends_in_doubt(side, pairs, known.highest)):
        reset = Reset.POSSIBLE
    return known._replace(highest=now.highest, storage=now.storage, reset=reset)


def _ends_in_doubt(side: Side, pairs: Pairings, highest: int | None) -> bool:
    """Tell whether all of the last paired rows look replaced, as when a reset counter has caught up.

    No catalogue shows every reset. A row that still stands shows that the table was not emptied.
    """
    if side.is_keyed_by_id:
        return False
    column = side.id[0]
    last = pa.array(side.table.last_values(column.name, highest, _LAST_ROWS), pa.string())
    if len(last) < 2:
        return False
    rows = side.table.find(typed_rows([column], [last]), side.read_names)
    doubts = [is_doubtful for _, is_doubtful in _judged(side, pairs, rows)]
    return len(doubts) > 1 and all(doubts)


def _judged(side: Side, pairs: Pairings, texts: pa.Table) -> Iterator[tuple[str | None, bool]]:
    """Give each paired row's id, and whether it may be another row."""
    halves, digests = pairs.halves(ids := side.ids(texts)), side.digests(texts)
    for at, id in enumerate(ids):
        if id in halves:
            yield id, merging.may_be_another(halves[id], digests[at], side.key)
