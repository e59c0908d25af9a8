"""Who lays claim to each row of a replica, as the table compares keys, and which claims clash."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.cursors.spool import Spool, columns_of, shares
from redrive.engine.replication.rivals import KeyTexts
from redrive.model.source import Piece
from redrive.model.target import Target
from redrive.model.types import Column, Kind
from redrive.steps.digests import SEPARATOR, key_digests
from redrive.steps.mapping import Mapping
from redrive.steps.rules import as_batch
from redrive.values.converted import whole
from redrive.values.text import canonical_text


class Role(IntEnum):
    STORED = 0
    """A row of the replica."""
    WAITING = 1
    """An unresolved record that a replay would write."""
    CAPTURED = 2
    """A record of this run."""
    REFUSED = 3
    """An unresolved record that an earlier run found to have a rival."""
    PRESENT = 4
    """A row that the source has now."""


class Claim(NamedTuple):
    spelling: str
    """The key's texts. Keys with one digest and one spelling are the same key."""
    key: KeyTexts
    row: int
    """Its position among the claims of its role."""


Clash = defaultdict[Role, list[Claim]]
"""All claims to one row."""


@dataclass
class Claims:
    mapping: Mapping
    """Of the key's columns alone."""
    spool: Spool

    def __post_init__(self) -> None:
        self._columns = self.mapping.columns
        self._counts = dict.fromkeys(Role, 0)

    def describe(self, piece: Piece) -> pa.Table:
        """Give each record's `digest` and `spelling`. The digest is NULL where it has no usable key."""
        return self._described(self._converted(piece))

    def add(self, role: Role, piece: Piece, stored_in: Target | None = None) -> None:
        """Add the records' claims, and those of the rows that a table holds under their keys."""
        rows = self._converted(piece)
        self._add(role, described := self._described(rows))
        if stored_in and len(rows := rows.filter(usable := described["digest"].is_valid())):
            names = [column.name for column in self._columns if column.type.kind is Kind.TEXT]
            found = stored_in.find(rows, names)
            rows = rows.take(found.column(0))
            stored = pa.table({n: found[n] if n in names else rows[n] for n in rows.column_names})
            self._add(Role.STORED, self._described(stored, described["digest"].filter(usable).take(found[0])))

    def clashes(self) -> Iterator[tuple[bytes, Clash]]:
        """Give the rows that a refused record claims, or a captured one beside another key or source row."""
        for (share,) in shares(self.spool) if self.spool.rows else ():
            is_live = pc.is_in(share["role"], pa.array([Role.CAPTURED, Role.REFUSED], pa.int8()))
            flags = {role.name: pc.equal(share["role"], int(role)) for role in (Role.REFUSED, Role.PRESENT)}
            totals = (
                pa.table({"digest": share["digest"], "spelling": share["spelling"], "live": is_live, **flags})
                .group_by("digest", use_threads=False)
                .aggregate([("spelling", "min_max"), ("live", "any"), ("REFUSED", "any"), ("PRESENT", "sum")])
            )
            differs = pc.not_equal(*whole(totals["spelling_min_max"]).flatten())
            clashes = pc.or_(pc.or_(differs, totals["REFUSED_any"]), pc.greater(totals["PRESENT_sum"], 1))
            digests = whole(totals["digest"].filter(pc.and_(clashes, totals["live_any"])))
            found = defaultdict[bytes, Clash](lambda: defaultdict(list))
            for each in share.filter(pc.is_in(share["digest"], digests)).to_pylist():
                key = {column.name: each[str(at)] for at, column in enumerate(self._columns)}
                found[each["digest"]][Role(each["role"])].append(Claim(each["spelling"], key, each["row"]))
            yield from found.items()

    def _converted(self, piece: Piece) -> pa.Table:
        rows: pa.Table = self.mapping.apply(as_batch(columns_of(piece, self.mapping.reads))).output
        return rows.select([column.name for column in self._columns])

    def _described(self, rows: pa.Table, digests: pa.ChunkedArray | None = None) -> pa.Table:
        texts = {str(at): canonical_text(rows[c.name], c.type) for at, c in enumerate(self._columns)}
        digests = key_digests(rows, self._columns) if digests is None else digests
        return pa.table({"digest": digests, "spelling": spellings(rows, self._columns), **texts})

    def _add(self, role: Role, described: pa.Table) -> None:
        start = self._counts[role]
        self._counts[role] += len(described)
        table = described.append_column("row", pa.arange(start, self._counts[role]))
        table = table.append_column("role", pa.repeat(pa.scalar(role, pa.int8()), len(table)))
        self.spool.add(table.filter(table["digest"].is_valid()))


def spellings(rows: pa.Table, key: tuple[Column, ...]) -> pa.Array:
    """Join each key's texts. Values of other kinds have no spelling: a table gives them back in its own."""
    texts = (whole(rows[column.name]) for column in key if column.type.kind is Kind.TEXT)
    return pc.binary_join_element_wise(pa.repeat("", len(rows)), *texts, SEPARATOR)
