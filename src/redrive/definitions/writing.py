"""What to write, and where: the part that an import's task and a flow's `write` step share."""

from typing import Literal

from redrive.definitions.section import Delegated, Names, Settings
from redrive.model.target import Operation


class WriteSettings(Settings):
    target: Delegated
    """Where the records go."""
    operation: Operation = Operation.INSERT
    """What is done with each record."""
    key: Names = ()
    """The target columns that say which row a record is. Default: the primary key."""
    on_null: Literal["overwrite", "keep"] = "overwrite"
    """`keep` leaves a stored value alone where the record has none."""
    version: str | None = None
    """A target column. A record whose value is lower than the stored one is `superseded`."""
    mapping: Delegated | None = None
    """Target columns, and an SQL expression or a rule for each. The others are matched by name."""
