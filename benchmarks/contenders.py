"""The programs that are timed: Redrive, and its baselines."""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.orders import COLUMNS, Input
from benchmarks.targets import REQUESTS_AT_ONCE, Target
from scripts.programs import require

DLT = "dlt[postgres]==1.31.0"

_PROGRAMS = Path(sys.executable).parent
_BASELINES = Path(__file__).parent / "baselines"

Command = list[str | Path]


@dataclass(frozen=True)
class Trial:
    folder: Path
    """Empty, and the current folder of the command."""
    file: Path
    target: Target


@dataclass(frozen=True)
class Contender:
    name: str
    source: Input
    prepare: Callable[[Trial], Command]
    """Does what is not to be timed, and gives the command that is."""
    exit_code: int = 0


def redrive(source: Input, exit_code: int = 0, **task: object) -> Contender:
    """A new project's first run, so creating the ledger is timed too."""

    def prepare(trial: Trial) -> Command:
        _define(trial, task)
        return [_PROGRAMS / "redrive", "run", "orders"]

    return Contender("redrive run", source, prepare, exit_code)


def redrive_replay(source: Input, **fixed_task: object) -> Contender:
    def prepare(trial: Trial) -> Command:
        first = subprocess.run(
            redrive(source).prepare(trial), cwd=trial.folder, capture_output=True, text=True
        )
        if first.returncode != 3:
            raise RuntimeError(f"The run should have left failed records:\n{first.stdout}{first.stderr}")
        _define(trial, fixed_task)
        return [_PROGRAMS / "redrive", "replay", "1"]

    return Contender("redrive replay", source, prepare)


def _define(trial: Trial, task: Mapping[str, object]) -> None:
    """JSON is YAML too."""
    target = trial.target
    ends = {"source": {"file": str(trial.file)}, "target": {"connection": "target", **target.task}}
    files = {
        "redrive.yaml": {"connections": {"target": {"url": target.url, **target.connection}}},
        "integrations/orders.yaml": {"kind": "import", "tasks": [{"name": "orders", **ends, **task}]},
    }
    (trial.folder / "integrations").mkdir(exist_ok=True)
    for name, content in files.items():
        (trial.folder / name).write_text(json.dumps(content))


def psql(name: str, source: Input, *statements: str) -> Contender:
    """`{file}` in a statement is the input."""

    def prepare(trial: Trial) -> Command:
        program = require("psql", "postgresql-client")
        commands = [f"--command={statement.replace('{file}', str(trial.file))}" for statement in statements]
        return [program, "--no-psqlrc", "--set=ON_ERROR_STOP=1", *commands, trial.target.url]

    return Contender(name, source, prepare)


def sqlite_import(source: Input) -> Contender:
    def prepare(trial: Trial) -> Command:
        database = trial.target.url.removeprefix("sqlite:///")
        return [require("sqlite3", "sqlite3"), database, f".import --csv --skip 1 '{trial.file}' orders"]

    return Contender(".import", source, prepare)


def load_data(source: Input) -> Contender:
    def prepare(trial: Trial) -> Command:
        url = urlsplit(trial.target.url)
        statement = f"""
            load data local infile '{trial.file}' into table orders character set utf8mb4
            fields terminated by ',' optionally enclosed by '"' ignore 1 lines
            ({", ".join(COLUMNS[:-1])}, @paid) set paid = @paid = 'true'"""
        server = [f"--host={url.hostname}", f"--port={url.port}", f"--user={url.username}", url.path[1:]]
        client = require("mariadb", "mariadb-client-core")
        return [client, "--no-defaults", "--local-infile", f"--execute={statement}", *server]

    return Contender("LOAD DATA", source, prepare)


def aiohttp_loop(source: Input) -> Contender:
    def prepare(trial: Trial) -> Command:
        script = _BASELINES / "post_with_aiohttp.py"
        return [sys.executable, script, trial.file, f"{trial.target.url}/orders", str(REQUESTS_AT_ONCE)]

    return Contender("aiohttp loop", source, prepare)


def openpyxl_copy(source: Input) -> Contender:
    def prepare(trial: Trial) -> Command:
        return [sys.executable, _BASELINES / "copy_with_openpyxl.py", trial.file, trial.target.url]

    return Contender("openpyxl, COPY", source, prepare)


def dlt(source: Input) -> Contender:
    def prepare(trial: Trial) -> Command:
        # It makes its own table, with columns for its own bookkeeping.
        subprocess.run(psql("", source, "drop table orders").prepare(trial), check=True, capture_output=True)
        settings = ["RUNTIME__DLTHUB_TELEMETRY=false", "DO_NOT_TRACK=1", f"DLT_DATA_DIR={trial.folder}"]
        url = trial.target.url.replace("@", ":unused@")  # It insists on a password.
        return ["env", *settings, _dlt_python(), _BASELINES / "load_with_dlt.py", trial.file, url]

    return Contender("dlt", source, prepare)


@cache
def _dlt_python() -> Path:
    """In an environment of its own, so that neither program loads what the other brings."""
    home = Path(__file__).parents[1] / ".venv/dlt"
    python = home / "bin/python"
    uv: Command = [_PROGRAMS / "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, DLT], check=True)
    return python
