"""SQLite's foreign keys to a table, and its ids that never return."""

import re
from collections.abc import Iterator
from itertools import groupby

from redrive.connectors.sql.integrity import Counter, Integrity, OnDelete, Referrer
from redrive.connectors.sql.session import Session
from redrive.connectors.sql.sqlite import catalogue, ddl
from redrive.connectors.sql.sqlite.session import SqliteSession
from redrive.connectors.sql.table import Table, TableName

_RANDOM_BYTES = 15
"""As many as a random UUID has."""


def _referrers(session: Session, table: Table) -> Iterator[Referrer]:
    query = f"""select t.name, k.id, k.on_delete, k."from", coalesce(k."to", '')
                from sqlite_schema t, pragma_foreign_key_list(t.name) k
                where t.type = 'table' and k."table" = {session.literal(table.name.name)} collate nocase
                order by t.name, k.id, k.seq"""
    for (child, _, rule), parts in groupby(session.rows(query), lambda row: row[:3]):
        ours, theirs = zip(*(row[3:] for row in parts), strict=True)
        parent_columns = theirs if all(theirs) else table.primary_key
        if len(parent_columns) == len(ours):  # SQLite refuses every delete under any other.
            yield Referrer(TableName(child, "main"), ours, parent_columns, OnDelete.of(rule))


def _never_repeats(session: Session, table: Table, column: str) -> bool:
    """Tell an AUTOINCREMENT from a plain rowid, which is one more than the highest that is left."""
    if table.storage[column].counter:
        return ddl.has_keyword(catalogue.definition(session, table.name.name), "autoincrement")
    ((default,),) = session.rows(
        f"select coalesce(dflt_value, '') from pragma_table_xinfo({session.literal(table.name.name)})"
        f" where name = {session.literal(column)}"
    )
    return sum(map(int, re.findall(r"randomblob\s*\(\s*(\d+)\s*\)", default.lower()))) >= _RANDOM_BYTES


def _counter(session: Session, table: Table, column: str) -> Counter | None:
    if not (table.storage[column].counter and _never_repeats(session, table, column)):
        return None
    name = session.literal(table.name.name)
    query = f"select coalesce(max(seq), 0) from sqlite_sequence where name = {name} collate nocase"
    return Counter(int(session.rows(query)[0][0]), None)


INTEGRITY = Integrity[SqliteSession](_referrers, _never_repeats, _counter)
