"""Reading a table's description from pg_catalog."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from redrive.connectors.sql.postgresql import collations
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.connectors.sql.postgresql.types import is_rounded, value_type
from redrive.connectors.sql.session import Session
from redrive.connectors.sql.table import Check, ForeignKey, Storage, Table, TableName, Unique
from redrive.model.types import Column, Kind, ValueType


def _names(table: str, numbers: str) -> str:
    return f"""array(select attname::text from unnest({numbers}) with ordinality k(number, turn)
                     join pg_attribute on attrelid = {table} and attnum = number order by turn)"""


def _type_facts(modifier: str) -> str:
    return f"""typname, typtype::text, typbasetype, typtypmod, case when typcategory = 'A' then typelem end,
               format_type(t.oid, {modifier}), format_type(t.oid, -1),
               case when typname = 'money' then scale(0::money::numeric) end,
               typtype = 'c' and exists (select from pg_attribute f where f.attrelid = typrelid
                   and f.atttypmod >= 0 and f.atttypid not in ('varchar'::regtype, 'bpchar'::regtype)),
               array(select enumlabel::text from pg_enum where enumtypid = t.oid order by enumsortorder)"""


_TABLE = """
    select nspname, relname, relkind in ('v', 'm'),
           relhasrules or row_security_active(c.oid) or relkind = 'f' or relkind = 'r' and relhassubclass,
           has_table_privilege(c.oid, 'select'), c.oid,
           relhastriggers or relchecks > 0 or relkind = 'p' or exists (
               select from pg_attribute join pg_type t on t.oid = atttypid
               where attrelid = c.oid and (atthasdef or typtype = 'd'))
    from pg_class c join pg_namespace n on n.oid = relnamespace
    where c.oid = {oid} and relkind in ('r', 'p', 'v', 'm', 'f')
"""
_COLUMNS = f"""
    select attname, atttypid, atttypmod, attnotnull or typnotnull, attidentity::text, attgenerated <> '',
           coalesce(pg_get_expr(adbin, adrelid), typdefault),
           case when attcollation <> typcollation or not collisdeterministic
                then c.oid::regcollation::text end,
           collisdeterministic is false, counter,
           has_sequence_privilege(counter, 'select') and has_sequence_privilege(counter, 'update'),
           {_type_facts("atttypmod")}
    from pg_attribute join pg_type t on t.oid = atttypid
    left join pg_attrdef d on adrelid = attrelid and adnum = attnum
    left join pg_collation c on c.oid = attcollation
    cross join coalesce(pg_get_serial_sequence(attrelid::regclass::text, attname), (
        select min(refobjid::regclass::text) from pg_depend join pg_sequence on seqrelid = refobjid
        where classid = 'pg_attrdef'::regclass and objid = d.oid)) counter
    where attrelid = {{oid}} and attnum > 0 and not attisdropped order by attnum
"""
_TRIGGERS = """
    select tgtype & 7 = 7, prosrc from pg_trigger join pg_proc p on p.oid = tgfoid
    where tgrelid = any({family}) and not tgisinternal and tgenabled <> 'D'
"""
_UNIQUES = f"""
    select relname, {_names("indrelid", "indkey[:indnkeyatts - 1]")}, indisprimary,
           indrelid = {{oid}} and indisunique and indisvalid and indpred is null and indexprs is null,
           to_jsonb(i) ->> 'indnullsnotdistinct' is distinct from 'true' and not exists (
               select from unnest(indkey::int2[], indcollation::oid[]) k(number, used)
               join pg_attribute on attrelid = indrelid and attnum = number where attcollation <> used),
           array(select relname::text from pg_partition_tree(indexrelid) join pg_class on oid = relid),
           pg_get_expr(indexprs, indrelid)
    from pg_index i join pg_class c on c.oid = indexrelid
    where indrelid = any({{family}}) and (indisunique or indisexclusion)
    and (indrelid = {{oid}} or not relispartition)
    order by indexrelid
"""
_CHECKS = f"""
    select conname, {_names("conrelid", "conkey")}, pg_get_expr(conbin, conrelid), conkey
    from pg_constraint c where conrelid = {{oid}} and contype = 'c'
    and to_jsonb(c) ->> 'conenforced' is distinct from 'false' order by conname
