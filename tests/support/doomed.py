"""Runs an integration in a process that kills itself at a chosen moment."""

import itertools
import pkgutil
import signal
from datetime import UTC, datetime

from redrive import Project
from redrive.ledger import pieces
from tests.support.forking import exit_code_of


def die_at(bench, moment, call=1, command="run", name="t"):
    """`moment` is `before MODULE:FUNCTION` or `after …`, and `call` which of its calls is the last."""
    assert exit_code_of(_work_until, bench.root, moment, call, command, name) == -signal.SIGKILL


def arm(function, when, last, number=signal.SIGKILL):
    path, _, name = f"redrive.{function}".replace(":", ".").rpartition(".")
    owner, calls = pkgutil.resolve_name(path), itertools.count(1)
    real = getattr(owner, name)

    def doomed(*arguments, **keywords):
        fatal = next(calls) == last
        if fatal and when == "before":
            signal.raise_signal(number)
        result = real(*arguments, **keywords)
        if fatal and when == "after":
            signal.raise_signal(number)
        return result

    setattr(owner, name, doomed)


def _work_until(root, moment, call, command, name):
    pieces.PIECE_RECORDS = 10
    project = Project.open(root, clock=lambda: datetime(2031, 8, 5, 13, tzinfo=UTC))
    when, function = moment.split()
    arm(function, when, call)
    if command == "restore":
        Project.restore(name, root, replace=True)
    elif command == "replay":
        project.replay(integration=name)
    else:
        project.run(name)
