"""Which unedited rows a run must read or capture because of what has happened to their parents."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from redrive.engine.sync import merging, references
from redrive.engine.sync.findings import Findings
from redrive.engine.sync.records import Tables
from redrive.engine.sync.references import Reference, References, Translation
from redrive.engine.sync.sides import Side, typed_rows
from redrive.ledger.ledger import Ledger
from redrive.ledger.pairings import OPPOSITE


class Parents:
    """The parents of one object's rows."""

    def __init__(self, ledger: Ledger, known: References, tables: Tables, findings: Findings) -> None:
        self._ledger = ledger
        self._tables = tables
        self._findings = findings
        self._references = known.of(tables)
        self._translated = known.translated(tables)
        self.are_own = any(each.parent is tables for each in self._translated)
        """Whether a row may have to wait for another of the same object."""

    def orphaned(self, side: Side) -> Iterator[str | None]:
        """Find the rows whose parent a side has deleted. `on delete set null` moves no cursor."""
        other = self._tables.sides[OPPOSITE[side.name]]
        for reference in self._references if side.cursor else ():
            if doomed := self._findings.doomed.get((reference.parent.object, side.name)):
                names = [each.name for each in reference.keys[other.name]]
                keys = reference.parent.sides[other.name].find(doomed, names).columns[1:]
                children = other.table.find(typed_rows(reference.columns(other.name), keys), other.id_names)
                known = self._tables.pairings(self._ledger, other.name)
                yield from (partner for _, partner in known.with_partners(other.ids(children)))

    def ready(self, side: Side, texts: pa.Table, awaited: Mapping[str | None, str | None]) -> set[str | None]:
        """Give the rows whose parent is there or on its way. `awaited` has the column that each waits by."""
        ids = side.ids(texts)
        return set(ids) - {
            ids[at]
            for reference, translation in self._translate(side, texts).items()
            for at in translation.missing.keys() - self._coming(side, reference, translation)
            if awaited.get(ids[at]) == reference.columns(side.name)[0].name
        }

    def mislinked(self, side: Side, texts: pa.Table) -> set[int]:
        """Find the paired rows whose foreign key was copied without translation, and may lead astray."""
        if not (self._translated and len(texts)):
            return set()
        other, ids, digests = self._tables.sides[OPPOSITE[side.name]], side.ids(texts), side.digests(texts)
        pairs, found = self._tables.pairings(self._ledger, side.name).find(ids), set()
        for reference in self._translated:
            copied = [
                at
                for at, id in enumerate(ids)
                if merging.copied_as_is(pairs[id], digests[at], reference.tags)
            ]
            if not copied:
                continue
            translation = references.translate_all(self._ledger, [reference], side.name, texts.take(copied))[
                reference
            ]
            names = [each.name for each in reference.columns(other.name)]
            translated = other.digests(pa.table(translation.texts, names=names))
            coming = self._coming(side, reference, translation)
            for index, at in enumerate(copied):
                differs = any(digest != digests[at][tag] for tag, digest in translated[index].items())
                if index in coming or (differs and index not in translation.missing):
                    found.add(at)
        return found

    def _translate(self, side: Side, texts: pa.Table) -> dict[Reference, Translation]:
        return references.translate_all(self._ledger, self._translated, side.name, texts)

    def _coming(self, side: Side, reference: Reference, translation: Translation) -> set[int]:
        """Give the positions of the rows whose missing parent this run has a record of."""
        ids = [each.id for each in translation.missing.values()]
        captured = self._findings.captured(reference.parent.object, side.name, ids)
        return {at for at, each in translation.missing.items() if each.id in captured}
