-- The ledger's tables, for SQLite and PostgreSQL alike. schema.py spells the two types in braces for each.
--
-- Times are microseconds since 1970. Sets of record numbers are Roaring bitmaps. Lists and mappings are JSON.
-- `origin` is the original run that captured a record, and `piece` the number of its piece's first record.
-- `content` is a small table as an Arrow stream, or else stands for a file in the snapshot store.


-- The project and its integrations ---------------------------------------------------------------------------

-- One row.
create table ledger (
    id text not null,
    version integer not null,  -- How many of these files have been applied.
    autoreplay text not null default 'default',
    autoreplay_set_by text,
    snapshots text  -- Where the snapshot store was last found. Null while it has only been beside the ledger.
);

-- Each integration's switch and lease.
create table integrations (
    integration text primary key,
    enabled integer not null default 1,
    switched_by text,
    switched_at bigint,
    lease bigint not null default 0,
    holder text,
    held_until bigint  -- By the clock of the ledger's database.
);

-- Commands that wait for an integration's turn. Workers stand back for them.
-- It is apart from the lease's row, which a frozen holder may keep locked.
create table waiters (
    holder text primary key,
    integration text not null,
    waits_until bigint not null
);

-- Each definition that a run has used.
create table revisions (
    integration text not null,
    id text not null,
    definition text not null,
    primary key (integration, id)
);

-- When each scheduled integration is next due.
create table schedules (
    integration text primary key,
    rule text not null,
    due_at bigint not null,
    fired_at bigint
);


-- Runs -------------------------------------------------------------------------------------------------------

-- Originals and replays, queued, running and ended.
create table runs (
    id {serial},
    integration text not null,
    kind text not null,
    replay_of bigint,
    job bigint,
    status text not null,
    error text,
    started_at bigint not null,
    finished_at bigint,
    started_by text not null,
    revision text,
    owner text,
    folder text not null default '',
    apps text not null default '',  -- Connections and connectors, each between bars: |shop|postgresql|
    notes text not null default '[]',
    passed_over text not null default '[]',
    counts text not null default '{}',
    -- What was asked for:
    again integer not null default 0,
    in_doubt integer not null default 0,
    from_start integer,  -- 1 until its steps have been reset, then 0.
    delivery text,  -- A digest of the sender's id for its event.
    cancelling integer not null default 0,
    -- Its place in the queue:
    background integer not null default 0,
    due_at bigint,
    takeovers integer not null default 0,
    -- Autoreplay:
    attempt integer not null default 0,
    retry_at bigint,
    holds_notice integer not null default 0,
    -- The snapshot, of an original run whose capture is complete:
    state text,
    saved integer not null default 1,
    expires_at bigint,  -- When the last of its values and messages go.
    warn_at bigint default 0,  -- When to consider the warning before that. Null once it is raised.
    erased integer not null default 0,
    last_replay_at bigint,
    snapshot_counts text not null default '{}',
    -- Its records over all objects, for SQL to add up: a snapshot's, or a replay's own.
    succeeded bigint not null default 0,
    failed bigint not null default 0,
    skipped bigint not null default 0,
    scheduled bigint not null default 0,
    pending bigint not null default 0,
    filtered bigint not null default 0,
    halted bigint not null default 0,
    superseded bigint not null default 0,
    dismissed bigint not null default 0
);
create index runs_by_integration on runs (integration, id);
create index runs_by_original on runs (replay_of) where replay_of is not null;
create index runs_by_job on runs (job) where job is not null;
create unique index runs_by_delivery on runs (integration, delivery) where delivery is not null;
create index runs_by_time on runs (
    started_at, integration,
    succeeded, failed, skipped, scheduled, pending, filtered, halted, superseded, dismissed
) where state is not null;
create index runs_in_progress on runs (integration) where status = 'running';
create index runs_in_queue on runs (integration, due_at) where status = 'queued';
create index runs_ended on runs (integration, kind, status, finished_at)
    where status not in ('queued', 'running');
create index runs_to_retry on runs (retry_at) where retry_at is not null;
create index runs_to_warn on runs (warn_at)
    where state = 'unresolved' and finished_at is not null and warn_at is not null;
create index runs_to_erase on runs (expires_at) where erased = 0;
create index runs_expired on runs (id) where state = 'expired';
create index runs_unsaved on runs (id) where saved = 0;

-- A request to replay, however many runs it made.
create table jobs (
    id {serial},
    started_by text not null,
    started_at bigint not null,
    request text unique,  -- A digest of the caller's id for it.
    refused text not null default '[]'
);

-- Each way in which runs have been described, so that a menu of filters need not read them all.
create table descriptions (
    integration text not null,
    owner text not null,
    folder text not null,
    apps text not null,
    primary key (integration, owner, folder, apps)
);


-- Snapshots --------------------------------------------------------------------------------------------------

-- The objects of each snapshot, with their fields.
create table objects (
    origin bigint not null,
    object text not null,
    position integer not null,
    source_kind text not null,
    fields text not null,
    primary key (origin, object)
);
create index objects_by_source on objects (object, source_kind, origin);

