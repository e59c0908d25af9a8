"""A progress bar on a terminal, and elsewhere only a word when a run has to wait."""

import sys
from collections.abc import Callable
from typing import TypeVar, cast

from redrive.cli import screen
from redrive.model.errors import Interrupted
from redrive.model.progress import Progress, Watcher

Result = TypeVar("Result")


def watched(work: Callable[[Watcher], Result]) -> Result:
    """The result of a run or a replay, also when it was interrupted."""
    try:
        return _with_a_bar(work) if sys.stderr.isatty() else _quietly(work)
    except Interrupted as interrupted:
        return cast(Result, interrupted.result)


def _quietly(work: Callable[[Watcher], Result]) -> Result:
    waited_for: set[str] = set()

    def watch(progress: Progress) -> None:
        if progress.stage == "waiting" and progress.name not in waited_for:
            waited_for.add(progress.name)
            screen.tell(_activity(progress), ".")

    return work(watch)


def _with_a_bar(work: Callable[[Watcher], Result]) -> Result:
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def watch(progress: Progress) -> None:
        row = Table.grid(padding=(0, 2))
        row.add_row(
            screen.styled([_activity(progress)]),
            ProgressBar(progress.total, progress.done, width=20, complete_style="cyan", pulse_style="cyan"),
            screen.styled(_tally(progress)),
        )
        live.update(row)

    with Live(console=screen.console(sys.stderr), transient=True, redirect_stdout=False) as live:
        return work(watch)


def _activity(progress: Progress) -> str:
    if progress.stage == "waiting":
        return f"Waiting for another run of {progress.name}"
    return f"{progress.stage.capitalize()} {progress.name}"


def _tally(progress: Progress) -> list[screen.Part]:
    if progress.stage == "waiting":
        return []
    done = f"{progress.done:,}" + (f" of {progress.total:,}" if progress.total else "")
    return [done, (f"  {progress.failed:,} failed" if progress.failed else "", "red")]
