"""Reads from information_schema how tables, views and routines are connected.

MySQL hides the triggers and routines that a user has no right to, so an empty list proves nothing by itself.
"""

import re
from collections.abc import Collection
from functools import cached_property
from itertools import groupby
from typing import Any

from redrive.connectors.sql.footprints import Catalogue, Child, Code, Relation
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.table import TableName

_USERS_OWN = "not in ('mysql', 'sys', 'information_schema', 'performance_schema')"
_REMOTE_ENGINES = ("FEDERATED", "CONNECT", "SPIDER", "MRG_MYISAM")
_TO_SEE_CODE = ("SELECT", "TRIGGER", "EXECUTE", "SHOW VIEW")
_GRANT = re.compile(r'GRANT (.+?) ON (?:\*|[`"](.+?)[`"])\.(?:\*|[`"](.+?)[`"]) TO ')

_TABLE = """
    select table_type, upper(engine) from information_schema.tables
    where table_schema = {schema} and table_name = {table}
"""
_VIEW = """
    select nullif(view_definition, '') from information_schema.views
    where table_schema = {schema} and table_name = {table}
"""
_TRIGGERS = """
    select action_statement from information_schema.triggers
    where event_object_schema = {schema} and event_object_table = {table}
"""
_DEFAULTS = """
    select column_name, column_default from information_schema.columns
    where table_schema = {schema} and table_name = {table} and column_default like 'nextval(%'
"""
_PARENTS = """
    select distinct referenced_table_name, referenced_table_schema from information_schema.key_column_usage
    where table_schema = {schema} and table_name = {table} and referenced_table_name is not null
"""
_INDEXED = """
    select column_name from information_schema.statistics
    where table_schema = {schema} and table_name = {table}
"""
_CHILDREN = """
    select table_name, table_schema, constraint_name, referenced_column_name
    from information_schema.key_column_usage
    where referenced_table_schema = {schema} and referenced_table_name = {table} order by 1, 2, 3
"""
_RESTRICTING = """
    select min(delete_rule in ('RESTRICT', 'NO ACTION') and update_rule in ('RESTRICT', 'NO ACTION'))
    from information_schema.referential_constraints
    where constraint_schema = {schema} and table_name = {table}
"""
_RELATIONS = f"select table_name, table_schema from information_schema.tables where table_schema {_USERS_OWN}"
_ROUTINES = f"""
    select routine_name, nullif(routine_definition, '') from information_schema.routines
    where routine_schema {_USERS_OWN}
"""


class MysqlCatalogue(Catalogue[MysqlSession]):
    def systems(self, schema: str | None) -> frozenset[str]:
        """Name the server, and also the schema, which a replica or another node of a cluster has too."""
        ((server,),) = self.session.rows("select concat(@@hostname, ':', @@port)")
        return frozenset([f"mysql server {server}", f"mysql schema {schema or self.session.database}"])

    def default_schema(self) -> str | None:
        return self.session.database

    def relation(self, name: TableName) -> Relation:
        if not (found := self._about(name, _TABLE)):
            return Relation(name, on_read=[None])
        type, engine = found[0]
        query = [code for (code,) in self._about(name, _VIEW)] if type == "VIEW" else []
        triggers = [code for (code,) in self._about(name, _TRIGGERS)]
        if not (query or self.sees_triggers(name)):
            triggers.append(None)
        # Code may use what its definer sees and we do not.
        sees_all = self._holds(TableName("", name.schema), "SELECT", "EXECUTE")
        return Relation(
            name,
            is_view=type == "VIEW",
            is_sequence=type == "SEQUENCE",
            is_remote=engine in _REMOTE_ENGINES,
            on_read=[code if sees_all else None for code in query],
            on_write=[code if sees_all else None for code in triggers],
            defaults=dict(self._about(name, _DEFAULTS)),
            parents=[TableName(*row) for row in self._about(name, _PARENTS)],
        )

    def children(self, name: TableName, changed: Collection[str] | None) -> list[Child]:
        # The search opens every table on the server, and only an indexed column can be referred to.
        if changed is not None and not any(column in changed for (column,) in self._about(name, _INDEXED)):
            return []
        by_key = groupby(self._about(name, _CHILDREN), lambda row: (TableName(*row[:2]), row[2]))
        return [
            Child(child, [row[3] for row in rows], self._about(child, _RESTRICTING) != [(1,)])
            for (child, _), rows in by_key
        ]

    def relations(self) -> list[TableName]:
        return [TableName(*row) for row in self.session.rows(_RELATIONS)]

    def routines(self) -> list[tuple[str, Code]]:
        return [(name, code) for name, code in self.session.rows(_ROUTINES)]

    def advice(self, name: TableName) -> tuple[str, ...]:
        if self._holds(TableName("", name.schema), *_TO_SEE_CODE):
            return ()
        return (f"To show what {name.name} touches, grant {', '.join(_TO_SEE_CODE)} on {name.schema}.*.",)

    def _about(self, name: TableName, query: str) -> list[tuple[Any, ...]]:
        literal = self.session.literal
        return self.session.rows(query.format(schema=literal(name.schema or ""), table=literal(name.name)))

    def sees_triggers(self, name: TableName) -> bool:
        """Tell whether a table's triggers are listed. MariaDB lists them to writers, without their code."""
        if self._holds(name, "TRIGGER"):
            return True
        if not (
            self.session.mariadb and any(self._holds(name, each) for each in ("INSERT", "UPDATE", "DELETE"))
        ):
            return False
        ((version,),) = self.session.rows("select @@version")
        return tuple(map(int, version.split(".")[:2])) >= (10, 11)

    def _holds(self, name: TableName, *privileges: str) -> bool:
        """Tell whether we have these privileges on a table, or with an empty name on its whole schema."""
        held = {
            privilege
            for granted, schema, table in self._grants
            if not schema or _matches(schema, name.schema or "")
            if table in ("", name.name)
            for privilege in granted.split(", ")
        }
        return "ALL PRIVILEGES" in held or held.issuperset(privileges)

    @cached_property
    def _grants(self) -> list[tuple[str, ...]]:
        """Those of active roles are among them. After a partial revoke, none is relied on."""
        lines = [line for (line,) in self.session.rows("show grants")]
        if any(line.startswith("REVOKE") for line in lines):
            return []
        return [found.groups("") for found in map(_GRANT.match, lines) if found]


def _matches(pattern: str, schema: str) -> bool:
    """A grant names its schemas by a LIKE pattern."""
    wildcards = {"%": ".*", "_": "."}
    parts = (wildcards.get(part) or re.escape(part[-1]) for part in re.findall(r"\\?.", pattern))
    return re.fullmatch("".join(parts), schema) is not None
