"""The further texts that a target asks for with each row, such as the parts of a URL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from redrive.definitions.section import Section
from redrive.model.batch import Batch
from redrive.model.types import TEXT, Field, Form, Kind
from redrive.steps.matching import Assignment, alike
from redrive.steps.rules import FieldRule, as_batch
from redrive.values.conversion import Failures, convert
from redrive.values.expressions.database import ExpressionError
from redrive.values.expressions.expression import Expression
from redrive.values.expressions.syntax import parse
from redrive.values.reader import FILE, Reader
from redrive.values.text import canonical_text


class Want:
    """An expression in which a mapped column's name wins over a source field's."""

    def __init__(
        self, source: str, mapped: Sequence[Assignment], reader: Reader, rules: Section, target: str
    ) -> None:
        self.column = f"{{{source}}}"
        by_name = {each.column.name: each for each in mapped}
        try:
            names = [str(node.path[0]) for node in parse(source).walk() if node.op == "field"]
            used = {found: by_name[found] for name in names for found in alike(name, by_name)}
            self._row = _Row(reader, tuple(a for a in used.values() if not _passes_through(a)))
            self._expression = Expression(source, reader.over(self._row), f"{self.column} in {target}", TEXT)
        except ExpressionError as error:
            raise rules.error(f"{self.column} in {target}: {error}") from None
        self.reads = self._row.sources(self._expression.reads)

    def evaluate(self, batch: Batch, converted: Mapping[str, pa.Array]) -> tuple[pa.Array, Failures]:
        """`converted` has the mapped columns that are worked out already."""
        table, failures = self._row.of(batch, converted)
        text, more = convert(self._expression.evaluate(table, len(batch)), TEXT, self.column, self.column)
        return text, more | failures


def _passes_through(assignment: Assignment) -> bool:
    """Whether the column is just the source's field of that name, which is then better read as a cell."""
    rule, column = assignment.rule, assignment.column
    return rule.reads == (column.name,) and isinstance(rule, FieldRule) and column.type == rule.type


@dataclass(frozen=True)
class _Row:
    """A view of the snapshot in which some mapped columns stand in front of the fields."""

    reader: Reader
    mapped: tuple[Assignment, ...]

    @property
    def fields(self) -> tuple[Field, ...]:
        columns = [each.column for each in self.mapped]
        own = [Field(c.name, Form.JSON if c.type.kind is Kind.JSON else Form.TYPED, c.type) for c in columns]
        return (*own, *(f for f in self.reader.fields if not alike(f.name, (c.name for c in columns))))

    def sources(self, names: Sequence[str]) -> tuple[str, ...]:
        """The real fields behind these."""
        mapped = {each.column.name for each in self.mapped}
        behind = [name for each in self.mapped for name in each.rule.reads]
        return tuple(dict.fromkeys(behind + [name for name in names if name not in mapped]))

    def of(self, batch: Batch, converted: Mapping[str, pa.Array]) -> tuple[pa.Table, Failures]:
        arrays = dict(zip(batch.values.column_names, batch.values.columns, strict=True))
        failures: Failures = {}
        for each in self.mapped:
            array = converted.get(each.column.name)
            if array is None:
                array, found = convert(
                    each.rule.values(batch), each.column.type, each.rule.label, each.column.name
                )
                failures = found | failures
            arrays[each.column.name] = canonical_text(array, each.column.type)
        return pa.table(arrays), failures

    def scan(self, names: Sequence[str]) -> Iterator[pa.Table]:
        for table in self.reader.snapshot.scan(self.sources(names) or [FILE.name]):
            yield self.of(as_batch(table), {})[0]

    def recall(self, topic: str) -> str | None:
        return self.reader.snapshot.recall(topic)

    def remember(self, topic: str, decision: str) -> None:
        self.reader.snapshot.remember(topic, decision)
