"""What imports and replications share: a source of items that changes, and a table that takes them."""

import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from random import Random
from typing import Any, ClassVar

from redrive import types
from redrive.types import Run
from simulation.history import Mismatch, Setup, Step, require_equal, step
from simulation.model.items import Items, is_deletion
from simulation.model.records import Record, Row, Status
from simulation.rig.databases import DIALECTS
from simulation.rig.product import NAME, call
from simulation.rig.rig import Rig
from simulation.worlds.one_way import OneWayWorld
from simulation.worlds.sources import STAMP_STEP, ApiSource, FileSource, Source, TableSource
from simulation.worlds.world import draw_command, label

SKUS = ("a", "A", "b", "B", "c", "d")
REGIONS = ("north", "south", "west")
_COMMANDS = {
    "run": 10,
    "queue_run": 4,
    "tick": 4,
    "replay": 3,
    "replay_all": 3,
    "queue_replay": 1,
    "wait_for_autoreplay": 2,
    "dismiss": 1,
}


class LoadingWorld(OneWayWorld):
    OPTIONS: ClassVar[Mapping[str, Sequence[Any]]] = {
        **OneWayWorld.OPTIONS,
        "target": DIALECTS,
        "cursor": ("stamp", "changed_at"),
        "view": (False, False, False, True),
        "paging": ("offset", "page"),
        "trigger": (False, False, True),
    }

    def __init__(self, setup: Setup, rig: Rig, items: Items) -> None:
        super().__init__(setup, rig)
        self.items = items
        self.source = _source(setup, rig)
        self.target = rig.database(setup["target"], "target")
        self._stamp = 0
        self._captures = 0
        self._latest: dict[str, Row] = {}
        """What was last captured for each of the source's keys."""
        self._before: list[Row] | None = None
        """The source's rows at the start of a run during which it changes."""
        if items.is_constrained:
            self._create_table()
            self.add_region(REGIONS[0])

    @classmethod
    def draw(cls, random: Random, setup: Setup) -> Step:
        sku, region, source = random.choice(SKUS), random.choice(REGIONS), setup["source"]
        values: Row = {
            "qty": random.choice([-1, 1, 2, 3, 4, 5, 6]),
            "region": random.choice([None, *REGIONS[:1] * 4, *REGIONS]),
            "code": random.choice([None, None, None, 1, 2, 3]),
        }
        correction = random.choice([{"qty": 7}, {"region": REGIONS[0]}, {"code": None}])
        choices = [
            (30, step("put", sku=sku, **values)),
            (5, step("delete", sku=sku)),
            (38, draw_command(random, _COMMANDS)),
            (4, step("edit_record", pick=random.randrange(12), values=correction)),
            (3, step("add_region", region=region)),
            (1, step("remove_region", region=region)),
        ]
        if source == "file":
            some = dict(random.sample(list(values.items()), 2))
            choices += [
                (8, step("put", sku=sku, **some)),
                (2, step("put", sku=sku, **values | {"qty": "many"})),
                (5, step("put", sku=sku, **values, lateness=random.randint(1, 6))),
            ]
        elif source == "api":
            edit = random.choice([values, values, None])
            choices += [(8, step("run_while_editing", request=random.randint(2, 3), sku=sku, values=edit))]
        else:
            choices += [(3, step("begin_insert", **values)), (2, step("commit"))]
            choices += [(3, step("add_column")), (2, step("drop_column"))]
        weights, steps = zip(*choices, strict=True)
        drawn: Step = random.choices(steps, weights)[0]
        return drawn

    # What applications do

    def put(self, sku: str, lateness: int = 0, **values: object) -> None:
        """Insert or update a row. A late one has an older stamp, as from a sender that is out of order."""
        stamp = self._next_stamp()
        self.source.put({"sku": sku, **values, "stamp": max(1, stamp - lateness * (STAMP_STEP + 1))})

    def delete(self, sku: str) -> None:
        self.source.delete(sku)

    def begin_insert(self, **values: object) -> None:
        if isinstance(self.source, TableSource):
            stamp = self._next_stamp()
            self.source.begin({"sku": f"late-{stamp}", **values, "stamp": stamp})

    def commit(self) -> None:
        if isinstance(self.source, TableSource):
            self.source.commit()

    def add_column(self) -> None:
        if isinstance(self.source, TableSource):
            self.source.add_column(self._next_stamp())

    def drop_column(self) -> None:
        if isinstance(self.source, TableSource):
            self.source.drop_column()

    def run_while_editing(self, request: int, sku: str, values: Row | None) -> None:
        """Run, and change or delete a row of an API between two of its pages."""
        if isinstance(self.source, ApiSource):
            row = {"sku": sku, **values, "stamp": self._next_stamp()} if values else {"sku": sku}
            self.source.edit_before(request, row)
            self._before = self.source.rows()
            self.run()
            self._before, self.source.edits = None, {}

    def add_region(self, region: str) -> None:
        if self.items.is_constrained and region not in self.items.regions:
            self.items.regions.add(region)
            self.target.insert("regions", {"name": region})

    def remove_region(self, region: str) -> None:
        if self.items.is_constrained:
            self.items.remove_region(region)
            self.target.run("delete from regions where name = ?", region)

    def settle(self) -> None:
        self.commit()
        for region in REGIONS:
            self.add_region(region)
        self.tick()
        self._perform(call("cancel", integration=NAME))
        self.run()
        self.replay_all()

    # The model's part

    @abstractmethod
    def _copied(self, row: Row) -> Row:
        """Return those of a source row's values that the target gets."""

    def _edit(self, record: Record, values: Row) -> None:
        if not is_deletion(record.values):
            super()._edit(record, values)

    def _may_fail(self, run: Run) -> bool:
        return self._before is not None and not run.snapshot

    def _capture(self, run: Run, listed: Sequence[types.Record]) -> None:
        self._captures += 1
        now = [self._copied(row) for row in self.source.rows()]
        before = now if self._before is None else [self._copied(row) for row in self._before]
        if isinstance(self.source, FileSource):
            require_equal("the number of records", len(listed), len(now))
            captured = now
        else:
            captured = [self._copied(_typed(record.values or {})) for record in listed]
            self._check_capture(run, captured, before, now)
        for record, values in zip(listed, captured, strict=True):
            self._add(run.id, label(record), (self._captures, record.number), values)

    def _check_capture(self, run: Run, captured: list[Row], before: list[Row], now: list[Row]) -> None:
        """Check that a run has captured every change, and nothing that the source never had."""
        for values in captured:
            if is_deletion(values):
                if all(values["sku"] in {row["sku"] for row in rows} for rows in (before, now)):
                    raise Mismatch("A live row was taken for deleted", f"{values['sku']}, in run {run.id}.")
            elif values not in before and values not in now:
                raise Mismatch("A record is no row of the source", f"{values}, in run {run.id}.")
            self._latest[values["sku"]] = values
        for row in now:
            latest = self._latest.get(row["sku"], {})
            if row in before and not row.items() <= latest.items():
                raise Mismatch("A change was not captured", f"{row}, by run {run.id}.")

    def _deliver(self, record: Record) -> Status:
        return self.items.deliver(record)

    def _is_overtaken(self, record: Record) -> bool:
        return self.items.is_overtaken(record)

    def _compare_targets(self) -> None:
        if not self.items.rows and not self.items.is_constrained and not self.items.log:
            return  # The table may not have been created yet.
        is_inserted = self.items.operation == "insert"
        stored = self.target.run("select * from items" + (" order by id" if is_inserted else ""))
        found, expected = (list(map(self._comparable, rows)) for rows in (stored, self.items.rows.values()))
        if not is_inserted:
            found, expected = (sorted(rows, key=lambda row: row["sku"]) for rows in (found, expected))
        require_equal("the target's rows", found, expected)
        if self.setup["trigger"] and self.items.is_constrained:
            log = [row["stamp"] for row in self.target.run("select stamp from log order by id")]
            require_equal("the writes that a trigger saw", log, self.items.log)

    def _comparable(self, row: Row) -> Row:
        values = {
            name: each for name, each in row.items() if each is not None and name not in ("id", "changed_at")
        }
        return values | {"sku": row["sku"].lower() if self.items.is_caseless else row["sku"]}

    def _next_stamp(self) -> int:
        self._stamp += STAMP_STEP
        return self._stamp

    def _create_table(self) -> None:
        if self.items.operation == "insert":
            identity = "id {serial}, sku {exact}, code integer"
        else:
            text = "{caseless}" if self.items.is_caseless else "{exact}"
            identity = f"sku {text} primary key, code integer unique"
        self.target.define(
            "create table regions (name {exact} primary key)",
            f"create table items ({identity}, qty integer default 0 check (qty >= 0), region {{exact}}, "
            "stamp integer, foreign key (region) references regions (name) on delete cascade)",
            "create table log (id {serial}, stamp integer)",
        )
        if self.setup["trigger"]:
            note = "insert into log (stamp) select new.stamp"
            self.target.trigger("insert", "items", note)
            self.target.trigger(
                "update", "items", f"{note} from (select 1) as one where new.stamp <> old.stamp"
            )


def _source(setup: Setup, rig: Rig) -> Source:
    if setup["source"] == "file":
        return FileSource(rig)
    return ApiSource(setup, rig) if setup["source"] == "api" else TableSource(setup, rig)


def _typed(values: Row) -> Row:
    """Read the integers back, which a snapshot holds as text."""
    return {name: int(each) if re.fullmatch(r"-?\d+", str(each)) else each for name, each in values.items()}
