"""The table that imports and replications write, with its constraints and its trigger."""

from dataclasses import dataclass, field

from simulation.model.records import Record, Row, Status, Write, Writes

FLAG = "_redrive_deleted"
COLUMNS = ("sku", "qty", "region", "code", "stamp")


def is_deletion(values: Row) -> bool:
    return values.get("stamp") is None


@dataclass
class Items:
    operation: str
    """`insert` or `upsert` for an import. For a replication, its setting for `deletes`."""
    is_constrained: bool = True
    """Whether `qty` has a check and a default, `region` a foreign key, and `code` a unique index."""
    is_caseless: bool = False
    is_versioned: bool = False
    regions: set[str] = field(default_factory=set)
    rows: dict[object, Row] = field(default_factory=dict)
    """In the order of their insertion."""
    log: list[int] = field(default_factory=list)
    """Each new value of `stamp`, as a trigger would see them."""
    writes: Writes = field(default_factory=Writes)

    def deliver(self, record: Record) -> Status:
        write, values = self._write(record), record.values
        if isinstance(values.get("qty"), str):
            return Status.UNRESOLVED
        if objection := self._objection(write):
            return objection
        if is_deletion(values):
            self._delete(write.key)
        elif not self._store(write.key, values):
            return Status.UNRESOLVED
        self.writes.add(write)
        return Status.SUCCEEDED

    def is_overtaken(self, record: Record) -> bool:
        return self._objection(self._write(record)) is Status.SUPERSEDED

    def remove_region(self, region: str) -> None:
        self.regions.discard(region)
        self.rows = {key: row for key, row in self.rows.items() if row.get("region") != region}

    def _write(self, record: Record) -> Write:
        values = record.values
        if self.operation == "insert":
            return Write((values["sku"], values["stamp"]), record.age, None)
        key = values["sku"].lower() if self.is_caseless else values["sku"]
        columns = frozenset(values) if self.operation == "upsert" else None
        return Write(key, record.age, columns, values["stamp"] if self.is_versioned else 0)

    def _objection(self, write: Write) -> Status | None:
        if objection := self.writes.objection(write):
            return objection
        stored = self.rows.get(write.key)
        if stored and (self.operation == "insert" or (self.is_versioned and write.version < stored["stamp"])):
            return Status.SUPERSEDED
        return None

    def _store(self, key: object, values: Row) -> bool:
        stored = self.rows.get(key, {"qty": 0} if self.is_constrained else {})
        row = stored | values | ({FLAG: False} if self.operation == "flag" else {})
        if self.is_constrained and not self._accepts(key, row):
            return False
        if row["stamp"] != stored.get("stamp"):
            self.log.append(row["stamp"])
        self.rows[key] = row
        return True

    def _accepts(self, key: object, row: Row) -> bool:
        taken = {other.get("code") for other_key, other in self.rows.items() if other_key != key} - {None}
        return (
            row["qty"] >= 0
            and row.get("region") in {None, *self.regions}
            and (self.operation == "insert" or row.get("code") not in taken)
        )

    def _delete(self, key: object) -> None:
        if self.operation == "remove":
            self.rows.pop(key, None)
        elif key in self.rows:
            self.rows[key][FLAG] = True
