-- Format 2. The conventions are those of the first file.


-- The order of capture ---------------------------------------------------------------------------------------

-- An integration numbers the reads of its source as they begin, and an event has the number of the last read
-- before it. So original runs go from old to new by (capture, id).
alter table runs add capture bigint not null default 0;

-- A read is followed at once by its first group, and groups are numbered in order.
-- A run that captured nothing has none, and goes after those with lower ids.
with read_runs as (
    select id, integration, (select min(id) from outcomes where origin = runs.id) as first_group
    from runs where state is not null and not exists (
        select 1 from objects where origin = runs.id and object = 'events'
        and source_kind in ('webhook', 'failure', 'poll')
    )
), placed as (
    select id, integration,
        coalesce(first_group, max(first_group) over (partition by integration order by id), 0) as place
    from read_runs
)
update runs set capture = numbered.capture
from (select id, row_number() over (partition by integration order by place, id) as capture from placed) numbered
where numbered.id = runs.id;

update runs set capture = earlier.capture
from (select id, max(capture) over (partition by integration order by id) as capture from runs) earlier
where earlier.id = runs.id and earlier.capture > 0 and runs.capture = 0 and replay_of is null;

create index runs_by_capture on runs (integration, capture, id) where replay_of is null;

alter table decisions add capture bigint not null default 0;
update decisions set capture = runs.capture from runs where runs.id = origin;
create index decisions_by_capture on decisions (integration, object, topic, capture, origin);

-- No record of the file is newer than (newest_capture, newest_run, newest_position, newest_number).
alter table key_files add newest_capture bigint not null default 0;
alter table key_files add newest_position integer not null default 0;
update key_files set newest_capture = earlier.capture
from (select id, max(capture) over (partition by integration order by id) as capture from runs) earlier
where earlier.id = newest_run;
update key_files set newest_position = objects.position
from objects where origin = newest_run and objects.object = key_files.object;
drop index key_files_by_object;
drop index key_files_to_prune;


-- Superseding ------------------------------------------------------------------------------------------------

-- The key files that one step wrote to one target, with keys digested in one way.
create table key_series (
    id text primary key,
    integration text not null,
    object text not null,
    step text not null,
    key_names text not null,
    deletes integer not null default 0,
    location text,  -- Null, like `comparison`, for files of format 1.
    comparison text,
    version text  -- The column whose values its files hold beside the digests.
);
create index key_series_by_integration on key_series (integration);

alter table key_files add series text;  -- Null where the write had no key, or wrote nothing.
alter table key_files add records bigint;
alter table key_files add indexed integer not null default 0;  -- 1 once its keys are in `written_keys`.
update key_files set series = integration || ' ' || object || ' ' || step || ' ' || key_names;
insert into key_series (id, integration, object, step, key_names)
select distinct series, integration, object, step, key_names from key_files where series is not null;
alter table key_files drop column step;
alter table key_files drop column key_names;
alter table key_files drop column lease;
create index key_files_with_rows on key_files (integration, object, newest_capture) where has_rows = 1;
create index key_files_to_prune on key_files (integration, newest_capture, newest_run);
create index key_files_by_series
    on key_files (series, newest_capture, newest_run, newest_position, newest_number);
create index key_files_unindexed
    on key_files (series, newest_capture, newest_run, newest_position, newest_number) where indexed = 0;

-- For the key files that replays search often: the newest record that has set these columns of a key.
create table written_keys (
    integration text not null,
    series text not null,
    digest {bytes} not null,
    coverage {bytes} not null,  -- A digest of `column_names`.
    column_names text not null,  -- Those that its write set, and those among them that it left alone.
    item integer not null,
    capture bigint not null,
    run bigint not null,
    position integer not null,
    number bigint not null,
    version text,
    primary key (series, digest, coverage, item)
);
create index written_keys_by_age on written_keys (series, capture, run, position, number);

-- The key digests of an object's unresolved records, which can be worked out again at any time.
create table waiting_keys (
    integration text not null,
    object text not null,
    chunk integer not null,
    basis text not null,
    last_group bigint not null,
    path text not null,
    digests {bytes} not null,  -- An Arrow stream.
    primary key (integration, object, chunk)
);

-- Locks that the queue of jobs holds while it makes its own tables, where a pooler keeps it from locking a session.
create table advisory_locks (
    id bigint primary key,
    taken_at bigint not null  -- In seconds since 1970.
);


-- Where a cursor's next read starts --------------------------------------------------------------------------

-- The overlap is counted from `base`, which passes over numbers that are far too high.
alter table cursors add base bigint;
-- JSON: the transactions that were open in the source, and where reads start until they have ended.
alter table cursors add holds text not null default '[]';


-- Which database or API a run is for -------------------------------------------------------------------------

-- Each address and each id under which an integration has met a system. An address names the last one there.
create table systems (
    integration text not null,
    name text not null,
    system_name text not null,
    primary key (integration, name)
);

-- JSON: the targets that a run first wrote to, and those that its records are meant for now.
alter table objects add loaded_into text;
alter table objects add targets text;
alter table objects add moved {bytes};  -- The records that had yet to load when `targets` last changed.
alter table runs add new_target integer not null default 0;

-- The targets that an inserting task with a cursor has had, and where it had got to in each earlier one.
create table cursor_targets (
    integration text not null,
    object text not null,
    side text not null,
    target text not null,
    saved text,  -- JSON. Null for the present target, whose cursor is in `cursors`.
    primary key (integration, object, side, target)
);


-- Snapshots with halted records ------------------------------------------------------------------------------

update runs set state = 'halted' where state = 'resolved' and halted > 0;


-- A ledger that is older than its targets, and a source that has moved ---------------------------------------

-- No write that this ledger knows of was made under a higher lease, and the next lease is above it.
alter table integrations add last_write bigint not null default 0;
update integrations set last_write = lease;

-- A digest like `basis`, but without the source's address.
alter table cursors add purpose text;


-- Keys that the first format has not kept --------------------------------------------------------------------

-- Each has written rows that an older unresolved record could overwrite, and has no key file to tell so.
create table lost_keys (
    integration text not null,
    object text not null,
    origin bigint not null,
    primary key (integration, object, origin)
);
insert into lost_keys
select distinct runs.integration, outcomes.object, runs.id
from outcomes join runs on runs.id = outcomes.origin join (
    select integration, min(capture) as capture from runs join outcomes on origin = runs.id
    where state <> 'expired' and live_count > 0 and outcomes.status not in ('succeeded', 'superseded')
    group by integration
) oldest on oldest.integration = runs.integration and oldest.capture <= runs.capture
where state <> 'expired' and live_count > 0 and outcomes.status = 'succeeded' and not exists (
    select 1 from objects where objects.origin = runs.id and objects.object = outcomes.object
    and source_kind in ('webhook', 'failure', 'poll', 'schedule', 'sync')
) and not exists (
    select 1 from key_files where key_files.integration = runs.integration and newest_capture = runs.capture
    and newest_run = runs.id and key_files.object = outcomes.object
);


-- Counters that a sync's ids come from -----------------------------------------------------------------------

create table counters (
    integration text not null,
    scope text not null,
    side text not null,
    highest bigint,  -- The last id that it is known to have given. Null where that may not be read.
    storage text,  -- Changes when it is made anew.
    reset integer not null,  -- 1 if it may have been reset, and 2 if it has gone back, until that is settled.
    generation bigint not null,  -- A number among the side's receipts, which rises whenever the pairs change.
    primary key (scope, side)
);
