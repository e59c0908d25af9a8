"""Asks PostgreSQL which transactions are open, since their rows may commit below a cursor's position."""

from datetime import timedelta

from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.model.source import Horizon, Writers

# A transaction that has only read so far counts too: what it writes later is stamped with its start.
# A standby's rows are only as recent as the last commit that it has replayed.
_CLOCK = """
    select least(now(), min(xact_start),
                 case when pg_is_in_recovery() then pg_last_xact_replay_timestamp() end),
           extract(timezone from now())::int
    from pg_stat_activity where datname = current_database() and backend_type <> 'autovacuum worker'
"""
# A snapshot's xmax follows the newest transaction that has ended. `age` counts from the next one to start.
_TRANSACTION_IDS = """
    select pg_is_in_recovery(), txid_snapshot_xmin(s),
           txid_snapshot_xmax(s) + age((txid_snapshot_xmax(s) % 4294967296)::text::xid)
    from txid_current_snapshot() s
"""
# Every user sees every lock. A transaction takes this one when it writes a table or draws from a sequence.
_WRITERS = """
    with locks as materialized (select * from pg_locks)
    select w.virtualtransaction, max(age(x.transactionid))
    from locks w join pg_class c on c.oid = w.relation
    left join locks x on x.virtualtransaction = w.virtualtransaction and x.locktype = 'transactionid'
        and x.mode = 'ExclusiveLock'
    where w.database = (select oid from pg_database where datname = current_database())
        and w.mode = 'RowExclusiveLock' and w.relation >= 16384 and relkind in ('r', 'p', 'S')
    group by 1
"""


def read_horizon(session: PostgresqlSession) -> Horizon:
    [(instant, seconds)], [(is_standby, oldest, next_id)], found = session.answers(
        _CLOCK, _TRANSACTION_IDS, _WRITERS
    )
    offset = timedelta(seconds=seconds)
    if is_standby:  # It knows the primary's transactions by their ids alone, whatever they write.
        writers = Writers(oldest, next_id - 1) if oldest < next_id else Writers()
    else:
        ids = [next_id - age for _, age in found if age is not None]
        writers = Writers(
            min(ids, default=None), max(ids, default=None), frozenset(name for name, _ in found)
        )
    return Horizon(instant, offset, writers)
