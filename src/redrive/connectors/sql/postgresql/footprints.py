"""Reads from pg_catalog how tables, views and functions are connected."""

from collections.abc import Collection
from typing import Any

from redrive.connectors.sql.footprints import Catalogue, Child, Code, Relation
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.connectors.sql.table import TableName

_USERS_OWN = "nspname !~ '^pg_' and nspname <> 'information_schema'"

# The relation with all of its partitions, parents and heirs.
_FAMILY = """
    with recursive family(member) as (
        select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace
        where relname = {name} and nspname = {schema}
        union select case when inhrelid = member then inhparent else inhrelid end
              from family join pg_inherits on member in (inhrelid, inhparent))
"""
_MEMBERS = """
    select nspname, relname, relkind::text, case when relkind = 'v' then pg_get_viewdef(c.oid) end
    from family join pg_class c on c.oid = member join pg_namespace n on n.oid = relnamespace order by c.oid
"""
_POLICIES = """
    select concat_ws(' ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
    from family join pg_policy on polrelid = member
"""
# What comes before WHERE or DO names the rule's own table and event.
_RULES = r"""
    select substring(pg_get_ruledef(r.oid) from '\s(?:WHERE|DO)\s.*')
    from family join pg_rewrite r on ev_class = member where ev_type <> '1' and ev_enabled <> 'D'
"""
# Objects that users have made have oids from 16384. A column of such a type may bring in any domain's check.
_EXPRESSIONS = f"""
    select pg_get_triggerdef(t.oid) from family join pg_trigger t on tgrelid = member
    where not tgisinternal and tgenabled <> 'D'
    union select pg_get_expr(conbin, conrelid) from family join pg_constraint on conrelid = member
    where contype = 'c'
    union select concat_ws(' ', pg_get_expr(indexprs, indrelid), pg_get_expr(indpred, indrelid))
    from family join pg_index on indrelid = member
    union select concat_ws(' ', pg_get_expr(conbin, 0), typdefault)
    from pg_type t join pg_namespace n on n.oid = typnamespace left join pg_constraint on contypid = t.oid
    where typtype = 'd' and {_USERS_OWN}
    and exists (select from family join pg_attribute on attrelid = member where atttypid >= 16384)
"""
_DEFAULTS = """
    select attname, string_agg(distinct pg_get_expr(adbin, adrelid), ' ')
    from family join pg_attrdef on adrelid = member
    join pg_attribute on attrelid = adrelid and attnum = adnum group by attname
"""
_PARENTS = """
    select distinct relname, nspname from family join pg_constraint on conrelid = member and contype = 'f'
    join pg_class c on c.oid = confrelid join pg_namespace n on n.oid = relnamespace
"""
_CHILDREN = """
    select distinct relname, nspname, confdeltype not in ('a', 'r') or confupdtype not in ('a', 'r'),
           array(select attname::text from pg_attribute where attrelid = confrelid and attnum = any(confkey))
    from family join pg_constraint on confrelid = member and contype = 'f'
    join pg_class c on c.oid = conrelid join pg_namespace n on n.oid = relnamespace
"""
_RELATIONS = f"""
    select relname, nspname from pg_class join pg_namespace n on n.oid = relnamespace
    where relkind in ('r', 'p', 'v', 'm', 'f', 'S') and {_USERS_OWN}
"""
# An operator or a cast calls its function without naming it. Under the name '', every code mentions it.
# A compiled function that is immutable may not look at the database, and these extensions do not.
_ROUTINES = f"""
    select case when provolatile <> 'i' and lanname in ('sql', 'plpgsql') and p.oid in (
                    select oprcode::oid from pg_operator union all select castfunc from pg_cast)
                then '' else proname::text end,
           case when prokind = 'a' then (select concat_ws(' ', aggtransfn, aggfinalfn, aggcombinefn)
                                         from pg_aggregate where aggfnoid = p.oid)
                when lanname in ('sql', 'plpgsql') then pg_get_function_arguments(p.oid) || ' '
                     || coalesce(nullif(prosrc, ''), substr(pg_get_functiondef(p.oid), 18)) end
    from pg_proc p join pg_namespace n on n.oid = pronamespace join pg_language l on l.oid = prolang
    where p.oid >= 16384 and {_USERS_OWN}
    and (lanname in ('sql', 'plpgsql') or provolatile <> 'i' or prokind = 'a')
    and not exists (
        select from pg_depend join pg_extension e on e.oid = refobjid
        where classid = 'pg_proc'::regclass and objid = p.oid and deptype = 'e'
        and extname in ('uuid-ossp', 'pgcrypto', 'moddatetime'))
"""


class PostgresqlCatalogue(Catalogue[PostgresqlSession]):
    def systems(self, schema: str | None) -> frozenset[str]:
        """Name the database as any pooler, standby or host name would. Unrelated ones may share the name."""
        query = "select oid, datname from pg_database where datname = current_database()"
        return frozenset(f"postgresql {oid} {name}" for oid, name in self.session.rows(query))

    def default_schema(self) -> str | None:
        return self.session.rows("select current_schema()")[0][0] or None

    def relation(self, name: TableName) -> Relation:
        members, policies, rules, expressions, defaults, parents = self._ask(
            name, _MEMBERS, _POLICIES, _RULES, _EXPRESSIONS, _DEFAULTS, _PARENTS
        )
        if not members:
            return Relation(name)
        schema, eldest, kind, query = members[0]
        return Relation(
            TableName(eldest, schema),
            is_view=kind == "v",
            is_sequence=kind == "S",
            is_remote=any(kind == "f" for _, _, kind, _ in members),
            on_read=[code for (code,) in (*policies, (query,)) if code],
            on_write=[code for (code,) in rules],
            expressions=[code for (code,) in expressions],
            defaults=dict(defaults),
            parents=[TableName(*row) for row in parents],
        )

    def children(self, name: TableName, changed: Collection[str] | None) -> list[Child]:
        (rows,) = self._ask(name, _CHILDREN)
        return [
            Child(TableName(child, schema), columns, cascades) for child, schema, cascades, columns in rows
        ]

    def relations(self) -> list[TableName]:
        return [TableName(*row) for row in self.session.rows(_RELATIONS)]

    def routines(self) -> list[tuple[str, Code]]:
        return [(name, code) for name, code in self.session.rows(_ROUTINES)]

    def _ask(self, name: TableName, *queries: str) -> list[list[tuple[Any, ...]]]:
        family = _FAMILY.format(
            name=self.session.literal(name.name), schema=self.session.literal(name.schema or "")
        )
        return self.session.answers(*(family + query for query in queries))
