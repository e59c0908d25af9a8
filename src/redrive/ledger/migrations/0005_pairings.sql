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
