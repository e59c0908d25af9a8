"""A session with MySQL or MariaDB, and the sorting of its errors."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from redrive.connectors.sql.connection import ServerSettings
from redrive.connectors.sql.mysql import tls
from redrive.connectors.sql.session import Disconnected, Overtime, Refusal, Rejected, Session
from redrive.connectors.sql.table import TableName
from redrive.connectors.sql.unreachable import cannot_connect
from redrive.connectors.sql.url import ServerUrl
from redrive.model.errors import IntegrationError
from redrive.model.location import Location

if TYPE_CHECKING:
    from pymysql.connections import Connection
    from pymysql.cursors import Cursor

OPTIONS = ("unix_socket", *tls.OPTIONS)
"""What a URL may pass on to the driver."""

_PACKET_BYTES = 2**16
_LONGEST_WAIT = 2_147_483
"""The most seconds that a timeout takes on every system."""
_SQL_MODE = (
    "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_ENGINE_SUBSTITUTION,ANSI_QUOTES"
)
_RECORD_CLASSES = ("01", "22", "23", "44", "45")
"""With these classes of SQLSTATE, an error fails a row whatever number a trigger has given it."""
_BROKEN_CHECK = 3819
# Many errors share the SQLSTATE HY000, so the rest are told apart by number. Any that is not listed fails
# the row that raises it.
_OVERTIME_CODES = {1969, 3024}
_TEMPORARY_CODES = {
    *(3, 5, 1021, 1026, 1030, 1037, 1038, 1040, 1041, 1114, 1135, 1203, 1226, 1461, 1637),  # A resource.
    *(1180, 1181, 1197, 1534, 1598, 3100, 3101),  # The transaction cannot be logged or committed.
    *(1205, 1213, 1317, 1614, 1689, 3058, 3572),  # A lock, a deadlock or a KILL QUERY.
    *(1020, 1206, 1412),  # A row or the table has changed since the snapshot, or locks have run out.
    *(1047, 1223, 1290, 1836, 1874),  # A cluster's node is not ready, or the server is read-only.
    *(1429, 1430),  # A federated table's server is away.
}
_LASTING_CODES = {
    *(1044, 1045, 1142, 1143, 1227, 1370, 1449, 1820),  # A right is missing.
    *(1049, 1051, 1054, 1109, 1146, 1356, 1812, 1814, 1932),  # So is a database, a table or a column.
    *(1036, 1288, 1348, 1393, 1395, 1471, 1792, 3989),  # The table, view or transaction is read-only.
    *(126, 144, 145, 1016, 1034, 1194, 1195, 1712),  # Stored data is damaged.
}
_LOST_CODES = {0, 1053, 1152, 1158, 1159, 1160, 1161, 1927, 2006, 2013, 2014, 2055, 4031}


class MysqlSession(Session):
    _connection: Connection[Cursor]
    largest_statement: int
    """In bytes."""
    loads: bool
    """Whether the server takes LOAD DATA LOCAL."""

    def __init__(self, settings: ServerSettings, url: ServerUrl, dry_run: bool) -> None:
        super().__init__(url.address("mysql", 3306), dry_run)
        self.database = url.database
        self.mariadb = False
        self.never_commits = False
        self.shadows: set[TableName] = set()
        """In a dry run, the temporary tables that stand in for real ones. Nothing else is written."""
        self._settings = settings
        self._url = url

    def _connect(self) -> None:
        import pymysql
        from pymysql.constants import CLIENT

        url, (host, port) = self._url, self._url.hosts[0]
        timeout = max(1, self._settings.connect_timeout.total_seconds())
        try:
            self._connection = pymysql.connect(
                host=host or "localhost",
                port=int(port or 3306),
                user=url.user or None,
                password=url.password.encode(),
                database=url.database,
                charset="utf8mb4",
                autocommit=True,
                client_flag=CLIENT.FOUND_ROWS | CLIENT.LOCAL_FILES,
                local_infile=False,  # The driver opens no file. `load` answers the server itself.
                connect_timeout=timeout,
                read_timeout=timeout,  # For a server that accepts the connection and never greets.
                unix_socket=url.options.get("unix_socket"),
                **tls.driver_options(url.options),
            )
        except (pymysql.Error, OSError, RuntimeError) as error:  # The last is for a missing package.
            words = str(error.args[-1])
            temporary = (
                isinstance(error, pymysql.Error)
                and error.args[0] in {2002, 2003, *_TEMPORARY_CODES, *_LOST_CODES}
                and "CERTIFICATE_VERIFY_FAILED" not in words
            )
            raise cannot_connect(self.address, words, temporary=temporary) from None
        vars(self._connection)["_read_timeout"] = None  # The driver has no public way to lift it.
        self._configure()

    def _configure(self) -> None:
        self.shadows.clear()
        facts = self.rows("select version(), @@max_allowed_packet, @@local_infile")
        version, self.largest_statement, self.loads = facts[0]
        self.mariadb = "MariaDB" in version
        settings = [
            f"sql_mode = '{_SQL_MODE}', time_zone = '+00:00', foreign_key_checks = 1, unique_checks = 1",
            f"{self._lock_waits()}, sql_safe_updates = 0",
            "sql_select_limit = 18446744073709551615, max_sort_length = 4096, sql_big_selects = 1",
            "completion_type = 'NO_CHAIN', sql_quote_show_create = 1",
        ]
        if self.mariadb:  # These allow hash joins, for keys with no index.
            settings.append("join_cache_level = 4, join_buffer_size = 8388608")
        idle = max(1, math.ceil(self._settings.idle_timeout.total_seconds()))
        # MySQL's only limit ends an idle session too, and a dry run's copies would go with it.
        settings.append(self._idle_limits(_LONGEST_WAIT if self.dry_run and not self.mariadb else idle))
        self.run(f"set session {', '.join(settings)}")

    def _lock_waits(self, patient: bool = True) -> str:
        """Return the settings that limit a wait for a row or a table. MySQL waits a second at least."""
        seconds = max(1, math.ceil(self._settings.lock_timeout.total_seconds())) if patient else 0
        return f"innodb_lock_wait_timeout = {seconds}, lock_wait_timeout = {seconds}"

    @contextmanager
    def without_lock_waits(self) -> Iterator[None]:
        self.run(f"set session {self._lock_waits(patient=False)}")
        try:
            yield
        finally:
            self.run(f"set session {self._lock_waits()}")

    def _idle_limits(self, seconds: int = _LONGEST_WAIT) -> str:
        """Return the settings that end a transaction after standing still this long, and no sooner."""
        if not self.mariadb:
            return f"wait_timeout = {seconds}"
        return (
            f"wait_timeout = {_LONGEST_WAIT}, idle_transaction_timeout = {seconds},"
            " idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0"
        )

    def _disconnect(self) -> None:
        with suppress(Exception):
            self._connection.close()

    def _begin(self, writing: bool) -> None:
        self.run("begin")

    def literal(self, text: str) -> str:
        return super().literal(text.replace("\\", "\\\\"))

    def location(self, name: TableName) -> Location:
        server, folds = self._instance
        path = tuple(part.lower() if folds else part for part in super().location(name).path)
        return Location(frozenset([self.address, server]), path)

    @cached_property
    def _instance(self) -> tuple[str, bool]:
        """Names the running server as every route to it does, and tells if it ignores the case of tables."""
        # The end of a UUID stands for the machine, with a number that is drawn at the server's start.
        query = "select concat(@@hostname, ':', @@port, ' ', right(uuid(), 17)), @@lower_case_table_names"
        ((server, folds),) = self.read(lambda: self.rows(query))
        return server, bool(int(folds))

    def run(self, statement: str | bytes) -> int:
        with self._translating():
            return int(self._connection.query(statement))

    def rows(self, query: str | bytes) -> list[tuple[Any, ...]]:
        with self._translating(), self._connection.cursor() as cursor:
            cursor.execute(query)  # type: ignore[arg-type]  # It takes bytes too.
            return list(cursor.fetchall())

    @property
    def insert_id(self) -> int:
        """The auto-increment of the row just inserted, even where a trigger has set it."""
        driver: Any = self._connection
        return int(driver.insert_id())

    def load(self, statement: str, data: Iterable[bytes], count: int) -> None:
        """Runs a LOAD DATA LOCAL, and sends this data whatever file the server asks for."""
        from pymysql.constants import COMMAND

        driver: Any = self._connection
        with self._translating():
            driver._execute_command(COMMAND.COM_QUERY, statement)
            driver._read_packet()
            for piece in data:
                for start in range(0, len(piece), _PACKET_BYTES):
                    driver.write_packet(piece[start : start + _PACKET_BYTES])
            driver.write_packet(b"")
            answer = driver._read_ok_packet()
        # In any mode, this statement skips or bends a bad row and only warns.
        if answer.warning_count or answer.affected_rows != count:
            raise Refusal("Some rows could not be loaded as they are.")

    def may(self, statement: str) -> bool:
        """Whether we have the rights that a statement takes. It is not run."""
        try:
            self.run(f"prepare redrive_probe from {self.literal(statement)}")
        except Rejected as error:
            return error.code not in (1044, 1142, 1143)
        return True

    @contextmanager
    def _translating(self) -> Iterator[None]:
        import pymysql

        try:
            yield
        except RuntimeError:  # The driver's answer to a request for a file.
            raise IntegrationError(f"{self.address} asked for a local file, and was given none.") from None
        except pymysql.Error as error:
            code = error.args[0] if isinstance(error.args[0], int) else 0
            words, state = str(error.args[-1]), getattr(error, "sqlstate", None) or ""
            if state[:2] in _RECORD_CLASSES or code == _BROKEN_CHECK:
                raise Refusal(words, code) from None
            if code in _LOST_CODES:
                raise Disconnected(f"The connection to {self.address} was lost: {words}") from None
            if code in _TEMPORARY_CODES or code in _LASTING_CODES or self._has_rolled_back():
                raise Rejected(self.address, words, code, temporary=code not in _LASTING_CODES) from None
            if code in _OVERTIME_CODES:
                raise Overtime(self.address, words) from None
            raise Refusal(words, code, self.address) from None

    def _has_rolled_back(self) -> bool:
        """Tell whether the last error ended the transaction, so that each statement would commit alone."""
        from pymysql.constants.SERVER_STATUS import SERVER_STATUS_IN_TRANS

        driver: Any = self._connection
        if not driver.server_status & SERVER_STATUS_IN_TRANS:
            return False
        self.run("do 0")  # An error brings no status.
        return not driver.server_status & SERVER_STATUS_IN_TRANS
