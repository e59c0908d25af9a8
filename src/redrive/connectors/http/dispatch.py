"""Sends a batch: several records at once, each key's in order, until it is done or there is cause to stop."""

import asyncio
from bisect import insort
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from time import monotonic

from redrive.connectors.http.exchange import Response, pause_asked
from redrive.connectors.http.journal import UNSENT, InFlight, Journal, State
from redrive.connectors.http.paths import Unsendable
from redrive.connectors.http.sender import Sender
from redrive.connectors.http.verdicts import IN_DOUBT_ADVICE, Fault, Streak, Verdict
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import Outcomes
from redrive.model.statuses import ErrorKind
from redrive.model.target import Write

GRACE_SECONDS = 3.0
"""How long requests in flight may take to finish after Ctrl-C."""

_TRIES = 2
_TRIES_WHEN_THROTTLED = 6


class _Halted(Exception):
    """The batch is stopping, so this request does not leave."""


@dataclass(slots=True)
class _Watch:
    journal: Journal
    halted: asyncio.Event
    position: int
    flight: InFlight
    before: State

    async def leaving(self) -> None:
        if self.halted.is_set():
            raise _Halted
        self.journal.note(self.position, self.flight)
        try:
            await self.journal.durable()
        except BaseException:
            self.bounced()
            raise

    def bounced(self) -> None:
        self.journal.note(self.position, self.before)


class Dispatch:
    """The journal is right at every await, so a worker can be cancelled wherever it is."""

    def __init__(self, write: Write, sender: Sender, streak: Streak, concurrency: int) -> None:
        self._write = write
        self._sender = sender
        self._streak = streak
        self._concurrency = min(concurrency, write.rows.num_rows)
        self._journal = Journal(write.log, write.rows.num_rows, write.returning)
        self._positions = iter(range(write.rows.num_rows))
        self._queues: dict[Hashable, deque[int]] = {}
        self._failed: list[int] = []
        self._passed = 0
        self._keep = write.rows.num_rows
        """Records from this position on are not sent, because of `max_failures`."""
        self._tickets: dict[int, int] = {}
        """By position, each failed record's place in the streak."""
        self._halted = asyncio.Event()
        self._give_up_at = float("inf")
        self._error: Exception | None = None

    async def run(self) -> Outcomes:
        workers = [asyncio.create_task(self._work()) for _ in range(self._concurrency)]
        finished = asyncio.gather(*workers, return_exceptions=True)
        finished.add_done_callback(lambda _: self._halted.set())
        await self._halted.wait()
        while self._journal.in_flight and not finished.done() and monotonic() < self._give_up_at:
            await asyncio.wait([finished], timeout=0.02)
        for worker in workers:
            worker.cancel()
        await finished
        if self._error:
            self._skip_the_turned_away()
        try:
            await self._journal.durable()
        except IntegrationError as error:
            self._halt(error)
        if self._error is None or isinstance(self._error, IntegrationError):
            return replace(self._journal.outcomes(), stop=self._error)
        raise self._error

    async def interrupt(self) -> None:
        self._give_up_at = monotonic() + GRACE_SECONDS
        self._halted.set()

    def _halt(self, error: Exception) -> None:
        self._error = self._error or error
        self._halted.set()

    async def _work(self) -> None:
        try:
            for position in self._positions:
                key = self._sender.key(position)
                if key is None:
                    await self._deliver(position)
                elif key in self._queues:
                    self._queues[key].append(position)
                else:
                    queue = self._queues[key] = deque([position])
                    while queue:
                        await self._deliver(queue.popleft())
                    del self._queues[key]
        except _Halted:
            pass
        except Exception as error:
            self._halt(error)

    async def _deliver(self, position: int) -> None:
        if self._halted.is_set():
            raise _Halted
        if position >= self._keep:
            return
        ticket = self._streak.start()
        try:
            verdict = await self._try(position, ticket)
        except Unsendable as refusal:
            outcome = refusal.outcome._replace(memo=self._write.memos.get(position))
            self._journal.note(position, Verdict(outcome))
            self._count_failure(position)
            return
        if verdict.outcome is None:
            self._passed += 1
        else:
            self._count_failure(position)
        if self._streak.finish(ticket, verdict.fault):
            self._halt(_outage(verdict))

    async def _try(self, position: int, ticket: int) -> Verdict:
        memo = self._write.memos.get(position)
        passed_before = self._passed
        for tries in range(1, _TRIES_WHEN_THROTTLED + 1):
            verdict = await self._sender.attempt(position, self._watch)
            if outcome := verdict.outcome:
                # A later refusal does not undo an earlier try that may have been applied.
                memo = outcome.memo or memo
                verdict = verdict._replace(outcome=outcome._replace(memo=memo))
                self._tickets[position] = ticket
            self._journal.note(position, verdict)
            if not (outcome and outcome.kind is ErrorKind.TEMPORARY):
                break
            # While other records get through, this one has only lost the race for a place.
            if verdict.throttle and self._passed > passed_before:
                continue
            if verdict.throttle and tries < _TRIES_WHEN_THROTTLED and self._is_worth_a_wait(verdict.throttle):
                self._sender.back_off(verdict.throttle, tries)
            elif tries >= _TRIES:
                break
        return verdict

    def _is_worth_a_wait(self, throttle: Response) -> bool:
        """Tell whether the API wants a pause, and the record before this one has not waited in vain."""
        return pause_asked(throttle, datetime.now(UTC)) > 0 and not self._streak.has_begun

    def _watch(self, position: int, *, safe: bool, memo: str) -> _Watch:
        return _Watch(
            self._journal, self._halted, position, InFlight(safe, memo), self._journal.state(position)
        )

    def _count_failure(self, position: int) -> None:
        insort(self._failed, position)
        if (keep := self._write.cut(self._failed)) is not None:
            self._keep = min(self._keep, keep)

    def _skip_the_turned_away(self) -> None:
        """In an outage, a record that could not connect or log in is `skipped`: it is not at fault."""
        for position, ticket in self._tickets.items():
            state = self._journal.state(position)
            if isinstance(state, Verdict) and state.turned_away and self._streak.includes(ticket):
                self._journal.note(position, UNSENT)


def _outage(last: Verdict) -> IntegrationError:
    message = last.outcome.message.removesuffix(f" {IN_DOUBT_ADVICE}") if last.outcome else ""
    if last.fault in (Fault.UNAUTHORIZED, Fault.FORBIDDEN):
        return IntegrationError(f"The API keeps refusing the connection's credentials: {message}")
    return IntegrationError(f"The API keeps failing, so the rest was not sent: {message}", temporary=True)
