"""An import's tasks, bound to their sources and targets, and compiled to plans."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from redrive.definitions.imports import Import, Task
from redrive.definitions.integration import Definition
from redrive.definitions.reading import Reading
from redrive.definitions.section import Section
from redrive.engine.connections import Connections
from redrive.engine.imports.files import FileMemory
from redrive.engine.imports.links import Links
from redrive.engine.plans.plan import Plan
from redrive.engine.plans.route import Intake, Route, Routes
from redrive.engine.plans.writing import Writing
from redrive.ledger import cursors, files
from redrive.ledger.snapshots import Snapshot
from redrive.model.source import Piece, tracking_of
from redrive.model.target import Operation, Target
from redrive.model.types import Field
from redrive.steps.filter import Filter, check_filter
from redrive.steps.mapping import Mapping
from redrive.steps.tombstones import SkipTombstones
from redrive.values.reader import Reader


def routes(definition: Definition, connections: Connections) -> Routes:
    settings = definition.settings
    assert isinstance(settings, Import)
    tasks: dict[str, TaskRoute] = {}
    for index, task in enumerate(settings.tasks):
        section = definition.section.at("tasks", index)
        route = TaskRoute(task, section, connections, tasks, (task.repeats or settings.repeats) == "allow")
        if tasks.setdefault(route.object, route) is not route:
            raise section.error(f'two tasks are called "{route.object}". Give each its own "name".', "name")
    for route in tasks.values():
        route.parents = route.links.parents()
    return Routes(tasks.values())


class TaskRoute(Route):
    def __init__(
        self,
        task: Task,
        section: Section,
        connections: Connections,
        tasks: dict[str, TaskRoute],
        allows_repeats: bool,
    ) -> None:
        self.object = object_of(task, section)
        self.allows_repeats = allows_repeats
        self._task = task
        self._tasks = tasks
        self._section = section
        self._reading, source = section.at("source").split(Reading.model_fields)
        self._reading.parse(Reading)
        if task.where is not None:
            check_filter(section, "where")
        self.source = connections.source(source)
        self.source_kind = self.source.kind
        self.reads_local_files = self.source_kind == "file" and "connection" not in task.source
        self.cursor_sides = ("",) if tracking_of(self.source).is_incremental else ()
        self.writing = Writing("", task, section, connections, partial=True)
        self.links = Links(self, tasks)
        self._notes: tuple[str, ...] = ()

    def read(self, intake: Intake) -> Iterator[Piece]:
        if self.cursor_sides:
            return self._changes(intake)
        once = self.source.gathers or self._task.operation is Operation.INSERT
        if "table" in self._task.target and not self.writing.shape:
            files.forget(intake.lease, self.object, intake.targets[self.object])
        overwrites = self._task.operation is not Operation.INSERT
        key = self.writing.key(self.writing.shape) if overwrites and self.writing.shape else ()
        memory = FileMemory(intake, self.object, key, neighbours=self._neighbours)
        return memory.read(self.source, once and not (intake.again or self.allows_repeats))

    def _neighbours(self) -> Iterator[str]:
        own = self.writing.target.location()
        for name, task in self._tasks.items():
            theirs = task.writing.target.location()
            if task is not self and own.shares_system(theirs) and own.has_path_of(theirs):
                yield name

    def _changes(self, intake: Intake) -> Iterator[Piece]:
        from redrive.engine.cursors.scan import Scan

        inserts = self._task.operation is Operation.INSERT
        table = str(self._task.target.get("table", ""))
        # A file's name may change with every run, and what was exported stays exported.
        basis = [fact for each in intake.targets[self.object] for fact in (each.system, table.casefold())]
        scan = Scan(intake, self.object, basis=basis, once=inserts, unused=partial(self._unused, intake))
        if inserts and basis:
            cursors.switch_target(intake.lease, scan.place, " ".join(basis))
        if is_gone := bool(table and not self.writing.shape):
            scan.restart()
        pieces = scan.read(self.source)
        # A scan that resumes can tell a repeat from a second, equal row, as no sample can.
        self.allows_repeats |= is_gone or scan.resumes(tracking_of(self.source))
        return pieces

    def _unused(self, intake: Intake, fields: tuple[Field, ...]) -> set[str]:
        """Name the fields that neither the mapping nor the filter reads."""
        lease = intake.lease
        snapshot = Snapshot(
            lease.ledger, lease.integration, intake.run, self.object, self.source_kind, fields
        )
        steps = (step for step in self.plan(snapshot, None).steps if isinstance(step, Filter | Mapping))
        return {field.name for field in fields}.difference(*(step.reads for step in steps))

    def reader(self, snapshot: Snapshot) -> Reader:
        return Reader(snapshot, self._reading)

    def plan(self, snapshot: Snapshot, label: str | None) -> Plan:
        reader = self.reader(snapshot)
        rules = self.links.bind(snapshot, reader)
        plan = self.writing.plan(self.object, reader, rules, self.links.returning())
        if self._task.where is not None:
            where = Filter(":where", self._section, "where", reader)
            plan = replace(plan, steps=(where, *plan.steps), reads=(*where.reads, *(plan.reads or ())))
        plan = self._skipping_tombstones(plan, snapshot)
        return self.links.paced(replace(plan, notes=(*plan.notes, *self._notes)), rules)

    def _skipping_tombstones(self, plan: Plan, snapshot: Snapshot) -> Plan:
        """Keep deletions from being written as live rows, unless the task itself reads their mark."""
        mark = tracking_of(self.source).tombstone
        unread = {field.name for field in snapshot.fields}.difference(plan.reads or ())
        if mark is None or mark not in unread or self._task.operation is Operation.DELETE:
            return plan
        note = f"Records with {mark} are deletions, and are filtered. To mark those rows, write that field."
        steps = (SkipTombstones(mark), *plan.steps)
        return replace(plan, steps=steps, reads=(mark, *(plan.reads or ())), notes=(*plan.notes, note))

    def key_plan(self, snapshot: Snapshot, label: str | None) -> Plan | None:
        reader = self.reader(snapshot)
        return self.writing.key_plan(self.object, reader, self.links.bind(snapshot, reader))

    def prepare_targets(self, snapshot: Snapshot) -> bool:
        if self.writing.shape:
            return False
        reader = self.reader(snapshot)
        self.writing.create(reader, self.links.bind(snapshot, reader))
        if "table" in self._task.target:  # Its name may have been mistyped.
            self._notes = (f"{self.writing.target.name} is a new table: there was none of that name.",)
        return True

    def target_of(self, step: str) -> Target:
        return self.writing.target

    def targets(self) -> list[Target]:
        return [self.writing.target]

    def repeats_lost_runs(self) -> bool:
        inserts = self._task.operation is Operation.INSERT
        if self.cursor_sides:
            return inserts
        exports_all = self.writing.target.publishes and self.source_kind != "file"
        return (inserts or self.source.gathers) and not (self.allows_repeats or exports_all)

    def check_source(self) -> None:
        self.source.check()

    def check_targets(self) -> list[str]:
        return self.writing.check()

    def follows(self, other: Route) -> bool:
        """Parents are written before their children, and deleted after them."""
        assert isinstance(other, TaskRoute)
        deletes = self.writing.operation is Operation.DELETE
        if other is self or deletes != (other.writing.operation is Operation.DELETE):
            return False
        child, parent = (other, self) if deletes else (self, other)
        return child.writing.refers_to(parent.writing) or child.links.lead_to(parent)


def object_of(task: Task, section: Section) -> str:
    if task.name:
        return task.name
    if table := task.target.get("table"):
        return str(table).rpartition(".")[2]
    for part in reversed(PurePath(str(task.target.get("file") or task.target.get("path") or "")).parts):
        if name := part.partition("{")[0].partition(".")[0].strip("/-_"):
            return name
    raise section.error('this task needs a "name".')
