"""Throwaway database servers on free loopback ports.

`python -m scripts.servers COMMAND...` runs a command with their URLs in its environment.
A server whose variable is set already is not started.
"""

import os
import pwd
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import psycopg
import pymysql

from scripts.programs import Unavailable, require

HOST = "127.0.0.1"
LOCALE = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
PATIENCE_SECONDS = 90

Command = Sequence[str | Path]


@dataclass
class Server:
    """It runs inside a `with` block."""

    url: str
    command: Command
    folder: Path
    greet: Callable[[], None]
    crash_signal: int
    """Ends it at once. Its next start recovers as after a crash."""

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.crash()

    def start(self) -> None:
        self._process = _start(self.command, self.folder)
        deadline = time.monotonic() + PATIENCE_SECONDS
        try:
            while not _answers(self.greet):
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise _failure(self.command, self.folder)
                time.sleep(0.1)
        except BaseException:
            self.crash()
            raise

    def crash(self) -> None:
        self._process.send_signal(self.crash_signal)
        self._process.wait()


@contextmanager
def postgresql(durable: bool = False) -> Iterator[Server]:
    """A durable server has the default settings, and the other never waits for the disk."""
    programs = require("initdb", "postgresql").resolve().parent
    port = free_port()
    url = f"postgresql://postgres@{HOST}:{port}/postgres"
    settings = [f"port={port}", f"listen_addresses={HOST}"]
    if not durable:
        settings += ["fsync=off", "full_page_writes=off", "max_connections=200"]
    with _folder() as folder:
        data = f"-D{folder}/data"
        settings.append(f"unix_socket_directories={folder}")
        cluster = [
            "--username=postgres",
            "--auth=trust",
            "--encoding=UTF8",
            f"--locale={LOCALE}",
            "--no-sync",
        ]
        _prepare([programs / "initdb", data, *cluster], folder)
        command: Command = [programs / "postgres", data, *(f"--{setting}" for setting in settings)]
        with Server(url, command, folder, lambda: psycopg.connect(url).close(), signal.SIGQUIT) as running:
            yield running


@contextmanager
def mariadb(durable: bool = False) -> Iterator[Server]:
    """Its URL names no database."""
    server = require("mariadbd", "mariadb-server-core")
    installer = require("mariadb-install-db", "mariadb-server")
    require("my_print_defaults", "mariadb-client-core")  # The installer calls it.
    port = free_port()
    settings = [f"--port={port}", f"--bind-address={HOST}"]
    if not durable:
        settings += ["--innodb-flush-log-at-trx-commit=0", "--skip-innodb-doublewrite"]
    with _folder() as folder:
        own = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        _prepare([installer, *own, "--auth-root-authentication-method=normal", "--skip-test-db"], folder)
        command: Command = [server, *own, f"--socket={folder}/socket", f"--pid-file={folder}/pid", *settings]

        def greet() -> None:
            pymysql.connect(host=HOST, port=port, user="root").close()

        with Server(f"mysql://root@{HOST}:{port}/", command, folder, greet, signal.SIGKILL) as running:
            yield running


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def exit_on_signals() -> None:
    """So that servers are stopped however the program is told to end."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))


def _account() -> dict[str, Any]:
    """Neither server runs as root."""
    if os.geteuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


@contextmanager
def _folder() -> Iterator[Path]:
    account, usual = _account(), Path(tempfile.gettempdir())
    # Root's own temporary folder may be closed to other users.
    is_closed = account and not all(each.stat().st_mode & stat.S_IXOTH for each in (usual, *usual.parents))
    with tempfile.TemporaryDirectory(prefix="redrive-server-", dir="/tmp" if is_closed else usual) as folder:
        if account:
            os.chown(folder, account["user"], account["group"])
        yield Path(folder)


def _start(command: Command, folder: Path) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches the tests and leaves them a server to clean up in."""
    with (folder / "log").open("ab") as log:
        return subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | {"TMPDIR": str(folder), "HOME": str(folder)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            **_account(),
        )


def _prepare(command: Command, folder: Path) -> None:
    with _start(command, folder) as process:
        try:
            if process.wait():
                raise _failure(command, folder)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def _answers(greet: Callable[[], None]) -> bool:
    try:
        greet()
    except (psycopg.OperationalError, pymysql.OperationalError):
        return False
    return True


def _failure(command: Command, folder: Path) -> Unavailable:
    return Unavailable(f"{command[0]} failed:\n{(folder / 'log').read_text(errors='replace')[-2000:]}")


def main(command: Sequence[str]) -> int:
    exit_on_signals()
    environment = dict(os.environ)
    with ExitStack() as stack:
        for variable, server in {
            "REDRIVE_TEST_POSTGRESQL": postgresql,
            "REDRIVE_TEST_MYSQL": mariadb,
        }.items():
            try:
                environment[variable] = environment.get(variable) or stack.enter_context(server()).url
            except Unavailable as reason:
                if os.environ.get("CI"):
                    sys.exit(f"CI needs {server.__name__}, but {reason}")
                # Said last, where it will be seen.
                stack.callback(print, f"Skipped the tests on {server.__name__}: {reason}", file=sys.stderr)
        process = stack.enter_context(subprocess.Popen(command, env=environment))
        try:
            return process.wait()
        except KeyboardInterrupt:  # The command has had the Ctrl-C too.
            return process.wait()
        finally:
            process.terminate()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