-- Records that were captured together.
create table pieces (
    origin bigint not null,
    object text not null,
    piece bigint not null,
    records bigint not null,
    files text,  -- JSON: each file's name and number of records, in order.
    label text,
    event text,  -- A JSON object as it came, in place of a table.
    content {bytes},
    primary key (origin, object, piece)
);

-- Source files that have been captured, so that the same bytes are passed over.
create table files (
    integration text not null,
    object text not null,
    digest text not null,
    origin bigint not null,
    first_number bigint not null,
    positions {bytes} not null  -- Which of the file's records were captured, from 0.
);
create index files_by_digest on files (integration, object, digest, origin);
create index files_by_origin on files (origin);

-- What was settled from a whole snapshot, such as a column's order of day and month.
create table decisions (
    integration text not null,
    object text not null,
    topic text not null,
    origin bigint not null,
    decision text not null,
    primary key (integration, object, topic, origin)
);

-- People's changes to records. The snapshot itself stays as it was.
create table edits (
    id {serial},
    origin bigint not null,
    object text not null,
    number bigint not null,
    changes text not null,
    made_by text not null,
    made_at bigint not null
);
create index edits_by_record on edits (origin, object, number);

-- Ended runs whose files could not be deleted, because the snapshot store was out of reach.
create table leftovers (
    integration text not null,
    run bigint primary key
);


-- Delivery ---------------------------------------------------------------------------------------------------

-- Groups: records of one piece that got the same status, for the same cause, at the same moment.
create table outcomes (
    id {serial},
    of_integration text not null,
    origin bigint not null,
    object text not null,
    piece bigint not null,
    run bigint,
    made_by text,
    made_at bigint not null,
    status text not null,
    cause text,
    step text,
    kind text,
    column_name text,
    reason text,
    due_at bigint,
    was text,  -- What scheduled records become if Autoreplay lets them go.
    attempt integer not null default 0,
    live_count bigint not null,
    live {bytes} not null,  -- Those of `numbers` to which nothing has happened since.
    numbers {bytes} not null,
    memos text,
    messages {bytes}
);
create index outcomes_by_piece on outcomes (origin, object, piece);
create index outcomes_by_run on outcomes (run, status);
create index outcomes_scheduled on outcomes (due_at) where status = 'scheduled' and live_count > 0;
-- Only records that have stopped short are in these, so a delivery that goes well pays nothing.
create index stopped_by_run on outcomes (origin, status, of_integration, object, cause, live_count)
    where live_count > 0 and status <> 'succeeded' and status <> 'pending';
create index stopped_by_cause on outcomes (cause, origin, status, of_integration, object, live_count)
    where live_count > 0 and status <> 'succeeded' and status <> 'pending';
create index stopped_by_object on outcomes (of_integration, object, status, kind, origin, cause, live_count)
    where live_count > 0 and status <> 'succeeded' and status <> 'pending';

-- Writes that have been started, and whose outcomes are not recorded yet.
create table intents (
    id text primary key,
    integration text not null,
    object text not null,
    step text not null,
    target text not null,
    doubted integer not null default 0,
    parts {bytes} not null,
    tracing {bytes}
);
create index intents_by_integration on intents (integration);

-- What a target has noted of a write while it was under way.
create table intent_logs (
    id {serial},
    intent text not null,
    entry text not null
);
create index intent_logs_by_intent on intent_logs (intent, id);

-- Records that have passed a step with effects, where a later step or a child needs to know.
create table passes (
    intent text not null,
    origin bigint not null,
    object text not null,
    piece bigint not null,
    step text not null,
    has_output integer not null,
    numbers {bytes} not null,
    content {bytes},
    primary key (origin, object, piece, step, intent)
);

-- Digests of what each write wrote, kept while an older record could still overwrite it.
create table key_files (
    intent text primary key,
    integration text not null,
    object text not null,
    step text not null,
    lease bigint not null,
    newest_run bigint not null,
    newest_number bigint not null,
    key_names text,
    column_names text,  -- Null where the write decides the whole row.
    has_rows integer not null,
    lasting integer not null default 0,  -- 1 where even a record that has succeeded may be sent again.
    unwritten {bytes},  -- Positions. Null until the outcomes are known.
    content {bytes}
);
create index key_files_by_object on key_files (integration, object, newest_run);
create index key_files_to_prune on key_files (integration, lasting, newest_run);


-- Flows ------------------------------------------------------------------------------------------------------

-- What each step of a flow last did for each record. `item` is 0, or stands for an item of `for_each`.
create table traces (
    origin bigint not null,
    number bigint not null,
    step text not null,
    item integer not null,
    place integer not null,  -- Of the step in its flow, or of the item in its list.
    type text not null,
    status text not null,
    digest text,
    input text,
    output text,
    error text,
    memo text,
    made_at bigint not null,
    primary key (origin, number, step, item)
);
create index traces_of_effects on traces (step, type, (item <> 0), origin, item)
    where status = 'succeeded' and type not in ('filter', 'set', 'lookup');

-- How often each record has been run from the start again.
create table restarts (
    origin bigint not null,
    number bigint not null,
    times integer not null,
    primary key (origin, number)
);

