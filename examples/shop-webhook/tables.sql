create table orders (
    id integer primary key,
    name text not null,
    email text,
    total decimal(12, 2) not null,
    currency text not null
);

create table order_lines (
    id integer primary key,
    order_id integer not null references orders,
    sku text not null,
    quantity integer not null check (quantity > 0),
    price decimal(12, 2) not null
);
