"""Processes that start with Redrive imported, which otherwise takes far longer than a small run."""

import multiprocessing
import os
import pkgutil
import sys
from functools import cache
from pathlib import Path

from redrive import connectors, engine


def exit_code_of(function, *arguments):
    """Calls it in a new process, with this one's environment. A signal gives its negative number."""
    process = _server().Process(target=_call, args=(dict(os.environ), function, arguments), daemon=True)
    process.start()
    process.join()
    return process.exitcode


@cache
def _server():
    """The tests' own process has threads, so it cannot be the one that forks."""
    context = multiprocessing.get_context("forkserver")
    modules = [
        module.name
        for package in (engine, connectors)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    context.set_forkserver_preload(["redrive.project", *modules])
    return context


def _call(environment, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    # It inherits the search path, on which an earlier test's `python` step has left its project.
    sys.path[:] = [each for each in sys.path if not Path(each, "redrive.yaml").exists()]
    function(*arguments)
