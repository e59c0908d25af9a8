"""Writing to MySQL and MariaDB."""

from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.mysql import literals, loop, types
from redrive.connectors.sql.mysql.session import Denied, MysqlSession
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.connectors.sql.texts import positions
from redrive.connectors.sql.writer import STAGE, Job, Result, Writer
from redrive.model.types import Kind

_STATEMENT_BYTES = 2**19
_LOOKUPS_AT_ONCE = 2000
_STAGED = {
    Kind.DATE: "date",
    Kind.TIME: "time(6)",
    Kind.TIMESTAMP: "datetime(6)",
    Kind.INSTANT: "datetime(6)",
}


class MysqlWriter(Writer):
    session: MysqlSession

    def __init__(self, session: MysqlSession, table: Table) -> None:
        self.session = session
        self.table = table
        self.checks_foreign_keys = not (session.dry_run and table.foreign_keys)  # A temporary table has none.
        self.stages = session.may(f"create temporary table {STAGE} (pos integer)")

    def encode(self, name: str, values: pa.Array) -> tuple[pa.Array, dict[int, Fault]]:
        faults = literals.unfit(self.table.columns[name], self.table.storage[name].base, values)
        if values.type in (pa.string(), pa.binary()):
            # The server hangs up on a statement that is too long, and escaping may double a value.
            huge = pc.greater(pc.binary_length(values), self.session.largest_statement // 2 - 2**12)
            faults |= dict.fromkeys(
                positions(huge), Fault("is too large for the server's max_allowed_packet", (name,))
            )
        return values, faults

    def value(self, name: str) -> str:
        staged, collation = f"s.{self.table.slots[name]}", self.table.storage[name].collation
        if not collation or self.table.columns[name].type.kind is Kind.JSON:
            return f"cast({staged} as float)" if self.table.columns[name].type.native == "float" else staged
        charset = collation.partition("_")[0]
        if charset == "utf8mb4":
            return f"({staged} collate {collation})"
        # A character that the column lacks would turn into a question mark. Writing the NULL that is given
        # instead must fail, so `update` takes the staged value itself.
        converted = f"convert({staged} using {charset})"
        return f"(if(hex(convert({converted} using utf8mb4)) = hex({staged}), {converted}, null) collate {collation})"

    def text(self, name: str) -> str:
        return types.as_text(f"t.{quoted(name)}", self.table.columns[name].type)

    def lookups(self, rows: pa.Table) -> Iterator[str]:
        heading = f"select {', '.join(f'null as {name}' for name in rows.column_names)} from dual where false"
        for start in range(0, len(rows), _LOOKUPS_AT_ONCE):
            selects = literals.tuples(rows.slice(start, _LOOKUPS_AT_ONCE), " union all select ", "")
            for run in literals.runs(selects, _STATEMENT_BYTES):
                yield f"({heading}{literals.concatenated(run, '').decode()})"

    def loop(self, job: Job, rows: pa.Table) -> Result:
        return loop.run(self, job, rows)

    def load(self, rows: pa.Table) -> None:
        self._insert(f"{self.table.name.sql} ({listed(self.names(rows))})", rows.drop_columns("pos"))

    def stage(self, rows: pa.Table) -> None:
        columns = [f"{self.table.slots[name]} {self._staged(name, rows)}" for name in self.names(rows)]
        self.session.run(f"drop temporary table if exists {STAGE}")
        self.session.run(
            f"create temporary table {STAGE} ({', '.join(['pos integer primary key', *columns])}) "
            "engine = InnoDB character set utf8mb4"
        )
        self._insert(STAGE, rows)

    def _staged(self, name: str, rows: pa.Table) -> str:
        wanted, values = self.table.columns[name].type, rows[self.table.slots[name]]
        if wanted.kind in (Kind.INTEGER, Kind.FLOAT, Kind.BOOLEAN):
            return "double" if wanted.kind is Kind.FLOAT else types.declare(wanted, None)
        if wanted.kind is Kind.DECIMAL:
            return wanted.native.partition(" ")[0]
        if wanted.kind in _STAGED:
            return _STAGED[wanted.kind]
        longest = pc.max(pc.binary_length(values)).as_py() or 1
        short, long = ("varbinary", "longblob") if wanted.kind is Kind.BYTES else ("varchar", "longtext")
        return f"{short}({longest})" if longest * rows.num_columns < 1800 else long

    def _insert(self, into: str, rows: pa.Table) -> None:
        for run in literals.runs(literals.tuples(rows), _STATEMENT_BYTES):
            self.session.run(f"insert into {into} values ".encode() + literals.concatenated(run, ","))

    def update(self, job: Job, where: str) -> None:
        value = "coalesce(s.{0}, t.{1})" if job.keep_on_null else "s.{0}"
        changes = ", ".join(
            f"t.{quoted(name)} = {value.format(self.table.slots[name], quoted(name))}"
            for name in job.changing
        )
        self.session.run(
            f"update {STAGE} s join {self.table.name.sql} t on {self.matches(job.key)} set {changes} where {where}"
        )

    def delete(self, job: Job, where: str) -> None:
        self.session.run(
            f"delete t from {STAGE} s join {self.table.name.sql} t on {self.matches(job.key)} where {where}"
        )

    def prepare(self, job: Job) -> None:
        if self.session.dry_run:
            self.session.attempt(self._shadow)

    def _shadow(self) -> None:
        """Hides the table behind a temporary copy, since no rollback turns back an auto-increment."""
        name, run = self.table.name, self.session.run
        if name in self.session.shadows:
            return
        copy = quoted(name.schema or "", "_redrive_copy")
        stored = listed(column.name for column in self.table.columns.values() if not column.computed)
        with suppress(Denied):  # A view, partitions or a full-text index cannot be copied this way.
            run(f"create temporary table {copy} like {name.sql}")
        run(f"create temporary table if not exists {copy} select * from {name.sql} where false")
        run(f"alter table {copy} engine = InnoDB")
        run("set session transaction isolation level read committed")  # So that copying locks no row.
        run(f"insert into {copy} ({stored}) select {stored} from {name.sql}")
        run(f"alter table {copy} rename to {name.sql}")
        self.session.shadows.add(name)
