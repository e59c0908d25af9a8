"""What many original runs have been through, as sets of their ids."""

from dataclasses import dataclass
from functools import cached_property

from pyroaring import BitMap

from redrive.ledger import destinations
from redrive.ledger.filters import distinct
from redrive.ledger.fragments import gathered, listed, marks, numbers_in
from redrive.ledger.ledger import Ledger
from redrive.model.destinations import Destinations

_FEW = 2_000
"""For more runs than this, reading a whole index is quicker than looking each up."""


@dataclass(frozen=True)
class Past:
    """A set may hold other runs too."""

    ledger: Ledger
    runs: BitMap

    @cached_property
    def expired(self) -> BitMap:
        return self._gather("id", "runs where state = 'expired'")

    @cached_property
    def unsaved(self) -> BitMap:
        return self._gather("id", "runs where saved = 0")

    def read_otherwise(self, object: str, *kinds: str) -> BitMap:
        """Those that read the object from another kind of source."""
        others = {*distinct(self.ledger, "objects", "source_kind", "object = ?", object)} - {*kinds}
        rows = f"objects where object = ? and source_kind in ({marks(others)})"
        return self._gather("origin", rows, object, *others) if others else BitMap()

    def targets(self, object: str) -> dict[Destinations, BitMap]:
        """Groups them by the databases and APIs that an object's records are meant for."""
        return destinations.of_runs(self.ledger, object, self._among("origin"))

    @cached_property
    def effects(self) -> dict[tuple[str, str, bool], BitMap]:
        """By the name and type of a flow's step that a record has passed, and whether for an item."""
        database = self.ledger.database
        rows = database.rows(
            f"select step, type, (item <> 0) as is_item, {gathered(database, 'origin')} as runs from traces"
            " where status = 'succeeded' and type not in ('filter', 'set', 'lookup')"
            f" and {self._among('origin')} group by 1, 2, 3"
        )
        return {(row["step"], row["type"], row["is_item"]): BitMap(numbers_in(row["runs"])) for row in rows}

    def _gather(self, column: str, rows: str, *parameters: object) -> BitMap:
        database = self.ledger.database
        sql = f"select {gathered(database, column)} as runs from {rows} and {self._among(column)}"
        return BitMap(numbers_in(database.rows(sql, *parameters)[0]["runs"]))

    def _among(self, column: str) -> str:
        return f"{column} in ({listed(self.runs)})" if len(self.runs) <= _FEW else "true"
