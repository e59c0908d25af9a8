"""The rule by which a record meets the row that it is paired with. It sees only digests, and does no I/O.

Each side is compared with its own last agreed state, never with the other side. So a side may store a value
in its own way without that counting as an edit.
"""

import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from redrive.ledger.pairings import Half, Pair
from redrive.model.outcomes import (
    DELETED_OR_LOST,
    EDITED_AND_DELETED,
    EDITED_OR_REPLACED,
    EDITED_TWICE,
    MISLINKED,
)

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
    forced: frozenset[int] = frozenset()
    """The columns whose values a person has chosen. They travel even if their side never edited them."""


@dataclass(frozen=True)
class Rules:
    """What merging must know of the two tables."""

    key: frozenset[int]
    own_reuses_ids: bool
    other_reuses_ids: bool
    links: tuple[frozenset[int], ...]
    """The columns of each translated foreign key, which travel together."""
    own_went_back: bool = False
    """The record's side has been reset or restored, so a row that it lacks may have been lost."""

    def whole(self, columns: set[int]) -> set[int]:
        """Add the rest of each foreign key that has a column among these."""
        return columns.union(*(link for link in self.links if not link.isdisjoint(columns)))


@dataclass(frozen=True)
class Ruling:
    """Who wins a conflict, if anyone."""

    wins: bool = False
    loses: bool = False
    by_hand: bool = False
    """A person has chosen. The setting `conflict` decides between edits, and never what a row is."""
    shown: frozenset[tuple[int, int]] = frozenset()
    """The other side's columns and digests that a person has seen. A winner overwrites no others: it waits
    for the loser's own record to concede, so that the losing version is always in a snapshot."""
    has_lost: bool = False
    """The winner has been written already, so the record can only merge what was not in conflict."""

    def has_seen(self, stored: Digests, columns: Iterable[int]) -> bool:
        return all((column, stored[column]) in self.shown for column in columns)

    def overrules(self, stored: Digests, columns: Iterable[int]) -> bool:
        return self.wins and self.has_seen(stored, columns)


class Verdict(NamedTuple):
    action: Action
    pair: Pair | None
    """What to remember, whether or not a write then succeeds."""
    columns: Collection[int] = ()
    """Those to update, or those in conflict."""
    reason: str = ""
    """Of a conflict."""


def edits(half: Half, digests: Digests, reading: int = sys.maxsize) -> set[int]:
    """Find the edited columns. What was read before a column was last settled says nothing of it."""
    return {
        column
        for column, digest in digests.items()
        if (cell := half.cells.get(column, _NEVER_AGREED))[0] != digest and cell[1] < reading
    }


def may_be_another(half: Half, digests: Digests, key: Collection[int], reading: int = sys.maxsize) -> bool:
    """Tell whether a row under an id that can be used again might not be the row that was paired.

    A row with a new key is taken for the same row only if it has other values, and has kept them all.
    """
    if all(digests.get(column) == half.cells.get(column, _NEVER_AGREED)[0] for column in key):
        return False
    cells = {column: cell[0] for column, cell in half.cells.items() if column in digests}
    edited = {
        column for column in edits(half, digests, reading) if cells.get(column, UNLIKE_ANY) != UNLIKE_ANY
    }
    if edited.isdisjoint(key):
        return False
    return bool(edited.difference(key)) or all(cells[column] == NULL for column in cells.keys() - key)


def copied_as_is(pair: Pair, digests: Digests, link: Iterable[int]) -> bool:
    """Tell whether a foreign key was last agreed with the same values on both sides, and still has them."""
    own, other = pair.own.cells, pair.other.cells
    return all(
        NULL
        != digests.get(column)
        == own.get(column, _NEVER_AGREED)[0]
        == other.get(column, _NEVER_AGREED)[0]
        for column in link
    )


