create table prices (
    sku text primary key,
    description text not null,
    price numeric(8, 2) not null check (price > 0),
    valid_from date not null
);
