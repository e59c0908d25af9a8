"""Whatever happens on the way, once the faults are gone and the records replayed, the copy is right."""

import random
from datetime import datetime, timedelta

import pytest

from tests.support.doomed import die_at
from tests.support.projects import batches_of

IDS, PRICES = range(1, 8), range(4)
KILLS = [
    ("after ledger.cursors:add_seen", 1),
    ("after ledger.cursors:save", 1),
    ("after connectors.sql.receipts:Receipts.store", 1),
    ("after connectors.sql.target:SqlTarget.write", 1),
    ("before engine.runs.ending:end", 1),
]


class History:
    def __init__(self, copying, seed, deletes, cursor):
        self.copying, self.random = copying, random.Random(seed)
        self.live = "not _redrive_deleted" if deletes == "flag" else "true"
        self.now, self.refused, self.serial = datetime(2021, 8, 5), {2, 3}, 100
        copying.prices((0, 0, None), cursor=cursor, deletes=deletes)
        copying.picky(0, 1)
        copying.target.run("create table holds (id integer, foreign key (id) references t (id))")

    def write(self):
        """With ties, late commits, empty cursors and rows that change back."""
        self.now += timedelta(minutes=self.random.choice([0, 0, 0, 3, 30]))
        stamp = self.random.choice([self.now, self.now, self.now - timedelta(minutes=9), None])
        self.copying.put((self.random.choice(IDS), self.random.choice(PRICES), stamp and str(stamp)))

    def delete(self):
        self.copying.source.run(f"delete from t where id = {self.random.choice(IDS)}")

    def hold(self):
        self.copying.target.run(f"insert into holds select id from t where id = {self.random.choice(IDS)}")

    def relent(self):
        self.copying.target.run("delete from holds")
        if self.refused and self.random.random() < 0.3:
            self.copying.allow(self.refused.pop())

    def run(self):
        with batches_of(self.random.choice([2, 100])):
            self.copying.run()

    def outage(self):
        self._add_row()
        self.copying.break_off(after=self.random.choice([0, 1]))

    def crash(self):
        self._add_row()
        die_at(self.copying.bench, *self.random.choice(KILLS), name="r")

    def replay(self):
        if unresolved := [
            run.id for run in self.copying.project.runs(state="unresolved") if not run.replay_of
        ]:
            self.copying.project.replay(self.random.choice(unresolved))

    def repair(self):
        self.copying.project.reconcile("r", repair=True)

    def _add_row(self):
        """So that the run has something to deliver."""
        self.serial += 1
        self.copying.put((self.serial, 0, str(self.now)))

    def play(self, steps):
        weights = {
            "write": 12,
            "delete": 3,
            "hold": 1,
            "relent": 1,
            "run": 4,
            "outage": 2,
            "replay": 2,
            "repair": 0.5,
        }
        plan = self.random.choices(list(weights), list(weights.values()), k=steps)
        plan.insert(self.random.randrange(steps), "crash")
        for action in plan:
            getattr(self, action)()

    def heal(self):
        self.run()
        self.copying.target.run("delete from holds")
        for price in self.refused:
            self.copying.allow(price)
        self.copying.project.replay()


@pytest.mark.parametrize(
    ("source", "target", "deletes", "cursor"),
    [
        ("sqlite", "postgresql", "remove", "changed"),
        ("postgresql", "mysql", "flag", "changed"),
        ("mysql", "sqlite", "remove", None),
        ("sqlite", "sqlite", "flag", None),
    ],
)
def test_the_target_ends_up_equal_to_the_source(between, source, target, deletes, cursor):
    copying = between(source, target)
    history = History(copying, f"{source} {target}", deletes, cursor)
    history.play(70)
    history.heal()

    rows = copying.target.run(f"select id, price from t where {history.live} order by id")
    assert rows == copying.source.run("select id, price from t order by id")
    assert (copying.run(), copying.differences()) == ({}, [(0, 0, 0)])
    assert list(copying.project.records()) == []
