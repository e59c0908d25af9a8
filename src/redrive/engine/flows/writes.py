"""The `write` step."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.section import Section
from redrive.definitions.writing import WriteSettings
from redrive.engine.connections import Connections
from redrive.engine.flows.names import Names
from redrive.engine.plans.writing import Writing
from redrive.model.batch import Batch
from redrive.model.target import Operation, Shape, absences
from redrive.model.types import ABSENT, Kind
from redrive.steps.document import rows_as_json
from redrive.steps.effect import Effect
from redrive.steps.lookup import search_rows
from redrive.steps.rules import links_among
from redrive.values.conversion import as_json
from redrive.values.converted import whole
from redrive.values.documents import as_objects
from redrive.values.text import canonical_text


class WriteStep:
    def __init__(
        self, name: str, settings: WriteSettings, section: Section, connections: Connections
    ) -> None:
        self.writing = Writing(name, settings, section, connections, partial=True)
        if not settings.mapping:
            raise section.error('a write step needs "mapping", such as {email: event.email}.')
        for column in links_among(self.writing.rules, "relation"):
            message = f"{column}: a flow has no relations. Name the earlier step's output, such as order.id."
            raise self.writing.rules.error(message, column)

    def bind(self, names: Names) -> None:
        self._names = names
        self._effect = self._compile()

    def effect(self, batch: Batch) -> Effect:
        if self.writing.shape is None:
            self.writing.create(self._names.sampling(batch.values), self._rules())
            self._effect = self._compile()
        return self._effect

    def _rules(self) -> Section:
        bound = {column: lookup.bind(self._names) for column, lookup in self.writing.lookups.items()}
        return replace(self.writing.rules, values={**self.writing.rules.values, **bound})

    def _compile(self) -> Effect:
        rules = self._rules()
        shape = self.writing.expected_shape(self._names, rules)
        kinds = self._returned(shape)
        plan = self.writing.plan("", self._names, rules, kinds)
        (writer,) = plan.writers
        types = {column.name: column.type.kind for column in writer.columns}

        def shown(rows: pa.Table) -> list[str | None]:
            texts = {each.name: canonical_text(whole(rows[each.name]), each.type) for each in writer.columns}
            members = {name: as_json(text, types[name]) for name, text in texts.items()}
            for name, absent in absences(rows).items():
                members[name] = pc.if_else(whole(absent), ABSENT, members[name])
            return list(as_objects(members, rows.num_rows).to_pylist())

        def stored(rows: pa.Table) -> list[str | None]:
            if shape.open or not (kinds and writer.key):
                return [None] * rows.num_rows
            key = {each: whole(rows[each.name]) for each in writer.columns if each.name in writer.key}
            found = search_rows(writer.target, key, list(kinds))
            return rows_as_json(pa.table(found.texts, names=list(kinds)), kinds)

        return Effect(plan.preparation, writer, kinds, shown, stored)

    def _returned(self, shape: Shape) -> dict[str, Kind]:
        """The stored row's key and primary key, or the id that an API gives it."""
        if self.writing.operation is Operation.DELETE or self.writing.target.publishes:
            return {}
        if shape.open:
            return {"id": Kind.TEXT}
        wanted = {*shape.primary_key, *self.writing.key(shape)}
        return {column.name: column.type.kind for column in shape.columns if column.name in wanted}
