"""Keeps two records of a source from being written to one row of its replica.

That would happen where the table takes two different keys for one, and where rows of a database repeat their
key. The row stays with the record that had it first, and each other one is captured with that rival's key.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyroaring import BitMap

from redrive.engine.cursors.fingerprints import chosen
from redrive.engine.cursors.spool import PieceSpool, Spool, columns_of
from redrive.engine.plans.route import Intake
from redrive.engine.replication import keys
from redrive.engine.replication.claims import Claim, Claims, Clash, Role
from redrive.engine.replication.feed import Feed
from redrive.engine.replication.replica import Key
from redrive.engine.replication.rivals import COLLISIONS, RIVAL, KeyTexts
from redrive.ledger import changes
from redrive.ledger.changes import Change
from redrive.model.refs import Part
from redrive.model.source import Piece, Searchable, Tabular
from redrive.model.statuses import Status
from redrive.model.types import Kind
from redrive.steps.matching import alike

_TOPIC = "collisions"
"""Says whether refused records may be waiting, so that other runs need not look for any."""

_MOST_SOUGHT = 1_000


class Collisions:
    def __init__(
        self, intake: Intake, feed: Feed, key: Key, present: Callable[[], PieceSpool | None]
    ) -> None:
        """`present` gives every record of the source, or at least its key, if the run has read them all."""
        self.vacated: set[bytes] = set()
        """The digests of stored keys that the source no longer has, though it has a key equal to each."""
        self._intake, self._feed, self._key, self._present = intake, feed, key, present
        self._replica, self._snapshot = feed.replica, feed.snapshot(intake.lease, intake.run)
        self._is_table = isinstance(feed.source, Tabular)
        self._is_loose = bool(self._replica.loose_columns(key))
        self.may_repeat = self._may_repeat()
        self._knows_source = False
        self._rivals: dict[int, KeyTexts] = {}
        """By the position of each captured record that has one."""
        self._freed: set[tuple[bytes, str]] = set()
        """The digests and spellings of the keys whose refused records have no rival any more."""
        self._outdated = BitMap()
        """The positions of the refused records that this run replaces."""

    def sort(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """Give the records that may be written, and after them those that have a rival."""
        has_refused, folder = bool(self._snapshot.recall(_TOPIC)), self._intake.lease.ledger.folder
        if not (self._is_loose or self.may_repeat or has_refused):
            yield from pieces
            return
        with PieceSpool(folder) as captured, Spool(folder) as spool:
            captured.extend(pieces)
            if not (captured.fields and (captured.rows or has_refused)):
                yield from captured
                return
            mapping, columns = self._replica.mapping(captured, self._key)
            claims = Claims(mapping.only(columns), spool)
            refused = self._judge(claims, captured)
            losers = BitMap(self._rivals)
            yield from chosen(captured, losers.flip(0, captured.rows)) if losers else captured
            yield from self._read_freed(claims)
            yield from self._with_rivals(chosen(captured, losers)) if losers else ()
        self._supersede(refused)
        if has_refused != (may_wait := bool(losers or refused)):
            self._snapshot.remember(_TOPIC, "yes" * may_wait)

    def _may_repeat(self) -> bool:
        """Tell whether a database may hold a key twice. If an API sends one twice, the later wins."""
        source = self._feed.source
        if self._replica.by_content or not isinstance(source, Tabular):
            return False
        texts = [f.name for f in source.fields() if f.name in self._key and f.type.kind is Kind.TEXT]
        columns = self._replica.shape.columns if self._replica.shape else ()
        is_converted = any(c.type.kind is not Kind.TEXT and alike(c.name, texts) for c in columns)
        return is_converted or not set() < set(self._feed.own_key()) <= set(self._key)

    def _judge(self, claims: Claims, captured: PieceSpool) -> list[Part]:
        """Decide every clash, and return the records that earlier runs have refused."""
        replica, refused = self._replica, []
        has_rows = self._is_loose and replica.may_have_rows and not replica.contents.is_empty()
        stored_in = replica.target if has_rows else None
        for piece in captured:
            claims.add(Role.CAPTURED, piece, stored_in)
        fields = [field for field in captured.fields if field.name in claims.mapping.reads]
        if self._is_loose or self._snapshot.recall(_TOPIC):
            for part, piece in keys.waiting_parts(self._intake.lease, self._feed.object, fields):
                if piece.label == COLLISIONS:
                    claims.add(Role.REFUSED, piece, stored_in)
                    refused.append(part)
                elif self._is_loose:
                    claims.add(Role.WAITING, piece)
        if self.may_repeat or next(claims.clashes(), None):
            is_few = captured.rows <= _MOST_SOUGHT and not (refused or self._is_loose)
            self._add_source(claims, list(captured) if is_few else [])
            for digest, clash in claims.clashes():
                self._decide(digest, clash)
        return refused

    def _add_source(self, claims: Claims, sought: list[Piece]) -> None:
        """Add the claims of the source's rows, or at least of those that share a key with these records."""
        pieces: Iterable[Piece] | None = self._present()
        source, name = self._feed.source, self._key[0]
        if pieces is None and sought and isinstance(source, Searchable):
            texts = {text for piece in sought for text in columns_of(piece, [name])[0].to_pylist()}
            pieces = source.read_among(self._key, name, texts - {None})
        elif pieces is None and self._is_table:
            pieces = self._feed.all(self._key)
        self._knows_source = pieces is not None
        for piece in pieces or ():
            claims.add(Role.PRESENT, piece)

    def _decide(self, digest: bytes, clash: Clash) -> None:
        present = Counter(claim.spelling for claim in clash[Role.PRESENT])
        captured = Counter(claim.spelling for claim in clash[Role.CAPTURED])

        def is_gone(claim: Claim) -> bool:
            return self._knows_source and claim.spelling not in present

        holders = [*clash[Role.STORED], *clash[Role.WAITING]]
        holders = [claim for claim in holders if not (is_gone(claim) and self._gives_way())]
        unique = [claim for claim in clash[Role.REFUSED] if present[claim.spelling] == 1]
        if owner := next(iter([*holders, *clash[Role.CAPTURED], *unique]), None):
            own = [claim.row for claim in clash[Role.CAPTURED] if claim.spelling == owner.spelling]
            # Of rows that repeat a key, one that this run has not captured may be the one in the table.
            allowed = set(own[: len(own) >= present[owner.spelling]] if self._is_table else own)
            self._rivals |= {c.row: owner.key for c in clash[Role.CAPTURED] if c.row not in allowed}
            if is_gone(owner):
                self.vacated.add(digest)
            if not own and any(claim.spelling == owner.spelling for claim in unique):
                self._freed.add((digest, owner.spelling))
                captured[owner.spelling] = 1
        for claim in clash[Role.REFUSED]:
            rows = max(present[claim.spelling], 1) if self._is_table else 1
            if captured[claim.spelling] >= rows or (is_gone(claim) and self._replica.deletes != "ignore"):
                self._outdated.add(claim.row)

    def _gives_way(self) -> bool:
        """Tell whether a row passes to an equal key once its own has left the source.

        It does if it would be removed, and if the source too takes the new spelling for the same key.
        """
        source = self._feed.source
        is_edit = isinstance(source, Searchable) and any(map(source.ignores_case, self._key))
        return is_edit or self._replica.deletes == "remove"

    def _read_freed(self, claims: Claims) -> Iterator[Piece]:
        """Read the rows whose records were refused, and which no change of theirs would bring again."""
        if not self._freed:
            return
        for piece in self._feed.all() if self._is_table else self._present() or ():
            described = claims.describe(piece)
            pairs = zip(described["digest"].to_pylist(), described["spelling"].to_pylist(), strict=True)
            yield piece.take(
                pa.array([at for at, pair in enumerate(pairs) if pair in self._freed], pa.int64())
            )

    def _with_rivals(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        rivals = (json.dumps(key, ensure_ascii=False) for _, key in sorted(self._rivals.items()))
        for piece in pieces:
            texts = pa.array([next(rivals) for _ in range(piece.values.num_rows)], pa.string())
            values = piece.values.append_column(RIVAL.name, texts)
            yield replace(piece, fields=(*piece.fields, RIVAL), values=values, label=COLLISIONS)

    def _supersede(self, refused: list[Part]) -> None:
        """Supersede refused records by capture. Writes cannot, since a rival's would pass for their own."""
        news, start = [], 0
        for piece, numbers in refused:
            outdated = BitMap(number for at, number in enumerate(numbers, start) if at in self._outdated)
            news += [Change.to(Status.SUPERSEDED, Part(piece, outdated))] if outdated else []
            start += len(numbers)
        if news:
            self._intake.on_capture.append(partial(changes.record, self._intake.lease, news, {}))
