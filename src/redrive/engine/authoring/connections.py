"""The project's connections, as far as they may be shown."""

import re
from contextlib import suppress

from redrive.connectors import registry
from redrive.definitions.folder import SETTINGS_FILE, Folder
from redrive.definitions.section import Section
from redrive.engine.connections import Connections
from redrive.model.authoring import ConnectionTest, ConnectionView
from redrive.model.errors import DefinitionError, NotFoundError, RedriveError, suggest

_WITHOUT_TABLES = ("", "file", "http", "https", "s3", "sftp", "singer")


def listed(folder: Folder) -> list[ConnectionView]:
    views = []
    for name, given in folder.connections.items():
        kind = ""
        with suppress(DefinitionError):
            kind = registry.scheme_of(folder.connection(name, Section({})))
        url = given if isinstance(given, str) else str(given.get("url", ""))
        views.append(ConnectionView(name, kind, address_of(url), kind not in _WITHOUT_TABLES))
    return views


def test(folder: Folder, name: str) -> ConnectionTest:
    section = naming(folder, name)
    try:
        with Connections(folder, dry_run=True) as connections, folder.secrets.redacting():
            connections.of(section).check()
    except RedriveError as error:
        return ConnectionTest(name, False, str(error))
    return ConnectionTest(name, True, None)


def tables(folder: Folder, name: str, schema: str | None) -> list[str]:
    with Connections(folder, dry_run=True) as connections, folder.secrets.redacting():
        return connections.of(naming(folder, name)).tables(schema) or []


def naming(folder: Folder, name: str) -> Section:
    if name not in folder.connections:
        raise NotFoundError(f'{SETTINGS_FILE} has no connection "{name}".{suggest(name, folder.connections)}')
    return Section({"connection": name}, SETTINGS_FILE)


def address_of(url: str) -> str:
    """What may be shown of it. A password may hold any character, and an API's path may be its key."""
    scheme, marker, rest = url.partition("://")
    if not marker:
        return url if re.fullmatch(r"\$\{\w+\}", url) else ""
    user, _, place = rest.rpartition("@")
    if re.search(r"\?.*=", user):  # The @ may be in a password in the query.
        return f"{scheme}://…"
    return f"{scheme}://" + re.split("[/?#]" if scheme.lower().startswith("http") else "[?#]", place)[0]
