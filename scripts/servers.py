"""Throwaway database servers on free loopback ports.

`python -m scripts.servers [--on SERVER] COMMAND...` runs a command with their URLs in its environment.
A server whose variable is set already is not started. `--on` puts one of `VARIANTS` in its variable.
"""

import argparse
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
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import psycopg
import pymysql

from scripts.programs import Unavailable, from_conda, require

HOST = "127.0.0.1"
LOCALE = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"
PATIENCE_SECONDS = 90
_MYSQL_UNSYNCED = ("--innodb-flush-log-at-trx-commit=0", "--skip-innodb-doublewrite")

Command = Sequence[str | Path]
Start = Callable[[], AbstractContextManager["Server"]]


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
def postgresql(durable: bool = False, version: str = "", certificate: Path | None = None) -> Iterator[Server]:
    """Run Debian's PostgreSQL, or that version from conda-forge. Only a durable one waits for the disk."""
    if version:
        programs = from_conda("initdb", f"postgresql={version}", f"pg{version}").parent
    else:
        programs = require("initdb", "postgresql").resolve().parent
    port = free_port()
    url = f"postgresql://postgres@{HOST}:{port}/postgres"
    settings = [f"port={port}", f"listen_addresses={HOST}"]
    if not durable:
        settings += ["fsync=off", "full_page_writes=off", "max_connections=200"]
    with _folder() as folder:
        data = f"-D{folder}/data"
        settings.append(f"unix_socket_directories={folder}")
        if certificate:
            file = _handed_over(certificate, folder)
            settings += ["ssl=on", f"ssl_cert_file={file}", f"ssl_key_file={file}"]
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
def standby(primary: Server) -> Iterator[Server]:
    """Run a hot standby that streams from a PostgreSQL server."""
    programs, port = Path(primary.command[0]).parent, free_port()
    url = f"postgresql://postgres@{HOST}:{port}/postgres"
    with _folder() as folder:
        data = f"-D{folder}/data"
        copying = [f"--dbname={primary.url}", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
        _prepare([programs / "pg_basebackup", data, *copying], folder)
        # It takes the primary's settings, and of two for one name the later holds.
        own = [data, f"--port={port}", f"--unix_socket_directories={folder}"]
        command: Command = [*primary.command, *own]
        with Server(url, command, folder, lambda: psycopg.connect(url).close(), signal.SIGQUIT) as running:
            yield running


@contextmanager
def mariadb(durable: bool = False, certificate: Path | None = None) -> Iterator[Server]:
    """Its URL names no database."""
    server = require("mariadbd", "mariadb-server-core")
    installer = require("mariadb-install-db", "mariadb-server")
    require("my_print_defaults", "mariadb-client-core")  # The installer calls it.
    with _folder() as folder:
        own = _mysql_files(folder)
        _prepare([installer, *own, "--auth-root-authentication-method=normal", "--skip-test-db"], folder)
        settings = [] if durable else [*_MYSQL_UNSYNCED]
        if certificate:
            settings.append(f"--ssl-cert={_handed_over(certificate, folder)}")
        with _mysql_server(server, folder, settings) as running:
            yield running


@contextmanager
def mysql(version: str) -> Iterator[Server]:
    """Run that version of MySQL from conda-forge. Its URL names no database."""
    server = from_conda("mysqld", f"mysql-server={version}", f"mysql{version.replace('.', '')}")
    with _folder() as folder:
        _prepare([server, *_mysql_files(folder), *_MYSQL_UNSYNCED, "--initialize-insecure"], folder)
        with _mysql_server(
            server, folder, [*_MYSQL_UNSYNCED, "--loose-mysqlx=off", "--sync-binlog=0"]
        ) as running:
            yield running


def _mysql_files(folder: Path) -> list[str]:
    return ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]


