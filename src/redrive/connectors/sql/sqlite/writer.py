"""Writing to SQLite."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.sqlite import affinity, catalogue, loop, types
from redrive.connectors.sql.sqlite.session import SqliteSession
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.connectors.sql.writer import STAGE, Job, Result, Writer


class SqliteWriter(Writer):
    session: SqliteSession

    def __init__(self, session: SqliteSession, table: Table) -> None:
        self.session = session
        self.table = self._declared = table
        self.referrers = list(catalogue.referrers(session, table.name))
        # SQLite has no way to make a deferred foreign key immediate.
        related = {table.name.name, *(child for child, _ in self.referrers)}
        self.checks_foreign_keys = not any(
            "deferred" in catalogue.definition(session, n).lower() for n in related
        )
        self.wary = False
        """A COMMIT has been refused, so every foreign key of the database is checked after each row."""

    def encode(self, name: str, values: pa.Array) -> tuple[pa.Array, dict[int, Fault]]:
        return affinity.encode(self.table.columns[name], self.table.storage[name].base, values)

    def value(self, name: str) -> str:
        return f"s.{self.table.slots[name]}"

    def text(self, name: str) -> str:
        return types.as_text(f"t.{quoted(name)}", self.table.columns[name].type.kind)

    def lookups(self, rows: pa.Table) -> Iterator[str]:
        self.stage(rows)
        yield STAGE

    def loop(self, job: Job, rows: pa.Table) -> Result:
        return loop.run(self, job, rows)

    def load(self, rows: pa.Table) -> None:
        self._insert(f"{self.table.name.sql} ({listed(self.names(rows))})", rows.drop_columns("pos"))

    def stage(self, rows: pa.Table) -> None:
        self.empty_stage(rows)
        self._insert(STAGE, rows)

    def empty_stage(self, rows: pa.Table) -> None:
        columns = ["pos integer primary key"]
        for name in self.names(rows):
            kept = self.table.storage[name]
            columns.append(
                f"{self.table.slots[name]} {kept.base} collate {quoted(kept.collation or 'BINARY')}"
            )
        self.session.run(f"drop table if exists temp.{STAGE}")
        self.session.run(f"create temporary table {STAGE} ({', '.join(columns)})")

    def _insert(self, into: str, rows: pa.Table) -> None:
        with self.session.for_each(
            f"insert into {into} values ({', '.join('?' * rows.num_columns)})"
        ) as insert:
            insert(rows)

    def update(self, job: Job, where: str) -> None:
        assignments = ", ".join(f"{quoted(name)} = {self.new_value(job, name)}" for name in job.changing)
        changed = " or ".join(
            f"t.{quoted(name)} is not {self.new_value(job, name)} collate binary" for name in job.changing
        )
        if len(job.changing) < 500:  # SQLite limits the depth of an expression.
            where = f"{where} and ({changed})"
        self.session.run(
            f"update {self.table.name.sql} as t set {assignments} from {STAGE} s "
            f"where {self.matches(job.key)} and {where}"
        )

    def delete(self, job: Job, where: str) -> None:
        keys = f"select {', '.join(map(self.value, job.key))} from {STAGE} s where {where}"
        self.session.run(f"delete from {self.table.name.sql} where ({listed(job.key)}) in ({keys})")

    def prepare(self, job: Job) -> None:
        self.table, self.wary = self._declared, False

    def recover(self, job: Job) -> bool:
        """The loop names the row behind most such refusals, and the wary loop that behind the rest."""
        if self.wary:
            return False
        self.wary = not self.table.predictable
        self.table = replace(self.table, reacts=True)
        return True
