"""What is measured. To measure something else, add a `Workload` to the list."""

from dataclasses import dataclass

from benchmarks import contenders, targets
from benchmarks.contenders import Contender, psql, redrive
from benchmarks.orders import COLUMNS, CUSTOMERS, Input, Order, lucky_only, spoil, unlucky


@dataclass(frozen=True)
class Workload:
    name: str
    about: str
    ours: Contender
    baseline: Contender
    target: targets.Maker = targets.postgresql
    setup: Contender | None = None
    """Runs before each of the two, and is not timed."""
    most_rows: int | None = None


def _repriced(order: Order) -> Order:
    return order if int(order["id"]) % 2 else order | {"amount": "0.50"}


def _mistyped(order: Order) -> Order:
    return order | {"amount": order["amount"].replace(".", ".x")}


def _by_name(order: Order) -> Order:
    rest = dict(order)
    return {"id": rest.pop("id"), "customer": f"Customer {rest.pop('customer_id')}", **rest}


CLEAN = Input("clean.csv")
BAD_VALUES = Input(
    "bad-values.csv", spoil({"amount": "7.5x0"}, {"ordered_at": "2025-14-36T09:00:00"}), lucky_only
)
BAD_ROWS = Input("bad-rows.csv", spoil({"quantity": "0"}, {"customer_id": str(CUSTOMERS + 1)}), lucky_only)
EMBARGOED = Input("embargoed.csv", spoil({"country": "XX"}), lucky_only)
ALL_BAD = Input("all-bad.csv", _mistyped, lambda order: None)
TYPOS = Input("typos.csv", lambda order: _mistyped(order) if unlucky(order) else order)
REPRICED = Input("repriced.csv", _repriced, _repriced)
BY_NAME = Input("by-name.csv", _by_name)
WORKBOOK = Input("clean.xlsx")

_COPY = r"\copy orders from '{file}' csv header"
_STAGE = r"\copy staged from '{file}' csv header"
_CUSTOMERS = f"""
    create table customers (id bigint primary key, name text not null unique);
    insert into customers select n, 'Customer ' || n from generate_series(1, {CUSTOMERS}) n"""
_TRIGGER = """
    create function embargo() returns trigger language plpgsql as $$
    begin if new.country = 'XX' then raise 'no deliveries there'; end if; return new; end $$;
    create trigger embargo before insert on orders for each row execute function embargo()"""
_UPSERT = "insert into orders select * from staged on conflict (id) do update set " + ", ".join(
    f"{name} = excluded.{name}" for name in COLUMNS[1:]
)
_JOIN = f"""
    insert into orders select staged.id, customers.id, {", ".join(f"staged.{name}" for name in COLUMNS[2:])}
    from staged join customers on customers.name = staged.customer_id"""

COPY = psql(r"\copy", CLEAN, _COPY)
CLEAN_COPY = psql(r"clean \copy", CLEAN, _COPY)

WORKLOADS = (
    Workload("csv-to-postgresql", "A clean file", redrive(CLEAN), COPY),
    Workload("bad-values", "1% of the values cannot be read", redrive(BAD_VALUES, exit_code=3), CLEAN_COPY),
    Workload(
        "broken-constraints",
        "1% break a CHECK or a foreign key",
        redrive(BAD_ROWS, exit_code=3),
        CLEAN_COPY,
        setup=psql(
            "", CLEAN, _CUSTOMERS, "alter table orders add foreign key (customer_id) references customers"
        ),
    ),
    Workload(
        "refusing-trigger",
        "A trigger refuses 1%",
        redrive(EMBARGOED, exit_code=3),
        CLEAN_COPY,
        setup=psql("", CLEAN, _TRIGGER),
    ),
    Workload("all-failing", "Every record fails", redrive(ALL_BAD, exit_code=3), redrive(CLEAN)),
    Workload(
        "upsert",
        "Every row exists, and half have changed",
        redrive(REPRICED, operation="upsert"),
        psql(r"\copy, ON CONFLICT", REPRICED, "create temp table staged (like orders)", _STAGE, _UPSERT),
        setup=COPY,
    ),
    Workload(
        "lookup",
        f"Each row's customer is looked up among {CUSTOMERS:,}",
        redrive(
            BY_NAME,
            mapping={
                "customer_id": {
                    "lookup": {"table": "customers", "match": {"name": "customer"}, "return": "id"}
                }
            },
        ),
        psql(
            r"\copy, JOIN",
            BY_NAME,
            "create temp table staged (like orders); alter table staged alter customer_id type text",
            _STAGE,
            _JOIN,
        ),
        setup=psql("", CLEAN, _CUSTOMERS),
    ),
    Workload(
        "replay",
        "The 1% that failed, after a fix",
        contenders.redrive_replay(TYPOS, mapping={"amount": "replace(amount, 'x', '')"}),
        redrive(CLEAN),
    ),
    Workload("start-up", "A tiny file, start to exit", redrive(CLEAN), contenders.dlt(CLEAN), most_rows=100),
    Workload(
        "csv-to-sqlite", "A clean file", redrive(CLEAN), contenders.sqlite_import(CLEAN), targets.sqlite
    ),
    Workload("csv-to-mariadb", "A clean file", redrive(CLEAN), contenders.load_data(CLEAN), targets.mariadb),
    Workload(
        "json-lines",
        "Into PostgreSQL",
        redrive(Input("clean.jsonl")),
        psql(r"\copy of the CSV", CLEAN, _COPY),
    ),
    Workload(
        "workbook",
        "Into PostgreSQL",
        redrive(WORKBOOK),
        contenders.openpyxl_copy(WORKBOOK),
        most_rows=200_000,
    ),
    Workload(
        "http-posts",
        "One POST for each record",
        redrive(CLEAN),
        contenders.aiohttp_loop(CLEAN),
        targets.api,
        most_rows=100_000,
    ),
)
