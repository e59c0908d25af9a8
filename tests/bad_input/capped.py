"""Runs an integration in a process with a cap on its memory and processor time."""

import os
import resource
from pathlib import Path

from redrive import Project
from redrive.model.errors import RedriveError
from tests.support.forking import exit_code_of

MEMORY = 2**30
SECONDS = 20


def cap(process):
    """On top of what it has set aside already."""
    pages = int(Path(f"/proc/{process}/statm").read_text().split()[5])
    resource.prlimit(process, resource.RLIMIT_DATA, (pages * resource.getpagesize() + MEMORY,) * 2)
    resource.prlimit(process, resource.RLIMIT_CPU, (SECONDS, SECONDS))


def complaint(bench):
    """What Redrive says when it runs `t`. The process must live to say it."""
    said = bench.root / "said.txt"
    assert exit_code_of(_run, bench.root, said) == 0
    return said.read_text()


def _run(root, said):
    cap(os.getpid())
    try:
        with Project.open(root) as project:
            run = project.run("t")
            said.write_text(run.error or " ".join(cause.example for cause in project.causes(run.id)))
    except RedriveError as error:
        said.write_text(str(error))
