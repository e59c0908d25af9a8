"""A tap as a child process that cannot block on a pipe, and does not outlive its reader."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Self, cast

from redrive.model.errors import IntegrationError
from redrive.model.source import MAX_RECORD_BYTES

_TAIL_BYTES = 2**16
_EXIT_SECONDS = 2
_LONGEST_LINE = MAX_RECORD_BYTES + 2**16


class TapProcess:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        try:
            # In a session of its own, so that what it starts can be ended with it.
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            why = error.strerror if isinstance(error, OSError) else error
            raise IntegrationError(f"The tap {command[0]} cannot be started: {why}.") from None
        self._stdout = cast(BufferedReader, self._process.stdout)
        self._tail = b""
        self._threads = [threading.Thread(target=job, daemon=True) for job in (self._drain, self._reap)]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stdout.close()
        if self._process.returncode is None:
            self._signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_SECONDS)
            self._signal(signal.SIGKILL)
        for thread in self._threads:
            thread.join(_EXIT_SECONDS)

    def lines(self) -> Iterator[bytes]:
        """Its output, up to its exit."""
        while line := self._stdout.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise IntegrationError(
                    f"The tap printed a line of over {MAX_RECORD_BYTES >> 20} MiB, the limit."
                )
            yield line
        self._process.wait()

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode

    @property
    def stderr(self) -> str:
        """The end of it, which is complete once the `with` block has ended."""
        return self._tail.decode(errors="replace")

    def _drain(self) -> None:
        with cast(BufferedReader, self._process.stderr) as stderr:
            while chunk := stderr.read1():
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]

    def _reap(self) -> None:
        """A child that the tap leaves behind would hold its output open for ever."""
        self._process.wait()
        self._signal(signal.SIGKILL)

    def _signal(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, number)