-- Digests of the keys that a flow's poll has captured.
create table polled (
    integration text not null,
    digest {bytes} not null,
    primary key (integration, digest)
);


-- Replications and syncs -------------------------------------------------------------------------------------

-- How far each object has been read. `side` is empty unless the object has several sources.
create table cursors (
    integration text not null,
    object text not null,
    side text not null,
    basis text,
    position text,
    floor bigint,
    seen_by bigint,
    completed integer not null,
    primary key (integration, object, side)
);

-- Digests of the records that the next run will read again. Only those of the cursor's `seen_by` count.
create table seen (
    integration text not null,
    object text not null,
    side text not null,
    run bigint not null,
    chunk integer not null,
    content {bytes},
    primary key (integration, object, side, run, chunk)
);

-- Which two rows a sync takes for one, and digests of their values when they last agreed.
-- `scope` is a digest of the two tables. An id is null once its row is known to be gone.
create table pairings (
    integration text not null,
    scope text not null,
    source_id {bytes},
    target_id {bytes},
    source_cells {bytes} not null,
    target_cells {bytes} not null,
    source_reading bigint not null,
    target_reading bigint not null
);
create unique index pairings_by_source on pairings (scope, source_id);
create unique index pairings_by_target on pairings (scope, target_id);

-- How often a sync has read a pair of tables. Run ids would not do: a queued run may read after a later one.
create table readings (
    integration text not null,
    object text not null,
    latest bigint not null,
    primary key (integration, object)
);


-- Notices ----------------------------------------------------------------------------------------------------

-- That something is to be told. The words are chosen when it is sent, so no row holds any.
create table notices (
    id {serial},
    integration text not null,
    topic text not null,
    subject bigint not null,  -- A run, or the time at which a silence began.
    made_at bigint not null,
    due_at bigint,  -- Null once every destination has it.
    fed integer not null,  -- Whether the failure flows have it.
    unique (integration, topic, subject)
);
create index notices_due on notices (due_at) where due_at is not null;
create index notices_open on notices (integration, id) where due_at is not null;
create index notices_to_feed on notices (id) where fed = 0;

-- How sending stands from one integration to one URL, which is known here only by a hash.
create table destinations (
    integration text not null,
    id text not null,
    claims bigint not null default 0,
    due_at bigint not null default 0,
    paced_to bigint not null default 0,
    failures integer not null default 0,
    failing_since bigint,
    primary key (integration, id)
);

-- Which destinations have an open notice already.
create table told (
    integration text not null,
    destination text not null,
    notice bigint not null,
    primary key (integration, destination, notice)
);

-- Integrations with `expect_every`.
create table watches (
    integration text primary key,
    since bigint not null,  -- When it was first seen.
    counts_from bigint not null  -- No new silence can have begun before this.
);


-- Access. A `digest` is the SHA-256 of a random secret, which is itself never stored. -------------------------

-- People who can log in.
create table users (
    name text primary key,
    role text not null,
    password text,  -- An Argon2 hash. Null for a user who logs in by links alone.
    created_at bigint not null,
    last_login_at bigint
);

-- What programs show to the API.
create table tokens (
    name text primary key,
    role text not null,
    digest text not null unique,
    created_at bigint not null,
    created_by text not null,
    last_used_at bigint
);

-- What a browser shows to be a user: a `session`, or a `link` that it trades for one.
create table tickets (
    digest text primary key,
    kind text not null,
    name text not null,
    expires_at bigint not null
);

-- Who did what.
create table audit (
    id {serial},
    made_at bigint not null,
    made_by text not null,
    action text not null,
    subject text not null,
    detail text not null
);
create index audit_by on audit (made_by, id);
create index audit_action on audit (action, id);


-- Machines and backups ---------------------------------------------------------------------------------------

-- Each worker's last report.
create table workers (
    id text primary key,
    host text not null,
    process bigint not null,
    version text not null,
    jobs integer not null,
    lacks text not null,  -- By integration, what its machine lacks to work on that.
    started_at bigint not null,
    seen_at bigint not null,
    alive_until bigint not null
);

-- The definitions that machines share: each version of each integration's file, and of each shared setting.
create table publications (
    id {serial},
    name text not null,
    digest text,  -- Null for a deletion.
    file text not null,
    text text,  -- Without its secrets. Null once it is superseded.
    error text,  -- Why there is no text to go by.
    saved_at bigint not null,
    is_current integer not null
);
create unique index publications_current on publications (name) where is_current = 1;
create index publications_by_digest on publications (name, digest);

-- Each time that this ledger was restored from a backup. Runs after `last_run` may have numbers that lost
-- runs had, so their idempotency keys start from `namespace` and not from the ledger's id.
create table restores (
    last_run bigint primary key,
    namespace text not null
);

-- Restored integrations whose targets have yet to say whether they were written to after the backup.
create table gaps (
    integration text primary key,
    first_turn bigint not null,
    last_run bigint not null,
    quiet integer not null,
    strays text not null
);

-- Objects whose next capture may bring records that a lost run has delivered.
create table doubted_captures (
    integration text not null,
    object text not null,
    primary key (integration, object)
);
