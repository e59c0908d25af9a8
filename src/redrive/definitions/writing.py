"""What to write, and where: the part that an import's task and a flow's `write` step share."""

from typing import Literal

from redrive.definitions.section import Delegated, Names, Settings
from redrive.model.target import Operation


class WriteSettings(Settings):
    target: Delegated
    operation: Operation = Operation.INSERT
    key: Names = ()
    on_null: Literal["overwrite", "keep"] = "overwrite"
    mapping: Delegated | None = None
