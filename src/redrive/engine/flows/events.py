"""A flow's one object, `events`: where they come from, and the plan that takes them through the steps."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa
from pyroaring import BitMap

from redrive.connectors.json_records import pieces_of
from redrive.definitions.flow import Flow
from redrive.definitions.integration import Definition
from redrive.definitions.reading import Reading
from redrive.definitions.section import Section, Settings
from redrive.definitions.webhook import Webhook
from redrive.engine.connections import Connections
from redrive.engine.flows.absence import Absence
from redrive.engine.flows.pacing import Pacing
from redrive.engine.flows.stage import End
from redrive.engine.flows.steps import WITHOUT_EFFECTS, DefinedStep
from redrive.engine.plans.dependencies import Access
from redrive.engine.plans.plan import ONE_AT_A_TIME, Cut, Plan, Stage, smallest_batch
from redrive.engine.plans.route import Intake, Route, Routes
from redrive.ledger import traces
from redrive.ledger.pasts import Past
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import UsageError
from redrive.model.events import EVENT, EVENTS
from redrive.model.outcomes import Outcomes
from redrive.model.refs import Part
from redrive.model.source import Piece
from redrive.model.target import Target
from redrive.model.types import plain_name
from redrive.steps.step import public_name
from redrive.values import documents

if TYPE_CHECKING:
    from redrive.engine.flows.polling import Poll

_NOTATION = ("timezone", "date_format", "decimal")


def routes(definition: Definition, connections: Connections) -> Routes:
    return Routes([EventRoute(definition, connections)])


class EventRoute(Route):
    object = EVENTS
    allows_repeats = True

    def __init__(self, definition: Definition, connections: Connections) -> None:
        flow, section = definition.settings, definition.section
        assert isinstance(flow, Flow)
        self._name = definition.name
        self._section = section
        self._limits_failures = flow.max_failures is not None
        self._site = connections.site(definition.name)
        self._reading = section.split(Reading.model_fields)[0]
        self._reading.parse(Reading)
        self._is_scheduled = flow.recurrence() is not None
        self._poll: Poll | None = None
        self.source_kind = self._trigger = kind = flow.trigger.kind
        trigger = section.at("trigger")
        trigger = trigger.at(kind) if trigger.values[kind] else trigger.absent(kind)
        if kind == "webhook":
            trigger.parse(Webhook)
        elif kind == "failure":
            trigger.parse(Settings)
        elif kind == "poll":
            self._start_polling(trigger, connections, flow.replays.enabled)
        self._steps: dict[str, DefinedStep] = {}
        for at, step in enumerate(flow.steps):
            own = section.at("steps", at)
            if plain_name(step.name) in map(plain_name, self._steps):
                raise own.error(f'two steps are called "{step.name}". Give each its own name.', "name")
            self._steps[step.name] = DefinedStep(at + 1, step, own, connections, self._site)

    def _start_polling(self, trigger: Section, connections: Connections, keeps_events: bool) -> None:
        from redrive.engine.flows.polling import Poll

        self._poll = poll = Poll(trigger, connections, keeps_events)
        self.source_kind = f"poll:{poll.source.kind}"
        self.cursor_sides = ("",) if poll.has_cursor else ()
        # What the source says of all its columns holds for expressions too, unless the flow says otherwise.
        general = {
            key: value
            for key, value in poll.reading.values.items()
            if key in _NOTATION and isinstance(value, str)
        }
        self._reading = replace(self._reading, values=general | dict(self._reading.values))

    def read(self, intake: Intake) -> Iterator[Piece]:
        if self._poll:
            return self._poll.read(intake)
        if self._is_scheduled:
            now = intake.lease.ledger.clock().isoformat(timespec="seconds")
            return pieces_of([json.dumps({"time": now}).encode()], "the schedule")
        raise UsageError(f"The trigger of {self._name} changed while this run waited, so it has no event.")

    def layout(self, snapshot: Snapshot) -> Hashable:
        return None

    def plan(self, snapshot: Snapshot, label: str | None) -> Plan:
        return self._plan

    def target_of(self, step: str) -> Target | None:
        defined = self._steps.get(public_name(step) or "")
        return defined.target if defined else None

    def targets(self) -> list[Target]:
        return [step.target for step in self._steps.values() if step.target]

    def repeats_lost_runs(self) -> bool:
        return self._poll is not None

    def check_source(self) -> None:
        if self._poll:
            self._poll.source.check()

    def check_targets(self) -> list[str]:
        self._plan  # noqa: B018
        return [*(note for step in self._steps.values() for note in step.notes()), *self._pacing.notes()]

    def has_changed_for(self, snapshot: Snapshot, part: Part, *, afresh: bool) -> BitMap:
        if snapshot.source_kind not in (self.source_kind, self._trigger):
            return part.numbers
        if afresh:
            return BitMap()
        return BitMap(
            row["number"]
            for row in traces.succeeded(snapshot.ledger, part)
            if row["type"] not in WITHOUT_EFFECTS
            and not self._still_has(row["step"], row["type"], row["item"])
        )

    def may_have_changed_for(self, past: Past) -> BitMap:
        gone = (runs for step, runs in past.effects.items() if not self._still_has(*step))
        return past.read_otherwise(self.object, self.source_kind, self._trigger).union(BitMap(), *gone)

    def _still_has(self, name: str, type: str, item: int) -> bool:
        step = self._steps.get(name)
        return step is not None and step.type == type and bool(step.settings.for_each or not item)

    @cached_property
    def _pacing(self) -> Pacing:
        found: dict[str, list[Access]] = {}
        rows: dict[str, Access] = {}
        # One access has nothing to depend on, and asking a catalogue would add to every event's delay.
        for name, step in (
            self._steps.items() if sum(s.access_count for s in self._steps.values()) > 1 else ()
        ):
            found[name] = step.accesses(rows)
            if step.gives_a_row():
                rows[name] = found[name][-1]
        return Pacing(found, self._section, self._reading)

    @cached_property
    def _plan(self) -> Plan:
        stages: list[Stage | Cut] = []
        earlier: list[str] = []
        unrun: set[str] = set()
        for name, step in self._steps.items():
            stage = step.compile(earlier, self._reading, self._pacing)
            if needed := next((each.name for each in step.mentions if each.name in unrun), None):
                stages.append(step.unknowable(needed))
            else:
                if self._may_outrun_failures(step):
                    stages.append(ONE_AT_A_TIME)
                stages += [*self._pacing.cuts(name, earlier, step.overlaps), *stage.cuts(), stage]
            if self._site.dry_run and (needed or step.is_left_out_of_dry_runs()):
                unrun.add(name)
            earlier.append(name)
        mentions = {each: where for step in self._steps.values() for each, where in step.mentions.items()}
        return Plan(
            EVENTS,
            (Absence(mentions, self._compose), *stages, End()),
            notes=self._dry_run_notes() if self._site.dry_run else (),
            reads_own_writes=True,
            compose=self._compose,
            smallest_batch=self._smallest_batch(),
        )

    def _may_outrun_failures(self, step: DefinedStep) -> bool:
        """Tell whether it could have effects for events past the one at which max_failures stops."""
        is_last = step.heading.place == len(self._steps) and not step.settings.for_each
        return self._limits_failures and step.target is not None and not is_last

    def _smallest_batch(self) -> int | None:
        steps = self._steps.values()
        if any(step.wants_whole_batches() for step in steps):
            return None
        return smallest_batch(step.target for step in steps)

    def _dry_run_notes(self) -> tuple[str, ...]:
        unsent = ", ".join(name for name, step in self._steps.items() if step.is_left_out_of_dry_runs())
        return (f"These steps were not run, so how they would end is not known: {unsent}.",) if unsent else ()

    def _compose(self, snapshot: Snapshot, values: pa.Table) -> Outcomes:
        """Each record's fields as one JSON object."""
        if self._poll and snapshot.source_kind == self.source_kind:
            return self._poll.compose(snapshot, values)
        names = [field.name for field in snapshot.fields]
        rows = (
            zip(*(values[name].to_pylist() for name in names), strict=True) if names else [()] * len(values)
        )
        events = [documents.as_object(zip(names, row, strict=True)) for row in rows]
        return Outcomes(output=pa.table([pa.array(events, pa.string())], names=[EVENT]))
