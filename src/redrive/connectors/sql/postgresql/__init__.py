"""PostgreSQL, through psycopg."""

from redrive.connectors.connection import Connection, Site
from redrive.connectors.sql.connection import ServerSettings, SqlConnection
from redrive.connectors.sql.dialect import Dialect
from redrive.connectors.sql.postgresql import catalogue, types
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.connectors.sql.postgresql.writer import PostgresqlWriter
from redrive.connectors.sql.url import server_url
from redrive.definitions.section import Section

DIALECT = Dialect[PostgresqlSession](
    catalogue.read_table, types.create_table, catalogue.may_keep, PostgresqlWriter
)


def connect(settings: Section, site: Site) -> Connection:
    parsed = settings.parse(ServerSettings)
    return SqlConnection(PostgresqlSession(parsed, server_url(settings), site.dry_run), DIALECT)
