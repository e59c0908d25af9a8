"""Keeps the start of a read where it was, for as long as a transaction that was open then may commit.

A transaction's cursor values lie above all that had been committed before it began. So it is enough to
read again from where the cursor stood before the first read that found the transaction open.
"""

from collections.abc import Sequence
from dataclasses import replace

from redrive.ledger.cursors import Hold
from redrive.model.source import Writers


def after_read(holds: Sequence[Hold], writers: Writers, start: int | None) -> tuple[Hold, ...]:
    """Drop the holds whose transactions had ended before this read, and add one for any new ones.

    `start` is where the cursor stood before this read. Two holds are enough: the second takes in all later
    transactions until the first is dropped, so reading moves on however busy the source is.
    """
    kept = [still for hold in holds if (still := _still_open(hold, writers))]
    names = writers.names.difference(*(hold.names for hold in kept))
    if names or (writers.newest or 0) > max((hold.newest or 0 for hold in kept), default=0):
        last = kept.pop() if len(kept) > 1 else Hold(start)
        kept.append(Hold(last.start, writers.newest, last.names | names))
    return tuple(kept)


def _still_open(hold: Hold, writers: Writers) -> Hold | None:
    names = hold.names & writers.names
    has_older = hold.newest is not None and writers.oldest is not None and writers.oldest <= hold.newest
    return replace(hold, names=names) if names or has_older else None