def _mysql_server(program: Path, folder: Path, settings: Sequence[str]) -> Server:
    port = free_port()
    place = [
        f"--port={port}",
        f"--bind-address={HOST}",
        f"--socket={folder}/socket",
        f"--pid-file={folder}/pid",
    ]
    command: Command = [program, *_mysql_files(folder), *place, *settings]

    def greet() -> None:
        pymysql.connect(host=HOST, port=port, user="root").close()

    return Server(f"mysql://root@{HOST}:{port}/", command, folder, greet, signal.SIGKILL)


@contextmanager
def pgbouncer(url: str, **settings: object) -> Iterator[Server]:
    """Run PgBouncer in transaction mode, in front of the PostgreSQL server at `url`, which must trust it."""
    program, port, behind = require("pgbouncer", "pgbouncer"), free_port(), urlsplit(url)
    pooled = behind._replace(netloc=f"{behind.username}@{HOST}:{port}").geturl()
    with _folder() as folder:
        usual = {
            "listen_addr": HOST,
            "listen_port": port,
            "unix_socket_dir": "",
            "pool_mode": "transaction",
            "auth_type": "trust",
            "auth_file": folder / "users",
            "auth_user": behind.username,
        }
        lines = ["[databases]", f"* = host={behind.hostname} port={behind.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in (usual | settings).items()]
        for name, text in {"users": f'"{behind.username}" ""', "pgbouncer.ini": "\n".join(lines)}.items():
            (folder / name).write_text(f"{text}\n")
            (folder / name).chmod(0o644)
        command: Command = [program, folder / "pgbouncer.ini"]
        with Server(
            pooled, command, folder, lambda: psycopg.connect(pooled).close(), signal.SIGKILL
        ) as running:
            yield running


@contextmanager
def _pooled_postgresql() -> Iterator[Server]:
    """Reset the session after each transaction, so that code which relies on one fails every time."""
    with postgresql() as server, pgbouncer(server.url, server_reset_query_always=1) as pooler:
        yield pooler


class Variant(NamedTuple):
    """A server that can stand in for the usual one of its dialect."""

    dialect: str
    start: Start


USUAL: dict[str, Start] = {"REDRIVE_TEST_POSTGRESQL": postgresql, "REDRIVE_TEST_MYSQL": mariadb}
VARIANTS = {
    "mysql-8.0": Variant("mysql", partial(mysql, "8.0")),
    "mysql-9": Variant("mysql", partial(mysql, "9")),
    "postgresql-13": Variant("postgresql", partial(postgresql, version="13")),
    "postgresql-18": Variant("postgresql", partial(postgresql, version="18")),
    "pgbouncer": Variant("postgresql", _pooled_postgresql),
}


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def exit_on_signals() -> None:
    """So that servers are stopped however the program is told to end."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, frame: sys.exit(128 + number))


def _account() -> dict[str, Any]:
    """No server runs as root."""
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


def _handed_over(certificate: Path, folder: Path) -> Path:
    """Put a certificate, and the key that is beside it, in one file that only the server can read."""
    file = folder / "server.pem"
    file.touch(mode=0o600)
    file.write_text(certificate.read_text() + certificate.with_suffix(".key").read_text())
    os.chown(file, folder.stat().st_uid, -1)
    return file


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


def run(command: Sequence[str], variant: Variant | None = None) -> int:
    """Run a command with the servers, and return its status. Raises Unavailable if the variant is."""
    environment = dict(os.environ)
    with ExitStack() as stack:
        if variant:
            environment[f"REDRIVE_TEST_{variant.dialect.upper()}"] = stack.enter_context(variant.start()).url
        for variable, server in USUAL.items():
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


def main() -> int | str:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on", choices=VARIANTS)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if not given.command:
        parser.error("give a command to run")
    exit_on_signals()
    try:
        return run(given.command, VARIANTS.get(given.on))
    except Unavailable as reason:
        return str(reason)


if __name__ == "__main__":
    sys.exit(main())
