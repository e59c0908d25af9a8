"""`max_failures`. Delivery stops at the very record that is one too many, wherever its batch ends."""

import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from redrive.engine.delivery.flight import Flight, Setback
from redrive.model.errors import IntegrationError
from redrive.model.refs import Ref
from redrive.model.statuses import Status


@dataclass
class Allowance:
    limit: int | None
    failed: int = 0

    def last_record(self, flight: Flight, also_failing: Sequence[int] = ()) -> Ref | None:
        """Where delivery ends, if the flight's failures and those at these positions are too many."""
        setbacks = len(flight.setbacks) + len(flight.refusals) + len(also_failing)
        if self.limit is None or self.failed + setbacks <= self.limit:
            return None
        failures = [each.ref for each in _failures(flight.setbacks + flight.refusals)]
        failures += map(flight.parts.ref, also_failing)
        left = max(self.limit - self.failed, 0)
        return heapq.nsmallest(left + 1, failures)[-1] if len(failures) > left else None

    def cut(self, flight: Flight, also_failing: Sequence[int] = ()) -> int | None:
        """How many of the flight's remaining records may be sent, or None for all."""
        last = self.last_record(flight, also_failing)
        return None if last is None else flight.parts.count_through(last)

    def spend(self, setbacks: Iterable[Setback]) -> None:
        self.failed += len(_failures(setbacks))

    def enforce(self) -> None:
        if self.limit is not None and self.failed > self.limit:
            raise IntegrationError(
                f"Stopped at failure {self.limit + 1:,}, which is past max_failures. "
                "The rest are skipped: to go on with them alone, replay with --status skipped."
            )


def _failures(setbacks: Iterable[Setback]) -> list[Setback]:
    return [each for each in setbacks if each.outcome.status is Status.FAILED and not each.outcome.early]
