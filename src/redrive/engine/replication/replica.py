"""The table that holds an object's copy: how it is created, widened and written."""

from __future__ import annotations

from dataclasses import dataclass, replace

from redrive.definitions.replication import Deletes
from redrive.definitions.section import Section
from redrive.definitions.writing import WriteSettings
from redrive.engine.connections import Connections
from redrive.engine.plans.plan import Plan
from redrive.engine.plans.writing import Writing
from redrive.engine.replication import extremes
from redrive.engine.replication.flagging import FLAG, Flagging
from redrive.engine.replication.keyless import ROW
from redrive.engine.replication.retyping import VerbatimReader
from redrive.engine.replication.rivals import RIVAL, Rivalry
from redrive.model.batch import Batch, Snapshot
from redrive.model.outcomes import FILTERED, Outcomes
from redrive.model.source import Tabular
from redrive.model.target import Operation, Shape, Target
from redrive.model.types import Column, Field, Kind
from redrive.steps.mapping import Mapping
from redrive.steps.matching import alike
from redrive.steps.proposal import propose_columns
from redrive.steps.writer import Writer
from redrive.values.reader import Reader

Key = tuple[str, ...]

_ROW = Column(ROW.name, ROW.type)


class Replica:
    def __init__(
        self, entry: Section, place: Section, reading: Section, deletes: Deletes, connections: Connections
    ) -> None:
        self.by_content = False
        """Whether its key is `keyless.ROW`. It is set from outside, since only the source can tell."""
        self._deletes = deletes
        self.table = str(place.values["table"])
        self.where = entry.where()
        self._section = replace(entry, values={"target": {**place.values, "create": True}})
        self._reading = reading
        self._connections = connections
        self._writings: dict[tuple[Operation, Key], Writing] = {}
        contents = connections.source(place)
        assert isinstance(contents, Tabular)
        self.contents = contents

    @property
    def shape(self) -> Shape | None:
        return self.writing().shape

    @property
    def deletes(self) -> Deletes:
        """With no key, an edit is a new row and a deleted one. Ignoring that would leave the row twice."""
        return "flag" if self.by_content and self._deletes == "ignore" else self._deletes

    @property
    def may_have_rows(self) -> bool:
        return self.shape is not None and not self.lacks_row_keys

    @property
    def lacks_row_keys(self) -> bool:
        return self.by_content and self.shape is not None and not self.has(ROW.name)

    @property
    def target(self) -> Target:
        return self.writing().target

    @property
    def deleting(self) -> Target:
        return self.target if self._deletes == "remove" else Flagging(self.target)

    def has(self, name: str) -> bool:
        return any(column.name == name for column in (self.shape or Shape()).columns)

    def writing(self, key: Key = (), operation: Operation = Operation.INSERT) -> Writing:
        if (operation, key) not in self._writings:
            settings = WriteSettings(target=self._section.values["target"], operation=operation, key=key)
            writing = _Copying("", settings, self._section, self._connections)
            if key or operation is not Operation.INSERT:  # So that the table is described only once.
                writing.target, writing.shape = self.target, self.shape
                if self.shape and self.lacks_row_keys:  # Plans are checked before the table is widened.
                    writing.shape = replace(self.shape, columns=(*self.shape.columns, _ROW))
            self._writings[operation, key] = writing
        return self._writings[operation, key]

    def reader(self, snapshot: Snapshot, verbatim: bool = True) -> Reader:
        reader = (VerbatimReader if verbatim else Reader)(snapshot, self._reading)
        reader.columns = tuple(field for field in reader.columns if field != RIVAL)
        return reader

    def loose_columns(self, key: Key) -> Key:
        """Name the columns of a key in which the table takes different texts for one."""
        columns = (
            c for c in (self.shape or Shape()).columns if c.type.kind is Kind.TEXT and alike(c.name, key)
        )
        return tuple(c.name for c in columns if c.collation or c.ignores_case or c.ignores_padding)

    def mapping(self, snapshot: Snapshot, key: Key, verbatim: bool = True) -> tuple[Mapping, Key]:
        """With the key in the table's own names. Unless it is `verbatim`, it takes what an import would."""
        writing, reader = self.writing(key, Operation.UPSERT), self.reader(snapshot, verbatim)
        rules = self._rules(snapshot)
        return writing.mapping(reader, rules, writing.expected_shape(reader, rules))

    def plan(self, object: str, snapshot: Snapshot, key: Key) -> Plan:
        plan = self.writing(key, Operation.UPSERT).plan(object, self.reader(snapshot), self._rules(snapshot))
        return self._of_whole_rows(plan, key)

    def collision_plan(self, object: str, snapshot: Snapshot, key: Key) -> Plan:
        """Compile the plan for records with a rival. They have no digests, which would be their rival's."""
        plan = self.plan(object, snapshot, key)
        mapping, writer = plan.steps[0], plan.writers[-1]
        assert isinstance(mapping, Mapping)
        rivalry = Rivalry(mapping.name, mapping.only(writer.key).columns)
        steps = (mapping, rivalry, replace(writer, digests=None))
        return replace(plan, steps=steps, reads=(*mapping.reads, RIVAL.name))

    def deletion_plan(self, object: str, snapshot: Snapshot, key: Key) -> Plan:
        if self.deletes == "ignore" or not self.shape:
            return Plan(object, (_Ignore(),))
        writing = self.writing(key, Operation.DELETE)
        plan = writing.plan(object, self.reader(snapshot, verbatim=False), writing.rules)
        return _ending_in(plan, replace(plan.writers[-1], target=self.deleting))

    def key_plan(self, object: str, snapshot: Snapshot, key: Key) -> Plan | None:
        plan = self.writing(key, Operation.UPSERT).key_plan(
            object, self.reader(snapshot), self._rules(snapshot)
        )
        return plan and self._of_whole_rows(plan, key)

    def unplaced(self, snapshot: Snapshot, key: Key) -> list[Field]:
        """The fields for which the table has no column."""
        placed = {*self.mapping(snapshot, key)[0].reads, FLAG.name, RIVAL.name}
        computed = [column.name for column in (self.shape or Shape()).columns if column.computed]
        return [
            field for field in snapshot.fields if not (field.name in placed or alike(field.name, computed))
        ]

    def prepare(self, snapshot: Snapshot, key: Key) -> bool:
        """Creates the table, or adds the columns that it lacks. True if it did either."""
        writing, reader = self.writing(key, Operation.UPSERT), self.reader(snapshot)
        if not self.shape:
            writing.create(reader, self._rules(snapshot))
        elif self.lacks_row_keys:
            writing.target.extend([*self._lacking(snapshot, key), _ROW], unique=key)
        elif columns := self._lacking(snapshot, key):
            writing.target.extend(columns)
        else:
            return False
        self._writings.clear()
        return True

    def _of_whole_rows(self, plan: Plan, key: Key) -> Plan:
        """Let a record stand for its whole row: its key's spelling, and any column that has gone since."""
        return _ending_in(plan, replace(plan.writers[-1], replaces=True, respelled=self.loose_columns(key)))

    def _lacking(self, snapshot: Snapshot, key: Key) -> list[Column]:
        names = {field.name for field in self.unplaced(snapshot, key)}
        proposed = propose_columns(self.writing().rules, self.reader(snapshot)) if names else []
        flag = [FLAG] if self.deletes == "flag" and not self.has(FLAG.name) else []
        return [column for column in proposed if column.name in names] + flag

    def _rules(self, snapshot: Snapshot) -> Section:
        """A row that is written is not flagged, even once `deletes` is no longer `flag`."""
        flags = self.deletes == "flag"
        has_column = self.has(FLAG.name) if self.shape else flags
        is_copied = not flags and any(field.name == FLAG.name for field in snapshot.fields)
        return replace(
            self.writing().rules, values={FLAG.name: False} if has_column and not is_copied else {}
        )


class _Copying(Writing):
    def mapping(self, reader: Reader, rules: Section, shape: Shape) -> tuple[Mapping, Key]:
        shape = extremes.passing_as_text(self.target, shape, reader.snapshot, self.key(shape))
        return super().mapping(reader, rules, shape)


@dataclass(frozen=True)
class _Ignore:
    """For deletions that are replayed once the definition no longer wants them."""

    name: str = ":deletes"

    def apply(self, batch: Batch) -> Outcomes:
        return Outcomes(dict.fromkeys(range(len(batch)), FILTERED))


def _ending_in(plan: Plan, writer: Writer) -> Plan:
    return replace(plan, steps=(*plan.steps[:-1], writer))
