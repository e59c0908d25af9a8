"""Reading from MySQL or MariaDB, with an unbuffered cursor."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, timedelta
from typing import Any

import pyarrow as pa

from redrive.connectors.sql.mysql import catalogue, types
from redrive.connectors.sql.mysql.session import MysqlSession
from redrive.connectors.sql.scanner import Columns, Scanner
from redrive.connectors.sql.session import Rejected
from redrive.connectors.sql.table import Table, TableName, quoted
from redrive.model.source import PIECE_BYTES, Horizon, Writers
from redrive.model.types import Kind, ValueType
from redrive.values.text import canonical_text

_CELL_BYTES = 40
"""What Python spends on a value besides its text."""

# The protocol's codes for types, and its marks for bytes and for unsigned numbers.
_INTEGERS = {1: "tinyint", 2: "smallint", 3: "int", 8: "bigint", 9: "mediumint"}
_TIMES = {7: "timestamp", 11: "time", 12: "datetime"}
_PLAIN = {4: "float", 5: "double", 10: "date", 13: "year", 242: "vector", 245: "json"}
_DECIMAL, _BIT, _BINARY, _UNSIGNED = 246, 16, 63, 32

# The server does not say what a transaction has written. A session of another database seldom writes to this
# one, and some is always open on a busy server, so it holds back a number cursor only once it has lasted.
_TRANSACTIONS = """
    select trx_id, timestampdiff(second, trx_started, now()), trx_rows_modified + trx_lock_structs > 0
           and (ifnull(db = database(), true) or trx_started < now() - interval 10 second)
    from information_schema.innodb_trx left join information_schema.processlist on id = trx_mysql_thread_id
    where trx_mysql_thread_id <> connection_id() and (trx_mysql_thread_id <> 0 or trx_rows_modified > 0)
"""


class MysqlScanner(MysqlSession, Scanner):
    def _configure(self) -> None:
        super()._configure()
        statement_limit = "max_statement_time" if self.mariadb else "max_execution_time"
        self.run(f"set session {self._idle_limits()}, {statement_limit} = 0, net_write_timeout = 3600")
        self.run("set session transaction isolation level repeatable read")

    def _begin(self, writing: bool) -> None:
        # The snapshot is taken by the first read of a row, which comes after `lock_tables`.
        self.run("start transaction read only")

    def lock_tables(self, relation: str) -> None:
        self.run(f"select 1 from {relation} limit 0")

    def table(self, name: TableName) -> Table | None:
        # MySQL keeps a weak lock on a table that it has described. Waiting for the real one with that in
        # hand would deadlock with whoever is about to alter the table.
        try:
            self.lock_tables(name.sql)
        except Rejected as error:
            if error.temporary:
                raise
        return catalogue.read_table(self, name)

    def tables(self, schema: str | None) -> list[str]:
        found = self.rows(f"show full tables from {quoted(schema or self.database)}")
        return sorted(name for name, sort in found if sort in ("BASE TABLE", "SYSTEM VERSIONED"))

    def subquery(self, query: str) -> str:
        """MariaDB drops a subquery's ORDER BY unless it has a LIMIT."""
        ending = re.split(r"(?i)\border\s+by\b", query)[1:][-1:]
        if ending and not re.search(r"(?i)\b(limit|offset|fetch)\s+(\d|first|next)[^()]*$", ending[0]):
            query += "\nlimit 18446744073709551615"
        return super().subquery(query)

    def columns_of(self, query: str) -> Columns:
        driver: Any = self._connection
        self.run(f"select * from {self.subquery(query)} limit 0")
        return [(field.name, types.value_type(_native(field))) for field in driver._result.fields]

    def horizon(self) -> Horizon:
        now, offset = self.rows(
            "select now(6), timestampdiff(second, now(), convert_tz(now(), '+00:00', @@global.time_zone))"
        )[0]
        found = []
        self.run("set time_zone = system")  # Servers differ on the zone of `trx_started`, but for this one.
        with suppress(Rejected):  # It takes the PROCESS right.
            found = self.rows(_TRANSACTIONS)
        self.run("set time_zone = '+00:00'")
        open_for = timedelta(seconds=max((age + 1 for _, age, _ in found), default=0))
        ids = [int(id) for id, _, may_write in found if may_write]
        writers = Writers(min(ids, default=None), max(ids, default=None))
        return Horizon(now.replace(tzinfo=UTC) - open_for, timedelta(seconds=offset or 0), writers)

    def stream(self, columns: Columns, rest: str) -> Iterator[pa.Table]:
        driver: Any = self._connection
        texts = ", ".join(_text(quoted(name), type) for name, type in columns)
        with self._translating():
            driver.query(f"select {texts} {rest}", unbuffered=True)
            result = driver._result
            result.converters = [(None, None)] * len(columns)  # Arrow decodes whole columns.
            rows, size = [], 0
            try:
                while row := result._read_rowdata_packet_unbuffered():
                    rows.append(row)
                    size += sum(map(len, filter(None, row))) + _CELL_BYTES * len(row)
                    if size >= 4 * PIECE_BYTES:
                        yield _table(columns, rows)
                        rows, size = [], 0
            finally:
                result.unbuffered_active = False  # Or the driver would read to the end before it lets go.
            if rows:
                yield _table(columns, rows)


def _native(field: Any) -> str:
    """The declared type that a result's column amounts to."""
    code, unsigned = field.type_code, bool(field.flags & _UNSIGNED)
    if code == 1 and field.length == 1 and not unsigned:
        return "tinyint(1)"
    if code in _INTEGERS:
        return _INTEGERS[code] + " unsigned" * unsigned
    if code in _TIMES:
        return f"{_TIMES[code]}({min(field.scale, 6)})"
    if code == _DECIMAL:  # Its length counts the point and the sign.
        return f"decimal({field.length - bool(field.scale) - (not unsigned)},{field.scale})"
    if code == _BIT:
        return f"bit({field.length})"
    return _PLAIN.get(code) or ("longblob" if field.charsetnr == _BINARY else "longtext")


def _text(column: str, type: ValueType) -> str:
    if type.kind is Kind.BOOLEAN:  # A tinyint(1) holds other numbers too.
        return f"case {column} + 0 when 1 then 'true' when 0 then 'false' else cast({column} + 0 as char) end"
    return column if type.kind in (Kind.BYTES, Kind.TEXT) else types.as_text(column, type)


def _table(columns: Columns, rows: list[tuple[bytes | None, ...]]) -> pa.Table:
    texts = {}
    for (name, type), cells in zip(columns, zip(*rows, strict=True), strict=True):
        values = types.respelled(pa.array(cells, pa.binary()), type)
        texts[name] = canonical_text(values, type) if type.kind is Kind.BYTES else values
    return pa.table(texts)
