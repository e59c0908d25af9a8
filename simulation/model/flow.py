"""A shop's database and API, the flow steps that use them, and the walk of one event through those steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from simulation.model.records import Record, Row, Status, Write, Writes


class Stop(Exception):
    """A step does not let its record pass."""

    def __init__(self, status: Status) -> None:
        self.status = status


@dataclass
class Shop:
    regions: set[str] = field(default_factory=set)
    balances: dict[str, int] = field(default_factory=dict)
    payouts: list[tuple[str, int]] = field(default_factory=list)
    orders: dict[str, Row] = field(default_factory=dict)
    """By their key in lower case, since its column ignores case."""
    order_writes: Writes = field(default_factory=Writes)
    customers: list[str] = field(default_factory=list)
    """Each one's email. Its position stands for its generated id."""
    visits: list[tuple[int, int]] = field(default_factory=list)
    contacts: list[str] = field(default_factory=list)

    def pay(self, account: str, amount: int) -> None:
        self.payouts.append((account, amount))
        self.balances[account] -= amount

    def write_order(self, record: Record, columns: Sequence[str] | None) -> None:
        """Upsert these columns of an event's order, or delete it."""
        key = record.values["order"].lower()
        write = Write(key, record.age, None if columns is None else frozenset(columns))
        if objection := self.order_writes.objection(write):
            raise Stop(objection)
        if columns is None:
            self.orders.pop(key, None)
        else:
            row = self.orders.get(key, {"qty": None, "region": None}) | {
                name: record.values[name] for name in columns
            }
            if row["qty"] < 0 or row["region"] not in {None, *self.regions}:
                raise Stop(Status.UNRESOLVED)
            self.orders[key] = row
        self.order_writes.add(write)

    def add_customer(self, email: str) -> int:
        self.customers.append(email)
        return len(self.customers) - 1

    def add_visit(self, customer: int, qty: int) -> None:
        if qty < 0:
            raise Stop(Status.UNRESOLVED)
        self.visits.append((customer, qty))


@dataclass(frozen=True)
class FlowStep:
    name: str
    act: Callable[[Shop, Record], Any]
    """Returns the step's output. It names no field that the simulation edits, unless it has effects."""
    has_effects: bool = True
    when: Callable[[Record], bool] = lambda record: True


def walk(shop: Shop, steps: Sequence[FlowStep], record: Record) -> Status:
    """Take a record through the steps that it has not passed yet."""
    ending = Status.SUCCEEDED
    for step in steps:
        if step.name not in record.outputs:
            if not step.when(record):
                continue
            try:
                record.outputs[step.name] = step.act(shop, record)
            except Stop as stop:
                if stop.status is not Status.SUPERSEDED:
                    return stop.status
                ending = Status.SUPERSEDED
                continue
        if step.has_effects:
            ending = Status.SUCCEEDED
    return ending
