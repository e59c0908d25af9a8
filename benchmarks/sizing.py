"""The disk space that records take. Usage: python -m benchmarks.sizing [--rows N] [--postgresql URL]"""

import argparse
import csv
import json
import tempfile
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.orders import CLEAN, COLUMNS, Files, Input, changed
from redrive import Project
from redrive.ledger.database import Database
from redrive.model.events import Event

SPOILT = Input("spoilt.csv", changed(quantity="'about ' || zip"))

_ROW = "{:<44}{:>11}{:>11}{:>11}{:>11}"
_TABLE = {"connection": "shop", "table": "orders", "create": True}

Work = Callable[[Project, Files, int], None]
"""Defines an integration, and gives it that many records."""


def _define(project: Project, **definition: object) -> None:
    """JSON is YAML too."""
    (project.root / "integrations/orders.yaml").write_text(json.dumps(definition))
    project.publish()


def _importing(source: Input, **task: object) -> Work:
    def work(project: Project, files: Files, rows: int) -> None:
        read = {"file": str(files.path(source, rows)), "types": {"quantity": "integer"}}
        _define(project, kind="import", tasks=[{"source": read, "target": _TABLE, **task}])
        counts = project.run("orders").counts
        assert (counts.failed if source is SPOILT else counts.succeeded) == rows

    return work


def _events(project: Project, files: Files, rows: int) -> None:
    mapping = {name: f"event.{name}" for name in COLUMNS}
    steps = [
        {"name": "wanted", "filter": "event.country <> 'XX'"},
        {"name": "save", "write": {"target": _TABLE, "mapping": mapping}},
    ]
    _define(project, kind="flow", trigger={"webhook": {"token": "x" * 24}}, steps=steps)
    with files.path(CLEAN, rows).open(newline="", encoding="utf-8") as file:
        events = (Event(json.dumps(order).encode(), order["id"]) for order in csv.DictReader(file))
        while some := list(islice(events, 1_000)):
            project.receive("orders", some)
    assert sum(run.counts.succeeded for run in project.tick().runs) == rows


WORKLOADS: tuple[tuple[str, Work, int], ...] = (
    ("A record, upserted", _importing(CLEAN, operation="upsert", key="id"), 1),
    ("A record, inserted with no unique key", _importing(CLEAN), 1),
    ("A failed record, with a message of its own", _importing(SPOILT, key="id"), 10),
    ("A webhook event, filtered and written", _events, 200),
)
"""Each with the share of the rows that it takes: 10 is a tenth."""


def _ledger_bytes(root: Path, url: str | None) -> int:
    with closing(Database(url or root / ".redrive/ledger.db")) as database:
        if url:
            database.run("vacuum")
        tables = "select sum(pg_total_relation_size(relid)) as size from pg_stat_user_tables"
        pages = "select page_count * page_size as size from pragma_page_count, pragma_page_size"
        return int(database.rows(tables if url else pages)[0]["size"])


def _measure(work: Work, files: Files, rows: int, url: str | None) -> list[int]:
    """The growth of the snapshot store and of the ledger, and the size of a backup."""
    if url:
        with closing(Database(url)) as database:
            database.run("drop schema if exists sizing cascade; create schema sizing")
        url += f"{'&' if '?' in url else '?'}options=-csearch_path%3Dsizing"
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        (root / "integrations").mkdir()
        (root / "redrive.yaml").write_text(
            json.dumps({"connections": {"shop": "sqlite:///shop.db"}, "ledger": url})
        )
        with Project.open(root) as project:
            before = _ledger_bytes(root, url)
            work(project, files, rows)
            snapshots = sum(
                path.stat().st_size for path in root.glob(".redrive/snapshots/**/*") if path.is_file()
            )
            return [snapshots, _ledger_bytes(root, url) - before, project.backup(root / "backup").bytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="default: 1000000")
    parser.add_argument(
        "--postgresql", metavar="URL", help="an empty database for the ledger; default: SQLite"
    )
    options = parser.parse_args()
    print(_ROW.format("Bytes for each", "Of", "Snapshots", "Ledger", "Backup"))
    with tempfile.TemporaryDirectory() as folder:
        files = Files(Path(folder))
        for title, work, share in WORKLOADS:
            sizes = _measure(work, files, rows := options.rows // share, options.postgresql)
            print(_ROW.format(title, f"{rows:,}", *(f"{size / rows:,.2f}" for size in sizes)), flush=True)


if __name__ == "__main__":
    main()
