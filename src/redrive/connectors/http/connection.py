"""The connector for `http://` and `https://` URLs."""

from redrive.connectors.connection import Connection, Site
from redrive.connectors.http.client import Client
from redrive.connectors.http.settings import HttpSettings
from redrive.connectors.http.source import HttpSource
from redrive.connectors.http.spelled import SpelledTarget
from redrive.connectors.http.target import HttpTarget
from redrive.definitions.section import Section
from redrive.model.source import Source
from redrive.model.target import Target


class HttpConnection(Connection):
    """Its sources and targets share one client, and so one rate, concurrency and token."""

    def __init__(self, client: Client, site: Site) -> None:
        self.client = client
        self._site = site

    def source(self, settings: Section) -> Source:
        return HttpSource(self.client, settings)

    def target(self, settings: Section) -> Target:
        return HttpTarget(self.client, settings, dry_run=self._site.dry_run)

    def spelled_target(self, settings: Section) -> SpelledTarget:
        return SpelledTarget(self.client, settings, dry_run=self._site.dry_run)

    def check(self) -> None:
        self.client.check()

    def close(self) -> None:
        self.client.close()


def connect(settings: Section, site: Site) -> Connection:
    return HttpConnection(Client(settings.parse(HttpSettings), site), site)
