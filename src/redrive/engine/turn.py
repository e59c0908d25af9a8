"""An integration's turn: the time for which one process holds its lease."""

from dataclasses import dataclass, field
from functools import cached_property

from redrive.definitions.integration import Definition
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.route import Routes, routes_of
from redrive.ledger.leases import Lease
from redrive.model.target import Target


@dataclass
class Turn:
    context: Context
    lease: Lease
    connections: Connections
    receipts: dict[Target, list[str]] = field(default_factory=dict)
    """Writes whose outcomes are recorded, and which their targets may therefore forget."""

    @cached_property
    def definition(self) -> Definition:
        return self.context.folder.definition(self.lease.integration)

    @cached_property
    def routes(self) -> Routes:
        return routes_of(self.definition, self.connections)

    def redact(self, text: str) -> str:
        return self.context.folder.secrets.redact(text)
