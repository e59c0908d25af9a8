"""A database as a connection."""

import re
from datetime import timedelta
from typing import Generic

from redrive.connectors.connection import Connection
from redrive.connectors.sql.dialect import Dialect, S
from redrive.connectors.sql.table import TableName
from redrive.connectors.sql.target import SqlTarget
from redrive.definitions.section import Section, Settings
from redrive.definitions.units import Duration
from redrive.model.target import Target


class DatabaseSettings(Settings):
    url: str
    lock_timeout: Duration = timedelta(seconds=30)


class ServerSettings(DatabaseSettings):
    connect_timeout: Duration = timedelta(seconds=10)
    idle_timeout: Duration = timedelta(seconds=50)
    """Less than two lock time-outs, so that a frozen writer is thrown out while its successor still waits."""


class TargetSettings(Settings):
    table: str
    create: bool = False


class SqlConnection(Connection, Generic[S]):
    def __init__(self, session: S, dialect: Dialect[S]) -> None:
        self.session = session
        self.dialect = dialect

    def target(self, settings: Section) -> Target:
        parsed = settings.parse(TargetSettings)
        return SqlTarget(self.session, self.dialect, table_name(parsed.table, settings), parsed.create)

    def check(self) -> None:
        self.session.check()

    def close(self) -> None:
        self.session.close()


def table_name(text: str, settings: Section) -> TableName:
    """Reads `table` or `schema.table`. A name with a dot in it goes in double quotes."""
    part = r'("[^"\0]+"|[^.\0]+)'
    found = re.fullmatch(part, text) or re.fullmatch(rf"{part}\.{part}", text)
    if not found:
        raise settings.error(f'table "{text}" must be a name, or schema.name.', "table")
    names = [name[1:-1] if name[0] == name[-1] == '"' else name for name in found.groups()]
    return TableName(*reversed(names))
