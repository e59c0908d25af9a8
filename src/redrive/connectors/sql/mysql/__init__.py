"""MySQL and MariaDB, through PyMySQL."""

from functools import partial

from redrive.connectors.connection import Connection, Site
from redrive.connectors.sql.connection import ServerSettings, SqlConnection
from redrive.connectors.sql.dialect import Dialect
from redrive.connectors.sql.mysql import catalogue, tls, types
from redrive.connectors.sql.mysql.footprints import MysqlCatalogue
from redrive.connectors.sql.mysql.integrity import INTEGRITY
from redrive.connectors.sql.mysql.scanner import MysqlScanner
from redrive.connectors.sql.mysql.session import OPTIONS, MysqlSession
from redrive.connectors.sql.mysql.writer import MysqlWriter
from redrive.connectors.sql.url import server_url
from redrive.definitions.section import Section
from redrive.model.errors import suggest

DIALECT = Dialect[MysqlSession](
    catalogue.read_table,
    types.create_table,
    types.add_column,
    catalogue.may_keep,
    MysqlWriter,
    INTEGRITY,
    MysqlCatalogue,
    long_text="longtext",
    table_options="engine = InnoDB character set ascii collate ascii_bin",
    unless_present="on duplicate key update id = id",
)


def connect(settings: Section, site: Site) -> Connection:
    parsed, url = settings.parse(ServerSettings), server_url(settings)
    if len(url.hosts) > 1 or not url.database:
        raise settings.error("url must name one host and a database: mysql://user@host/database.", "url")
    if name := min(url.options.keys() - {*OPTIONS, "charset"}, default=None):
        raise settings.error(f'url has an unknown option "{name}".{suggest(name, OPTIONS)}', "url")
    tls.validate(url.options, settings)
    scanner = partial(MysqlScanner, parsed, url, dry_run=False)
    return SqlConnection(MysqlSession(parsed, url, site.dry_run), DIALECT, scanner)
