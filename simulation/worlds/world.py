"""What people and workers do to an integration of any kind."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import timedelta
from random import Random
from typing import Any, ClassVar

from redrive.types import Record, Run
from simulation.history import Mismatch, Setup, Step, step
from simulation.rig.product import NAME, Command, Product, call
from simulation.rig.rig import Rig

Kill = tuple[str, int, str]
"""The stage and the SQL statement at which a command is killed, and who comes next: `worker` or `person`."""

_STATEMENTS = 90
"""About how many statements each stage of a small run takes."""


class World(ABC):
    """An integration, its sources and targets, and their model. Each public method is a kind of step."""

    OPTIONS: ClassVar[Mapping[str, Sequence[Any]]] = {
        "batch": (100_000, 100_000, 1, 2, 3),
        "autoreplay": (False, False, True),
        "ledger": ("sqlite", "sqlite", "sqlite", "postgresql"),
    }
    """The choices that make a setup. The first of each is the plainest."""

    product: Product

    def __init__(self, setup: Setup, rig: Rig) -> None:
        self.setup = setup
        self._ended: set[int] = set()
        self._was_killed = False

    @classmethod
    @abstractmethod
    def draw(cls, random: Random, setup: Setup) -> Step:
        """Choose a step. It must be possible in any state, if only by doing nothing."""

    @abstractmethod
    def settle(self) -> None:
        """Remove every cause of failure, repair what has failed, and check that nothing is missing."""

    @abstractmethod
    def _check(self, ended: Sequence[Run]) -> None:
        """Bring the model up to date with the runs that have just ended, and compare it with the product."""

    def run(self, kill: Kill | None = None) -> None:
        self._perform(call("run", NAME), kill)

    def queue_run(self) -> None:
        self._perform(call("run", NAME, background=True))

    def tick(self, kill: Kill | None = None) -> None:
        self._perform(call("tick"), kill)
        if not kill and (waiting := list(self.product.project.runs(status=["queued", "running"]))):
            raise Mismatch("A tick left work undone", f"run {waiting[0].id} is {waiting[0].status}.")

    def wait_for_autoreplay(self, kill: Kill | None = None) -> None:
        self.product.clock.now += timedelta(hours=2)
        self.tick(kill)

    def replay_all(self, kill: Kill | None = None) -> None:
        self._perform(call("replay", integration=NAME), kill)

    def queue_replay(self) -> None:
        # The order of two replays that wait together is not promised.
        if not any(run.replay_of for run in self.product.project.runs(status="queued")):
            self._perform(call("replay", integration=NAME, background=True))

    def replay(self, pick: int, kill: Kill | None = None) -> None:
        if record := self._pick(pick):
            self._perform(call("replay", record.run, records=[label(record)]), kill)

    def _pick(self, pick: int) -> Record | None:
        """Return one of the records that a person can repair."""
        records = list(self.product.project.records(integration=NAME, status=["failed", "skipped"]))
        return records[pick % len(records)] if records else None

    def _perform(self, command: Command, kill: Kill | None = None) -> None:
        project, self._was_killed = self.product.project, False
        if kill:
            stage, statement, successor = kill
            self._was_killed = self.product.kill_during(command, stage, statement)
            if successor == "worker":
                project.tick()
        else:
            command(project)
        ended = [run for run in project.runs() if run.finished_at and run.id not in self._ended]
        self._ended.update(run.id for run in ended)
        for run in ended:
            if not (is_complete(run) or self._was_killed or self._may_fail(run)):
                raise Mismatch("A run failed", f"run {run.id}: {run.error}")
        self._check(sorted(ended, key=lambda run: (run.finished_at, run.id)))

    def _may_fail(self, run: Run) -> bool:
        return False


def draw_command(
    random: Random, names: Mapping[str, int], successors: Sequence[str] = ("person", "worker")
) -> Step:
    """Choose a step of `World` by these weights. Some of those that deliver records are killed."""
    (name,) = random.choices(list(names), list(names.values()))
    arguments: dict[str, object] = {"pick": random.randrange(12)} if name in ("replay", "dismiss") else {}
    if name not in ("queue_run", "queue_replay", "dismiss") and random.random() < 0.25:
        stage = random.choice(["starting", "delivering", "delivering"])
        arguments["kill"] = (stage, random.randint(1, _STATEMENTS), random.choice(successors))
    return step(name, **arguments)


def is_complete(run: Run) -> bool:
    return run.status in ("succeeded", "partial")


def label(record: Record) -> str:
    return f"{record.object}:{record.number}"
