"""What has become of each record of a write, kept so that a crash leaves only requests in flight unknown.

An API keeps no receipts for us. So a request is logged before it leaves, and its outcome after. One
commit carries all that came up during the one before, which makes the cost small at any concurrency.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from redrive.connectors.http.verdicts import Verdict, cut_off
from redrive.model.outcomes import SKIPPED, Outcome, Outcomes
from redrive.model.statuses import ErrorKind, Status
from redrive.values.hiding import Hider

UNSENT = Verdict(SKIPPED)

_LOGGED_FIELDS = Outcome._fields.index("memo") + 1


class InFlight(NamedTuple):
    safe: bool
    memo: str


State = Verdict | InFlight


class Journal:
    def __init__(self, log: Callable[[Any], None], length: int, returning: Sequence[str]) -> None:
        self._log = log
        self._returning = returning
        self._states: list[State] = [UNSENT] * length
        self._heading: dict[str, Any] = {"length": length, "returning": list(returning)}
        self._unlogged: dict[int, State] = {}
        self._waiting: list[asyncio.Future[None]] = []
        self._committer: asyncio.Task[None] | None = None
        self._broken: Exception | None = None
        self.in_flight: set[int] = set()

    def state(self, position: int) -> State:
        return self._states[position]

    def note(self, position: int, state: State) -> None:
        """It is logged soon. Await `durable` to be sure of it."""
        self._states[position] = self._unlogged[position] = state
        (self.in_flight.add if isinstance(state, InFlight) else self.in_flight.discard)(position)
        if self._committer is None:
            self._committer = asyncio.create_task(self._commit())

    async def durable(self) -> None:
        """Returns once all that has been noted is in the log, or raises what the log raised."""
        if self._committer:
            self._waiting.append(asyncio.get_running_loop().create_future())
            await self._waiting[-1]
        if self._broken:
            raise self._broken

    def outcomes(self) -> Outcomes:
        return _outcomes(self._states, self._returning)

    async def _commit(self) -> None:
        while self._unlogged or self._waiting:
            await self._lull()
            states, waiting, self._unlogged, self._waiting = self._unlogged, self._waiting, {}, []
            try:
                if states and not self._broken:
                    await asyncio.to_thread(self._log, self._heading | _entry(states))
                    self._heading = {}
            except Exception as error:
                self._broken = error
            for waiter in waiting:
                if not waiter.done():
                    waiter.set_result(None)
        self._committer = None

    async def _lull(self) -> None:
        """Lets answers that have already arrived join this commit. It waits for none that has not."""
        noted = None
        while noted != len(self._unlogged):
            noted = len(self._unlogged)
            await asyncio.sleep(0)  # The loop reads its sockets,
            await asyncio.sleep(0)  # and wakes the workers whose answers were there.


def recover(log: Sequence[Any]) -> Outcomes | None:
    """The outcomes that a journal's entries tell of, or None if no request ever left."""
    if not log:
        return None
    states: list[State] = [UNSENT] * log[0]["length"]
    for entry in log:
        for position, safe, memo in entry["sent"]:
            states[position] = InFlight(safe, memo)
        for position, *output in entry["passed"]:
            states[position] = Verdict(output=tuple(output))
        for position, reason, message, column, kind, status, early, memo in entry["failed"]:
            outcome = Outcome(reason, message, column, kind and ErrorKind(kind), Status(status), early, memo)
            states[position] = Verdict(outcome)
    return _outcomes(states, log[0]["returning"])


def without_secrets(entry: Any, hider: Hider) -> Any:
    """A log's entry with no secret in its outputs and messages. One of another shape stays as it is."""
    if not (isinstance(entry, dict) and entry.keys() >= {"passed", "failed"}):
        return entry
    return entry | {
        "passed": [[at, *map(hider.hide, output)] for at, *output in entry["passed"]],
        "failed": [
            [at, reason, hider.redact(message), *rest] for at, reason, message, *rest in entry["failed"]
        ],
    }


def _entry(states: Mapping[int, State]) -> dict[str, list[Any]]:
    entry: dict[str, list[Any]] = {"sent": [], "passed": [], "failed": []}
    for position, state in states.items():
        if isinstance(state, InFlight):
            entry["sent"].append([position, *state])
        elif state.outcome:
            entry["failed"].append([position, *state.outcome[:_LOGGED_FIELDS]])
        else:
            entry["passed"].append([position, *state.output])
    return entry


def _outcomes(states: Sequence[State], returning: Sequence[str]) -> Outcomes:
    verdicts = [
        Verdict(cut_off(safe=state.safe, memo=state.memo)) if isinstance(state, InFlight) else state
        for state in states
    ]
    output = {
        name: pa.array(
            [verdict.output[index] if verdict.output else None for verdict in verdicts], pa.string()
        )
        for index, name in enumerate(returning)
    }
    exceptions = {position: verdict.outcome for position, verdict in enumerate(verdicts) if verdict.outcome}
    return Outcomes(exceptions, pa.table(output) if output else None)
