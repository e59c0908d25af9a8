"""The sources of imports and replications, and what applications do to them."""

import json
from abc import ABC, abstractmethod
from datetime import datetime, timedelta

from simulation.history import Setup
from simulation.model.records import Row
from simulation.rig.api import Request
from simulation.rig.rig import Rig

STAMP_STEP = 100
"""A stamp's rise for each edit, and a minute in `changed_at`. So either default overlap holds ten edits."""


def time_of(stamp: int) -> datetime:
    return datetime(2020, 1, 1) + timedelta(minutes=stamp // STAMP_STEP)  # noqa: DTZ001


class Source(ABC):
    definition: dict[str, object]

    @abstractmethod
    def rows(self) -> list[Row]:
        """Return what a reader would find now."""

    @abstractmethod
    def put(self, row: Row) -> None: ...

    @abstractmethod
    def delete(self, sku: str) -> None: ...


class FileSource(Source):
    """A JSON Lines file that grows, so its keys repeat. A line may lack some fields."""

    def __init__(self, rig: Rig) -> None:
        self._path = rig.folder / "items.jsonl"
        self.definition = {"file": self._path.name}
        self._save([{"sku": "first", "qty": 1, "region": None, "code": None, "stamp": 0}])

    def rows(self) -> list[Row]:
        return [dict(row) for row in self._lines]

    def put(self, row: Row) -> None:
        self._save([*self._lines[:1], *self._lines[1:][-5:], row])

    def delete(self, sku: str) -> None:
        self._save([row for row in self._lines if row["sku"] != sku])

    def _save(self, lines: list[Row]) -> None:
        self._lines = lines
        self._path.write_text("".join(f"{json.dumps(row)}\n" for row in lines))


class TableSource(Source):
    """A table, or a view of it. One transaction at a time may stay open while Redrive reads."""

    def __init__(self, setup: Setup, rig: Rig) -> None:
        self._database = rig.database(setup["source"], "source")
        self._slow = rig.session(self._database)
        self._uncommitted: Row | None = None
        self._extras: list[str] = []
        self._table = "shown" if setup["view"] else "items"
        self._database.define(
            "create table items (sku {exact} primary key, qty integer, region {exact}, code integer, "
            "stamp integer, changed_at {time})",
            "create view shown as select sku, qty, region, code, stamp, changed_at from items",
        )
        self.definition = {"connection": "source", "table": self._table}
        if setup["cursor"]:
            self.definition["cursor"] = setup["cursor"]

    def rows(self) -> list[Row]:
        return self._database.run(f"select * from {self._table}")

    def put(self, row: Row) -> None:
        # Only PostgreSQL promises to deliver a transaction that outlasts the overlap.
        is_overdue = self._uncommitted and row["stamp"] - self._uncommitted["stamp"] > 8 * STAMP_STEP
        if is_overdue and self._database.dialect != "postgresql":
            self.commit()
        if self._database.run("select 1 from items where sku = ?", row["sku"]):
            self._database.update("items", _dated(row), "sku", row["sku"])
        else:
            self._database.insert("items", _dated(row))

    def delete(self, sku: str) -> None:
        self._database.run("delete from items where sku = ?", sku)

    def begin(self, row: Row) -> None:
        """Insert a row without committing. SQLite has one writer at a time, so there the insert waits too."""
        self.commit()
        self._uncommitted = row
        self._slow.run("begin")
        if self._slow.dialect != "sqlite":
            self._slow.insert("items", _dated(row))

    def commit(self) -> None:
        if self._uncommitted:
            if self._slow.dialect == "sqlite":
                self._slow.insert("items", _dated(self._uncommitted))
            self._slow.run("commit")
            self._uncommitted = None

    def add_column(self, default: int) -> None:
        self.commit()
        self._extras.append(f"extra_{default}")
        self._database.run(f"alter table items add column {self._extras[-1]} integer default {default}")

    def drop_column(self) -> None:
        self.commit()
        if self._extras:
            self._database.run(f"alter table items drop column {self._extras.pop(0)}")


class ApiSource(Source):
    """An API that lists its rows two to a page, in the order of their last change."""

    def __init__(self, setup: Setup, rig: Rig) -> None:
        self._rows: dict[str, Row] = {}
        self._requests = 0
        self.edits: dict[int, Row] = {}
        """What happens before the nth request from now: a row to put, or a key alone to delete."""
        rig.api("source", self._page)
        paging = {"offset": {"size": 2}} if setup["paging"] == "offset" else {"page": {"size": 2}}
        self.definition = {"connection": "source", "path": "/items", "paginate": paging}
        if setup["cursor"]:
            self.definition["cursor"] = {"field": setup["cursor"], "param": setup["cursor"]}

    def rows(self) -> list[Row]:
        return sorted((dict(row) for row in self._rows.values()), key=lambda row: row["stamp"])

    def put(self, row: Row) -> None:
        self._rows[row["sku"]] = row | {"changed_at": f"{time_of(row['stamp']).isoformat()}Z"}

    def delete(self, sku: str) -> None:
        self._rows.pop(sku, None)

    def edit_before(self, request: int, row: Row) -> None:
        self.edits = {self._requests + request: row}

    def _page(self, request: Request) -> list[Row]:
        self._requests += 1
        if edit := self.edits.pop(self._requests, None):
            self.put(edit) if "stamp" in edit else self.delete(edit["sku"])
        query, size = request.query, int(request.query.get("limit", 2))
        start = int(query["offset"]) if "offset" in query else (int(query.get("page", 1)) - 1) * size
        rows = [
            row
            for row in self.rows()
            if row["stamp"] >= float(query.get("stamp", 0))
            and row["changed_at"] >= query.get("changed_at", "")
        ]
        return rows[start : start + size]


def _dated(row: Row) -> Row:
    return row | {"changed_at": str(time_of(row["stamp"]))}
