"""Replication from PostgreSQL to PostgreSQL: `source.orders` into `orders`."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from benchmarks.contenders import Command, Contender, Trial, psql
from benchmarks.workloads import CLEAN, Workload
from scripts.programs import require

_SOURCE = psql(
    "",
    CLEAN,
    r"\copy orders from '{file}' csv header",
    """alter table orders add updated_at timestamp;
       create schema source;
       create table source.orders (like orders including all);
       insert into source.orders select * from orders order by id;
       update source.orders set updated_at = timestamp '2025-01-01' + id * interval '1 second';
       create index on source.orders (updated_at);
       truncate orders""",
    "vacuum full source.orders",
)
_ONE_IN_100 = "update source.orders set quantity = quantity {} 1, updated_at = {} where id % 100 = 0"


def _pipe(trial: Trial) -> Command:
    client = [str(require("psql", "postgresql-client")), "--no-psqlrc", trial.target.url, "--command"]
    ends = (
        shlex.join([*client, copy]) for copy in ("copy source.orders to stdout", "copy orders from stdin")
    )
    return ["sh", "-c", " | ".join(ends)]


def _replicate(trial: Trial) -> Command:
    """JSON is YAML too."""
    replication = {
        "kind": "replication",
        "source": {"connection": "shop", "schema": "source"},
        "target": {"connection": "shop"},
        "objects": [{"table": "orders", "cursor": "updated_at"}],
    }
    (trial.folder / "integrations").mkdir()
    (trial.folder / "integrations/orders.yaml").write_text(json.dumps(replication))
    (trial.folder / "redrive.yaml").write_text(json.dumps({"connections": {"shop": trial.target.url}}))
    return [Path(sys.executable).parent / "redrive", "run", "orders"]


def _unchanged(trial: Trial) -> Command:
    command = _replicate(trial)
    _do(trial, command)
    return command


def _changed(trial: Trial) -> Command:
    """The first run copies wrong quantities, so only the timed one can make the contents right."""
    _do(trial, psql("", CLEAN, _ONE_IN_100.format("+", "updated_at")).prepare(trial))
    command = _unchanged(trial)
    _do(trial, psql("", CLEAN, _ONE_IN_100.format("-", "localtimestamp - interval '1 day'")).prepare(trial))
    return command


def _do(trial: Trial, command: Command) -> None:
    done = subprocess.run(command, cwd=trial.folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"Setting up failed:\n{done.stdout}{done.stderr}")


_PIPE = Contender("COPY pipe", CLEAN, _pipe)

WORKLOADS = tuple(
    Workload(name, about, Contender("redrive run", CLEAN, prepare), _PIPE, setup=_SOURCE)
    for name, about, prepare in (
        ("replication", "The first run, from PostgreSQL to PostgreSQL", _replicate),
        ("nothing-changed", "A later run of that replication", _unchanged),
        ("little-changed", "A later run, after 1% of the rows changed", _changed),
    )
)
