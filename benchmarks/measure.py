"""Times whole processes in turns, and believes a time only once the target's contents are right."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.contenders import Contender, Trial
from benchmarks.orders import Files
from benchmarks.targets import Servers
from benchmarks.workloads import Workload

_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10
"""In the units of `ru_maxrss`."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float


@dataclass(frozen=True)
class Result:
    workload: str
    rows: int
    seconds: float
    baseline: str
    baseline_seconds: float
    ratio: float
    peak_megabytes: int
    all_seconds: list[float]
    all_baseline_seconds: list[float]


def measure(workload: Workload, rows: int, repeats: int, files: Files, servers: Servers) -> Result:
    rows = min(rows, workload.most_rows or rows)
    ours: list[Sample] = []
    theirs: list[Sample] = []
    turns = [(workload.baseline, theirs), (workload.ours, ours)]
    for _ in range(repeats):
        for contender, samples in turns:
            samples.append(_trial(workload, contender, rows, files, servers))
        turns.reverse()  # So that neither always follows the other.
    seconds, baseline_seconds = ([round(each.seconds, 3) for each in side] for side in (ours, theirs))
    return Result(
        workload=workload.name,
        rows=rows,
        seconds=median(seconds),
        baseline=workload.baseline.name,
        baseline_seconds=median(baseline_seconds),
        ratio=round(median(seconds) / median(baseline_seconds), 2),
        peak_megabytes=round(max(each.megabytes for each in ours)),
        all_seconds=seconds,
        all_baseline_seconds=baseline_seconds,
    )


def _trial(workload: Workload, contender: Contender, rows: int, files: Files, servers: Servers) -> Sample:
    with tempfile.TemporaryDirectory() as name, workload.target(servers, Path(name)) as target:
        for each in filter(None, (workload.setup, contender)):
            sample = _run(each, Trial(Path(name), files.path(each.source, rows), target))
        found, expected = target.contents(), files.expected(contender.source, rows)
    if found != expected:
        raise RuntimeError(
            f"{contender.name} left the wrong contents: {found[0]:,} rows for {expected[0]:,}."
        )
    return sample


def _run(contender: Contender, trial: Trial) -> Sample:
    command = contender.prepare(trial)
    trial.target.settle()
    os.sync()
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=trial.folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
        try:
            # A child's peak starts from its parent's, which is why this program streams all that it handles.
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            process.kill()
        if process.returncode != contender.exit_code:
            output.seek(0)
            raise RuntimeError(f"{contender.name} exited with {process.returncode}:\n{output.read()[-2000:]}")
    return Sample(seconds, usage.ru_maxrss / _MEGABYTE)