"""
_FOREIGN_KEYS = f"""
    select conname, {_names("conrelid", "conkey")}, relname, nspname, {_names("confrelid", "confkey")},
           has_table_privilege(confrelid, 'select') and has_schema_privilege(n.oid, 'usage')
           and not row_security_active(confrelid),
           not to_jsonb(k) @> any(array['{{{{"conperiod": true}}}}', '{{{{"conenforced": false}}}}']::jsonb[])
           and not exists (
               select from unnest(conkey, confkey) pair(ours, theirs)
               join pg_attribute a on (a.attrelid, a.attnum) = (conrelid, ours)
               join pg_attribute b on (b.attrelid, b.attnum) = (confrelid, theirs)
               where a.attcollation <> b.attcollation or a.atttypid <> b.atttypid and not
                   array[a.atttypid, b.atttypid]::regtype[] <@ '{{{{int2, int4, int8, text, varchar}}}}')
    from pg_constraint k join pg_class c on c.oid = confrelid join pg_namespace n on n.oid = relnamespace
    where conrelid = {{oid}} and contype = 'f'
    and not exists (select from pg_constraint p where p.oid = k.conparentid and p.conrelid = k.conrelid)
    order by k.oid
"""
# A check's function may read the table, whatever it is declared to be. So may a default's, but a volatile
# one sees each earlier row even in a COPY.
_CALLS = """
    with recursive types(oid) as (
        select atttypid from pg_attribute where attrelid = {oid}
        union select typbasetype from pg_type join types using (oid) where typtype = 'd'
    ), callers(classid, objid, is_check) as (
        select tableoid, oid, true from pg_constraint
        where contype = 'c' and (conrelid = any({family}) or contypid in (table types))
        union all select tableoid, oid, false from pg_attrdef where adrelid = {oid}
    )
    select from callers join pg_depend using (classid, objid)
    left join pg_operator o on refclassid = o.tableoid and refobjid = o.oid
    join pg_proc p
        on p.oid = coalesce(oprcode::oid, case when refclassid = 'pg_proc'::regclass then refobjid end)
    join pg_language l on l.oid = prolang
    where lanname not in ('c', 'internal') and (is_check or provolatile <> 'v')
