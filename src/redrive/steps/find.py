"""The `lookup` step: a row of a table, or an item of an API, for later steps to use."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa

from redrive.definitions.flow import FindSettings
from redrive.definitions.section import Section
from redrive.model.batch import Batch
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import Outcomes
from redrive.model.statuses import Status
from redrive.model.target import Shape, Target
from redrive.model.types import Column
from redrive.steps.document import OUTPUT, rows_as_json
from redrive.steps.lookup import Sought, column_of, joined, match_rules, search_rows
from redrive.values.reader import Reader


class Find:
    def __init__(self, name: str, section: Section, target: Callable[[Section], Target]) -> None:
        own, self.place = section.split(FindSettings.keys())
        self.name = name
        self.settings = own.parse(FindSettings)
        self.target = target(self.place)
        self._section = section

    def bind(self, reader: Reader, may_be_created: bool) -> None:
        """A table that the flow has yet to create has no match for anything."""
        self._reader = reader
        self._compile()
        if not (self._shape or may_be_created):
            raise IntegrationError(f"{self._section.where()}: {self.target.name} does not exist.")

    def apply(self, batch: Batch) -> Outcomes:
        """The output is NULL where there is no match."""
        if not self._shape:
            self._compile()
        sought, place = Sought.of(self._match, batch), self.target.name
        rows, none, several = self._search(sought, len(batch))
        for position in none:
            rows[position] = None
        exceptions = {}
        if self.settings.if_none in ("halt", "fail"):
            exceptions = sought.blame(none, f"has no match in {place}")
        if self.settings.if_none == "halt":
            exceptions = {
                at: each._replace(kind=None, status=Status.HALTED) for at, each in exceptions.items()
            }
        if self.settings.if_many == "fail":
            exceptions |= sought.blame(several, f"has several matches in {place}")
        return Outcomes(exceptions | sought.failures, pa.table({OUTPUT: pa.array(rows, pa.string())}))

    def _search(self, sought: Sought, length: int) -> tuple[list[str | None], list[int], list[int]]:
        if not self._shape:
            return [None] * length, list(range(length)), []
        kinds = {column.name: column.type.kind for column in self._returning}
        texts, none, several = search_rows(self.target, sought.columns, list(kinds))
        empty = [at for at, key in enumerate(joined(sought.columns).to_pylist()) if key is None]
        return rows_as_json(pa.table(texts, names=list(kinds)), kinds), none + empty, several

    def _compile(self) -> None:
        self._shape = self.target.describe()
        shape, match = self._shape or Shape(open=True), self._section.at("match")
        columns = {name: column_of(shape, self.target, name, match, name) for name in self.settings.match}
        self._match = match_rules(match, columns, self._reader)
        returns = self.settings.returns
        named = [
            column_of(shape, self.target, name, self._section, "return")
            for name in ([returns] if isinstance(returns, str) else returns)
        ]
        self._returning = named or list(shape.columns) or [Column("id")]
