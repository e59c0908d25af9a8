"""Any store of files, as a connection."""

from dataclasses import dataclass

from redrive.connectors.connection import Connection, Site
from redrive.connectors.files.settings import SourceSettings
from redrive.connectors.files.source import FileSource
from redrive.connectors.files.store import Store
from redrive.definitions.section import Section
from redrive.model.source import Source


@dataclass(frozen=True)
class FileConnection(Connection):
    store: Store
    site: Site

    def source(self, settings: Section) -> Source:
        return FileSource(self.store, settings.parse(SourceSettings))

    def check(self) -> None:
        self.store.check()

    def close(self) -> None:
        self.store.close()
