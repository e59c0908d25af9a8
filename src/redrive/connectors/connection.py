"""What a connector is: a function from a connection's settings to a `Connection`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from redrive.definitions.section import Section
from redrive.model.source import Source
from redrive.model.target import Target


@dataclass(frozen=True)
class Site:
    """Where, and how seriously, a connection is used."""

    root: Path
    """The project's folder, where relative paths start."""
    state: Path
    """A private folder for this connection that outlasts the run. Create it before use."""
    dry_run: bool = False
    """Nothing may stay changed once the connection is closed, and no request with effects may be sent."""
    conceal: Callable[[str], None] = lambda secret: None
    """Keeps a secret that was learnt at run time, such as an access token, out of every message."""
    redact: Callable[[str], str] = lambda text: text
    """Takes the secrets out of a text that is about to be cut. Nobody could recognise half of one later."""


class Connection(ABC):
    """One system, for the length of one run. Nothing is opened until a source or target is used."""

    def source(self, settings: Section) -> Source:
        raise settings.error("this connection cannot be a source.")

    def target(self, settings: Section) -> Target:
        raise settings.error("this connection cannot be a target.")

    def tables(self, schema: str | None) -> list[str] | None:
        """Each as a source's `table` names it, without Redrive's own. None if this system has no tables."""
        return None

    @abstractmethod
    def check(self) -> None:
        """Raises IntegrationError if the system cannot be reached."""

    def close(self) -> None:  # noqa: B027
        """Lets go of all that was opened. It does not raise."""


Connector = Callable[[Section, Site], Connection]
"""Registered under the entry point group `redrive.connectors`, by the URL scheme that it serves."""
