"""An integration's turn: the time for which one process holds its lease."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from redrive.definitions.integration import Definition
from redrive.engine.connections import Connections
from redrive.engine.context import Context
from redrive.engine.plans.route import Routes, routes_of
from redrive.ledger import gaps
from redrive.ledger.intents import Intent
from redrive.ledger.leases import Lease
from redrive.model.target import Target


@dataclass
class Turn:
    context: Context
    lease: Lease
    connections: Connections
    receipts: dict[Target, list[str]] = field(default_factory=dict)
    """Writes whose outcomes are recorded, and which their targets may therefore forget."""
    open_writes: list[Intent] = field(default_factory=list)
    """Those that their targets could not be asked about for now, and that may therefore still commit."""
    unanswered: str | None = None
    """Why it is not known yet what was written after a restored backup. Nothing is delivered until it is."""
    asked: set[str] = field(default_factory=set)
    """The addresses of the targets that have said when the integration last wrote to them."""
    has_written: bool = False
    searches: Counter[str] = field(default_factory=Counter)
    """By write, how often its key file has been searched for newer records."""

    @cached_property
    def definition(self) -> Definition:
        return self.context.folder.definition(self.lease.integration)

    @cached_property
    def routes(self) -> Routes:
        return routes_of(self.definition, self.connections)

    @cached_property
    def namespace(self) -> Callable[[int], str]:
        """What a run's idempotency keys start from."""
        return gaps.namespaces(self.lease.ledger)

    def redact(self, text: str) -> str:
        return self.context.folder.secrets.redact(text)
