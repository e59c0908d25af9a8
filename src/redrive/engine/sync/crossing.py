"""One batch inside the receiving side's transaction: lock its rows, merge, write, and read back."""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from redrive.engine.sync import dependents, merging, wording
from redrive.engine.sync.arrivals import Arrivals
from redrive.engine.sync.dependents import Dependent, Dependents
from redrive.engine.sync.merging import Action, Digests, Rules, Ruling, Verdict
from redrive.engine.sync.sides import RowDigests, Side
from redrive.ledger.pairings import Packed, Pair, agreed
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import AWAITS_PARENT, DELETED_WITH_DEPENDENTS, EDITED_TWICE, Outcome
from redrive.model.target import Operation

_NEW = Verdict(Action.INSERT, None)


class Stored(NamedTuple):
    """A row of the receiving side."""

    id: str
    texts: pa.Table
    all_digests: RowDigests
    at: int
    """Its position in those."""

    @property
    def digests(self) -> Digests:
        return self.all_digests[self.at]


@dataclass
class Crossing:
    """Its mappings are by position in the batch, as it was received."""

    own: Side
    other: Side
    arrivals: Arrivals
    rules: Rules
    now: int
    dependents: Dependents | None
    """Given if the records are deletions."""
    is_saved: Callable[[Dependent], bool]
    """Whether a record holds a synced row as it is now."""
    redact: Callable[[str], str]
    exceptions: dict[int, Outcome] = field(default_factory=dict)
    pairs: dict[int, Pair | None] = field(default_factory=dict)
    """What each record's pair has become. None if it is gone, or a new one takes its place."""
    inserted: list[Packed] = field(default_factory=list)
    """The pairs of the new rows, in which all is agreed. A first run has many, so they are packed at once."""
    given_up: dict[int, set[Dependent]] = field(default_factory=dict)
    """The rows that a person has chosen to delete along with a record's."""
    _found: set[int] = field(default_factory=set)
    """The records whose row the receiving side had."""
    _created: set[int] = field(default_factory=set)
    """Those whose row it has been given."""

    def carry(self, rulings: Mapping[int, Ruling]) -> None:
        """Lock the partner rows of the records that have a ruling, and merge each record into its row."""
        if not self.arrivals.followers:
            self._carry(rulings, ())
            return
        orphans: set[int] = set()
        while True:
            with self.other.table.tentatively("followers") as undo:
                self._carry(rulings, orphans)
                if not (more := self._orphans()):
                    return
                undo()
            orphans |= more

    def rehearse(self, rulings: Mapping[int, Ruling]) -> None:
        """Find out what would become of the records, in a transaction that changes nothing."""

        def work() -> None:
            with self.other.table.tentatively() as undo:
                self.carry(rulings)
                undo()

        self.other.table.atomically(None, work)

    def _orphans(self) -> set[int]:
        """Find the rows that were inserted ahead of a parent which then did not arrive."""
        followers, orphans = self.arrivals.followers, set[int]()
        waiting = list(followers.keys() - self._created - self._found)
        while waiting:
            waiting += (more := self._created.intersection(followers.get(waiting.pop(), ())) - orphans)
            orphans |= more
        return orphans

    def _carry(self, rulings: Mapping[int, Ruling], orphans: Container[int]) -> None:
        self.exceptions, self.pairs, self.inserted, self.given_up = {}, {}, [], {}
        pairs, unfit = self.arrivals.pairs, self.arrivals.unfit
        before = self._lock({at: pairs[at].other.id for at in rulings if at in pairs})
        self._found, self._created = set(before), set()
        writes: defaultdict[tuple[Action, frozenset[int]], list[int]] = defaultdict(list)
        any_unfit, unfinished = set[int]().union(*unfit.values()), dict[int, Outcome]()
        for at, ruling in rulings.items():
            verdict = self._judge(at, before, ruling) if at in pairs else _NEW
            action, self.pairs[at], columns, reason = verdict
            if at in any_unfit and (faults := self._faults(at, verdict)):
                fault = next(iter(faults.values()))
                if at in orphans or not self._may_leave_out(at, faults, verdict, ruling):
                    self.exceptions[at] = fault
                    continue
                unfinished[at], columns = fault, set(columns).difference(faults)
            if action is Action.CONFLICT:
                self.exceptions[at] = self._conflict(at, reason, columns, before.get(at))
            elif action is Action.CONCEDE:
                self.exceptions[at] = wording.LOST
            elif action is not Action.NOTHING:
                writes[action, frozenset(columns if action is Action.UPDATE else ())].append(at)
        # Updates go before inserts, since one may give up a unique value that a new row takes.
        for (action, columns), some in sorted(writes.items(), key=lambda each: each[0][0] is Action.INSERT):
            if action is Action.INSERT:
                self._insert(some)
            elif action is Action.UPDATE:
                self._update(some, columns, before)
            else:
                self._delete(self._unheld(some, before, rulings))
        # The table may have refused only the lack of a parent, which the next round supplies.
        for at, fault in unfinished.items():
            self.exceptions[at] = self.exceptions[at]._replace(early=True) if at in self.exceptions else fault

    def _judge(self, at: int, before: dict[int, Stored], ruling: Ruling) -> Verdict:
        pair, stored = self.arrivals.pairs[at], before[at].digests if at in before else None
        if self.dependents:
            return merging.merge_deletion(pair, stored, ruling, self.rules)
        return merging.merge(pair, self.arrivals.version(at), stored, ruling, self.rules, self.now)

    def _faults(self, at: int, verdict: Verdict) -> dict[int, Outcome]:
        """Find, by column, the values that do not fit and that the verdict depends on."""
        faults = {tag: found[at] for tag, found in self.arrivals.unfit.items() if at in found}
        if verdict.action is Action.INSERT:
            return faults
        faults = {tag: fault for tag, fault in faults.items() if tag in verdict.columns}
        if verdict.action is Action.UPDATE:
            return faults
        # Until its parent is paired, nobody can say whether a foreign key differs from the other side's.
        is_compared = verdict.reason == EDITED_TWICE
        return {tag: fault for tag, fault in faults.items() if is_compared and fault.reason == AWAITS_PARENT}

    def _may_leave_out(
        self, at: int, faults: Mapping[int, Outcome], verdict: Verdict, ruling: Ruling
    ) -> bool:
        """Tell whether to write a row without its foreign keys for now, since its parents may wait for it."""
        if verdict.action is Action.INSERT:
            return faults.keys() <= self.arrivals.unlinked.get(at, set())
        is_chosen = verdict.action is Action.UPDATE and ruling.by_hand and ruling.wins
        only_waits = all(fault.reason == AWAITS_PARENT for fault in faults.values())
        return is_chosen and only_waits and len(faults) < len(verdict.columns)

    def _unheld(
        self, positions: list[int], before: Mapping[int, Stored], rulings: Mapping[int, Ruling]
    ) -> list[int]:
        """Make a conflict of each deletion that other rows hold up, and give the rest."""
        assert self.dependents
        found = self.dependents.of([before[at].id for at in positions])
        for at in positions:
            if not (held := found.get(before[at].id)):
                continue
            if not dependents.are_given_up(held, rulings[at]):
                why = wording.held_by(held, self.other.name)
            elif unsaved := [each for each in held if each.row and each.is_taken and not self.is_saved(each)]:
                why = wording.unsaved(unsaved)
            else:
                self.given_up[at] = held
                continue
            columns = self.other.columns
            self.exceptions[at] = self._conflict(at, DELETED_WITH_DEPENDENTS, columns, before[at], held, why)
        return [at for at in positions if at not in self.exceptions]

    def _conflict(
        self,
        at: int,
        reason: str,
        columns: Collection[int],
        stored: Stored | None,
        held: Collection[Dependent] = (),
        explanation: str = "",
    ) -> Outcome:
        own, other, texts = self.own, self.other, self.arrivals.texts
        key = (
            wording.values(other, other.key, stored.texts, stored.at)
            if stored
            else wording.values(own, own.key, texts, at)
        )
        versions = {
            "key": key,
            own.name: None if self.dependents else wording.values(own, columns, texts, at),
            other.name: stored and wording.values(other, columns, stored.texts, stored.at),
        }
        shown = [(tag, stored.digests[tag]) for tag in columns if stored] + dependents.marks(held)
        return wording.conflict(reason, versions, shown, self.redact, explanation)

    def _insert(self, positions: list[int]) -> None:
        write = self.other.write(Operation.INSERT, positions, self._rows(positions, list(self.arrivals.rows)))
        given = self.other.ids_given(write.rows)
        outcomes = self.other.table.put(replace(write, returning=() if given else self.other.id_names))
        ids = self._passed(positions, outcomes.exceptions, given or self.other.ids(outcomes.output))
        arrivals, packed = self.arrivals, cache(lambda digests: agreed(digests.columns, self.now))
        self._created.update(ids)
        ours = agreed(arrivals.digests.columns, arrivals.reading)
        for at, after in self._read_back(ids).items():
            if left := arrivals.unlinked.get(at):
                self.pairs[at] = merging.after_insert_without(
                    left, arrivals.version(at), after.id, after.digests, self.now
                )
            else:
                theirs = (after.id, packed(after.all_digests)[after.at], self.now)
                self.inserted.append(((arrivals.ids[at], ours[at], arrivals.reading), theirs))
                self.pairs[at] = None

    def _update(self, positions: list[int], columns: frozenset[int], before: Mapping[int, Stored]) -> None:
        other, ids = self.other, [before[at].id for at in positions]
        rows = self._rows(positions, [each.name for tag, each in other.columns.items() if tag in columns])
        moves = not set(other.id_names).isdisjoint(rows.column_names)
        for name, values in zip(other.id_names, other.id_values(ids).columns, strict=True):
            rows = rows if name in rows.column_names else rows.append_column(name, values)
        if moves:
            written = self._move(positions, ids, rows)
        else:
            exceptions = other.table.put(self.other.write(Operation.UPDATE, positions, rows)).exceptions
            written = self._passed(positions, exceptions, ids)
        for at, after in self._read_back(written).items():
            pair, version = self.pairs[at], self.arrivals.version(at)
            assert pair
            self.pairs[at] = merging.after_update(
                pair, version, columns, before[at].digests, after.id, after.digests, self.now
            )

    def _move(self, positions: list[int], ids: list[str], rows: pa.Table) -> dict[int, str | None]:
        """Updates that change a primary key, which are rare enough to go one at a time."""
        other, written = self.other, dict[int, str | None]()
        for index, (at, old) in enumerate(zip(positions, other.id_texts(ids).to_pylist(), strict=True)):
            write = self.other.write(Operation.UPDATE, [at], rows.slice(index, 1))
            outcomes = other.table.put_with_new_key(old, replace(write, returning=other.id_names))
            new = [None] if outcomes.exceptions else other.ids(outcomes.output)
            written |= self._passed([at], outcomes.exceptions, new)
        return written

    def _delete(self, positions: list[int]) -> None:
        if not positions:
            return
        write = self.other.write(Operation.DELETE, positions, self._rows(positions, self.other.id_names))
        for at in self._passed(positions, self.other.table.put(write).exceptions, [None] * len(positions)):
            self.pairs[at] = None

    def _rows(self, positions: list[int], names: Sequence[str]) -> pa.Table:
        return pa.table(self.arrivals.rows).select(names).take(positions)

    def _passed(
        self, positions: list[int], exceptions: Mapping[int, Outcome], ids: Sequence[str | None]
    ) -> dict[int, str | None]:
        """Notes the refusals, and gives the ids of the rest."""
        self.exceptions |= {positions[index]: outcome for index, outcome in exceptions.items()}
        return {at: id for at, id in zip(positions, ids, strict=True) if at not in self.exceptions}

    def _read_back(self, ids: Mapping[int, str | None]) -> dict[int, Stored]:
        """The rows as the side's triggers have left them."""
        found = self._lock(ids)
        # SQLite's triggers run after it has returned the key, and the usual one folds an address.
        found |= self._lock({at: id and id.strip().lower() for at, id in ids.items() if at not in found})
        if len(found) < len(ids):
            raise IntegrationError("A trigger changes the primary key of a written row, or removes the row.")
        return found

    def _lock(self, ids: Mapping[int, str | None]) -> dict[int, Stored]:
        if not ids:
            return {}
        other, positions = self.other, list(ids)
        texts = other.table.lock(other.id_values(ids.values()), other.read_names)
        digests, rows = other.digests(texts), zip(texts.column(0).to_pylist(), other.ids(texts), strict=True)
        return {positions[index]: Stored(str(id), texts, digests, at) for at, (index, id) in enumerate(rows)}
