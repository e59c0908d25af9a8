"""SQLite, through ADBC, which binds Arrow columns three times as fast as sqlite3 binds Python's values."""

from functools import partial
from pathlib import Path

from redrive.connectors.connection import Connection, Site
from redrive.connectors.sql.connection import DatabaseSettings, SqlConnection
from redrive.connectors.sql.dialect import Dialect
from redrive.connectors.sql.sqlite import catalogue, types
from redrive.connectors.sql.sqlite.footprints import SqliteCatalogue
from redrive.connectors.sql.sqlite.integrity import INTEGRITY
from redrive.connectors.sql.sqlite.scanner import SqliteScanner
from redrive.connectors.sql.sqlite.session import SqliteSession
from redrive.connectors.sql.sqlite.writer import SqliteWriter
from redrive.definitions.section import Section

DIALECT = Dialect[SqliteSession](
    catalogue.read_table,
    types.create_table,
    types.add_column,
    lambda *_: True,
    SqliteWriter,
    INTEGRITY,
    SqliteCatalogue,
    types.unique_index,
)


def connect(settings: Section, site: Site) -> Connection:
    parsed = settings.parse(DatabaseSettings)
    _, _, path = parsed.url.partition(":///")
    if path in ("", ":memory:") or "?" in path:
        raise settings.error("url must name a file: sqlite:///relative.db or sqlite:////absolute.db.", "url")
    file = (site.root / Path(path).expanduser()).resolve()
    if file.is_relative_to((site.root / ".redrive").resolve()):
        raise settings.error("the folder .redrive is Redrive's own. Keep the database elsewhere.", "url")
    root = site.root.resolve()
    scanner = partial(SqliteScanner, file, root, parsed.lock_timeout, dry_run=False)
    return SqlConnection(SqliteSession(file, root, parsed.lock_timeout, site.dry_run), DIALECT, scanner)
