"""A task's lookups and relations, and what they mean for the order and pace of delivery."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from redrive.definitions.section import Section
from redrive.engine.imports import hierarchy, pacing
from redrive.engine.imports.parents import Parent
from redrive.engine.imports.relation import Relation, RelationRule
from redrive.engine.plans.plan import Plan
from redrive.ledger.snapshots import Snapshot
from redrive.model.errors import suggest
from redrive.model.target import Operation
from redrive.model.types import plain_name
from redrive.steps.lookup import Lookup, LookupRule
from redrive.steps.mapping import Mapping as MappingStep
from redrive.steps.rules import Rule, links_among
from redrive.values.reader import Reader

if TYPE_CHECKING:
    from redrive.engine.imports.tasks import TaskRoute


class Links:
    def __init__(self, task: TaskRoute, tasks: Mapping[str, TaskRoute]) -> None:
        """`tasks` holds all of the import's by the time that any method is called."""
        self._task = task
        self._tasks = tasks
        self._rules = rules = task.writing.rules
        self._lookups = task.writing.lookups
        self.relations = {
            column: Relation(rules.at(column, "relation")) for column in links_among(rules, "relation")
        }

    def parents(self) -> frozenset[str]:
        for relation in self.relations.values():
            if (name := relation.settings.task) not in self._tasks:
                raise relation.section.error(
                    f'there is no task "{name}".{suggest(name, self._tasks)}', "task"
                )
        return frozenset(relation.settings.task for relation in self.relations.values())

    def lead_to(self, other: TaskRoute) -> bool:
        looked_in = any(other in self._writers(lookup) for lookup in self._lookups.values())
        return looked_in or other.object in self._task.parents

    def returning(self) -> list[str]:
        """What the relations that lead here need of each record that is written."""
        writing = self._task.writing
        return sorted(
            {
                relation.returns(writing.shape, writing.target).name
                for task in self._tasks.values()
                for relation in task.links.relations.values()
                if relation.settings.task == self._task.object and writing.shape
                if writing.operation is not Operation.DELETE
            }
        )

    def bind(self, snapshot: Snapshot, reader: Reader) -> Section:
        """The task's `mapping:`, with a rule in place of each lookup and relation."""
        bound: dict[str, Rule] = {}
        for column, lookup in self._lookups.items():
            writers = self._writers(lookup)
            coming = next((task for task in writers if not task.writing.shape), None)
            shape = self._parent(coming, snapshot).shape if coming else None
            bound[column] = lookup.bind(reader, shape, early=self._task in writers)
        for column, relation in self.relations.items():
            parent = self._parent(self._tasks[relation.settings.task], snapshot)
            deletes = Operation.DELETE in (self._task.writing.operation, parent.writing.operation)
            bound[column] = relation.bind(
                reader, parent, own=parent.writing is self._task.writing, waits=not deletes
            )
        return replace(self._rules, values={**self._rules.values, **bound})

    def paced(self, plan: Plan, bound: Section) -> Plan:
        """Make each record's lookups see what the records before it have written."""
        plan = replace(plan, reads_own_writes=self._task.object in self._task.parents)
        if links := [rule for rule in bound.values.values() if _leads_back(rule)]:
            mapping = next(step for step in plan.steps if isinstance(step, MappingStep))
            linked = {plain_name(column) for column in links_among(self._rules)}
            sought = (
                each.column.name for link in links if isinstance(link, RelationRule) for each in link.match
            )
            plan = replace(
                plan,
                reads=plan.reads and tuple(dict.fromkeys([*plan.reads, *sought])),
                precedences=partial(hierarchy.precedences, links, mapping, linked),
            )
        return pacing.paced(plan, self._task.writing, [bound.values[column] for column in self._lookups])

    def _writers(self, lookup: Lookup) -> list[TaskRoute]:
        """The tasks that write where a lookup looks."""
        return [task for task in self._tasks.values() if task.writing.is_at(lookup)]

    def _parent(self, task: TaskRoute, child: Snapshot) -> Parent:
        # The task may be newer than the run, which then has no records of it.
        empty = replace(child, object=task.object, fields=(), labels={})
        snapshot = Snapshot.of_run(child.ledger, child.run).get(task.object, empty).with_known_fields()
        return Parent(task.writing, snapshot, task.reader(snapshot))


def _leads_back(rule: object) -> bool:
    """Tell whether a rule may find what its own task writes."""
    return (isinstance(rule, RelationRule) and rule.own) or (isinstance(rule, LookupRule) and rule.early)
