"""When a destination gets its next message, and what goes into it. No I/O."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from redrive.ledger.outbox import Destination, Notice

BURST = 5
"""How many messages an integration may send to a destination in quick succession."""
PACE = timedelta(minutes=5)
"""How long it takes to earn one more."""

RETRIES = tuple(timedelta(seconds=seconds) for seconds in (0, 2, 10, 30, 60, 120, 300, 600))
"""The waits after failures in a row. The last is repeated."""
GIVE_UP = timedelta(days=7)


def next_message(to: Destination, waiting: Sequence[Notice], now: datetime) -> Sequence[Notice]:
    """The oldest notice alone if there are messages enough for all, and otherwise all of them as a digest."""
    allowance = BURST + (now - max(to.paced_to, now)) // PACE
    return waiting[:1] if len(waiting) <= allowance else waiting


def after_success(to: Destination, now: datetime) -> Destination:
    paced_to = max(to.paced_to, now) + PACE
    due_at = paced_to - (BURST - 1) * PACE
    return replace(to, due_at=due_at, paced_to=paced_to, failures=0, failing_since=None)


def after_failure(to: Destination, now: datetime) -> Destination:
    wait = RETRIES[min(to.failures, len(RETRIES) - 1)]
    return replace(to, due_at=now + wait, failures=to.failures + 1, failing_since=to.failing_since or now)


def given_up(to: Destination, waiting: Sequence[Notice], now: datetime) -> list[Notice]:
    """Those that have failed for so long that keeping them would only let the outbox grow without end."""
    return [each for each in waiting if max(each.made_at, to.failing_since or now) + GIVE_UP <= now]
