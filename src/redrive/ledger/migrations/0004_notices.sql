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

-- When to consider the warning before expiry. Null once it is raised.
alter table runs add column warn_at bigint default 0;
create index runs_to_warn on runs (warn_at)
    where state = 'unresolved' and finished_at is not null and warn_at is not null;

create table schedules (
    integration text primary key,
    rule text not null,
    due_at bigint not null,
    fired_at bigint
);
