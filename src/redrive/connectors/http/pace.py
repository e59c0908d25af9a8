"""When a connection's next request may leave: `rate`, and `Retry-After`."""

import asyncio
from time import monotonic

from redrive.model.errors import IntegrationError

LONGEST_PAUSE = 300
"""Seconds. A run that is asked to wait longer stops instead, and lets go of its integration."""

_TIMER_SLACK = 0.002
"""Seconds by which a sleep runs late. Without making up for it, a high rate could not be reached."""


class Pace:
    """Spaces requests evenly, first come first served, so that no window holds more than its share."""

    def __init__(self, host: str, spacing: float) -> None:
        self._host = host
        self._spacing = spacing
        self._next_turn = 0.0
        self._paused_until = 0.0
        self._queue = asyncio.Lock()

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, monotonic() + seconds)

    async def turn(self) -> None:
        if not self._spacing and self._paused_until <= monotonic():
            return
        async with self._queue:
            while (wait := max(self._next_turn, self._paused_until) - monotonic()) > 0:
                if self._paused_until - monotonic() > LONGEST_PAUSE:
                    message = f"{self._host} asks for no requests in the next {wait / 60:.0f} minutes."
                    raise IntegrationError(message, temporary=True)
                await asyncio.sleep(wait)
            self._next_turn = max(self._next_turn, monotonic() - _TIMER_SLACK) + self._spacing