"""


def read_table(session: PostgresqlSession, name: TableName, for_writing: bool = True) -> Table | None:
    """Triggers, checks and foreign keys are left out unless it is `for_writing`."""
    exact, folded = session.literal(name.sql), session.literal(name.sql.lower())
    named = f"coalesce(to_regclass({exact}), to_regclass({folded}))"
    found, described, indexes = _ask(session, named, _TABLE, _COLUMNS, _UNIQUES)
    if not found:
        return None
    schema, relation, view, irregular, readable, oid, has_more = found[0]
    # Planning these takes longer than all else in copying a small table. A foreign key counts as a trigger.
    triggers, checks, foreign_keys, calls = (
        _ask(session, str(oid), _TRIGGERS, _CHECKS, _FOREIGN_KEYS, _CALLS)
        if has_more and for_writing
        else ([], [], [], [])
    )
    filling = " ".join(source for before, source in triggers if before)
    columns, storage = _columns(session, described, filling)
    table = Table(
        name=TableName(relation, schema),
        columns=columns,
        storage=storage,
        primary_key=next((tuple(names) for _, names, primary, whole, *_ in indexes if primary and whole), ()),
        uniques=tuple(_unique(index, columns) for index in indexes),
        checks=tuple(
            Check(check, tuple(names) if len(names) == len(numbers or ()) else (), expression)
            for check, names, expression, numbers in checks
        ),
        foreign_keys=tuple(
            ForeignKey(key, tuple(ours), TableName(parent, place), tuple(theirs), visible, plain)
            for key, ours, parent, place, theirs, visible, plain in foreign_keys
        ),
        view=view,
        reacts=irregular or bool(triggers or calls),
        readable=readable,
    )
    fires = session.dry_run and (table.reacts or table.view)
    return replace(table, notes=(_dry_run_note(table),)) if fires else table


def _ask(session: PostgresqlSession, table: str, *queries: str) -> list[list[tuple[Any, ...]]]:
    oid = f"{table}::oid"
    family = f"({oid} || array(select relid::oid from pg_partition_tree({oid})))"
    return session.answers(*(query.format(oid=oid, family=family) for query in queries))


def _unique(index: tuple[Any, ...], columns: Iterable[str]) -> Unique:
    name, names, _, whole, plain, aliases, expressions = index
    mentioned = (column for column in columns if column not in names and _mentions(expressions or "", column))
    return Unique(name, (*names, *mentioned), whole, whole and plain, tuple(aliases))


def _columns(
    session: Session, described: Sequence[tuple[Any, ...]], filling: str
) -> tuple[dict[str, Column], dict[str, Storage]]:
    """`filling` is the source of the triggers that may fill a column before its NOT NULL is checked."""
    columns, storage = {}, {}
    known: dict[tuple[int, int], tuple[ValueType, str]] = {}
    for row in described:
        name, type_oid, modifier, required, identity, computed, default, collation, loose, *rest = row
        sequence, moves, *facts = rest
        if (type_oid, modifier) not in known:
            known[type_oid, modifier] = _type(session, facts, modifier)
        found, base = known[type_oid, modifier]
        filled = _mentions(filling, name)
        columns[name] = Column(
            name,
            found,
            nullable=filled or not required,
            has_default=bool(identity or default or (filled and required)),
            computed=computed,
            ignores_case=loose or base.endswith("citext"),
            ignores_padding=base == "bpchar",
            collation=collations.of_column(session, found, base, collation if loose else None),
        )
        storage[name] = Storage(
            base,
            collation,
            sequence,
            default,
            fixed=identity == "a",
            counter_moves=bool(moves),
            rounds=is_rounded(found),
        )
    return columns, storage


def read_type(session: Session, oid: int, modifier: int) -> tuple[ValueType, str]:
    """With the name to cast to. That has no size, since a cast to a sized type cuts where a write refuses."""
    (facts,) = session.rows(f"select {_type_facts(str(modifier))} from pg_type t where oid = {oid}")
    return _type(session, facts, modifier)


def _type(session: Session, facts: Sequence[Any], modifier: int) -> tuple[ValueType, str]:
    name, sort, inner, inner_modifier, item, native, base, money_scale, has_sized_field, labels = facts
    if sort == "d":
        found, base = read_type(session, inner, inner_modifier)
    elif sort == "e":
        found = ValueType(Kind.TEXT, labels=tuple(labels), holds_nul=False)
    elif has_sized_field:
        found = ValueType(Kind.OTHER, scale=0, holds_nul=False)
    elif money_scale is not None:  # By the server's locale.
        found = ValueType(Kind.DECIMAL, precision=19, scale=money_scale, holds_nul=False)
    elif item and name.startswith("_"):
        of, item_base = read_type(session, item, modifier)
        if of.kind is Kind.ARRAY or item_base == "money":  # As JSON they would not read back.
            of = ValueType(Kind.OTHER, holds_nul=False)
        found = ValueType(Kind.ARRAY, item=of, holds_nul=False)
    else:
        found = value_type(name, modifier)
    return replace(found, native=native), base


def _mentions(source: str, name: str) -> bool:
    return bool(source) and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source, re.IGNORECASE) is not None


def _dry_run_note(table: Table) -> str:
    return (
        f"The dry run fires the triggers and rules of {table.name} and undoes their work, "
        "but a sequence that they draw from stays advanced."
    )


def lacks_schema(session: Session, schema: str) -> bool:
    return not session.rows(f"select 1 from pg_namespace where nspname = {session.literal(schema)}")


def may_keep(session: Session, name: TableName) -> bool:
    schema = session.literal(name.schema) if name.schema else "current_schema()"
    rights = " and ".join(
        f"has_table_privilege(t, '{right}')" for right in ("select", "insert", "update", "delete")
    )
    query = f"""select coalesce({rights}, (select has_schema_privilege(oid, 'create')
                                           from pg_namespace where nspname = {schema}))
                from to_regclass({session.literal(name.sql)}) t"""
    return bool(session.rows(query)[0][0])
