"""What a server or a worker has to tell whoever runs it."""

import logging
import time

from redrive.model.errors import RedriveError

QUIET_SECONDS = 60

log = logging.getLogger("redrive")

_said: dict[str, float] = {}


def complain(message: str, bug: BaseException | None = None) -> None:
    """A fault that lasts is met several times a second, and told once a minute."""
    now = time.monotonic()
    for old, at in list(_said.items()):
        if now - at > QUIET_SECONDS:
            _said.pop(old, None)
    if message not in _said:
        _said[message] = now
        log.warning("%s", message, exc_info=bug)


def report(doing: str, error: Exception) -> None:
    """With a traceback, unless it is an error that Redrive raises on purpose."""
    if isinstance(error, RedriveError | OSError):
        complain(f"Could not {doing}: {error}")
    else:
        complain(f"Could not {doing}.", error)
