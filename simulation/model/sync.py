"""Two databases that a sync keeps in step, as a three-way merge of each row.

A row is known by a name that both sides share, such as `customers 3`. An order's `customer` holds such a
name. Every other value is written only once in a history, so it shows where it came from.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from simulation.history import Mismatch
from simulation.model.records import Row

SIDES = ("source", "target")
OTHER = {"source": "target", "target": "source"}

Rows = dict[str, Row]
State = dict[str, Rows]
"""Each side's rows."""


@dataclass
class Replicas:
    removes: bool
    state: State = field(default_factory=lambda: {side: {} for side in SIDES})
    base: Rows = field(default_factory=dict)
    """The values on which the two sides of a row last agreed."""
    written: defaultdict[tuple[str, str, str], set[object]] = field(default_factory=lambda: defaultdict(set))
    """By side, row and column, the values that people have written."""
    tiers: set[object] = field(default_factory=lambda: {None})
    """The values that the target's foreign key on `tier` accepts."""
    given_up: set[tuple[str, str]] = field(default_factory=set)
    """Each side and row against which a person has resolved a conflict, until the two sides agree."""

    def accept_edit(self, side: str, rows: Rows) -> None:
        """Take note of what people have done to one side."""
        for name, row in rows.items():
            for column, value in row.items():
                self.written[side, name, column].add(value)
        self.given_up -= {(side, name) for name in rows if rows[name] != self.state[side].get(name)}
        self.state[side] = rows

    def give_up(self, side: str, name: str) -> None:
        """Take note of a conflict that a side has lost. If that deletes a row, its children go too."""
        children = () if name in self.state[OTHER[side]] else _children(self.state[side], name)
        self.given_up.update((side, each) for each in (name, *children))

    def accept_delivery(self, after: State) -> None:
        """Check that the product has lost nothing, however far it came."""
        for side in SIDES:
            for name in self.state[side].keys() | after[side].keys():
                self._check_row(side, name, after[side].get(name), (side, name) in self.given_up)
        for side in SIDES:
            for name, row in after[side].items():
                before = self.state[side].get(name, {})
                if changed := {
                    column: each for column, each in row.items() if before.get(column, ...) != each
                }:
                    self.base[name] = self.base.get(name, {}) | changed
        self.state = after
        self.given_up &= {(side, name) for side in SIDES for name in self.behind()}

    def behind(self) -> list[str]:
        """Return the rows with a change that the other side should have, and lacks."""
        names = self.state["source"].keys() | self.state["target"].keys()
        return [
            name
            for name in names
            for side in SIDES
            if self.edits(side, name) or self._is_deletable(side, name)
        ]

    def merged(self) -> State:
        """Return both sides as they must be once every record has been tried."""
        state = {side: {name: dict(row) for name, row in rows.items()} for side, rows in self.state.items()}
        names = sorted(self.state["source"].keys() | self.state["target"].keys())
        for name in names:  # Customers sort before orders.
            for side in SIDES:
                if (row := self._merged_row(side, name)) and self._fits(state[side], side, row):
                    state[side][name] = dict(row)
        for name in reversed(names):
            for side in SIDES:
                if self._is_deletable(side, name) and not any(_children(state[side], name)):
                    del state[side][name]
        return state

    def conflicts(self) -> list[str]:
        """Return the rows that each side has edited in its own way, or that one edited and one deleted."""
        decided = {name for _, name in self.given_up}
        return [name for name in self.base if self._is_in_conflict(name) and name not in decided]

    def resolved(self, name: str, keep: str) -> Row | None:
        """Return a row in conflict as both sides should have it, when one side is kept."""
        if name not in self.state[keep]:
            return None
        return self.state[keep][name] | self.edits(OTHER[keep], name) | self.edits(keep, name)

    def can_become(self, name: str, row: Row | None) -> bool:
        """Return whether the foreign keys let both sides have this row, or lose it."""
        if row is None:
            return not any(any(_children(self.state[side], name)) for side in SIDES)
        return all(self._fits(self.state[side], side, row) for side in SIDES)

    def edits(self, side: str, name: str) -> Row:
        base = self.base.get(name, {})
        return {
            column: each
            for column, each in self.state[side].get(name, {}).items()
            if base.get(column, ...) != each
        }

    def _is_in_conflict(self, name: str) -> bool:
        source, target = (self.edits(side, name) for side in SIDES)
        if any(name not in self.state[side] for side in SIDES):
            return bool(source or target)
        return any(source[column] != target[column] for column in source.keys() & target.keys())

    def _merged_row(self, side: str, name: str) -> Row | None:
        if name not in self.base:
            return self.state[OTHER[side]].get(name)
        if name in self.state[side] and not self._is_in_conflict(name):
            return self.state[side][name] | self.edits(OTHER[side], name)
        return None

    def _fits(self, rows: Rows, side: str, row: Row) -> bool:
        has_parent = "customer" not in row or row["customer"] in rows
        return has_parent and (side == "source" or row.get("tier") in self.tiers)

    def _is_deletable(self, side: str, name: str) -> bool:
        is_orphan = name in self.base and name in self.state[side] and name not in self.state[OTHER[side]]
        return self.removes and is_orphan and not self.edits(side, name)

    def _check_row(self, side: str, name: str, after: Row | None, is_losing: bool) -> None:
        before, where = self.state[side].get(name), f"{name}, in the {side}"
        if after is None:
            if not (self._is_deletable(side, name) or (is_losing and name not in self.state[OTHER[side]])):
                raise Mismatch("A row was deleted that had to stay", f"{where}: {before}.")
            return
        if before is None and name in self.base and not is_losing:
            raise Mismatch("A deleted row came back", f"{where}: {after}.")
        for column, value in after.items():
            if before and before[column] == value:
                continue
            if value not in self.written[OTHER[side], name, column]:
                raise Mismatch("A row got a value that its partner never had", f"{where}: {column} {value}.")
            if column in self.edits(side, name) and not is_losing:
                raise Mismatch("An edit was overwritten", f"{where}: {before} became {after}.")


def _children(rows: Rows, parent: str) -> Iterator[str]:
    return (name for name, row in rows.items() if row.get("customer") == parent)
