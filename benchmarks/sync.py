"""A two-way sync's first run on PostgreSQL, in which each side has half of the rows."""

import json
import sys
from pathlib import Path

from benchmarks.contenders import Command, Contender, Trial, psql
from benchmarks.workloads import CLEAN, Workload

_HALVES = psql(
    "",
    CLEAN,
    r"\copy orders from '{file}' csv header",
    """create table theirs (like orders including all);
       insert into theirs select * from orders where id % 2 = 0;
       delete from orders where id % 2 = 0""",
)
_EXCHANGE = psql(
    "two INSERTs",
    CLEAN,
    "insert into theirs select * from orders on conflict do nothing",
    "insert into orders select * from theirs on conflict do nothing",
)


def _sync(trial: Trial) -> Command:
    """JSON is YAML too."""
    sync = {
        "kind": "sync",
        "source": {"connection": "here"},
        "target": {"connection": "there"},
        "objects": [{"table": "orders", "target_table": "theirs"}],
    }
    connections = dict.fromkeys(("here", "there"), trial.target.url)
    (trial.folder / "integrations").mkdir()
    (trial.folder / "integrations/orders.yaml").write_text(json.dumps(sync))
    (trial.folder / "redrive.yaml").write_text(json.dumps({"connections": connections}))
    return [Path(sys.executable).parent / "redrive", "run", "orders"]


WORKLOADS = (
    Workload(
        "sync",
        "The first run, with half of the rows on each side",
        Contender("redrive run", CLEAN, _sync),
        _EXCHANGE,
        setup=_HALVES,
        most_rows=100_000,
    ),
)
