"""JSON that is made for each record: what a flow's steps give, and the bodies of its requests."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from redrive.definitions.section import Section
from redrive.model.batch import Batch
from redrive.model.outcomes import Outcomes
from redrive.model.types import Kind, ValueType
from redrive.steps.rules import build_rule
from redrive.values import documents
from redrive.values.conversion import Failures, as_json, convert
from redrive.values.converted import whole
from redrive.values.reader import Reader

OUTPUT = ""
"""The name of a column that is a step's whole output, as JSON text."""

_JSON = ValueType(Kind.JSON)


class Document:
    """The value of a key: a rule, or a mapping or a list of such values."""

    def __init__(self, section: Section, key: str, reader: Reader) -> None:
        given = section.values[key]
        self._label = key
        self._is_list = isinstance(given, list)
        self._members: dict[str, Document] = {}
        self._rule = None
        if isinstance(given, list):
            # Its items stand under their indices, which is also how their lines are known.
            listed = replace(section.absent(key), values=dict(enumerate(given)))  # type: ignore[arg-type]
            self._members = {f"{key}[{int(at) + 1}]": Document(listed, at, reader) for at in listed.values}
        elif isinstance(given, Mapping) and list(given) != ["constant"]:
            self._members = {str(name): Document(section.at(key), name, reader) for name in given}
        else:
            self._rule = build_rule(section, key, reader, None)

    def evaluate(self, batch: Batch, label: str | None = None) -> tuple[pa.Array, Failures]:
        """JSON text for each record, or NULL. Messages call it `label`."""
        if self._rule:
            values = replace(self._rule.values(batch), from_json=True)
            return convert(values, _JSON, label or self._label)
        columns: dict[str, pa.Array] = {}
        failures: Failures = {}
        for name, member in self._members.items():
            columns[name], found = member.evaluate(batch, name)
            failures = found | failures
        if not self._is_list:
            return documents.as_objects(columns, len(batch)), failures
        items = [column.fill_null("null") for column in columns.values()] or [pa.repeat("", len(batch))]
        return pc.binary_join_element_wise("[", pc.binary_join_element_wise(*items, ", "), "]", ""), failures


@dataclass(frozen=True)
class Set:
    """The step that works out values for later ones."""

    name: str
    document: Document

    def apply(self, batch: Batch) -> Outcomes:
        output, failures = self.document.evaluate(batch)
        return Outcomes(failures, pa.table({OUTPUT: output}))


def rows_as_json(texts: pa.Table, kinds: Mapping[str, Kind]) -> list[str | None]:
    """Each row of canonical text as an object, or as the value of its column `OUTPUT`."""
    columns = {name: as_json(whole(texts[name]), kinds.get(name, Kind.TEXT)) for name in texts.column_names}
    found = columns[OUTPUT] if OUTPUT in columns else documents.as_objects(columns, texts.num_rows)
    return list(found.to_pylist())
