"""The connections of one piece of work, each made once and all closed together."""

import hashlib
from typing import Self

from redrive.connectors import registry
from redrive.connectors.connection import Connection, Site
from redrive.definitions.folder import Folder
from redrive.definitions.section import Section
from redrive.model.source import Source
from redrive.model.target import Target


class Connections:
    def __init__(self, folder: Folder, dry_run: bool) -> None:
        self._folder = folder
        self._dry_run = dry_run
        self._made: dict[tuple[str, str], Connection] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for connection in self._made.values():
            connection.close()

    @property
    def apps(self) -> set[str]:
        """The names of the connections and connectors in use."""
        return {name for pair in self._made for name in pair if name}

    def source(self, section: Section) -> Source:
        return self.of(section).source(section.split(["connection"])[1])

    def target(self, section: Section) -> Target:
        return self.of(section).target(section.split(["connection"])[1])

    def of(self, section: Section) -> Connection:
        """The connection that a section names. With none named, a key such as `file` names the connector."""
        if name := str(section.values.get("connection") or ""):
            settings = self._folder.connection(name, section)
            connector = registry.scheme_of(settings)
        else:
            settings, connector = section.absent("connection"), _connector_among(section)
        if (name, connector) not in self._made:
            self._made[name, connector] = registry.connect(connector, settings, self.site(name or connector))
        return self._made[name, connector]

    def site(self, name: str) -> Site:
        state = self._folder.state / "connections" / hashlib.sha256(name.encode()).hexdigest()[:16]
        secrets = self._folder.secrets
        return Site(self._folder.root, state, self._dry_run, secrets.conceal, secrets.redact)


def _connector_among(section: Section) -> str:
    for key in section.values:
        if key in registry.installed():
            return key
    raise section.error(f'{section.path[-1]} needs "connection" or "file".')
