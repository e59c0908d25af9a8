"""The live workers, and what waits for them."""

from redrive.cli import screen
from redrive.cli.display import layout, words
from redrive.cli.display.layout import Column
from redrive.model.words import plural
from redrive.model.workers import Backlog, Worker


def show(workers: list[Worker], backlog: Backlog) -> None:
    if workers:
        columns = [Column("Host"), Column("Process", "number"), Column("Version"), Column("Started")]
        layout.table([*columns, Column("Jobs", "number"), Column("Working on", "prose")], map(_row, workers))
    else:
        screen.say("No worker is running. Start one with: redrive worker")
    for worker in workers:
        for name, lack in worker.lacks.items():
            screen.say((f"{worker.host} {worker.process} cannot work on {name}. ", "yellow"), lack)
    if backlog.runs or backlog.records:
        runs, records = plural(backlog.runs, "run"), plural(backlog.records, "scheduled record")
        screen.say(f"Waiting: {runs} and {records}, the oldest for {backlog.lag_seconds:,.0f} s.")


def _row(worker: Worker) -> list[str]:
    jobs, names = f"{len(worker.working_on)}/{worker.jobs}", ", ".join(worker.working_on)
    return [worker.host, str(worker.process), worker.version, words.moment(worker.started_at), jobs, names]
