"""The `poll` trigger: a source's new records are the events."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.reading import Reading
from redrive.definitions.section import Names, Section, Settings
from redrive.engine.connections import Connections
from redrive.engine.cursors.scan import Scan
from redrive.engine.flows.poll_keys import PollKey
from redrive.engine.imports.files import FileMemory
from redrive.engine.plans.route import Intake
from redrive.ledger import cursors, destinations, polled
from redrive.ledger.snapshots import FILE_FIELD, Snapshot
from redrive.model.destinations import overlap
from redrive.model.events import EVENT, EVENTS
from redrive.model.outcomes import Outcomes
from redrive.model.source import Piece, tracking_of
from redrive.model.types import ABSENT, Kind, ValueType
from redrive.values import documents
from redrive.values.conversion import Failures, convert
from redrive.values.converted import whole
from redrive.values.reader import Reader

_JSON = ValueType(Kind.JSON)


class PollSettings(Settings):
    key: Names = ()
    """Takes the records whose values in these columns were never captured."""


class Poll:
    def __init__(self, section: Section, connections: Connections, keeps_events: bool) -> None:
        self._section = section
        self._keeps_events = keeps_events
        own, rest = section.split(PollSettings.keys())
        self._key = own.parse(PollSettings).key
        self.reading, source = rest.split(Reading.model_fields)
        self.reading.parse(Reading)
        self.source = connections.source(source)
        self.has_cursor = tracking_of(self.source).is_incremental
        if not (self.has_cursor or self._key or self.source.kind == "file"):
            raise section.error('poll needs "cursor" or "key", to tell which records are new.')
        self._reader: Reader | None = None

    def read(self, intake: Intake) -> Iterator[Piece]:
        if (self.has_cursor or self._key) and _has_only_new_targets(intake):
            intake.notes.append(
                f"{EVENTS}: The flow writes to new targets, so every record is an event again."
            )
            cursors.save(intake.lease, Scan(intake, EVENTS).place, cursors.StoredCursor())
            polled.forget(intake.lease)
        if self.has_cursor:
            # An event that is captured again would start from the first step, where a replay goes on from
            # the one that failed. So the cursor moves with the capture, however the delivery ends.
            early = replace(intake, on_completion=intake.on_capture) if self._keeps_events else intake
            pieces = Scan(early, EVENTS, once=True, holds_doubts=not self._key).read(self.source)
        else:
            pieces = FileMemory(intake, EVENTS, per_table=False).read(
                self.source, not (intake.again or self._key)
            )
        if not self._key:
            return pieces
        return PollKey(self._key, self._section.where("key")).new_records(intake, pieces)

    def compose(self, snapshot: Snapshot, values: pa.Table) -> Outcomes:
        """Each record as a JSON object, read by the source's options."""
        if not (self._reader and self._reader.snapshot == snapshot):
            self._reader = Reader(snapshot, self.reading)
        columns = {}
        failures: Failures = {}
        for field in snapshot.fields:
            read = replace(self._reader.read(field, values), from_json=True)
            columns[field.name], found = convert(read, _JSON, field.name)
            failures = found | failures
            if (absent := self._reader.absent(field, (), values)) is not None:
                columns[field.name] = pc.if_else(absent, ABSENT, columns[field.name])
        if values[FILE_FIELD].null_count == 0:
            columns.setdefault(FILE_FIELD, documents.quote_strings(whole(values[FILE_FIELD])))
        return Outcomes(failures, pa.table({EVENT: documents.as_objects(columns, values.num_rows)}))


def _has_only_new_targets(intake: Intake) -> bool:
    """Tells whether no database or API of the flow has had an event, so that none can get one twice."""
    lease, now = intake.lease, intake.targets.get(EVENTS, ())
    if overlap(destinations.latest(lease, EVENTS), now, per_table=False):
        return False
    return not overlap(destinations.ever(lease, EVENTS), now, per_table=False)
