"""PostgreSQL's foreign keys to a table, and its ids that never return."""

import re
from collections.abc import Iterator

from redrive.connectors.sql.integrity import Counter, Integrity, OnDelete, Referrer
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.connectors.sql.session import Session
from redrive.connectors.sql.table import Table, TableName

_NEW_UUID = re.compile(r"\b(gen_random_uuid|uuidv[47]|uuid_generate_v[14]\w*)\(")

# A partition's copy of a foreign key is left out, since its parent table holds the same rows.
_REFERRERS = """
    select relname, nspname, array_agg(ours.attname::text order by turn),
           array_agg(theirs.attname::text order by turn),
           case confdeltype when 'c' then 'CASCADE' when 'n' then 'SET NULL' when 'd' then 'SET DEFAULT'
                else 'RESTRICT' end,
           has_table_privilege(c.oid, 'select') and has_schema_privilege(n.oid, 'usage')
           and not row_security_active(c.oid)
    from pg_constraint k join pg_class c on c.oid = conrelid join pg_namespace n on n.oid = relnamespace
    cross join unnest(conkey, confkey) with ordinality parts(own, other, turn)
    join pg_attribute ours on ours.attrelid = conrelid and ours.attnum = own
    join pg_attribute theirs on theirs.attrelid = confrelid and theirs.attnum = other
    where contype = 'f' and confrelid = {table}::regclass
    and not exists (select from pg_constraint p where p.oid = k.conparentid and p.confrelid = k.confrelid)
    group by k.oid, c.oid, n.oid, relname, nspname, confdeltype order by k.oid
"""


def _referrers(session: Session, table: Table) -> Iterator[Referrer]:
    query = _REFERRERS.format(table=session.literal(table.name.sql))
    for child, schema, ours, theirs, rule, readable in session.rows(query):
        yield Referrer(TableName(child, schema), tuple(ours), tuple(theirs), OnDelete.of(rule), readable)


def _never_repeats(session: Session, table: Table, column: str) -> bool:
    kept = table.storage[column]
    if not kept.counter:
        return bool(_NEW_UUID.search(kept.default or ""))
    query = f"select seqcycle from pg_sequence where seqrelid = {session.literal(kept.counter)}::regclass"
    return session.rows(query) == [(False,)]


def _counter(session: Session, table: Table, column: str) -> Counter | None:
    """Read a sequence, which gets a new file when it is restarted."""
    if not (sequence := table.storage[column].counter):
        return None
    found = session.rows(
        f"""select case when has_sequence_privilege(seqrelid, 'select, usage')
                        then coalesce(pg_sequence_last_value(seqrelid), seqmin - 1) end,
                   pg_relation_filenode(seqrelid)::text, has_sequence_privilege(seqrelid, 'select')
            from pg_sequence where seqrelid = {session.literal(sequence)}::regclass
            and seqincrement > 0 and seqmin >= 0 and not seqcycle"""
    )
    if not found:
        return None
    ((highest, storage, is_readable),) = found
    if is_readable:  # The function says nothing of a sequence that has been moved and not used since.
        ((highest,),) = session.rows(f"select last_value - (not is_called)::int from {sequence}")
    return Counter(highest, storage)


INTEGRITY = Integrity[PostgresqlSession](_referrers, _never_repeats, _counter)
