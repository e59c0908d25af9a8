"""`deletes: flag`: a deletion that leaves its row in place, and marks it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from redrive.connectors.sql.faults import MISSING
from redrive.model.location import Location
from redrive.model.outcomes import Outcomes
from redrive.model.target import Operation, Shape, Target, Write
from redrive.model.types import Column, Kind, ValueType

FLAG = Column("_redrive_deleted", ValueType(Kind.BOOLEAN))


class Flagging(Target):
    """Like any deletion, one whose key is absent succeeds."""

    def __init__(self, table: Target) -> None:
        self.name = table.name
        self._table = table

    def identity(self) -> str:
        return self._table.identity()

    def location(self) -> Location:
        return self._table.location()

    def describe(self) -> Shape | None:
        return self._table.describe()

    def write(self, write: Write) -> Outcomes:
        update = replace(
            write,
            operation=Operation.UPDATE,
            columns=(*write.columns, FLAG),
            rows=write.rows.append_column(FLAG.name, pa.repeat(True, write.rows.num_rows)),
            cut=lambda failed: None,  # The table would count absent keys among the failures.
        )
        return _forgiving(self._table.write(update))

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        outcomes = self._table.settle(write_id, log)
        return outcomes and _forgiving(outcomes)

    def forget(self, write_ids: Sequence[str]) -> None:
        self._table.forget(write_ids)


def _forgiving(outcomes: Outcomes) -> Outcomes:
    kept = {at: outcome for at, outcome in outcomes.exceptions.items() if outcome.reason != MISSING.reason}
    return replace(outcomes, exceptions=kept)
