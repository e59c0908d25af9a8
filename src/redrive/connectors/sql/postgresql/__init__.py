"""PostgreSQL, through psycopg."""

from functools import partial

from redrive.connectors.connection import Connection, Site
from redrive.connectors.sql.connection import ServerSettings, SqlConnection
from redrive.connectors.sql.dialect import Dialect
from redrive.connectors.sql.postgresql import catalogue, types
from redrive.connectors.sql.postgresql.footprints import PostgresqlCatalogue
from redrive.connectors.sql.postgresql.integrity import INTEGRITY
from redrive.connectors.sql.postgresql.scanner import PostgresqlScanner
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.connectors.sql.postgresql.writer import PostgresqlWriter
from redrive.connectors.sql.url import server_url
from redrive.definitions.section import Section

DIALECT = Dialect[PostgresqlSession](
    catalogue.read_table,
    types.create_table,
    types.add_column,
    catalogue.may_keep,
    PostgresqlWriter,
    INTEGRITY,
    PostgresqlCatalogue,
    lacks_schema=catalogue.lacks_schema,
)


def connect(settings: Section, site: Site) -> Connection:
    parsed, url = settings.parse(ServerSettings), server_url(settings)
    scanner = partial(PostgresqlScanner, parsed, url, dry_run=False)
    session = partial(PostgresqlSession, parsed, url, site.dry_run)
    return SqlConnection(session(), DIALECT, scanner, spare=session())
