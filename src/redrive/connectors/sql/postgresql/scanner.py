"""Reading from PostgreSQL: COPY writes CSV, and Arrow splits it."""

import selectors
from collections.abc import Iterator
from datetime import datetime

import pyarrow as pa

from redrive.connectors.sql.postgresql import activity, catalogue, rewrites, types
from redrive.connectors.sql.postgresql.session import PostgresqlSession
from redrive.connectors.sql.scanner import Columns, Scanner
from redrive.connectors.sql.table import Table, TableName, quoted
from redrive.model.source import PIECE_BYTES, Horizon
from redrive.model.types import Kind, ValueType

_TABLES = """
    select relname::text from pg_class c join pg_namespace n on n.oid = relnamespace
    where nspname = {schema} and relkind in ('r', 'p') and not relispartition
    and not exists (select from pg_depend where objid = c.oid and deptype = 'e') order by 1
"""

_BLOCKS_IN_A_PIECE = 16
"""Arrow reserves a whole block's size for each column, and the server waits while a large block is split."""


class PostgresqlScanner(PostgresqlSession, Scanner):
    def _begin(self, writing: bool) -> None:
        no_limits = {"idle_in_transaction_session_timeout": "0", "statement_timeout": "0"}
        self._start("repeatable read read only", no_limits)
        self.flush()  # `reading` must learn now whether the server has hung up.

    def table(self, name: TableName) -> Table | None:
        return catalogue.read_table(self, name, for_writing=False)

    def tables(self, schema: str | None) -> list[str]:
        query = _TABLES.format(schema=self.literal(schema) if schema else "current_schema()")
        return [name for (name,) in self.rows(query)]

    def columns_of(self, query: str) -> Columns:
        cursor = self._send(f"select * from {self.subquery(query)} limit 0")
        result = cursor.pgresult
        assert result is not None
        return [
            (column.name, catalogue.read_type(self, result.ftype(at), result.fmod(at))[0])
            for at, column in enumerate(cursor.description or ())
        ]

    def horizon(self) -> Horizon:
        return activity.read_horizon(self)

    def lock_tables(self, relation: str) -> None:
        self.defer(f"select from {relation} limit 0")

    def rewritten(self) -> str | None:
        return rewrites.find_rewritten(self)

    def moment(self, since: datetime) -> str:
        return f"'{since.isoformat(' ')}+00:00'"  # A column of wall times ignores the offset.

    def stream(self, columns: Columns, rest: str) -> Iterator[pa.Table]:
        from pyarrow import csv

        texts = ", ".join(_text(quoted(name), type) for name, type in columns)
        names = [str(at) for at in range(len(columns))]
        parsing = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
        converting = csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        # The header also keeps Arrow from taking a first value's U+FEFF for a byte order mark.
        header = ",".join(names).encode() + b"\n"
        tables, size = [], 0
        for block in self._blocks(f"copy (select {texts} {rest}) to stdout (format csv)", header):
            reading = csv.ReadOptions(use_threads=False, block_size=len(block) + 1)
            tables.append(csv.read_csv(pa.py_buffer(block), reading, parsing, converting))
            if (size := size + len(block)) >= PIECE_BYTES:
                piece, tables, size = pa.concat_tables(tables).combine_chunks(), [], 0
                yield piece
        if tables:
            yield pa.concat_tables(tables).combine_chunks()

    def _blocks(self, statement: str, header: bytes) -> Iterator[bytearray]:
        """Straight from libpq, since psycopg's own loop takes three times as long for each row."""
        from psycopg import errors, pq

        link = self._connection.pgconn
        with self._translating(), selectors.DefaultSelector() as selector:
            selector.register(link.socket, selectors.EVENT_READ)

            def wait() -> None:
                selector.select()
                link.consume_input()

            def conclude() -> None:
                while link.is_busy():
                    wait()
                if (result := link.get_result()) and result.status == pq.ExecStatus.FATAL_ERROR:
                    raise errors.error_from_result(result)

            link.send_query(statement.encode())
            while link.flush():
                link.consume_input()
            conclude()
            block, next_row = bytearray(header), link.get_copy_data
            while True:
                size, row = next_row(1)
                if size > 0:
                    block += row
                    if len(block) >= PIECE_BYTES // _BLOCKS_IN_A_PIECE:
                        yield block
                        block = bytearray(header)
                elif size == 0:
                    wait()
                else:
                    break
            conclude()  # The outcome of the COPY, and then the end of its results.
            conclude()
            if len(block) > len(header):
                yield block


def _text(column: str, type: ValueType) -> str:
    """`types.as_text`, less the casts that COPY makes needless."""
    if type.kind is Kind.DECIMAL:
        return f"{column}::numeric"
    differs = type.kind in (Kind.BOOLEAN, Kind.ARRAY, Kind.INSTANT, Kind.TEXT)
    return types.as_text(column, type) if differs else column
