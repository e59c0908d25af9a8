"""Runs of steps from which flows are put together. Each step is given as YAML and as its model."""

from collections.abc import Callable

from simulation.history import Setup
from simulation.model.flow import FlowStep, Shop, Stop
from simulation.model.records import Record, Status

Part = list[tuple[dict[str, object], FlowStep]]


def payouts(setup: Setup) -> Part:
    """Pay out what an account's balance covers. A view or a trigger takes it off the balance."""

    def require_cover(shop: Shop, record: Record) -> None:
        if record.outputs["funds"] < record.values["amount"]:
            raise Stop(Status.FILTERED)

    table = "balances" if setup["balance"] == "view" else "accounts"
    return [
        (
            {
                "lookup": {
                    "connection": setup["reader"],
                    "table": table,
                    "match": {"account": "event.account"},
                }
            },
            FlowStep(
                "funds", lambda shop, record: shop.balances[record.values["account"]], has_effects=False
            ),
        ),
        ({"filter": "funds.balance >= event.amount"}, FlowStep("covered", require_cover, has_effects=False)),
        (
            _write("payouts", "insert", account="event.account", amount="event.amount"),
            FlowStep("pay", lambda shop, record: shop.pay(record.values["account"], record.values["amount"])),
        ),
    ]


def orders(setup: Setup) -> Part:
    """Keep a table of orders, with a step for each type of event. One of them sets only some columns."""

    def on(event_type: str, columns: tuple[str, ...] | None) -> tuple[dict[str, object], FlowStep]:
        mapping = {"ref": 'event."order"', **{name: f"event.{name}" for name in columns or ()}}
        write = _write("orders", "upsert" if columns else "delete", **mapping)
        return {"when": f"event.type = '{event_type}'", **write}, FlowStep(
            f"order_{event_type}",
            lambda shop, record: shop.write_order(record, columns),
            when=lambda record: bool(record.values["type"] == event_type),
        )

    whole = ("qty", "region")
    return [on("created", whole), on("updated", whole), on("counted", ("qty",)), on("deleted", None)]


def visits(setup: Setup) -> Part:
    """Find or create a customer, and insert a row that points to its generated id."""

    def find(shop: Shop, record: Record) -> int | None:
        email = record.values["email"].lower()
        return next((id for id, each in enumerate(shop.customers) if each.lower() == email), None)

    def visit(shop: Shop, record: Record) -> None:
        shop.add_visit(record.outputs.get("added", record.outputs["known"]), record.values["qty"])

    lookup = {"connection": setup["reader"], "table": "customers", "match": {"email": "event.email"}}
    return [
        ({"lookup": lookup | {"if_none": "continue"}}, FlowStep("known", find, has_effects=False)),
        (
            {"when": "known is null", **_write("customers", "insert", email="event.email")},
            FlowStep(
                "added",
                lambda shop, record: shop.add_customer(record.values["email"]),
                when=lambda record: record.outputs["known"] is None,
            ),
        ),
        (
            _write("visits", "insert", customer_id="coalesce(known.id, added.id)", qty="event.qty"),
            FlowStep("visit", visit),
        ),
    ]


def contacts(setup: Setup) -> Part:
    """Search an API at one path, and create what is missing at another."""
    search = {"connection": "crm", "method": "GET", "path": "/search", "params": {"email": "event.email"}}
    create = {"connection": "crm", "path": "/contacts", "json": {"email": "event.email"}}
    return [
        ({"http": search}, FlowStep("search", lambda shop, record: record.values["email"] in shop.contacts)),
        (
            {"when": "search.body.found = 0", "http": create},
            FlowStep(
                "contact",
                lambda shop, record: shop.contacts.append(record.values["email"]),
                when=lambda record: not record.outputs["search"],
            ),
        ),
    ]


def _write(table: str, operation: str, **mapping: str) -> dict[str, object]:
    target = {"connection": "shop", "table": table}
    return {"write": {"target": target, "operation": operation, "mapping": mapping}}


PARTS: dict[str, Callable[[Setup], Part]] = {
    part.__name__: part for part in (payouts, orders, visits, contacts)
}
