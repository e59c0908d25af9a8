"""A dry run writes to a temporary copy of each table, since no rollback turns back a counter."""

import re

from redrive.connectors.sql.mysql.catalogue import ADDED_KEY, AUTO_INCREMENT
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.session import Rejected
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.model.types import Kind

_NOT_FOR_TEMPORARY = re.compile(r'  ((FULLTEXT|SPATIAL|VECTOR) KEY|CONSTRAINT "([^"]|"")*" FOREIGN KEY) ')


def shadow(session: MysqlSession, table: Table) -> None:
    """Hides the table behind the copy for the rest of the session."""
    name, run = table.name, session.run
    if name in session.shadows:
        return
    copy = quoted(name.schema or "", "_redrive_copy")
    stored = listed(column.name for column in table.columns.values() if not column.computed)
    try:
        run(f"create temporary table {copy} like {name.sql}")
        run(f"alter table {copy} engine = InnoDB")
    except Rejected:
        run(f"drop temporary table if exists {copy}")
        run(f"create temporary table {copy} {_definition(session, table)}")
    run("set session transaction isolation level read committed")  # So that copying locks no row.
    run(f"insert into {copy} ({stored}) select {stored} from {name.sql}")
    # Renaming would clash over the names of checks.
    run(f"create temporary table {name.sql} like {copy}")
    run(f"insert into {name.sql} ({stored}) select {stored} from {copy}")
    run(f"drop temporary table {copy}")
    counted = [table.columns[column] for column, kept in table.storage.items() if kept.counter]
    match counted:  # A default cannot draw from a temporary sequence, and a table has one auto-increment.
        case [id] if id.type.kind is Kind.INTEGER and table.storage[id.name].counter != AUTO_INCREMENT:
            column = quoted(id.name)
            run(f"alter table {name.sql} modify {column} {id.type.native} auto_increment, add key ({column})")
    session.shadows.add(name)


def _definition(session: MysqlSession, table: Table) -> str:
    """Spell out a copy for what LIKE refuses: a view, partitions, a full-text index or a missing key."""
    name, added = table.name.sql, []
    required = session.rows("show variables where Variable_name = 'sql_require_primary_key' and Value = 'ON'")
    if required and not table.primary_key:
        added.append(f"{ADDED_KEY} binary(16) default (uuid_to_bin(uuid())) invisible primary key")
    if table.view:
        return f"{''.join(f'({key})' for key in added)} engine = InnoDB select * from {name} where false"
    body, _, options = session.rows(f"show create table {name}")[0][1].partition("\n)")
    parts = [part for part in body.partition("(\n")[2].split(",\n") if not _NOT_FOR_TEMPORARY.match(part)]
    characters = " ".join(re.findall(r"\b(?:CHARSET|COLLATE)=\w+", options.partition("COMMENT=")[0]))
    return f"({', '.join(parts + added)}) engine = InnoDB {characters}"
