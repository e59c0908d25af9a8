"""Finds connectors by entry point, and imports each on first use."""

import shlex
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec

from redrive.connectors.connection import Connection, Connector, Site
from redrive.definitions.section import Section
from redrive.model.errors import IntegrationError, suggest


@cache
def installed() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="redrive.connectors")}


def scheme_of(settings: Section) -> str:
    """The name of the connector that serves a connection's URL."""
    if "url" not in settings.values:
        raise settings.error('"url" is missing from this connection.')
    scheme, separator, _ = str(settings.values["url"]).partition("://")
    if not separator:
        raise settings.error(
            "a connection's URL starts with its kind, as in postgresql://user@host/db.", "url"
        )
    if scheme.lower() not in installed():
        raise settings.error(f'there is no connector for "{scheme}".{suggest(scheme, installed())}', "url")
    return scheme.lower()


def connect(name: str, settings: Section, site: Site) -> Connection:
    entry = installed()[name]
    try:
        connector: Connector = entry.load()
        return connector(settings, site)
    except ModuleNotFoundError as error:
        message = f"The {name} connector needs {error.name}, which is missing."
        # A module's name need not be its package's, so only an extra makes a command that can be trusted.
        if entry.dist and name in entry.dist.metadata.get_all("Provides-Extra", []):
            message += " Install it with: " + _installation(f"{entry.dist.name}[{name}]")
        raise IntegrationError(message) from None


def _installation(requirement: str) -> str:
    """The command for this very environment. A bare `pip` may be another's, which lacks the package."""
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", requirement])
    return shlex.join(["uv", "pip", "install", requirement, "--python", sys.executable])
