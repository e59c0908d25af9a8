"""A dry run writes to a temporary copy of each table, since no rollback turns back a counter."""

from contextlib import suppress

from redrive.connectors.sql.mysql.catalogue import AUTO_INCREMENT
from redrive.connectors.sql.mysql.session import MysqlSession, Rejected
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.model.types import Kind


def shadow(session: MysqlSession, table: Table) -> None:
    """Hides the table behind the copy for the rest of the session."""
    name, run = table.name, session.run
    if name in session.shadows:
        return
    copy = quoted(name.schema or "", "_redrive_copy")
    stored = listed(column.name for column in table.columns.values() if not column.computed)
    with suppress(Rejected):  # A view, partitions or a full-text index cannot be copied this way.
        run(f"create temporary table {copy} like {name.sql}")
    run(f"create temporary table if not exists {copy} select * from {name.sql} where false")
    run(f"alter table {copy} engine = InnoDB")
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
