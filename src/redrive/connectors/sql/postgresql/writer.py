"""Writing to PostgreSQL: COPY for sets, and a loop on the server for single rows."""

import hashlib
import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql import faults
from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.postgresql import arrays, limits, loop, types
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.connectors.sql.session import Refusal
from redrive.connectors.sql.table import Table, listed, quoted
from redrive.connectors.sql.texts import as_singles, as_text
from redrive.connectors.sql.writer import STAGE, Job, Result, Writer
from redrive.model.types import Kind

_ROWS_AT_ONCE = 2048
_NARROW = {"smallint": pa.int16(), "integer": pa.int32()}
_EQUAL_IF_SAME = ("smallint", "integer", "bigint", "boolean", "timestamp", "text", "character varying")
_SENT_AS_TEXT = ("text", "character varying", "bpchar", "json")
"""Types whose binary form is their text."""


class PostgresqlWriter(Writer):
    session: PostgresqlSession
    locking = "for update of t"

    def __init__(self, session: PostgresqlSession, table: Table) -> None:
        self.session = session
        self.table = table
        self._stand_ins: dict[str, str] = {}
        """In a dry run, what fills each column in place of its sequence."""
        self._staged = pa.table({})

    def encode(self, name: str, values: pa.Array) -> tuple[pa.Array, dict[int, Fault]]:
        wanted, base = self.table.columns[name].type, self.table.storage[name].base
        if base in _NARROW:
            return values.cast(_NARROW[base]), {}
        if base == "real":
            return as_singles(values), {}
        if wanted.kind is Kind.ARRAY:
            values = arrays.all_from_json(values, wanted, base)
        return values, limits.unfit(self.table.columns[name], base, values, self.session.version)

    def value(self, name: str) -> str:
        kept = self.table.storage[name]
        exact = (
            "::numeric" if kept.base == "money" else ""
        )  # As text it would be read by the server's locale.
        cast = f"s.{self.table.slots[name]}{exact}::{kept.base}"
        return f"({cast} collate {kept.collation})" if kept.collation else cast

    def text(self, name: str) -> str:
        return types.as_text(f"t.{quoted(name)}", self.table.columns[name].type)

    def bit(self, hex: str, position: str) -> str:
        return f"get_bit(decode('{hex}', 'hex'), {position}) = 1"

    def lookups(self, rows: pa.Table) -> Iterator[str]:
        texts = (as_text(column.combine_chunks()) for column in rows.columns)
        positions, *others = (self.session.literal(arrays.column_literal(values)) for values in texts)
        lists = ", ".join([f"{positions}::int[]", *(f"{other}::text[]" for other in others)])
        yield f"(select * from unnest({lists}) u({', '.join(rows.column_names)}))"

    def loop(self, job: Job, rows: pa.Table) -> Result:
        try:
            with self.session.savepoint("redrive_stage"):
                self.stage(rows)
        except Refusal as refusal:  # The database's encoding lacks a character.
            if len(rows) == 1:
                self.stage(rows.slice(0, 0))  # Raises if the row is not to blame.
                return Result({rows["pos"][0].as_py(): faults.refused(refusal.words)})
            half = len(rows) // 2
            first, second = self.loop(job, rows.slice(0, half)), self.loop(job, rows.slice(half))
            return Result(first.faults | second.faults, first.returned | second.returned)
        return loop.run(self, job, rows)

    def load(self, rows: pa.Table) -> None:
        names = self.names(rows)
        has_money = any(self.table.storage[name].base == "money" for name in names)
        if self._stand_ins.keys() - names or has_money or not names:
            self.stage(rows)
            self.session.run(f"{self.insert(names)} from {STAGE} s order by s.pos")
            return
        rows = rows.drop_columns("pos")
        into = f"{self.table.name.sql} ({listed(names)})"
        if all(self._is_binary(name, field.type) for name, field in zip(names, rows.schema, strict=True)):
            self.session.copy(f"copy {into} from stdin (format binary)", _binary(rows))
        else:
            self.session.copy(f"copy {into} from stdin (format csv)", _csv(rows))

    def load_partial(self, job: Job, rows: pa.Table) -> None:
        values = self.inserted(job.columns)
        for name in job.absent:
            kept = self.table.storage[name]
            values[name] = self.unless_absent(
                job, name, values[name], f"({kept.default or 'null'})::{kept.base}"
            )
        self.stage(rows)
        self.session.run(f"{self._inserting(values)} from {STAGE} s order by s.pos")

    def _is_binary(self, name: str, sent: pa.DataType) -> bool:
        textual = self.table.storage[name].base in _SENT_AS_TEXT or self.table.columns[name].type.labels
        return bool(textual) or not pa.types.is_string(sent)

    def insert(self, names: Sequence[str]) -> str:
        """The statement that inserts `s`, up to its FROM."""
        return self._inserting(self.inserted(names))

    def inserted(self, names: Sequence[str]) -> dict[str, str]:
        """Gives the SQL for each column that an insert of these must name."""
        return self._stand_ins | {name: self.value(name) for name in names}

    def _inserting(self, values: dict[str, str]) -> str:
        columns = f"({listed(values)}) overriding system value" if values else ""
        return f"insert into {self.table.name.sql} as t {columns} select {', '.join(values.values())}"

    def stage(self, rows: pa.Table) -> None:
        columns = ["pos integer"]
        for name, field in zip(self.names(rows), list(rows.schema)[1:], strict=True):
            staged = "text" if field.type == pa.string() else self.table.storage[name].base
            columns.append(f"{field.name} {'numeric' if staged == 'money' else staged}")
        self.session.defer(
            f"drop table if exists pg_temp.{STAGE};"
            f"create temporary table {STAGE} ({', '.join(columns)}) on commit drop"
        )
        self.session.copy(f"copy {STAGE} from stdin (format binary)", _binary(rows))
        self._staged = rows

    def join(self, names: Sequence[str], rows: pa.Table | None = None) -> str:
        """Ids tend to come in order. Told their range, the planner reads only that much of the table."""
        keys = (self._staged if rows is None else rows)[self.table.slots[names[0]]]
        if not pa.types.is_integer(keys.type) or keys.null_count == len(keys):
            return self.matches(names)
        return f"{self.matches(names)} and t.{quoted(names[0])} between {pc.min(keys)} and {pc.max(keys)}"

    def assignments(self, job: Job, names: Sequence[str]) -> str:
        return ", ".join(f"{quoted(name)} = {self.new_value(job, name)}" for name in names)

    def update(self, job: Job, where: str) -> None:
        changed = " or ".join(self._differs(name, self.new_value(job, name)) for name in job.changing)
        self.session.run(
            f"update {self.table.name.sql} t set {self.assignments(job, job.changing)} from {STAGE} s "
            f"where {self.join(job.key)} and {where} and ({changed})"
        )

    def _differs(self, name: str, new: str) -> str:
        kept = self.table.storage[name]
        old = f"t.{quoted(name)}::{kept.base}"
        if kept.base.startswith(_EQUAL_IF_SAME) and not (kept.collation or kept.base.endswith("]")):
            return f"{old} is distinct from {new}"
        # Comparing bytes is slower, but works for types with no equality, and tells 1.0 from 1.00.
        return f"record_image_ne(row({old}), row({new}))"

    def delete(self, job: Job, where: str) -> None:
        self.session.run(
            f"delete from {self.table.name.sql} t using {STAGE} s where {self.join(job.key)} and {where}"
        )

    def prepare(self, job: Job) -> None:
        if self.session.dry_run and not self._stand_ins:
            self.session.attempt(self._make_stand_ins)

    def _make_stand_ins(self) -> None:
        """A rollback does not give back what was drawn from a sequence, so a dry run draws from a copy."""
        for name, kept in self.table.storage.items():
            if not kept.counter:
                continue
            copy = f"pg_temp._redrive_{hashlib.sha256(kept.counter.encode()).hexdigest()[:16]}"
            highest = ["0"]
            if self.table.readable and self.table.columns[name].type.kind is Kind.INTEGER:
                highest.append(f"(select max({quoted(name)}) from {self.table.name.sql})")
            if kept.counter_moves:
                highest.append(f"(select last_value - (not is_called)::int from {kept.counter})")
            start = self.session.rows(f"select greatest({', '.join(highest)}) + 1")[0][0]
            self.session.run(f"create temporary sequence if not exists {copy} start {start}")
            draw = f"nextval('{copy}')"
            self._stand_ins[name] = re.sub(r"nextval\('.*?'::regclass\)", draw, kept.default or draw)

    def move_counter(self, counter: str, lowest: int, highest: int) -> None:
        furthest = (
            f"case when seqincrement > 0 then least({highest}, seqmax) else greatest({lowest}, seqmin) end"
        )
        self.session.defer(
            # Without the lock, another writer could move it further between the look and the move.
            f"select pg_advisory_xact_lock(hashtext({self.session.literal('redrive ' + counter)}));"
            f"select setval(seqrelid, ({furthest})::bigint) from pg_sequence, {counter} "
            f"where seqrelid = {self.session.literal(counter)}::regclass "
            f"and case when seqincrement > 0 then {highest} >= last_value else {lowest} <= last_value end"
        )


def _binary(rows: pa.Table) -> Iterator[bytes]:
    from pgpq import ArrowToPostgresBinaryEncoder

    encoder = ArrowToPostgresBinaryEncoder(rows.schema)
    yield encoder.write_header()
    for batch in rows.to_batches(_ROWS_AT_ONCE):
        yield encoder.write_batch(batch)
    yield encoder.finish()


def _csv(rows: pa.Table) -> Iterator[memoryview]:
    from pyarrow import csv

    for batch in rows.to_batches(_ROWS_AT_ONCE):
        columns = [as_text(column) if column.type == pa.binary() else column for column in batch.columns]
        sink = pa.BufferOutputStream()
        csv.write_csv(
            pa.table(columns, names=rows.column_names), sink, csv.WriteOptions(include_header=False)
        )
        yield memoryview(sink.getvalue()).cast("B")
