"""When a connection's next request may leave: `rate`, and `Retry-After`."""

import asyncio
import os
import time
from pathlib import Path
from time import monotonic

from filelock import FileLock, Timeout

from redrive.connectors.http.sharing import Shared
from redrive.model.errors import IntegrationError

LONGEST_PAUSE = 300
"""Seconds. A run that is asked to wait longer stops instead, and lets go of its integration."""

_TIMER_SLACK = 0.002
"""Seconds by which a sleep runs late. Without making up for it, a high rate could not be reached."""


class Pace:
    """Spaces requests evenly, first come first served, so that no window holds more than its share."""

    def __init__(self, host: str, spacing: float, state: Path, shared: Shared) -> None:
        self._host = host
        self._turns = _Turns(state / "next-turn", spacing) if spacing else None
        self._shared = shared
        self._queue = asyncio.Lock()

    def pause(self, seconds: float) -> None:
        if seconds:
            self._shared.paused_until = max(self._shared.paused_until, monotonic() + seconds)

    async def turn(self) -> None:
        if not self._turns and self._shared.paused_until <= monotonic():
            return
        async with self._queue:
            while wait := self._pause_left() or (self._turns and self._turns.take()):
                await asyncio.sleep(wait)

    def _pause_left(self) -> float:
        left = max(0, self._shared.paused_until - monotonic())
        if left > LONGEST_PAUSE:
            message = f"{self._host} asks for no requests in the next {left / 60:.0f} minutes."
            raise IntegrationError(message, temporary=True)
        return left


class _Turns:
    """The time of the next turn is in a file, so that all runs on this machine share one rate."""

    def __init__(self, file: Path, spacing: float) -> None:
        self._file = file
        self._lock = FileLock(file.with_suffix(".lock"), blocking=False, mode=0o600)
        self._spacing_ns = round(spacing * 1e9)

    def take(self) -> float:
        """0 if the turn is taken, or else the seconds after which to ask again."""
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._lock, os.fdopen(os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
                due, now = int.from_bytes(file.read(8)), time.time_ns()
                # One that is further off was noted under a slower rate, or before the clock was put back.
                if now < due <= now + self._spacing_ns:
                    return (due - now) / 1e9
                start = max(min(due, now), now - round(_TIMER_SLACK * 1e9))
                file.seek(0)
                file.write((start + self._spacing_ns).to_bytes(8))
        except Timeout:
            return _TIMER_SLACK
        except OSError as error:
            raise IntegrationError(f"The connection's rate cannot be kept: {error}") from None
        return 0
