"""Redrive, driven through its documented Python interface. Only the batch size is set from inside."""

import itertools
import multiprocessing
import pkgutil
import signal
import sys
import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from multiprocessing.context import ForkServerContext
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

import redrive
from redrive import Project
from redrive.types import Progress
from simulation.history import Mismatch

NAME = "subject"
"""The name of the project's one integration."""


@dataclass(frozen=True)
class Command:
    """A call of one of `Project`'s methods, which can be sent to another process."""

    method: str
    arguments: tuple[object, ...]
    options: dict[str, object]

    def __call__(self, project: Project, **more: object) -> None:
        getattr(project, self.method)(*self.arguments, **self.options, **more)


def call(method: str, *arguments: object, **options: object) -> Command:
    return Command(method, arguments, options)


class Clock:
    """A clock that never gives one time twice, so that the times of runs tell their order."""

    def __init__(self) -> None:
        self.now = datetime(2031, 8, 5, 13, tzinfo=UTC)

    def __call__(self) -> datetime:
        self.now += timedelta(microseconds=1)
        return self.now


class Product:
    def __init__(self, folder: Path, batch: int) -> None:
        self.clock = Clock()
        self.project = Project.open(folder, clock=self.clock)
        self._batch = batch

    def close(self) -> None:
        self.project.close()

    def kill_during(self, command: Command, stage: str, statement: int) -> bool:
        """Run a command in a process that gets SIGKILL, unless it ends first. Return whether it was killed.

        The signal comes at the nth SQL statement from the beginning of a stage: `starting` or `delivering`.
        """
        arguments = (self.project.root, self.clock, self._batch, command, stage, statement)
        process = _fork_server().Process(target=_run_until, args=arguments, daemon=True)
        process.start()
        process.join()
        self.clock.now += timedelta(seconds=1)
        if process.exitcode not in (0, -signal.SIGKILL):
            raise Mismatch("A command crashed", f"its exit code is {process.exitcode}.")
        return process.exitcode != 0


def batches_of(records: int) -> AbstractContextManager[object]:
    return patch("redrive.ledger.pieces.PIECE_RECORDS", records)


@cache
def _fork_server() -> ForkServerContext:
    """Start processes with Redrive imported. This process has threads, so it cannot fork them itself."""
    context = multiprocessing.get_context("forkserver")
    entry_points = ("redrive.__main__", "redrive.cli", "redrive.web", "redrive.jobs")
    modules = [module.name for module in pkgutil.walk_packages(redrive.__path__, "redrive.")]
    context.set_forkserver_preload(
        [__name__, *(name for name in modules if not name.startswith(entry_points))]
    )
    return context


def _run_until(folder: Path, clock: Clock, batch: int, command: Command, stage: str, last: int) -> None:
    statements = itertools.count(1)

    def count(frame: FrameType, event: str, function: Any) -> None:
        # The drivers send statements through a method of this name, in any version of Redrive.
        name = function.__name__ if event == "c_call" else frame.f_code.co_name if event == "call" else None
        if name == "execute" and next(statements) == last:
            signal.raise_signal(signal.SIGKILL)

    def start_counting() -> None:
        threading.setprofile(count)
        sys.setprofile(count)

    def watch(progress: Progress) -> None:
        if progress.stage == stage:
            start_counting()

    with batches_of(batch), Project.open(folder, clock=clock) as project:
        if stage == "starting":
            start_counting()
        command(project, watch=watch)
