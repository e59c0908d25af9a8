"""A coffee roaster's database, and a file of orders with three kinds of fault."""

import csv
import random
import shutil
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import date, timedelta
from itertools import product
from pathlib import Path

from redrive.definitions.rewriting import ignore_in_git
from redrive.model.errors import UsageError

INTEGRATION = "orders"
ORDERS = 500
_WITH_A_DOLLAR_SIGN = range(31, ORDERS, 28)
_OF_NEW_CUSTOMERS = range(402, ORDERS, 20)
WITH_A_TYPO = 137

MAPPING = "amount: replace(amount, '$', '')"

_MARK = ".redrive-demo"
_NEW_CUSTOMERS = 3
_CENTS = {"House blend": 1850, "Espresso": 2100, "Decaf": 1975, "Filter roast": 2425, "Cold brew": 1600}

_SCHEMA = """
create table customers (id integer primary key, name text not null);
create table orders (
    id integer primary key,
    customer_id integer not null references customers (id),
    ordered_on date not null,
    product text not null,
    quantity integer not null constraint quantity_is_positive check (quantity > 0),
    amount decimal(8, 2) not null
);
"""

_ORDERS = """\
kind: import
tasks:
  - source: {file: data/orders.csv}
    target: {connection: shop, table: orders}
"""

_FILES = {
    _MARK: "redrive demo made this folder, and starts it afresh when it is run again.\n",
    "redrive.yaml": "connections:\n  shop: sqlite:///shop.db\n",
    "integrations/orders.yaml": _ORDERS,
    "integrations/new-customers.yaml": _ORDERS.replace("orders.csv", "new-customers.csv").replace(
        "orders", "customers"
    ),
    "fixed/orders.yaml": f"{_ORDERS}    mapping:\n      {MAPPING}\n",
}


def create(root: Path) -> None:
    _clear(root)
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    ignore_in_git(root, ".env")
    names = product(
        ["Harbour", "Market", "Station", "Orchard", "Canal", "Museum"], ["Café", "Bakery", "Deli"]
    )
    customers = list(enumerate(map(" ".join, names), start=1))
    known, new = customers[:-_NEW_CUSTOMERS], customers[-_NEW_CUSTOMERS:]
    with closing(sqlite3.connect(root / "shop.db")) as database, database:
        database.executescript(_SCHEMA)
        database.executemany("insert into customers values (?, ?)", known)
    _write(root / "data/new-customers.csv", ["ID", "Name"], new)
    _write(
        root / "data/orders.csv",
        ["ID", "Customer ID", "Ordered on", "Product", "Quantity", "Amount"],
        (_order(number, new if number in _OF_NEW_CUSTOMERS else known) for number in range(1, ORDERS + 1)),
    )


def _clear(root: Path) -> None:
    """Of an earlier demo, only the database and the history go. A person's own files stay."""
    if (root / _MARK).is_file():
        if (root / ".redrive").exists():
            shutil.rmtree(root / ".redrive")
        for ending in ("", "-journal", "-wal", "-shm"):
            (root / f"shop.db{ending}").unlink(missing_ok=True)
    elif root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise UsageError(f"{root} exists, and is not a demo. Name a new folder: redrive demo DIR")


def _order(number: int, customers: Sequence[tuple[int, str]]) -> list[object]:
    chance = random.Random(number)
    coffee = chance.choice(list(_CENTS))
    quantity = 2 if number == WITH_A_TYPO else chance.randint(1, 12)
    dollars, cents = divmod(_CENTS[coffee] * quantity, 100)
    return [
        10_000 + number,
        chance.choice(customers)[0],
        date(2026, 3, 2) + timedelta(days=number // 20),
        coffee,
        -quantity if number == WITH_A_TYPO else quantity,
        f"{'$' if number in _WITH_A_DOLLAR_SIGN else ''}{dollars}.{cents:02d}",
    ]


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
