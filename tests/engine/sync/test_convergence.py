"""Whatever happens on the way, both sides end up alike, and no edit is lost without a trace."""

import itertools
import sqlite3
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from redrive.connectors.sql.locking import LockingTable
from redrive.connectors.sql.receipts import Receipts
from redrive.engine.delivery import recovery
from redrive.model.errors import IntegrationError
from tests.support.projects import batches_of, workbench
from tests.support.syncing import synced

SIDES = st.sampled_from(["source", "target"])
EMAILS = st.sampled_from(["ann", "bob", "cy"])
COLUMNS = ("name", "phone")
EDITS = st.lists(
    st.tuples(SIDES, EMAILS, st.sampled_from(["name", "phone", "bad phone", "delete"])),
    min_size=1,
    max_size=4,
)


class Crash(BaseException):
    pass


def outage(stack):
    stack.enter_context(patch.object(LockingTable, "lock", side_effect=IntegrationError("It is gone.")))


def crash_after(owner, name):
    """Nothing is settled on the way out, so the next command finds what a killed process leaves."""

    def arm(stack):
        real = getattr(owner, name)

        def fatal(*arguments):
            real(*arguments)
            stack.enter_context(patch.object(recovery, "settle_writes", side_effect=Crash))
            raise Crash

        stack.enter_context(patch.object(owner, name, fatal))

    return arm


FAULTS = {
    "none": lambda stack: None,
    "outage": outage,
    "crash before commit": crash_after(Receipts, "store"),
    "crash after commit": crash_after(LockingTable, "atomically"),
}


class TwoApplications(RuleBasedStateMachine):
    """Every value is written once, so it can be followed wherever it goes."""

    @initialize(
        conflict=st.sampled_from(["fail", "fail", "source", "target"]), size=st.sampled_from([1, 100])
    )
    def start(self, conflict, size):
        self.stack = ExitStack()
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        bench = self.stack.enter_context(workbench(folder / "project"))
        self.stack.enter_context(batches_of(size))
        self.sync, self.project = self.stack.enter_context(synced(bench, folder)), bench.project
        self.sync.define({"overlap": 1}, deletes="remove", conflict=conflict)
        self.sync.start_with("anchor", "ann", "bob")
        self.conflict = conflict
        self.numbers = itertools.count()
        self.standing = set()
        """The values that no application has seen and replaced."""

    @rule(edits=EDITS)
    def edit(self, edits):
        for side, email, what in edits:
            with suppress(sqlite3.IntegrityError):
                self._edit(getattr(self.sync, side), email, what)

    def _edit(self, side, email, what):
        row, column = side.rows().get(email), what.split()[-1]
        value = f"{what} {next(self.numbers)}."
        if what == "delete":
            side.delete(email)
            self.standing -= set(row or ())
        elif row:
            side.edit(email, **{column: value})
            self.standing = self.standing - {row[COLUMNS.index(column)]} | {value}
        else:
            side.add(email, **{column: value})
            self.standing.add(value)

    @rule(side=SIDES, refuses=st.booleans())
    def change_what_is_refused(self, side, refuses):
        getattr(self.sync, side).accept_all()
        if refuses:
            getattr(self.sync, side).refuse_phones_like("bad%")

    @rule(before=EDITS, meanwhile=st.just([]) | EDITS, fault=st.sampled_from(["none", *FAULTS]))
    def run(self, before, meanwhile, fault):
        self.edit(before)
        pending = [meanwhile]

        def watch(progress):
            if progress.stage == "delivering" and pending:
                self.edit(pending.pop())

        self._suffering(fault, lambda: self.project.run("t", watch=watch))

    @rule(fault=st.sampled_from(list(FAULTS)))
    def replay(self, fault):
        self._suffering(fault, lambda: self.project.replay(integration="t"))

    @rule(keep=SIDES, fault=st.sampled_from(["none", *FAULTS]))
    def resolve(self, keep, fault):
        self._suffering(fault, lambda: self.project.resolve(keep=keep))

    def _suffering(self, fault, command):
        with suppress(Crash), ExitStack() as stack:
            FAULTS[fault](stack)
            command()

    def teardown(self):
        if hasattr(self, "stack"):
            with self.stack:
                self._check()

    def _check(self):
        self.sync.source.accept_all()
        self.sync.target.accept_all()
        self.sync.run()
        self.project.replay(integration="t")
        self.project.resolve(keep="target")
        self.sync.run()

        kept = {value for row in self.sync.agreed().values() for value in row}
        recorded = " ".join(self._traces())
        assert {value for value in self.standing - kept if value not in recorded} == set()

    def _traces(self):
        """Where a side wins by itself, the loser's record is the trace. Otherwise it takes a conflict."""
        for record in self.project.records(integration="t", status="all"):
            if self.conflict != "fail":
                yield str(record.values)
            for attempt in self.project.attempts(record.run, f"{record.object}:{record.number}"):
                if attempt.error and attempt.error.kind == "conflict":
                    yield attempt.error.message or ""


TestTwoApplications = TwoApplications.TestCase
TestTwoApplications.settings = settings(max_examples=10, stateful_step_count=12)
