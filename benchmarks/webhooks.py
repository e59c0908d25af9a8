"""Flows in events a second, beside a bare aiohttp loop. Usage: python -m benchmarks.webhooks [--help]"""

import argparse
import asyncio
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from benchmarks import targets
from benchmarks.baselines.post_with_aiohttp import post_all
from benchmarks.contenders import Trial
from benchmarks.orders import COLUMNS, Files
from benchmarks.targets import REQUESTS_AT_ONCE, Servers
from benchmarks.workloads import CLEAN
from redrive.model.events import Event
from redrive.project import Project
from scripts.servers import exit_on_signals

Contender = Callable[[Trial], float]
"""Gives the seconds that it took."""

_REDRIVE = Path(sys.executable).parent / "redrive"
_ROW = "| {:<14} | {:>7} | {:>9} | {:>12} | {:>5} |"


def bare_loop(trial: Trial) -> float:
    start = time.perf_counter()
    asyncio.run(post_all(trial.file, f"{trial.target.url}/orders", REQUESTS_AT_ONCE))
    return time.perf_counter() - start


def webhook(trial: Trial) -> float:
    """From the first call to a running server until every run has ended: store, answer, filter, POST."""
    _define(trial, "/orders")
    command = [str(_REDRIVE), "serve", "--port", "0", "--json"]
    with (
        Project(trial.folder) as project,
        subprocess.Popen(command, cwd=trial.folder, stdout=subprocess.PIPE) as server,
    ):
        try:
            assert server.stdout
            url = json.loads(server.stdout.readline())["url"]
            start = time.perf_counter()
            asyncio.run(post_all(trial.file, f"{url}/hooks/orders/token", REQUESTS_AT_ONCE))
            while next(project.runs(status="queued,running", limit=1), None):
                if server.poll() is not None:
                    raise RuntimeError(f"The server exited with {server.returncode}.")
                time.sleep(0.05)
            return time.perf_counter() - start
        finally:
            server.terminate()


def replay(trial: Trial) -> float:
    """One `redrive replay`, start to exit, of runs of one event each that failed on a wrong path."""
    _define(trial, "/wrong")
    with Project(trial.folder) as project, trial.file.open(newline="", encoding="utf-8") as file:
        project.receive("orders", [Event(json.dumps(order).encode()) for order in csv.DictReader(file)])
        project.tick()
    _define(trial, "/orders")
    start = time.perf_counter()
    subprocess.run([_REDRIVE, "replay", "--yes"], cwd=trial.folder, capture_output=True, check=True)
    return time.perf_counter() - start


WORKLOADS: dict[str, Contender] = {"webhook": webhook, "replay-of-runs": replay}


def _define(trial: Trial, path: str) -> None:
    body = {name: f"event.{name}" for name in COLUMNS}
    steps = [
        {"name": "wanted", "filter": "event.country <> 'XX'"},
        {"name": "post", "http": {"connection": "api", "method": "POST", "path": path, "json": body}},
    ]
    files = {
        "redrive.yaml": {"connections": {"api": {"url": trial.target.url, **trial.target.connection}}},
        "integrations/orders.yaml": {
            "kind": "flow",
            "trigger": {"webhook": {"token": "token"}},
            "steps": steps,
        },
    }
    (trial.folder / "integrations").mkdir(exist_ok=True)
    for name, content in files.items():
        (trial.folder / name).write_text(json.dumps(content))


def _rate(contender: Contender, files: Files, events: int) -> float:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        target = stack.enter_context(targets.api(Servers(stack), folder))
        seconds = contender(Trial(folder, files.path(CLEAN, events), target))
        if (found := target.contents()) != files.expected(CLEAN, events):
            raise RuntimeError(f"{contender.__name__} left the wrong contents: {found[0]:,} for {events:,}.")
    return events / seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.webhooks", description="Rates are medians.")
    parser.add_argument("--events", type=int, default=5_000, help="default: 5000")
    parser.add_argument("--repeats", type=int, default=3, help="default: 3")
    options = parser.parse_args()
    exit_on_signals()
    print(_ROW.format("Workload", "Events", "Redrive", "aiohttp loop", "Share"))
    print(_ROW.format("---", *["--:"] * 4))
    with tempfile.TemporaryDirectory(prefix="redrive-benchmark-") as folder:
        files = Files(Path(folder))
        for name, contender in WORKLOADS.items():
            turns = [
                [_rate(each, files, options.events) for each in (contender, bare_loop)]
                for _ in range(options.repeats)
            ]
            ours, bare = map(median, zip(*turns, strict=True))
            figures = (f"{options.events:,}", f"{ours:,.0f}/s", f"{bare:,.0f}/s", f"{ours / bare:.0%}")
            print(_ROW.format(name, *figures), flush=True)


if __name__ == "__main__":
    main()
