"""A sync of customers and their orders, which people edit on both sides."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, ClassVar

from redrive.types import Record, Run
from simulation.history import Mismatch, Setup, Step, require_equal, step
from simulation.model.records import Row
from simulation.model.sync import OTHER, SIDES, Replicas, State
from simulation.rig.databases import DIALECTS
from simulation.rig.product import NAME, call
from simulation.rig.rig import Rig
from simulation.worlds.sources import STAMP_STEP
from simulation.worlds.sync_side import KEYS, Side, key_for
from simulation.worlds.world import World, draw_command, is_complete, label

_COMMANDS = {"run": 12, "queue_run": 3, "tick": 3, "replay": 2, "replay_all": 3, "wait_for_autoreplay": 1}
_EDITS = {
    "customers": (["name"], ["email"], ["email", "name"], ["tier"], ["email", "name", "tier"]),
    "orders": (["note"], ["note"], ["customer"], ["ref", "note"]),
}
_KEEPER = "customers 0"
"""It and its order are never deleted, since a sync deletes nothing because of an empty table."""


class SyncWorld(World):
    OPTIONS: ClassVar[Mapping[str, Sequence[Any]]] = {
        **World.OPTIONS,
        "source": DIALECTS,
        "target": DIALECTS,
        "deletes": ("remove", "remove", "ignore"),
        "cursor": (False, True),
        "ids": ("generated", "offset", "chosen"),
    }

    def __init__(self, setup: Setup, rig: Rig) -> None:
        super().__init__(setup, rig)
        self.model = Replicas(removes=setup["deletes"] == "remove")
        self.sides = {side: Side(side, rig.database(setup[side], side), setup["ids"]) for side in SIDES}
        self._stamp = 0
        self._captured: list[int] = []
        self._waiting: list[Record] = []
        cursor = {"cursor": "stamp"} if setup["cursor"] else {}
        id = ["id"] if setup["ids"] == "chosen" else []
        columns = {"customers": [*id, "name", "tier"], "orders": [*id, "customer_id", "note"]}
        objects = [
            {"table": table, "key": [key], "columns": {name: name for name in columns[table]}, **cursor}
            for table, key in KEYS.items()
        ]
        sides = {side: {"connection": side} for side in SIDES}
        self.product = rig.product(
            setup, {"kind": "sync", **sides, "objects": objects, "deletes": setup["deletes"]}
        )
        self._write("source", _KEEPER, {"email": key_for(_KEEPER, 0), "name": "first", "tier": None})
        self._write(
            "source", "orders 0", {"ref": key_for("orders 0", 0), "note": "first", "customer": _KEEPER}
        )

    @classmethod
    def draw(cls, random: Random, setup: Setup) -> Step:
        side, table, pick = random.choice(SIDES), random.choice(list(KEYS)), random.randrange(12)
        choices = [
            (9, step("add_customer", side=side)),
            (12, step("add_order", side=side, pick=pick)),
            (26, step("edit", side=side, table=table, pick=pick, columns=random.choice(_EDITS[table]))),
            (8, step("delete", side=side, table=table, pick=pick)),
            (36, draw_command(random, _COMMANDS)),
            (3, step("add_tiers")),
            (6, step("resolve", pick=pick, keep=side, merging=random.random() < 0.3)),
        ]
        return random.choices([each for _, each in choices], [weight for weight, _ in choices])[0]

    # What people do to the databases

    def add_customer(self, side: str) -> None:
        name = f"customers {self._stamp // STAMP_STEP}"
        self._write(side, name, {"email": key_for(name, 0), "name": f"name {self._stamp}", "tier": None})

    def add_order(self, side: str, pick: int) -> None:
        if customer := self._row(side, "customers", pick) or (_KEEPER in self.model.state[side] and _KEEPER):
            name = f"orders {self._stamp // STAMP_STEP}"
            self._write(
                side, name, {"ref": key_for(name, 0), "note": f"note {self._stamp}", "customer": customer}
            )

    def edit(self, side: str, table: str, pick: int, columns: Sequence[str]) -> None:
        if not (name := self._row(side, table, pick)):
            return
        if self.setup["ids"] == "chosen":  # Such an id could be reused, so a new key would be a conflict.
            columns = [each for each in columns if each != KEYS[table]]
        values = {
            each: key_for(name, self._stamp) if each == KEYS[table] else f"{each} {self._stamp}"
            for each in columns
        }
        if "customer" in columns:
            # An order never returns to a customer, so that each value still shows where it came from.
            had = (
                self.model.written["source", name, "customer"]
                | self.model.written["target", name, "customer"]
            )
            others = [each for each in self._rows(side, "customers") if each not in had]
            if not others:
                return
            values["customer"] = others[pick % len(others)]
        if "tier" in columns and side == "target":
            self._add_tier(values["tier"])
        self._write(side, name, values)

    def delete(self, side: str, table: str, pick: int) -> None:
        if name := self._row(side, table, pick):
            self.sides[side].delete(name)
            self.model.accept_edit(side, self.sides[side].read())

    def add_tiers(self) -> None:
        """Mend the cause for which the target refuses customers."""
        for (_, _, column), values in list(self.model.written.items()):
            for tier in values if column == "tier" else ():
                self._add_tier(tier)

    # What people do about conflicts

    def resolve(self, pick: int, keep: str, merging: bool) -> None:
        """Run, and resolve one conflict. With `merging`, first edit the kept side's record."""
        self.run()
        if not (conflicts := sorted(self.model.conflicts())):
            return
        name, model = conflicts[pick % len(conflicts)], self.model
        if not (records := self._conflict_records(name)):
            return  # Its record has failed for another reason, or Autoreplay has it.
        expected = model.resolved(name, keep)
        own = next((record for record in records if (record.values or {})["_from"] == keep), None)
        column = "name" if name.startswith("customers") else "note"
        model.give_up(OTHER[keep], name)
        if merging and own and expected and all(column in model.edits(side, name) for side in SIDES):
            expected[column] = f"merged {self._next_stamp()}"
            self.product.project.edit(own.run, label(own), {f"{keep}.{column}": expected[column]})
            model.given_up.add((keep, name))
            for side in SIDES:
                model.written[side, name, column].add(expected[column])
        is_possible = model.can_become(name, expected)
        self._perform(call("resolve", records[0].run, records=[label(records[0])], keep=keep))
        if is_possible:
            require_equal("a resolved row", [model.state[side].get(name) for side in SIDES], [expected] * 2)

    def settle(self) -> None:
        self.add_tiers()
        self.tick()
        self._perform(call("cancel", integration=NAME))
        self.run()
        for _ in KEYS:
            self.replay_all()
        self.run()
        self._require_state("the rows after all repairs", self.model.merged())

    def _check(self, ended: Sequence[Run]) -> None:
        expected = self.model.merged()
        self.model.accept_delivery({side: self.sides[side].read() for side in SIDES})
        had_waiting, self._waiting = self._waiting, self._unresolved()
        # A killed run that a worker finishes now has read its tables before the latest edits.
        if any(is_complete(run) and run.id not in self._captured and not run.replay_of for run in ended):
            self._require_accounted_for()
            if not had_waiting:
                self._require_state("the rows after a run", expected)
        runs = reversed(list(self.product.project.runs()))
        self._captured += [run.id for run in runs if run.snapshot and run.id not in self._captured]

    def _require_state(self, what: str, expected: State) -> None:
        for side, rows in self.model.state.items():
            for name in sorted(rows.keys() | expected[side].keys()):
                require_equal(what, (side, name, rows.get(name)), (side, name, expected[side].get(name)))

    def _require_accounted_for(self) -> None:
        """Check that after a complete run each change has arrived, or has a record that waits."""
        waiting = {self._name_of(record) for record in self._waiting}
        for name in self.model.behind():
            if name not in waiting:
                rows = {side: self.model.state[side].get(name) for side in SIDES}
                raise Mismatch("A change neither arrived nor failed", f"{name}: {rows}.")

    def _unresolved(self) -> list[Record]:
        return list(
            self.product.project.records(
                integration=NAME, status=["failed", "skipped", "scheduled", "pending"]
            )
        )

    def _conflict_records(self, name: str) -> list[Record]:
        """Return a row's records in conflict, the latest first. An earlier one may be out of date."""
        own = [record for record in self._waiting if record.versions and self._name_of(record) == name]
        return sorted(own, key=lambda record: self._captured.index(record.run), reverse=True)

    def _name_of(self, record: Record) -> str:
        values = record.values or {}
        side = next(side for side in SIDES if values.get(f"{side}.id"))
        return self.sides[side].name_of(record.object, int(values[f"{side}.id"]))

    def _rows(self, side: str, table: str) -> list[str]:
        return sorted(
            name for name in self.model.state[side] if name.startswith(table) and not name.endswith(" 0")
        )

    def _row(self, side: str, table: str, pick: int) -> str | None:
        names = self._rows(side, table)
        return names[pick % len(names)] if names else None

    def _write(self, side: str, name: str, values: Row) -> None:
        self.sides[side].write(name, values, self._next_stamp())
        self.model.accept_edit(side, self.sides[side].read())

    def _add_tier(self, tier: object) -> None:
        if tier not in self.model.tiers:
            self.model.tiers.add(tier)
            self.sides["target"].database.insert("tiers", {"name": tier})

    def _next_stamp(self) -> int:
        self._stamp += STAMP_STEP
        return self._stamp
