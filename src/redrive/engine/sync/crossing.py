"""One batch inside the receiving side's transaction: lock its rows, merge, write, and read back."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from redrive.engine.sync import merging, wording
from redrive.engine.sync.arrivals import Arrivals
from redrive.engine.sync.merging import Action, Digests, Ruling, Verdict
from redrive.engine.sync.sides import RowDigests, Side
from redrive.ledger.pairings import Packed, Pair, agreed
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import Outcome
from redrive.model.target import Operation, Write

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
    now: int
    deletes: bool
    redact: Callable[[str], str]
    exceptions: dict[int, Outcome] = field(default_factory=dict)
    pairs: dict[int, Pair | None] = field(default_factory=dict)
    """What each record's pair has become. None if it is gone, or a new one takes its place."""
    inserted: list[Packed] = field(default_factory=list)
    """The pairs of the new rows, in which all is agreed. A first run has many, so they are packed at once."""

    def carry(self, rulings: Mapping[int, Ruling]) -> None:
        """Those of the records that have a ruling."""
        self.exceptions, self.pairs, self.inserted = {}, {}, []
        pairs, unfit = self.arrivals.pairs, self.arrivals.unfit
        before = self._lock({at: pairs[at].other.id for at in rulings if at in pairs})
        writes: defaultdict[tuple[Action, frozenset[int]], list[int]] = defaultdict(list)
        any_unfit, every_column = set[int]().union(*unfit.values()), frozenset(unfit)
        for at, ruling in rulings.items():
            action, self.pairs[at], columns = self._judge(at, before, ruling) if at in pairs else _NEW
            if action is Action.INSERT:
                columns = every_column
            if action is Action.CONFLICT:
                self.exceptions[at] = self._conflict(at, frozenset(columns), before.get(at))
            elif action is Action.CONCEDE:
                self.exceptions[at] = wording.LOST
            elif at in any_unfit and (
                faults := [found[at] for tag, found in unfit.items() if at in found and tag in columns]
            ):
                self.exceptions[at] = faults[0]
            elif action is not Action.NOTHING:
                writes[action, frozenset(columns)].append(at)
        # Updates go before inserts, since one may give up a unique value that a new row takes.
        for (action, columns), some in sorted(writes.items(), key=lambda each: each[0][0] is Action.INSERT):
            if action is Action.INSERT:
                self._insert(some)
            elif action is Action.UPDATE:
                self._update(some, columns, before)
            else:
                self._delete(some)

    def _judge(self, at: int, before: dict[int, Stored], ruling: Ruling) -> Verdict:
        pair = self.arrivals.pairs[at]
        if at in before and merging.is_stranger(pair.other, before[at].digests, self.other.key):
            del before[at]
        stored = before[at].digests if at in before else None
        if self.deletes:
            return merging.merge_deletion(pair, stored, ruling)
        return merging.merge(pair, self.arrivals.version(at), stored, ruling, self.now)

    def _conflict(self, at: int, columns: frozenset[int], stored: Stored | None) -> Outcome:
        own, other, texts = self.own, self.other, self.arrivals.texts
        key = (
            wording.values(other, other.key, stored.texts, stored.at)
            if stored
            else wording.values(own, own.key, texts, at)
        )
        versions = {
            "key": key,
            own.name: None if self.deletes else wording.values(own, columns, texts, at),
            other.name: stored and wording.values(other, columns, stored.texts, stored.at),
        }
        shown = {tag: stored.digests[tag] for tag in columns if stored}
        return wording.conflict(versions, shown, self.redact)

    def _insert(self, positions: list[int]) -> None:
        write = self._write(Operation.INSERT, positions, self._rows(positions, list(self.arrivals.rows)))
        given = self.other.ids_given(write.rows)
        outcomes = self.other.table.put(replace(write, returning=() if given else self.other.id_names))
        ids = self._passed(positions, outcomes.exceptions, given or self.other.ids(outcomes.output))
        arrivals, packed = self.arrivals, cache(lambda digests: agreed(digests.columns, self.now))
        ours = agreed(arrivals.digests.columns, arrivals.reading)
        for at, after in self._read_back(ids).items():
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
            exceptions = other.table.put(self._write(Operation.UPDATE, positions, rows)).exceptions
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
            write = self._write(Operation.UPDATE, [at], rows.slice(index, 1))
            outcomes = other.table.put_with_new_key(old, replace(write, returning=other.id_names))
            new = [None] if outcomes.exceptions else other.ids(outcomes.output)
            written |= self._passed([at], outcomes.exceptions, new)
        return written

    def _delete(self, positions: list[int]) -> None:
        write = self._write(Operation.DELETE, positions, self._rows(positions, self.other.id_names))
        for at in self._passed(positions, self.other.table.put(write).exceptions, [None] * len(positions)):
            self.pairs[at] = None

    def _rows(self, positions: list[int], names: Sequence[str]) -> pa.Table:
        return pa.table(self.arrivals.rows).select(names).take(positions)

    def _write(self, operation: Operation, positions: list[int], rows: pa.Table) -> Write:
        columns = tuple(each for each in self.other.read_columns if each.name in rows.column_names)
        id = f"{operation} {rows.column_names} {positions}"
        return Write(
            id, operation, columns, rows, () if operation is Operation.INSERT else self.other.id_names
        )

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
