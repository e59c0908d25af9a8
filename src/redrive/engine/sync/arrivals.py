"""A batch of records on its way to the other side, each with the pair that it belongs to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.sync import merging, records, references, wording
from redrive.engine.sync.merging import Digests, Version
from redrive.engine.sync.records import Label, Tables
from redrive.engine.sync.references import Reference, Translation
from redrive.engine.sync.sides import RowDigests, Side, normal_text
from redrive.ledger.ledger import Ledger
from redrive.ledger.pairings import Half, Ids, Pair
from redrive.model.outcomes import SUPERSEDED, Outcome
from redrive.model.target import Operation
from redrive.model.types import Column
from redrive.steps.digests import comparable
from redrive.values.conversion import Failures, Values, attempt, convert
from redrive.values.converted import whole


@dataclass
class Arrivals:
    """All by position in the batch."""

    texts: pa.Table
    """The rows as their own side has them, with any corrections."""
    ids: list[str | None]
    digests: RowDigests
    """Of the rows as they were captured. That is what their side holds, and is compared with later."""
    reading: int
    rows: dict[str, pa.Array] = field(default_factory=dict)
    """As the other side takes them."""
    unfit: dict[int, Failures] = field(default_factory=dict)
    """By column. A value that does not fit matters only if it has to be written."""
    stopped: Failures = field(default_factory=dict)
    pairs: dict[int, Pair] = field(default_factory=dict)
    """A row that the other side has never had has none."""
    remembered: dict[int, Ids] = field(default_factory=dict)
    """What the ledger has those pairs under, unless they are new."""
    converted: dict[int, Digests] = field(default_factory=dict)
    """Of the rows that have a pair."""
    forced: dict[int, frozenset[int]] = field(default_factory=dict)
    """See `Version.forced`."""
    unlinked: dict[int, set[int]] = field(default_factory=dict)
    """The columns that a new row may be inserted without, because their parent can only come after it."""
    followers: defaultdict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """For a record, those of `unlinked` whose parent it is."""

    @property
    def going(self) -> list[int]:
        return [at for at in range(len(self.ids)) if at not in self.stopped]

    def version(self, at: int) -> Version:
        return Version(
            self.ids[at],
            self.reading,
            self.digests[at],
            self.converted.get(at, {}),
            self.forced.get(at, frozenset()),
        )


class Reception:
    """It locks nothing. What it finds out about the other side only says which rows to lock."""

    def __init__(self, ledger: Ledger, tables: Tables, label: Label, translated: Sequence[Reference]) -> None:
        self._ledger = ledger
        self._translated = translated
        self._own, self._other = tables.facing(label.side)
        self._pairings = tables.pairings(ledger, label.side)
        self._label = label

    def receive(self, captured: pa.Table, corrected: pa.Table) -> Arrivals:
        own, texts = self._own, records.texts_of(self._own, captured)
        arrivals = Arrivals(
            records.texts_of(own, corrected), own.ids(texts), own.digests(texts), self._label.reading
        )
        if self._label.deletes:
            self._pair_deletions(arrivals, self._other.ids(records.texts_of(self._other, captured)))
        else:
            self._pair_rows(arrivals, captured[records.CHANGE.name].to_pylist())
        return arrivals

    def _pair_deletions(self, arrivals: Arrivals, partners: list[str | None]) -> None:
        pairs = self._pairings.find_by_other(partners)
        arrivals.rows = dict(zip(self._other.id_names, self._other.id_values(partners).columns, strict=True))
        for at, (id, partner) in enumerate(zip(arrivals.ids, partners, strict=True)):
            pair = pairs.get(partner)
            if pair and pair.own.id in (id, None) and pair.own.reading < arrivals.reading:
                arrivals.pairs[at], arrivals.remembered[at] = pair, pair.ids
            else:
                arrivals.stopped[at] = SUPERSEDED

    def _pair_rows(self, arrivals: Arrivals, changes: list[str]) -> None:
        pairs, new = self._pairings.find(arrivals.ids), []
        translations = references.translate_all(
            self._ledger, self._translated, self._own.name, arrivals.texts
        )
        self._convert(arrivals, translations)
        for at, id in enumerate(arrivals.ids):
            if pair := pairs.get(id):
                arrivals.pairs[at], arrivals.remembered[at] = pair, pair.ids
            elif changes[at] == Operation.INSERT:
                new.append(at)
            else:  # Both of its rows have been deleted since.
                arrivals.stopped[at] = SUPERSEDED
        if not self._own.reuses_ids:
            self._refuse_renumbered(arrivals)
        if keyed := self._with_sound_keys(arrivals, new):
            self._pair_by_key(arrivals, keyed)
        if arrivals.pairs:
            self._digest_converted(arrivals, list(arrivals.pairs))
        for reference, translation in translations.items():
            if translation.missing and reference.may_follow(self._other.name):
                self._unlink(arrivals, reference, translation)

    def _convert(self, arrivals: Arrivals, translations: dict[Reference, Translation]) -> None:
        for tag, ours in self._own.columns.items():
            if ours.name in arrivals.texts.column_names:
                theirs, texts = self._other.columns[tag], whole(arrivals.texts[ours.name])
                for reference, translation in translations.items():
                    texts = pc.if_else(translation.is_set, None, texts) if tag in reference.tags else texts
                values = Values(texts, ours.type.kind)
                arrivals.rows[theirs.name], arrivals.unfit[tag] = convert(values, theirs.type, ours.name)
        for reference, translation in translations.items():
            self._link(arrivals, reference, translation)
        self._stamp(arrivals, self._own.cursor, self._other.cursor)

    def _link(self, arrivals: Arrivals, reference: Reference, translation: Translation) -> None:
        """Fill a foreign key with the other side's values, and make the rows whose parent it lacks unfit."""
        own, other = self._own, self._other
        waiting = {
            at: wording.awaits_parent(reference, own.name, arrivals.texts, at, missing)
            for at, missing in translation.missing.items()
        }
        for tag, key, texts in zip(
            reference.tags, reference.keys[other.name], translation.texts, strict=True
        ):
            theirs = other.columns[tag]
            values, unfit = convert(Values(texts, key.type.kind), theirs.type, own.columns[tag].name)
            arrivals.rows[theirs.name] = pc.coalesce(values, arrivals.rows[theirs.name])
            arrivals.unfit[tag] = arrivals.unfit[tag] | unfit | waiting

    def _unlink(self, arrivals: Arrivals, reference: Reference, translation: Translation) -> None:
        """Let new rows go ahead of parents that may in turn be waiting for them."""
        places = {id: at for at, id in enumerate(arrivals.ids)}
        for at, missing in translation.missing.items():
            if reference.parent is not reference.child:
                if missing.why != references.UNPAIRED or at in arrivals.pairs:
                    continue
            elif missing.why in (references.UNPAIRED, references.DELETED) and missing.id in places:
                arrivals.followers[places[missing.id]].append(at)
            else:
                continue
            arrivals.unlinked.setdefault(at, set()).update(reference.tags)

    def _digest_converted(self, arrivals: Arrivals, positions: list[int]) -> None:
        columns, taken = {tag: self._other.columns[tag] for tag in arrivals.unfit}, pa.array(positions)
        digests = RowDigests(
            {
                tag: normal_text(arrivals.rows[each.name].take(taken), each.type)
                for tag, each in columns.items()
            }
        )
        converted = arrivals.converted = {at: digests[index] for index, at in enumerate(positions)}
        for tag, failures in arrivals.unfit.items():
            for at in converted.keys() & failures:
                converted[at] = {**converted[at], tag: merging.UNLIKE_ANY}

    def _stamp(self, arrivals: Arrivals, ours: Column | None, theirs: Column | None) -> None:
        """A new row starts with its own side's cursor value, where the other side would leave it none."""
        if ours and theirs and ours.name in arrivals.texts.column_names and not theirs.has_default:
            values = Values(whole(arrivals.texts[ours.name]), ours.type.kind)
            if not theirs.computed:
                arrivals.rows.setdefault(theirs.name, attempt(values, theirs.type).array)

    def _refuse_renumbered(self, arrivals: Arrivals) -> None:
        """Stop the rows that have taken on another row's key and values, as after a counter is reset."""
        own = self._own
        suspects = [
            at
            for at, pair in arrivals.pairs.items()
            if merging.may_be_another(pair.own, arrivals.digests[at], own.key, arrivals.reading)
            and not any(at in arrivals.unfit[tag] for tag in own.key)
        ]
        for at, found in self._matches(arrivals, suspects).items() if suspects else ():
            if arrivals.pairs[at].other.id not in found:
                arrivals.stopped[at] = self._key_taken(arrivals, at, self._other)

    def _with_sound_keys(self, arrivals: Arrivals, new: list[int]) -> list[int]:
        key = {tag: self._other.columns[tag] for tag in self._other.key}
        parts = [comparable(arrivals.rows[each.name], each).to_pylist() for each in key.values()]
        keys, firsts = list(zip(*parts, strict=True)), {}
        unfit = {at: fault for tag in reversed(key) for at, fault in arrivals.unfit[tag].items()}
        for at in new:
            if at in unfit:
                arrivals.stopped[at] = unfit[at]
            elif None in keys[at] or arrivals.ids[at] is None:
                arrivals.stopped[at] = wording.no_key(self._own)
            elif keys[at] in firsts:
                arrivals.stopped[at] = self._key_taken(arrivals, at, self._own)
            else:
                firsts[keys[at]] = at
        return list(firsts.values())

    def _pair_by_key(self, arrivals: Arrivals, new: list[int]) -> None:
        matches = self._matches(arrivals, new)
        pairs = self._pairings.find_by_other(id for ids in matches.values() for id in ids)
        living = self._own.living(pair.own.id for pair in pairs.values())
        for at, (found, *more) in matches.items():
            if more:
                arrivals.stopped[at] = wording.several(self._own, arrivals.texts, at, self._other)
            elif not (pair := pairs.get(found)):
                arrivals.pairs[at] = Pair(Half(arrivals.ids[at], {}), Half(found, {}))
            elif pair.own.id in living:
                arrivals.stopped[at] = self._key_taken(arrivals, at, self._own)
            else:  # It was deleted and inserted again, under a new id.
                arrivals.pairs[at] = Pair(Half(arrivals.ids[at], pair.own.cells), pair.other)
                arrivals.remembered[at] = pair.ids

    def _matches(self, arrivals: Arrivals, positions: list[int]) -> dict[int, list[str | None]]:
        """The ids of the other side's rows that have the same key."""
        other, matches = self._other, defaultdict(list)
        keys = pa.table(arrivals.rows).select([other.columns[tag].name for tag in other.key])
        found = other.table.find(keys.take(positions), other.id_names)
        for index, id in zip(found.column(0).to_pylist(), other.ids(found), strict=True):
            matches[positions[index]].append(id)
        return matches

    def _key_taken(self, arrivals: Arrivals, at: int, where: Side) -> Outcome:
        """It is tried again, since a later record may give the other row a new key."""
        return wording.key_taken(self._own, arrivals.texts, at, where)._replace(early=True)
