"""A sync's records that a replay could still send, by the row that each is about."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pyroaring import BitMap

from redrive.engine.sync import records
from redrive.engine.sync.merging import Digests
from redrive.engine.sync.records import Label, Row, Tables
from redrive.ledger import changes, groups, pairings
from redrive.ledger.changes import Change
from redrive.ledger.groups import Group
from redrive.ledger.leases import Lease
from redrive.ledger.ledger import Ledger
from redrive.ledger.pairings import OPPOSITE
from redrive.ledger.snapshots import Snapshot
from redrive.model.outcomes import AWAITS_PARENT
from redrive.model.refs import Part, Ref
from redrive.model.statuses import REPLAYABLE, ErrorKind, Status

_STATUSES = sorted(REPLAYABLE | {Status.SCHEDULED})

Place = tuple[Ref, int]
"""A record's piece and number."""


class Subject(NamedTuple):
    """What a record is about: the changes of a row, or its removal."""

    row: Row
    deletes: bool = False


@dataclass(frozen=True)
class Waiting:
    """A record that a replay could still send."""

    group: Group
    number: int
    label: Label
    row: Row
    """The row that was changed, or the one that a deletion would remove."""
    digests: Digests
    """Of the values that were captured."""
    is_corrected: bool
    partner: Row | None
    """Of a changed row in conflict."""

    @property
    def place(self) -> Place:
        return self.group.piece, self.number

    @property
    def subject(self) -> Subject:
        return Subject(self.row, self.label.deletes)

    @property
    def is_conflict(self) -> bool:
        return self.group.kind is ErrorKind.CONFLICT

    @property
    def awaits_parent(self) -> bool:
        return self.group.reason == AWAITS_PARENT


Backlog = dict[Subject, list[Waiting]]
"""One object's records. Those of a subject are in the order of their capture."""


class Backlogs:
    """The backlogs of a sync's objects, each as it was when it was last loaded."""

    def __init__(self, integration: str) -> None:
        self._integration = integration
        self._loaded: dict[str, Backlog] = {}

    def load(self, ledger: Ledger, tables: Tables) -> Backlog:
        found = defaultdict(list)
        for each in sorted(self._waiting(ledger, tables), key=lambda each: each.label.reading):
            found[each.subject].append(each)
        self._loaded[tables.object] = dict(found)
        return self._loaded[tables.object]

    def of(self, ledger: Ledger, tables: Tables) -> Backlog:
        """Give the one that is loaded, which may still hold records that have been resolved since."""
        return self._loaded[tables.object] if tables.object in self._loaded else self.load(ledger, tables)

    def _waiting(self, ledger: Ledger, tables: Tables) -> Iterator[Waiting]:
        for run in pairings.runs_with(ledger, self._integration, tables.object, _STATUSES):
            snapshot = Snapshot.of_run(ledger, run)[tables.object]
            for group in groups.live(ledger, run, _STATUSES, tables.object):
                yield from _waiting_in(group, snapshot, tables)


def as_parts(places: Iterable[Place]) -> list[Part]:
    numbers: defaultdict[Ref, BitMap] = defaultdict(BitMap)
    for piece, number in places:
        numbers[piece].add(number)
    return groups.merge_parts(numbers.items())


def still_waiting(ledger: Ledger, places: Iterable[Place]) -> list[Part]:
    """Keep those of the records that a replay could still send."""
    numbers = dict(as_parts(places))
    return groups.merge(
        (group, group.live & numbers[group.piece])
        for run in {piece.run for piece in numbers}
        for group in groups.live(ledger, run, _STATUSES)
        if group.piece in numbers
    )


def supersede(lease: Lease, places: Iterable[Place]) -> None:
    parts = still_waiting(lease.ledger, places)
    changes.record(lease, [Change.to(Status.SUPERSEDED, part) for part in parts], {})


def _waiting_in(group: Group, snapshot: Snapshot, tables: Tables) -> Iterator[Waiting]:
    label = Label.parse(snapshot.labels[group.piece])
    side = tables.facing(label.side)[label.deletes]
    saved = snapshot.read(Part(group.piece, group.live), [f"{side.name}.{name}" for name in side.read_names])
    texts = records.texts_of(side, saved.captured)
    if not set(side.id_names) <= set(texts.column_names):  # The table had another primary key then.
        return
    ids, digests = side.ids(texts), side.digests(texts)
    in_conflict = ids if group.kind is ErrorKind.CONFLICT and not label.deletes else ()
    pairs = tables.pairings(snapshot.ledger, side.name).find(in_conflict)
    for at, (number, id) in enumerate(zip(group.live, ids, strict=True)):
        partner = pairs[id].other.id if id in pairs else None
        found = None if partner is None else (OPPOSITE[side.name], partner)
        values = digests[at] if digests.columns else {}
        yield Waiting(group, number, label, (side.name, id), values, at in saved.edits, found)
