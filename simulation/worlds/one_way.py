"""Follow an import, a replication or a flow record by record.

The product says only what its runs captured, and which records they tried. What
becomes of each record, and of the target, is the model's to say.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from redrive import types
from redrive.types import Run
from simulation.history import Mismatch, Setup
from simulation.model.records import Record, Row, Status
from simulation.rig.product import NAME, Command, call
from simulation.rig.rig import Rig
from simulation.worlds.world import Kill, World, label

Listing = Mapping[tuple[int, str], types.Record]


class Try(NamedTuple):
    """The product's word that a run has tried a record. What came of it is for the model to say."""

    at: datetime
    run: Run
    record: Record


class OneWayWorld(World):
    def __init__(self, setup: Setup, rig: Rig) -> None:
        super().__init__(setup, rig)
        self.records: dict[tuple[int, str], Record] = {}
        self._delivered: set[tuple[int, str]] = set()
        """The records that the last command tried."""
        self._known: set[int] = set()
        self._captured: set[int] = set()
        self._listed: dict[tuple[int, str], types.Record] = {}
        self._attempts: dict[tuple[int, str], int] = {}

    @abstractmethod
    def _capture(self, run: Run, listed: Sequence[types.Record]) -> None:
        """Check what an original run has captured, and add its records to the model."""

    @abstractmethod
    def _deliver(self, record: Record) -> Status: ...

    @abstractmethod
    def _is_overtaken(self, record: Record) -> bool:
        """Return whether the product may mark an unresolved record as superseded."""

    @abstractmethod
    def _compare_targets(self) -> None: ...

    def replay_all(self, kill: Kill | None = None) -> None:
        waiting = self._listing(status=["failed", "skipped"])
        super().replay_all(kill)
        if not kill:
            self._require_tried(waiting, "A replay")

    def wait_for_autoreplay(self, kill: Kill | None = None) -> None:
        waiting = self._listing(status=["scheduled"])
        super().wait_for_autoreplay(kill)
        if not kill:
            self._require_tried(waiting, "Autoreplay")

    def edit_record(self, pick: int, values: Row) -> None:
        if listed := self._pick(pick):
            self._edit(self.records[listed.run, label(listed)], values)

    def dismiss(self, pick: int) -> None:
        if listed := self._pick(pick):
            self.records[listed.run, label(listed)].status = Status.DISMISSED
            self._perform(call("dismiss", listed.run, records=[label(listed)]))

    def _edit(self, record: Record, values: Row) -> None:
        record.values = record.values | values
        self.product.project.edit(record.run, record.label, values)

    def _add(self, run: int, label: str, age: tuple[int, int], values: Row) -> None:
        self.records[run, label] = Record(run, label, age, values)

    def _listing(self, status: Sequence[str] = ("all",)) -> Listing:
        records = self.product.project.records(integration=NAME, status=status)
        return {(record.run, label(record)): record for record in records}

    def _perform(self, command: Command, kill: Kill | None = None) -> None:
        if kill and command.method == "run" and (kill[0], kill[2]) == ("starting", "worker"):
            self.tick()  # Nothing would show whether this run had captured before the queued ones, or after.
        super()._perform(command, kill)

    def _check(self, ended: Sequence[Run]) -> None:
        listing = self._listing()
        runs = {run.id: run for run in self.product.project.runs()}
        # A run by hand captures at once, and so before those that were queued earlier.
        for run in sorted(
            runs.values(), key=lambda run: (run.id in self._known or run.kind != "original", run.id)
        ):
            if run.snapshot and not run.replay_of and run.id not in self._captured:
                self._captured.add(run.id)
                self._capture(run, [listed for listed in listing.values() if listed.run == run.id])
        self._known.update(runs)
        tries = sorted(self._new_tries(listing, runs), key=lambda each: each.at)
        self._delivered = {(each.record.run, each.record.label) for each in tries}
        for _, together in groupby(tries, self._delivery_of):
            for record in sorted((each.record for each in together), key=lambda record: record.age):
                if record.status not in (Status.PENDING, Status.UNRESOLVED):
                    raise Mismatch(f"A record that should be {record.status} was tried", str(record))
                record.status = self._deliver(record)
        self._compare_statuses(listing)
        self._compare_targets()

    def _new_tries(self, listing: Listing, runs: Mapping[int, Run]) -> Iterator[Try]:
        for name, listed in listing.items():
            if self._listed.get(name) == listed:
                continue
            self._listed[name], record = listed, self.records[name]
            attempts = self.product.project.attempts(*name)
            for attempt in attempts[self._attempts.get(name, 0) :]:
                if attempt.run is None or attempt.status == "pending":
                    continue
                # Autoreplay takes failed and skipped records alike, and a stopped run may leave either.
                was_stopped = runs[attempt.run].status == "failed"
                if attempt.status != "skipped" and not (attempt.status == "scheduled" and was_stopped):
                    yield Try(attempt.at, runs[attempt.run], record)
                elif not was_stopped:
                    raise Mismatch("A complete run skipped a record", str(record))
                elif record.status is Status.PENDING:
                    record.status = Status.UNRESOLVED
            self._attempts[name] = len(attempts)

    def _delivery_of(self, tried: Try) -> object:
        """Return what tries have in common if their records must go oldest first. A kill takes a second."""
        return tried.run.replay_of is None and tried.run.id, tried.run.job, tried.at.replace(microsecond=0)

    def _compare_statuses(self, listing: Listing) -> None:
        for name, record in self.records.items():
            if name not in listing and record.status is Status.PENDING:
                continue  # A queued event is listed once its run has started.
            status = str(listing[name].status) if name in listing else "missing"
            if record.status is Status.UNRESOLVED:
                if status == Status.SUPERSEDED and self._is_overtaken(record):
                    record.status = Status.SUPERSEDED
                elif status in ("failed", "skipped", "scheduled", "pending"):
                    continue
            if status != record.status:
                error = listing[name].error if name in listing else None
                raise Mismatch(
                    f"A record is {status}, and should be {record.status}",
                    f"{record}. {error.message if error else ''}",
                )

    def _require_tried(self, waiting: Listing, who: str) -> None:
        for name in waiting.keys() - self._delivered:
            if self.records[name].status is Status.UNRESOLVED:
                raise Mismatch(f"{who} left a record out", str(self.records[name]))
