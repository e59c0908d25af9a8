"""MySQL's foreign keys to a table, and its ids that never return."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from redrive.connectors.sql.integrity import Counter, Integrity, OnDelete, Referrer
from redrive.connectors.sql.mysql.catalogue import AUTO_INCREMENT
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.session import Rejected
from redrive.connectors.sql.table import Table, TableName

_NEW_UUID = re.compile(r"\b(uuid|uuid_short|uuid_v[47]|sys_guid)\(\)", re.IGNORECASE)


def _referrers(session: MysqlSession, table: Table) -> Iterator[Referrer]:
    keys = session.rows(
        "select table_name, table_schema, constraint_name, column_name, referenced_column_name"
        " from information_schema.key_column_usage"
        f" where referenced_table_schema = {session.literal(table.name.schema or '')}"
        f" and referenced_table_name = {session.literal(table.name.name)}"
        " order by table_schema, table_name, constraint_name, ordinal_position"
    )
    for (name, schema, key), parts in groupby(keys, lambda row: row[:3]):
        ours, theirs = zip(*(row[3:] for row in parts), strict=True)
        rules = session.rows(
            "select delete_rule from information_schema.referential_constraints"
            f" where constraint_schema = {session.literal(schema)} and table_name = {session.literal(name)}"
            f" and constraint_name = {session.literal(key)}"
        )
        # A rule that this user may not see could be the worst one.
        on_delete = OnDelete.of(rules[0][0]) if rules else OnDelete.CASCADE
        child = TableName(name, schema)
        yield Referrer(child, ours, theirs, on_delete, session.may(f"select * from {child.sql}"))


def _never_repeats(session: MysqlSession, table: Table, column: str) -> bool:
    """Trust AUTO_INCREMENT, which InnoDB keeps across restarts since MySQL 8.0 and MariaDB 10.2.4."""
    if (counter := table.storage[column].counter) == AUTO_INCREMENT:
        return True
    if counter:
        query = f"select 1 from {counter} where not cycle_option"
        return session.may(query) and bool(session.rows(query))
    defaults = session.rows(
        "select column_default from information_schema.columns"
        f" where table_schema = {session.literal(table.name.schema or '')}"
        f" and table_name = {session.literal(table.name.name)} and column_name = {session.literal(column)}"
    )
    return any(_NEW_UUID.search(default or "") for (default,) in defaults)


def _counter(session: MysqlSession, table: Table, column: str) -> Counter | None:
    if (counter := table.storage[column].counter) != AUTO_INCREMENT:
        return Counter(None, None) if counter else None
    # InnoDB gives a table a new number on TRUNCATE. Reading that takes the PROCESS privilege.
    tables = "innodb_sys_tables" if session.mariadb else "innodb_tables"
    name = session.literal(f"{table.name.schema}/{table.name.name}")
    found = _if_allowed(session, f"select table_id from information_schema.{tables} where name = {name}")
    return Counter(_last_auto_increment(session, table), str(found[0][0]) if found else None)


def _last_auto_increment(session: MysqlSession, table: Table) -> int | None:
    """Read it from the table's definition, since MySQL's information_schema caches it for a day."""
    if not (found := _if_allowed(session, f"show create table {table.name.sql}")):
        return None
    options = found[0][1].partition("\n)")[2].partition("COMMENT=")[0]
    following = re.search(r"\bAUTO_INCREMENT=(\d+)", options)
    return int(following[1]) - 1 if following else 0


def _if_allowed(session: MysqlSession, query: str) -> list[tuple[Any, ...]]:
    try:
        return session.rows(query)
    except Rejected as error:
        if error.temporary:
            raise
        return []


INTEGRITY = Integrity[MysqlSession](_referrers, _never_repeats, _counter, latest="lock in share mode")
