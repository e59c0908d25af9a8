"""Writing to MySQL and MariaDB."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.mysql import dry_run, limits, literals, loop, types, vectors
from redrive.connectors.sql.mysql.catalogue import AUTO_INCREMENT
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.connectors.sql.texts import as_singles, positions
from redrive.connectors.sql.writer import STAGE, Job, Result, Writer
from redrive.model.target import Operation
from redrive.model.types import Kind

_ROWS_AT_ONCE = 4096
_LOOKUPS_AT_ONCE = 2000
_STAGED = {
    Kind.DATE: "date",
    Kind.TIME: "time(6)",
    Kind.TIMESTAMP: "datetime(6)",
    Kind.INSTANT: "datetime(6)",
}


class MysqlWriter(Writer):
    session: MysqlSession
    locking = "for update"

    def __init__(self, session: MysqlSession, table: Table) -> None:
        self.session = session
        self.table = table
        self.checks_foreign_keys = not (session.dry_run and table.foreign_keys)  # A temporary table has none.
        self.stages = session.may(f"create temporary table {STAGE} (pos integer)")

    def encode(self, name: str, values: pa.Array) -> tuple[pa.Array, dict[int, Fault]]:
        column = self.table.columns[name]
        if vectors.is_vector(column.type):
            return vectors.encode(column, values)
        faults = limits.unfit(column, self.table.storage[name], values)
        if (column.type.kind, column.type.bits) == (Kind.FLOAT, 32):  # As stored, so that a key matches.
            values = as_singles(values).cast(pa.float64())
        if self.table.storage[name].base == "char" and values.type == pa.string():
            # The server drops the padding when it stores a value, but a NO PAD collation compares with it.
            values = pc.ascii_rtrim(values, " ")
        return values, faults

    def oversized(self, rows: pa.Table) -> dict[int, Fault]:
        """The server hangs up on a statement that is too long, and escaping may double a value."""
        most = self.session.largest_statement // 2 - 2**12 - 40 * rows.num_columns
        sizes = [
            pc.binary_length(column).fill_null(0)
            for column in rows.columns
            if column.type in (pa.string(), pa.binary())
        ]
        huge = positions(pc.greater(reduce(pc.add, sizes), most)) if sizes and len(rows) else []
        return dict.fromkeys(huge, Fault("is too large for the server's max_allowed_packet"))

    def value(self, name: str) -> str:
        staged, collation = f"s.{self.table.slots[name]}", self.table.storage[name].collation
        if not collation or self.table.columns[name].type.kind is Kind.JSON:
            return staged
        charset = collation.partition("_")[0]
        if charset == "utf8mb4":
            return f"({staged} collate {collation})"
        # A character that the column lacks would turn into a question mark, and match the wrong row.
        converted = f"convert({staged} using {charset})"
        intact = f"hex(convert({converted} using utf8mb4)) = hex({staged})"
        return f"(if({intact}, {converted}, null) collate {collation})"

    def text(self, name: str) -> str:
        return types.as_text(f"t.{quoted(name)}", self.table.columns[name].type)

    def bit(self, hex: str, position: str) -> str:
        return f"(ascii(substr(x'{hex}', {position} div 8 + 1, 1)) >> mod({position}, 8) & 1)"

    def respelled(self, name: str, texts: pa.Array) -> pa.Array:
        return types.respelled(texts, self.table.columns[name].type)

    def lookups(self, rows: pa.Table) -> Iterator[str]:
        heading = f"select {', '.join(f'null as {name}' for name in rows.column_names)} from dual where false"
        for start in range(0, len(rows), _LOOKUPS_AT_ONCE):
            selects = literals.tuples(rows.slice(start, _LOOKUPS_AT_ONCE), " union all select ", "")
            for run in literals.runs(selects, literals.STATEMENT_BYTES):
                yield f"({heading}{literals.concatenated(run, '').decode()})"

    def loop(self, job: Job, rows: pa.Table) -> Result:
        return loop.run(self, job, rows)

    def load(self, rows: pa.Table) -> None:
        names = self.names(rows)
        # LOAD DATA reads a number as text, which a bit would take for bytes, and a year of 0 for 2000.
        textual = all(self.table.storage[name].base not in ("bit", "year") for name in names)
        self._insert(self.table.name.sql, names, rows.drop_columns("pos"), textual)

    def load_partial(self, job: Job, rows: pa.Table) -> None:
        opening = f"insert into {self.table.name.sql} ({listed(job.columns)}) values "
        self._send(opening, loop.values_of(self.table, job, rows))

    def stage(self, rows: pa.Table) -> None:
        columns = [f"{self.table.slots[name]} {self._staged(name, rows)}" for name in self.names(rows)]
        self.session.run(f"drop temporary table if exists {STAGE}")
        self.session.run(
            f"create temporary table {STAGE} ({', '.join(['pos integer primary key', *columns])}) "
            "engine = InnoDB character set utf8mb4"
        )
        self._insert(STAGE, rows.column_names, rows)

    def _staged(self, name: str, rows: pa.Table) -> str:
        wanted, values = self.table.columns[name].type, rows[self.table.slots[name]]
        if wanted.kind in (Kind.INTEGER, Kind.FLOAT, Kind.BOOLEAN):
            return "double" if wanted.kind is Kind.FLOAT else types.declare(wanted, None)
        if wanted.kind is Kind.DECIMAL:
            return wanted.native.partition(" ")[0]
        if wanted.kind in _STAGED:
            return _STAGED[wanted.kind]
        longest = pc.max(pc.binary_length(values)).as_py() or 1
        short, long = ("varbinary", "longblob") if values.type == pa.binary() else ("varchar", "longtext")
        return f"{short}({longest})" if longest * rows.num_columns < 1800 else long

    def _insert(self, table: str, names: Sequence[str], rows: pa.Table, textual: bool = True) -> None:
        if self.session.loads and textual and pa.binary() not in rows.schema.types:
            pieces = (rows.slice(start, _ROWS_AT_ONCE) for start in range(0, len(rows), _ROWS_AT_ONCE))
            self.session.load(
                f"load data local infile 'rows' into table {table} character set utf8mb4 "
                f"fields terminated by ',' optionally enclosed by '\\'' ({listed(names)})",
                (literals.concatenated(literals.tuples(piece, "", "\n"), "") for piece in pieces),
                len(rows),
            )
            return
        self._send(f"insert into {table} ({listed(names)}) values ", literals.tuples(rows))

    def _send(self, opening: str, tuples: pa.Array, ending: str = "") -> None:
        for run in literals.runs(tuples, literals.STATEMENT_BYTES):
            self.session.run(opening.encode() + literals.concatenated(run, ",") + ending.encode())

    def merges(self, job: Job) -> bool:
        """ON DUPLICATE KEY fires on any unique index, and first makes up a whole row as if to insert it."""
        table = self.table
        if job.operation is not Operation.UPSERT or job.keep_on_null or self.session.dry_run:
            return False
        others = [column for name, column in table.columns.items() if name not in job.columns]
        checked = {name for check in table.checks for name in check.columns}
        return (
            bool(job.changing and table.uniques)
            and all(unique.plain and set(unique.columns) == set(job.key) for unique in table.uniques)
            and all((each.nullable or each.has_default) and each.name not in checked for each in others)
            and not (table.generates_ids(job.columns) or any(each.computed for each in others))
            and self.session.may(f"({','.join(['null'] * len(job.columns))})".join(self._merging(job)))
        )

    def merge(self, job: Job, rows: pa.Table) -> None:
        opening, ending = self._merging(job)
        self._send(opening, literals.tuples(rows.drop_columns("pos")), ending)

    def _merging(self, job: Job) -> tuple[str, str]:
        """What comes before the rows, and after."""
        changes = ", ".join(f"{name} = values({name})" for name in map(quoted, job.changing))
        opening = f"insert into {self.table.name.sql} ({listed(job.columns)}) values "
        return opening, f" on duplicate key update {changes}"

    def update(self, job: Job, where: str) -> None:
        # Not `value`, whose NULL for a text that does not fit would be written where it must be refused.
        pairs = ((name, f"t.{quoted(name)}", f"s.{self.table.slots[name]}") for name in job.changing)
        changes = ", ".join(f"{old} = {self.updated(job, name, old, new)}" for name, old, new in pairs)
        self.session.run(f"update {self._joined(job)} set {changes} where {where}")

    def delete(self, job: Job, where: str) -> None:
        self.session.run(f"delete t from {self._joined(job)} where {where}")

    def _joined(self, job: Job) -> str:
        return f"{STAGE} s join {self.table.name.sql} t on {self.matches(job.key)}"

    def move_counter(self, counter: str, lowest: int, highest: int) -> None:
        if counter != AUTO_INCREMENT:  # MariaDB's sequence ignores whichever of the two lies behind it.
            self.session.run(f"do setval({counter}, {lowest}), setval({counter}, {highest})")

    def protect(self) -> None:
        if self.session.dry_run:
            self.session.attempt(lambda: dry_run.shadow(self.session, self.table))

    def prepare(self, job: Job) -> None:
        if self.session.dry_run:
            self.protect()
            self.table = replace(self.table, transactional=True)
        elif not self.table.transactional and job.operation is Operation.INSERT:
            # Asked now, since a later refusal could not be told from one that left half a batch behind.
            into, nothing = f"{self.table.name.sql} ({listed(job.columns)})", ",".join("0" * len(job.columns))
            trial = f"insert into {into} select {nothing} from dual where false"
            self.session.attempt(lambda: self.session.run(trial))
