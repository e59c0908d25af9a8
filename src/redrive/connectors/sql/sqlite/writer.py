"""Writing to SQLite."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.sqlite import affinity, catalogue, loop, types, versions
from redrive.connectors.sql.sqlite.session import SqliteSession
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.connectors.sql.writer import STAGE, Job, Result, Writer

_NAME = re.compile(
    r"(?i)(?!(null|true|false|current_(date|time|timestamp))$)[^\W\d][\w$]*"
    r"""|"([^"]|"")*"|\[[^]]*]|`([^`]|``)*`"""
)
"""After DEFAULT, a name stands for its own text."""


def _unquoted(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name[0] in '"`' else name.strip("[]")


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

    def bit(self, hex: str, position: str) -> str:
        byte = f"instr(x'{bytes(range(256)).hex()}', substr(x'{hex}', {position} / 8 + 1, 1)) - 1"
        return f"(({byte}) >> ({position} % 8) & 1)"

    def outranks(self, name: str, version: str) -> str:
        kind = self.table.columns[name].type.kind
        return f"{versions.rank(f't.{quoted(name)}', kind)} > {versions.rank(version, kind)}"

    def inserted(self, job: Job, name: str, row: str) -> str:
        """Gives the SQL for what an insert of the staged row `row` stores in a column."""
        value = f"{row}.{self.table.slots[name]}"
        if name not in job.absent:
            return value
        return self.unless_absent(job, name, value, self.defaults.get(name, "null"), f"{row}.pos")

    @cached_property
    def defaults(self) -> dict[str, str]:
        table = self.session.literal(self.table.name.name)
        found = self.session.rows(f"select name, dflt_value from pragma_table_xinfo({table})")
        return {
            name: self.session.literal(_unquoted(text)) if _NAME.fullmatch(text) else f"({text}\n)"
            for name, text in found
            if text is not None and not self.table.storage[name].counter
        }

    def lookups(self, rows: pa.Table) -> Iterator[str]:
        self.stage(rows)
        yield STAGE

    def loop(self, job: Job, rows: pa.Table) -> Result:
        return loop.run(self, job, rows)

    def load(self, rows: pa.Table) -> None:
        self._insert(f"{self.table.name.sql} ({listed(self.names(rows))})", rows.drop_columns("pos"))

    def load_partial(self, job: Job, rows: pa.Table) -> None:
        self.stage(rows)
        values = ", ".join(self.inserted(job, name, "s") for name in job.columns)
        into = f"{self.table.name.sql} ({listed(job.columns)})"
        self.session.run(f"insert into {into} select {values} from {STAGE} s order by s.pos")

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
