"""What all runs in this process share of one connection. Each run has its own client, thread and loop."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from redrive.connectors.http.settings import HttpSettings


class Slots:
    """A first come, first served semaphore for tasks on several loops. asyncio's serves only one."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            slot: Future[None] = Future()
            self._waiting.append(slot)
        try:
            await asyncio.wrap_future(slot)
        except asyncio.CancelledError:
            if not slot.cancel():  # It was handed over just now.
                self._hand_on()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._hand_on()

    def _hand_on(self) -> None:
        with self._lock:
            while self._waiting:
                if (slot := self._waiting.popleft()).set_running_or_notify_cancel():
                    slot.set_result(None)
                    return
            self._free += 1


class AccessToken(NamedTuple):
    text: str
    good_until: float


@dataclass
class Shared:
    """Its times are those of `time.monotonic`."""

    slots: Slots
    paused_until: float = 0
    token: AccessToken | None = None


_shared: dict[tuple[Path, str], Shared] = {}


def shared_by(state: Path, settings: HttpSettings) -> Shared:
    """A connection whose settings have changed starts afresh, since it may be another account's."""
    return _shared.setdefault((state, settings.model_dump_json()), Shared(Slots(settings.concurrency)))
