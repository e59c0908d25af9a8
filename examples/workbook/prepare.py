"""Writes sales.xlsx, and shop.db with its two empty tables."""

import sqlite3
from contextlib import closing
from datetime import date

from openpyxl import Workbook

SHEETS = {
    "Customers": [
        ("Account", "Company", "Credit Limit"),
        ("C-1", "Harbour Cafe", 5000),
        ("C-2", "Hill Bakery", "#N/A"),
        ("C-3", "Station Books", 1200),
    ],
    "Orders": [
        ("Account", "Ordered On", "Amount"),
        ("C-1", date(2031, 8, 5), 120.5),
        ("C-2", date(2031, 8, 6), 80),
        ("C-3", date(2031, 8, 7), 19.99),
        ("C-2", date(2031, 8, 23), 42.25),
    ],
}

TABLES = """
create table customers (
    id integer primary key,
    company text not null,
    credit_limit integer not null
);
create table orders (
    id integer primary key,
    customer_id integer not null references customers,
    ordered_on date not null,
    amount decimal(8, 2) not null
);
"""

book = Workbook(write_only=True)
for name, rows in SHEETS.items():
    sheet = book.create_sheet(name)
    for row in rows:
        sheet.append(row)
book.save("sales.xlsx")

with closing(sqlite3.connect("shop.db")) as shop:
    shop.executescript(TABLES)
