"""Keeps what a project's own code prints off stdout, where scripts read a command's result."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO

_diverted = ContextVar("diverted", default=False)


class _Switch:
    """It decides for each thread, where `redirect_stdout` would divert them all."""

    def __init__(self, stdout: TextIO) -> None:
        self._stdout = stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if _diverted.get() else self._stdout, name)


@contextmanager
def to_stderr() -> Iterator[None]:
    if sys.stdout and not isinstance(sys.stdout, _Switch):
        sys.stdout = _Switch(sys.stdout)
    token = _diverted.set(True)
    try:
        yield
    finally:
        _diverted.reset(token)
