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

-- How often each record has been run from the start again.
create table restarts (
    origin bigint not null,
    number bigint not null,
    times integer not null,
    primary key (origin, number)
);

alter table intents add column tracing {bytes};

-- 1 where even a record that has succeeded may be sent again, and so could overwrite these keys.
alter table key_files add column lasting integer not null default 0;
create index key_files_to_prune on key_files (integration, lasting, newest_run);

-- Digests of the keys that a flow's poll has captured.
create table polled (
    integration text not null,
    digest {bytes} not null,
    primary key (integration, digest)
);
