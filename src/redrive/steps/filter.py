"""The step that lets through only the records for which an expression is true."""

from __future__ import annotations

import pyarrow.compute as pc

from redrive.definitions.section import Section
from redrive.model.batch import Batch
from redrive.model.outcomes import FILTERED, Outcomes
from redrive.model.types import Kind, ValueType
from redrive.steps.rules import check_expression, expression_at
from redrive.values.conversion import MOMENTS, convert
from redrive.values.reader import Reader

_BOOLEAN = ValueType(Kind.BOOLEAN)


def check_filter(section: Section, key: str) -> None:
    """Makes the checks that need no snapshot. Raises DefinitionError."""
    check_expression(section, key)


class Filter:
    def __init__(self, name: str, section: Section, key: str, reader: Reader) -> None:
        self.name = name
        self._key = key
        self._expression = expression_at(section, key, reader, _BOOLEAN)
        self.reads = self._expression.reads
        if self._expression.type.kind in (*MOMENTS, Kind.TIME, Kind.UUID, Kind.BYTES, Kind.ARRAY):
            raise section.error(
                f"{key} must be true or false, but gives a {self._expression.type.kind}.", key
            )

    def apply(self, batch: Batch) -> Outcomes:
        """A record is filtered where the expression is false or NULL, and fails where it has an error."""
        passes, failures = convert(self._expression.evaluate(batch.values, len(batch)), _BOOLEAN, self._key)
        stopped = pc.indices_nonzero(pc.invert(passes.fill_null(False))).to_pylist()
        return Outcomes(dict.fromkeys(stopped, FILTERED) | failures)
