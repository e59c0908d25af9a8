"""A flow of one or two parts, whose events are queued together or run by hand."""

import json
from collections.abc import Mapping, Sequence
from itertools import permutations
from random import Random
from typing import Any, ClassVar

from redrive import types
from redrive.types import Event, Run
from simulation.history import Setup, Step, require_equal, step
from simulation.model import flow
from simulation.model.records import Record, Row, Status
from simulation.rig.api import Request
from simulation.rig.databases import DIALECTS
from simulation.rig.product import NAME, Command, call
from simulation.rig.rig import Rig
from simulation.worlds.flow_parts import PARTS
from simulation.worlds.one_way import OneWayWorld, Try
from simulation.worlds.world import Kill, draw_command

ACCOUNTS = ("x", "y")
REGIONS = ("north", "south", "west")
_COMMANDS = {
    "tick": 10,
    "replay": 3,
    "replay_all": 3,
    "queue_replay": 1,
    "wait_for_autoreplay": 2,
    "dismiss": 1,
}


class FlowWorld(OneWayWorld):
    OPTIONS: ClassVar[Mapping[str, Sequence[Any]]] = {
        **OneWayWorld.OPTIONS,
        "parts": (*[(name,) for name in PARTS] * 3, *permutations(PARTS, 2)),
        "target": DIALECTS,
        "balance": ("view", "trigger"),
        "reader": ("shop", "shop", "same_shop"),
    }

    def __init__(self, setup: Setup, rig: Rig) -> None:
        super().__init__(setup, rig)
        self.shop = flow.Shop()
        self.database = rig.database(setup["target"], "shop", "same_shop")
        self._create_tables()
        self._contacts: list[str] = []
        rig.api("crm", self._answer)
        pairs = [pair for name in setup["parts"] for pair in PARTS[name](setup)]
        self._steps = [model for _, model in pairs]
        steps = [{"name": model.name, **definition} for definition, model in pairs]
        trigger = {"webhook": {"token": "a token of the simulation"}}
        self.product = rig.product(setup, {"kind": "flow", "trigger": trigger, "steps": steps})
        self._by_hand: Row = {}

    @classmethod
    def draw(cls, random: Random, setup: Setup) -> Step:
        event: dict[str, Row] = {
            "payouts": {"account": random.choice(ACCOUNTS), "amount": random.choice([10, 30, 60])},
            "orders": {
                "type": random.choice(["created", "created", "updated", "updated", "counted", "deleted"]),
                "order": random.choice("aAb"),
                "qty": random.choice([-1, 1, 2, 3, 4, 5]),
                "region": random.choice([*REGIONS[:1] * 2, *REGIONS]),
            },
            "visits": {"email": random.choice("mMnNopq"), "qty": random.choice([-1, 1, 2, 3])},
            "contacts": {"email": random.choice("mMnNopq")},
        }
        fields = {name: each for part in setup["parts"] for name, each in event[part].items()}
        choices = [
            (45, step("receive", **fields)),
            (8, step("run_by_hand", **fields)),
            # A record can be cut off between two steps, so here a worker always takes the dead one's place.
            (32, draw_command(random, _COMMANDS, successors=["worker"])),
            (5, step("edit_record", pick=random.randrange(12), values={"qty": 7})),
            (3, step("add_region", region=random.choice(REGIONS))),
            (4, step("deposit", account=random.choice(ACCOUNTS))),
        ]
        return random.choices([each for _, each in choices], [weight for weight, _ in choices])[0]

    def receive(self, **event: object) -> None:
        (run,) = self.product.project.receive(NAME, [Event(json.dumps(event).encode())])
        self._add(run, "events:1", (len(self.records), 1), event)

    def run_by_hand(self, **event: object) -> None:
        self._by_hand = event
        self._perform(call("run", NAME, event=event))

    def add_region(self, region: str) -> None:
        if region not in self.shop.regions:
            self.shop.regions.add(region)
            self.database.insert("regions", {"name": region})

    def deposit(self, account: str) -> None:
        self.shop.balances[account] += 100
        self.database.run("update accounts set balance = balance + 100 where account = ?", account)

    def settle(self) -> None:
        for region in REGIONS:
            self.add_region(region)
        self.tick()
        self._perform(call("cancel", integration=NAME))
        self.replay_all()

    def _capture(self, run: Run, listed: Sequence[types.Record]) -> None:
        if (run.id, "events:1") not in self.records:
            self._add(run.id, "events:1", (len(self.records), 1), self._by_hand)

    def _perform(self, command: Command, kill: Kill | None = None) -> None:
        if "contacts" in self.setup["parts"]:
            kill = None  # A request that is cut off fails its record, with an effect that nobody knows.
        elif kill and command.method != "tick":
            self.tick()  # Queued events could otherwise come between two steps of the killed record.
        super()._perform(command, kill)

    def _delivery_of(self, tried: Try) -> object:
        return tried.run.kind == "autoreplay"

    def _deliver(self, record: Record) -> Status:
        return flow.walk(self.shop, self._steps, record)

    def _is_overtaken(self, record: Record) -> bool:
        return False

    def _compare_targets(self) -> None:
        def rows(query: str) -> list[tuple[Any, ...]]:
            return [tuple(row.values()) for row in self.database.run(query)]

        shop = self.shop
        require_equal("the payouts", rows("select account, amount from payouts order by id"), shop.payouts)
        orders = {
            key.lower(): {"qty": qty, "region": region} for key, qty, region in rows("select * from orders")
        }
        require_equal("the orders", orders, shop.orders)
        customers = dict(rows("select id, email from customers order by id"))
        require_equal("the customers", list(customers.values()), shop.customers)
        visits = [(list(customers).index(id), qty) for _, id, qty in rows("select * from visits order by id")]
        require_equal("the visits", visits, shop.visits)
        require_equal("the API's contacts", sorted(self._contacts), sorted(shop.contacts))

    def _answer(self, request: Request) -> object:
        if request.method == "GET":
            return {"found": self._contacts.count(request.query["email"])}
        self._contacts.append(request.body["email"])
        return {}

    def _create_tables(self) -> None:
        self.database.define(
            "create table regions (name {exact} primary key)",
            "create table accounts (account {exact} primary key, balance integer)",
            "create table payouts (id {serial}, account {exact}, amount integer)",
            "create view balances as select account, cast(balance - (select coalesce(sum(amount), 0) "
            "from payouts where payouts.account = accounts.account) as decimal(9)) as balance from accounts",
            "create table orders (ref {caseless} primary key, qty integer check (qty >= 0), region {exact}, "
            "foreign key (region) references regions (name))",
            "create table customers (id {serial}, email {caseless})",
            "create table visits (id {serial}, customer_id integer, qty integer check (qty >= 0), "
            "foreign key (customer_id) references customers (id))",
        )
        if self.setup["balance"] == "trigger":
            debit = "update accounts set balance = balance - new.amount where account = new.account"
            self.database.trigger("insert", "payouts", debit)
        for account in ACCOUNTS:
            self.shop.balances[account] = 100
            self.database.insert("accounts", {"account": account, "balance": 100})
        self.add_region(REGIONS[0])
