"""Random histories over related tables: the sides converge, and nothing is lost that nobody gave up."""

import itertools
import random
import sqlite3
from contextlib import ExitStack, suppress

import psycopg
import pymysql
import pytest

from tests.engine.sync.test_convergence import FAULTS, Crash
from tests.support.projects import batches_of
from tests.support.shops import PARENTS, Shop

TABLES = ["customers", "orders", "items", "staff"]
REFUSED = (sqlite3.IntegrityError, psycopg.IntegrityError, pymysql.IntegrityError)


class History:
    """Each code and each note is used once, so it can be followed wherever it goes."""

    def __init__(self, sync, seed):
        self.sync, self.project, self.random = sync, sync.bench.project, random.Random(seed)
        self.numbers, self.standing = itertools.count(), set()
        choice, self.sides = self.random.choice, []
        rule, stamped = choice(["cascade", "cascade", "set null", "no action"]), choice([False, True])
        for first_id, database in enumerate((sync.source.database, sync.target.database), 2):
            rowid = "integer primary key" if database.dialect == "sqlite" else None
            self.sides.append(side := Shop(database, first_id, choice([None, rowid]), stamped))
            side.create_all(rule)
            side.create("staff", "staff", rule)
        self.conflict = choice(["fail", "fail", "source", "target"])
        cursor = {"cursor": "stamp", "overlap": 10**6 if choice([False, True]) else 1} if stamped else {}
        objects = [{"table": table, "key": "code"} | cursor for table in reversed(TABLES)]
        sync.define_objects(objects, deletes="remove", conflict=self.conflict)
        for table in TABLES:  # An empty table would delete nothing.
            self.sides[0].add(table, "anchor")
        for table in TABLES * 2:
            self.add(self.sides[0], table)
        sync.run()

    def notes(self, side):
        return {note for table in TABLES for note in side.notes(table).values() if note}

    def pick(self, side, table):
        return self.random.choice(sorted(side.notes(table).keys() - {"anchor"}) or [None])

    def parent(self, side, table):
        return {} if table == "customers" else {"parent": self.pick(side, PARENTS.get(table, table))}

    def add(self, side, table):
        number = next(self.numbers)
        side.add(table, f"c{number}", note=f"n{number}.", **self.parent(side, table))

    def edit(self):
        """Make an application's change, which gives up the notes that it removes from its own side."""
        side, table = self.random.choice(self.sides), self.random.choice(TABLES)
        what = self.random.choice(["add", "note", "note", "move", "rename", "delete"])
        code, number, before = self.pick(side, table), next(self.numbers), self.notes(side)
        with suppress(*REFUSED):
            if what == "add" or code is None:
                self.add(side, table)
            elif what == "delete":
                side.delete(table, code)
            elif what == "rename":
                side.edit(table, code, code=f"c{number}")
            else:
                side.edit(
                    table, code, **(what == "move" and self.parent(side, table)) or {"note": f"n{number}."}
                )
        after = self.notes(side)
        self.standing = (self.standing - (before - after)) | (after - before)

    def step(self):
        for _ in range(self.random.randrange(4)):
            self.edit()
        late = [self.edit] * self.random.choice([0, 0, 1])

        def watch(progress):
            if progress.stage == "delivering" and late:
                late.pop()()

        command = self.random.choice(["run", "run", "run", "replay", "resolve"])
        with suppress(Crash), ExitStack() as stack:
            FAULTS[self.random.choice(["none"] * 6 + list(FAULTS))](stack)
            if command == "run":
                self.project.run("t", watch=watch)
            elif command == "replay":
                self.project.replay(integration="t")
            else:
                self.project.resolve(keep=self.random.choice(["source", "target"]))

    def settle(self):
        for keep in ["source", "target"] * 5:
            if not (self.sync.run() or self.sync.unresolved()):
                break
            self.project.replay(integration="t")
            self.project.resolve(keep=keep)
        assert [each.error.message for each in self.sync.unresolved()] == []
        ours, theirs = ([*side.contents(), side.notes("staff"), side.parents("staff")] for side in self.sides)
        assert ours == theirs

    def lost(self):
        """The notes that are in no table, though no conflict showed them and no setting gave them up."""
        missing = self.standing - self.notes(self.sides[0])
        traces = " ".join(self._traces()) if missing else ""
        return {note for note in missing if note not in traces}

    def _traces(self):
        for record in self.project.records(integration="t", status="all"):
            attempts = self.project.attempts(record.run, f"{record.object}:{record.number}")
            errors = [each.error for each in attempts if each.error and each.error.kind != "temporary"]
            if errors or self.conflict != "fail":
                yield f"{record.values} {errors}"


@pytest.mark.parametrize("seed", range(3))
def test_related_tables_converge_and_lose_nothing_unasked(sync, seed):
    history = History(sync, seed)
    with batches_of(history.random.choice([1, 100])):
        for _ in range(8):
            history.step()
        history.settle()
    assert history.lost() == set()
