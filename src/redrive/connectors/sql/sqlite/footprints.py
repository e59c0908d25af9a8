"""Reads from sqlite_schema how tables, views and triggers are connected."""

import re
from collections.abc import Collection

from redrive.connectors.sql.footprints import Catalogue, Child, Code, Relation
from redrive.connectors.sql.sqlite import catalogue, ddl
from redrive.connectors.sql.sqlite.session import SqliteSession
from redrive.connectors.sql.table import TableName

# What comes before this names the trigger's own table and event.
_TRIGGER_BODY = re.compile(r"\b(when|begin)\b.*", re.IGNORECASE | re.DOTALL)
_VIEW_QUERY = re.compile(r"\bas\b.*", re.IGNORECASE | re.DOTALL)


class SqliteCatalogue(Catalogue[SqliteSession]):
    def systems(self, schema: str | None) -> frozenset[str]:
        """Name the file by its path, in which every symbolic link has been resolved."""
        return frozenset([self.session.address])

    def default_schema(self) -> str:
        return "main"

    def relation(self, name: TableName) -> Relation:
        objects = self.session.rows(
            "select type, sql from sqlite_schema where type <> 'index' "
            f"and tbl_name = {self.session.literal(name.name)} collate nocase order by type = 'trigger'"
        )
        if not objects:
            return Relation(name)
        (type, sql), *triggers = objects
        on_read = [_part(_VIEW_QUERY, sql)] if type == "view" else []
        if re.match(r"create\s+virtual", sql, re.IGNORECASE):
            on_read.append(None)
        on_write = [_part(_TRIGGER_BODY, trigger) for _, trigger in triggers]
        if "REPLACE" in ddl.conflict_clauses(sql):
            on_write.append(f"delete from {name.name}")
        parents = [key.parent for key in catalogue.foreign_keys(self.session, name.name)]
        return Relation(name, is_view=type == "view", on_read=on_read, on_write=on_write, parents=parents)

    def children(self, name: TableName, changed: Collection[str] | None) -> list[Child]:
        cascading = self.session.rows(
            f"""select t.name from sqlite_schema t, pragma_foreign_key_list(t.name) k
                where t.type = 'table' and k."table" = {self.session.literal(name.name)} collate nocase
                and not (on_delete in ('NO ACTION', 'RESTRICT') and on_update in ('NO ACTION', 'RESTRICT'))"""
        )
        return [
            Child(TableName(child, "main"), key.parent_columns, (child,) in cascading)
            for child, key in catalogue.referrers(self.session, name)
        ]

    def relations(self) -> list[TableName]:
        query = "select name from sqlite_schema where type in ('table', 'view')"
        return [TableName(name, "main") for (name,) in self.session.rows(query)]


def _part(pattern: re.Pattern[str], sql: str) -> Code:
    found = pattern.search(sql)
    return found[0] if found else None
