"""Notices that a table has been rewritten or replaced since a transaction took its snapshot.

TRUNCATE and most forms of ALTER TABLE are not MVCC-safe: to an older snapshot, the table looks empty.
A query takes its snapshot before its locks, and LOCK TABLE cannot name all that a query reads, so the race
is found afterwards. The catalogue's tables answer as of the snapshot, and its functions as of now.
"""

from redrive.connectors.sql.session import Session

_REWRITTEN = """
    with held as (
        select distinct relation from pg_locks
        where pid = pg_backend_pid() and locktype = 'relation' and relation >= 16384
    )
    select now.identity
    from held cross join pg_identify_object('pg_class'::regclass, relation, 0) now
    left join pg_class c on c.oid = relation
    where now.type in ('table', 'materialized view', 'view') and case
        when c.oid is null then coalesce(pg_partition_root(relation), relation) = relation
        else relfilenode <> pg_relation_filenode(relation) or quote_ident(relname) <> now.name
             or relnamespace <> to_regnamespace(now.schema)
    end
    union all
    select relation::regclass::text
    from held join pg_inherits i on inhparent = relation join pg_class c on c.oid = inhrelid
    where relkind in ('r', 'p') and to_jsonb(i) ->> 'inhdetachpending' is distinct from 'true' and case
        when relispartition then pg_partition_root(inhrelid) is distinct from pg_partition_root(relation)
        else pg_relation_filenode(inhrelid) is null
    end
    limit 1
"""


def find_rewritten(session: Session) -> str | None:
    """Name a table that the transaction has locked, and whose rows its snapshot may not see.

    That is one with new storage or a new name, one that is newer than the snapshot, and one that has lost a
    partition. A new partition hides nothing.
    """
    return next((name for (name,) in session.rows(_REWRITTEN)), None)
