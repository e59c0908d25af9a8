"""An import that upserts by key, or inserts into a table with nothing but a generated id."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from redrive.types import Run
from simulation.history import Mismatch, Setup
from simulation.model.items import COLUMNS, Items
from simulation.model.records import Record, Row
from simulation.rig.databases import DIALECTS
from simulation.rig.rig import Rig
from simulation.worlds.loading import LoadingWorld


class ImportWorld(LoadingWorld):
    OPTIONS: ClassVar[Mapping[str, Sequence[Any]]] = {
        **LoadingWorld.OPTIONS,
        "source": (*DIALECTS, "file", "api"),
        "operation": ("upsert", "insert"),
        "caseless": (False, True),
        "version": (False, False, True),
    }

    def __init__(self, setup: Setup, rig: Rig) -> None:
        # A file has no cursor, so inserting it again is refused as a repeat.
        upserts = setup["operation"] == "upsert" or setup["source"] == "file"
        items = Items("insert")
        if upserts:
            items = Items("upsert", is_caseless=setup["caseless"], is_versioned=setup["version"])
        super().__init__(setup, rig, items)
        task = {
            "source": self.source.definition,
            "target": {"connection": "target", "table": "items"},
            "operation": items.operation,
            **({"version": "stamp"} if items.is_versioned else {}),
        }
        self.product = rig.product(setup, {"kind": "import", "tasks": [task]})
        self._seen: set[int] = set()
        """The stamps of the rows that complete runs have captured."""

    def _copied(self, row: Row) -> Row:
        return {name: row[name] for name in COLUMNS if name in row}

    def _check_capture(self, run: Run, captured: list[Row], before: list[Row], now: list[Row]) -> None:
        super()._check_capture(run, captured, before, now)
        for row in captured:
            if self.items.operation == "insert" and row["stamp"] in self._seen:
                raise Mismatch("An inserting import captured a row again", f"{row}, in run {run.id}.")
        if not self._was_killed:  # A killed run leaves LastSyncTime, even if a worker delivers the rest.
            self._seen.update(row["stamp"] for row in captured)

    def _is_overtaken(self, record: Record) -> bool:
        """After a failed run, the next one takes over the inserts that were left."""
        return super()._is_overtaken(record) or (
            self.items.operation == "insert"
            and any(
                other.age > record.age and other.values["stamp"] == record.values["stamp"]
                for other in self.records.values()
            )
        )
