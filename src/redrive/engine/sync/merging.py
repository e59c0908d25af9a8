"""The rule by which a record meets the row that it is paired with. It sees only digests, and does no I/O.

Each side is compared with its own last agreed state, never with the other side. So a side may store a value
in its own way without that counting as an edit.
"""

import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from redrive.ledger.pairings import Half, Pair

Digests = Mapping[int, int]
"""Of a row's values, by column."""

NULL = 0
"""The digest of NULL."""
UNLIKE_ANY = 1
"""Stands in for a digest, and equals that of no value."""

_NEVER_AGREED = (NULL, 0)
"""Rows that first meet count as having been empty: a value fills a NULL, and two values clash."""


class Action(Enum):
    NOTHING = auto()
    INSERT = auto()
    UPDATE = auto()
    DELETE = auto()
    CONFLICT = auto()
    CONCEDE = auto()


class Version(NamedTuple):
    """A row as a record has it."""

    id: str | None
    reading: int
    digests: Digests
    converted: Digests
    """Of the same values, as the other side would hold them."""


@dataclass(frozen=True)
class Ruling:
    """Who wins a conflict, if anyone."""

    wins: bool = False
    loses: bool = False
    shown: Digests = field(default_factory=dict)
    """The other side's values that a person has seen and given up. A winner overwrites no others: it waits
    for the loser's own record to concede, so that the losing version is always in a snapshot."""

    def overrules(self, stored: Digests, columns: Iterable[int]) -> bool:
        return self.wins and all(self.shown.get(column, UNLIKE_ANY) == stored[column] for column in columns)


class Verdict(NamedTuple):
    action: Action
    pair: Pair | None
    """What to remember, whether or not a write then succeeds."""
    columns: Collection[int] = ()
    """Those to update, or those in conflict."""


def edits(half: Half, digests: Digests, reading: int = sys.maxsize) -> set[int]:
    """The edited columns. What was read before a column was last settled says nothing of it."""
    return {
        column
        for column, digest in digests.items()
        if (cell := half.cells.get(column, _NEVER_AGREED))[0] != digest and cell[1] < reading
    }


def is_stranger(half: Half, digests: Digests, key: Collection[int], reading: int = sys.maxsize) -> bool:
    """Whether it is another row under an id that was used again: it has a new key, and nothing of the old."""
    known = {
        column for column, (digest, _) in half.cells.items() if digest not in (NULL, UNLIKE_ANY)
    } & digests.keys()
    edited = edits(half, digests, reading)
    return not edited.isdisjoint(known.intersection(key)) and set() < known.difference(key) <= edited


def merge(pair: Pair, version: Version, stored: Digests | None, ruling: Ruling, now: int) -> Verdict:
    """For a new or edited row. `stored` is its partner at this moment, and `now` the latest reading."""
    ours = edits(pair.own, version.digests, version.reading)
    if stored is None:
        return _against_deletion(Pair(pair.own, Half(None, pair.other.cells)), version, ours, ruling)
    alike = {column for column in ours if version.converted[column] == stored[column]}
    clashing = (ours - alike) & edits(pair.other, stored)
    pair = Pair(
        _settled(pair.own, version.digests, alike, version.reading), _settled(pair.other, stored, alike, now)
    )
    if clashing and ruling.loses:
        rest = ours - alike - clashing
        return Verdict(Action.UPDATE if rest else Action.CONCEDE, _conceded(pair, version, clashing), rest)
    if clashing and not ruling.overrules(stored, clashing):
        return Verdict(Action.CONFLICT, pair, clashing)
    return Verdict(Action.UPDATE if ours - alike else Action.NOTHING, pair, ours - alike)


def merge_deletion(pair: Pair, stored: Digests | None, ruling: Ruling) -> Verdict:
    if stored is None:
        return Verdict(Action.NOTHING, None)
    if ruling.overrules(stored, theirs := edits(pair.other, stored)) or not theirs:
        return Verdict(Action.DELETE, pair)
    return Verdict(Action.CONCEDE if ruling.loses else Action.CONFLICT, pair, theirs)


def after_update(
    pair: Pair, version: Version, columns: Collection[int], before: Digests, id: str, after: Digests, now: int
) -> Pair:
    """All that the write did counts as agreed, so it never comes back. The side's own edits stay edits."""
    side_effects = {column for column in after if after[column] != before[column]} - edits(pair.other, before)
    return Pair(
        _settled(pair.own, version.digests, columns, version.reading),
        _settled(Half(id, pair.other.cells), after, side_effects.union(columns), now),
    )


def _against_deletion(pair: Pair, version: Version, ours: set[int], ruling: Ruling) -> Verdict:
    if not ours:
        return Verdict(Action.NOTHING, pair)
    if ruling.loses:
        return Verdict(Action.CONCEDE, _conceded(pair, version, ours))
    return Verdict(Action.INSERT if ruling.wins else Action.CONFLICT, pair, ours)


def _conceded(pair: Pair, version: Version, columns: Collection[int]) -> Pair:
    """As if the loser had made no edit. What the winner holds must travel, even if it has changed back."""
    owed = {column: (UNLIKE_ANY, pair.other.cells.get(column, _NEVER_AGREED)[1]) for column in columns}
    return Pair(
        _settled(pair.own, version.digests, columns, version.reading),
        Half(pair.other.id, pair.other.cells | owed),
    )


def _settled(half: Half, digests: Digests, columns: Iterable[int], reading: int) -> Half:
    return Half(half.id, half.cells | {column: (digests[column], reading) for column in columns})
