create table accounts (id integer primary key, company text, email text, country text, active boolean);

insert into accounts values
    (1, 'Harbour Cafe', 'Cafe@example.com', 'PT', true),
    (2, 'Hill Bakery', 'bakery.example.com', 'FR', true),
    (3, 'Station Books', 'books@example.com', 'IE', true),
    (4, 'Old Mill', 'mill@example.com', 'NL', false);
