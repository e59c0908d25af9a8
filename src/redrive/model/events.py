"""What starts a flow."""

from typing import NamedTuple

EVENTS = "events"
"""The name of a flow's one object."""
EVENT = "event"
"""How its expressions call a record."""


class Event(NamedTuple):
    body: bytes
    """A JSON object."""
    delivery: str | None = None
    """The sender's id for it. An event with an id that has been seen is not stored again."""
