"""Any store of files, as a connection."""

from contextlib import ExitStack

from redrive.connectors.connection import Connection, Site
from redrive.connectors.files.settings import (
    WRITTEN,
    Format,
    SourceSettings,
    TargetSettings,
    format_of,
    refuse_idle_options,
)
from redrive.connectors.files.source import FileSource
from redrive.connectors.files.store import Store
from redrive.definitions.section import Section
from redrive.model.source import Source
from redrive.model.target import Target


class FileConnection(Connection):
    def __init__(self, store: Store, site: Site) -> None:
        self._store = store
        self._site = site
        self._targets = ExitStack()

    def source(self, settings: Section) -> Source:
        parsed = settings.parse(SourceSettings)
        refuse_idle_options(settings, parsed.format or format_of(parsed.file))
        return FileSource(self._store, parsed, self._site.state)

    def target(self, settings: Section) -> Target:
        from redrive.connectors.files.target import FileTarget

        parsed = settings.parse(TargetSettings)
        format = parsed.format or format_of(parsed.file)
        if format not in WRITTEN:
            raise settings.error(
                "a target's name must end in .csv, .jsonl or .parquet, or format must be one of those.",
                "file",
            )
        if format is Format.PARQUET and parsed.file.lower().endswith(".gz"):
            raise settings.error("Parquet is compressed already. Take .gz off the name.", "file")
        refuse_idle_options(settings, format)
        target = FileTarget(self._store, parsed, format, self._site)
        self._targets.callback(target.close)
        return target

    def check(self) -> None:
        self._store.check()

    def close(self) -> None:
        self._targets.close()
        self._store.close()