def merge(
    pair: Pair, version: Version, stored: Digests | None, ruling: Ruling, rules: Rules, now: int
) -> Verdict:
    """Merge a new or edited row. `stored` is its partner at this moment, and `now` the latest reading."""
    ours = rules.whole(edits(pair.own, version.digests, version.reading) | version.forced)
    is_doubtful = rules.own_reuses_ids and may_be_another(
        pair.own, version.digests, rules.key, version.reading
    )
    if stored is None:
        pair = Pair(pair.own, Half(None, pair.other.cells))
        if is_doubtful and not ruling.by_hand:
            return Verdict(Action.CONFLICT, pair, ours, EDITED_OR_REPLACED)
        return _against_deletion(pair, version, ours, ruling)

    differing = {column for column, digest in version.converted.items() if digest != stored[column]}
    theirs = rules.whole(edits(pair.other, stored)) & differing
    clashing = ours & theirs
    # Two rows that have the same key belong together, whatever they were before.
    has_two_keys = not rules.key.isdisjoint(differing)
    own_doubt = ours & differing if is_doubtful and has_two_keys else set()
    is_partner_doubtful = rules.other_reuses_ids and may_be_another(pair.other, stored, rules.key)
    other_doubt = theirs if is_partner_doubtful and has_two_keys and ours & differing else set()
    mislinked = _mislinked(pair, version, rules, differing - ours - theirs) if rules.links else set()
    if doubted := own_doubt | other_doubt | mislinked:
        if not (ruling.by_hand and ruling.has_seen(stored, other_doubt | mislinked)):
            reason = EDITED_OR_REPLACED if own_doubt or other_doubt else MISLINKED
            return Verdict(Action.CONFLICT, pair, doubted | clashing, reason)
        ours |= mislinked | other_doubt if ruling.wins else mislinked
        clashing |= set() if ruling.wins else own_doubt | mislinked

    alike, ours = ours - differing, ours & differing
    pair = Pair(
        _settled(pair.own, version.digests, alike, version.reading), _settled(pair.other, stored, alike, now)
    )
    if clashing and ruling.loses:
        rest = ours - clashing
        return Verdict(Action.UPDATE if rest else Action.CONCEDE, _conceded(pair, version, clashing), rest)
    if clashing and not ruling.overrules(stored, clashing):
        return Verdict(Action.CONFLICT, pair, clashing, EDITED_TWICE)
    if ours:
        return Verdict(Action.UPDATE, pair, ours)
    return Verdict(Action.CONCEDE if ruling.has_lost else Action.NOTHING, pair)


def merge_deletion(pair: Pair, stored: Digests | None, ruling: Ruling, rules: Rules) -> Verdict:
    if stored is None:
        return Verdict(Action.NOTHING, None)
    if ruling.loses and ruling.by_hand:
        return Verdict(Action.CONCEDE, pair)
    if rules.own_went_back and not ruling.by_hand:
        return Verdict(Action.CONFLICT, pair, stored.keys(), DELETED_OR_LOST)
    theirs = edits(pair.other, stored)
    if not theirs or ruling.overrules(stored, theirs):
        return Verdict(Action.DELETE, pair, theirs)
    if rules.other_reuses_ids and may_be_another(pair.other, stored, rules.key):
        return Verdict(Action.CONFLICT, pair, theirs, EDITED_OR_REPLACED)
    return Verdict(Action.CONCEDE if ruling.loses else Action.CONFLICT, pair, theirs, EDITED_AND_DELETED)


def after_update(
    pair: Pair, version: Version, columns: Collection[int], before: Digests, id: str, after: Digests, now: int
) -> Pair:
    """Count all that the write did as agreed, so it never comes back. The side's own edits stay edits."""
    side_effects = {column for column in after if after[column] != before[column]} - edits(pair.other, before)
    return Pair(
        _settled(pair.own, version.digests, columns, version.reading),
        _settled(Half(id, pair.other.cells), after, side_effects.union(columns), now),
    )


def after_insert_without(
    columns: Collection[int], version: Version, id: str, after: Digests, now: int
) -> Pair:
    """Pair a row that was inserted with NULL in some columns. Those are edits that have yet to travel."""
    own = _settled(Half(version.id, {}), version.digests, version.digests.keys() - columns, version.reading)
    return Pair(own, _settled(Half(id, {}), after, after, now))


def contested(pair: Pair, columns: Iterable[int]) -> Pair:
    """Count some columns as edited on the other side, so that no edit of this side overwrites them."""
    owed = {column: (UNLIKE_ANY, pair.other.cells.get(column, _NEVER_AGREED)[1]) for column in columns}
    return Pair(pair.own, Half(pair.other.id, pair.other.cells | owed))


def _mislinked(pair: Pair, version: Version, rules: Rules, differing: set[int]) -> set[int]:
    """Find the unedited foreign keys that were copied without translation, and lead to another parent."""
    return {
        column
        for link in rules.links
        if copied_as_is(pair, version.digests, link)
        for column in link & differing
        if version.converted[column] != UNLIKE_ANY
    }


def _against_deletion(pair: Pair, version: Version, ours: set[int], ruling: Ruling) -> Verdict:
    if not ours:
        return Verdict(Action.NOTHING, pair)
    if ruling.by_hand and ruling.shown:  # The person chose between two rows, and has not seen the deletion.
        return Verdict(Action.CONFLICT, pair, ours, EDITED_AND_DELETED)
    if ruling.loses:
        return Verdict(Action.CONCEDE, _conceded(pair, version, ours))
    return Verdict(Action.INSERT if ruling.wins else Action.CONFLICT, pair, ours, EDITED_AND_DELETED)


def _conceded(pair: Pair, version: Version, columns: Collection[int]) -> Pair:
    """Undo the loser's edit in the pair. What the winner holds must travel, even if it has changed back."""
    return contested(Pair(_settled(pair.own, version.digests, columns, version.reading), pair.other), columns)


def _settled(half: Half, digests: Digests, columns: Iterable[int], reading: int) -> Half:
    cells = half.cells
    news = {
        column: (digests[column], max(reading, cells.get(column, _NEVER_AGREED)[1])) for column in columns
    }
    return Half(half.id, cells | news)
