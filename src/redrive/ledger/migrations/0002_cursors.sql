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
