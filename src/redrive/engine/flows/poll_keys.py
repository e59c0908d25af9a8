"""A poll's `key`: only the records whose key has never been captured are events."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from redrive.engine.cursors.fingerprints import record_digests
from redrive.engine.cursors.layouts import LayoutChange
from redrive.engine.plans.route import Intake
from redrive.ledger import polled
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import IntegrationError, suggest
from redrive.model.events import EVENTS
from redrive.model.source import Piece
from redrive.steps.matching import alike
from redrive.values.converted import whole

_TOPIC = "first names"
"""A digest covers its fields' names, so a renamed column of the key goes on under the name that it had."""


@dataclass(frozen=True)
class PollKey:
    given: Sequence[str]
    where: str

    def new_records(self, intake: Intake, pieces: Iterable[Piece]) -> Iterator[Piece]:
        lease, taken = intake.lease, set[bytes]()
        intake.on_capture.append(lambda: polled.add(lease, taken))
        snapshot = Snapshot(lease.ledger, lease.integration, intake.run, EVENTS, "", ())
        earlier = snapshot.with_known_fields().fields
        first_names = saved = json.loads(snapshot.recall(_TOPIC) or "{}")
        for piece in pieces:
            change = LayoutChange(earlier, piece.fields)
            first_names = saved | {
                new.name: saved.get(old.name, old.name)
                for old, new in change.successors.items()
                if old.name != new.name
            }
            digests = former = self._digests(piece, piece, first_names)
            if change and change.is_declared:
                former = self._digests(piece, change.as_before(piece), first_names)
            known = set() if intake.again else polled.known(lease, list({*digests, *former}))
            new = []
            for position, (digest, before) in enumerate(zip(digests, former, strict=True)):
                if digest not in known and digest not in taken:
                    taken.add(digest)
                    new += [] if before in known else [position]
            yield piece.take(pa.array(new, pa.int64()))
        if first_names != saved:
            snapshot.remember(_TOPIC, json.dumps(first_names))

    def _digests(self, piece: Piece, content: Piece, first_names: dict[str, str]) -> list[bytes]:
        """Digest each key. A record without one is known by its `content`, or only the first would arrive."""
        if not piece.values.num_rows:
            return []
        names = [field.name for field in piece.fields]
        places = [names.index(self._field(given, names)) for given in self.given]
        fields = tuple(replace(piece.fields[at], name=first_names.get(names[at], names[at])) for at in places)
        key = replace(piece, fields=fields, values=piece.values.select(places))
        lacks = reduce(pc.or_, (pc.equal(whole(column), "").fill_null(True) for column in key.values.columns))
        digests = record_digests(key)
        return list(
            (pc.if_else(lacks, record_digests(content), digests) if lacks.true_count else digests).to_pylist()
        )

    def _field(self, given: str, names: list[str]) -> str:
        if len(found := alike(given, names)) != 1:
            raise IntegrationError(
                f'{self.where}: the source has no column "{given}".{suggest(given, names)}'
            )
        return found[0]
