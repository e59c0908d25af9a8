"""A replication into a table that it creates, or into one with constraints of its own."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from simulation.history import Mismatch, Setup
from simulation.model.items import FLAG, Items
from simulation.model.records import Row
from simulation.rig.databases import DIALECTS
from simulation.rig.rig import Rig
from simulation.worlds.loading import LoadingWorld


class ReplicationWorld(LoadingWorld):
    OPTIONS: ClassVar[Mapping[str, Sequence[Any]]] = {
        **LoadingWorld.OPTIONS,
        "source": (*DIALECTS, "api"),
        "cursor": ("stamp", "changed_at", None),
        "deletes": ("ignore", "remove", "flag"),
        "created": (False, False, False, True),
    }

    def __init__(self, setup: Setup, rig: Rig) -> None:
        # An API's types are chosen from its first values, which may all be NULL.
        is_created = setup["created"] and setup["source"] != "api"
        super().__init__(setup, rig, Items(setup["deletes"], is_constrained=not is_created))
        table = {name: each for name, each in self.source.definition.items() if name != "connection"}
        definition = {
            "kind": "replication",
            "source": {"connection": "source"},
            "target": {"connection": "target"},
            "objects": [table | {"name": "items", "key": "sku"}],
            "deletes": setup["deletes"],
        }
        self.product = rig.product(setup, definition)

    def settle(self) -> None:
        super().settle()
        self.run()  # The replay may have written a row that the source has deleted since.
        live = {row["sku"] for row in self.source.rows()}
        kept = {sku for sku, row in self.items.rows.items() if not row.get(FLAG)}
        if self.setup["deletes"] != "ignore" and live and kept - live:
            raise Mismatch("A deletion did not arrive", f"the copy still has {kept - live}.")

    def _copied(self, row: Row) -> Row:
        return {name: each for name, each in row.items() if name not in ("changed_at", FLAG)}
