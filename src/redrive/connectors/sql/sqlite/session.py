"""A session with a SQLite file, and the sorting of its errors."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa

from redrive.connectors.sql.session import Refusal, Rejected, Session
from redrive.connectors.sql.sqlite.locks import SharedFile
from redrive.model.errors import IntegrationError

# The driver gives SQLite's words but not its codes. A trigger can raise any words, so it is the errors that
# are no record's fault that are listed.
_TEMPORARY = re.compile(
    r"database (table |schema )?is locked|database or disk is full|disk I/O error|out of memory"
)
_FINAL = re.compile(
    r"attempt to write a readonly database|unable to open database|file is not a database|locking protocol"
    r"|database disk image is malformed|malformed database schema|access permission denied|interrupted$"
    r"|no such (table|column|function|collation sequence|module|savepoint):|foreign key mismatch"
)
_DRIVER_WORDS = re.compile(r"^[A-Z_]+: (\[SQLite\] )?([Ff]ailed to [a-z ]+: )?")


class SqliteSession(Session):
    def __init__(self, path: Path, root: Path, lock_timeout: timedelta, dry_run: bool) -> None:
        # Cursors, pairs and open writes know a database by its address, so it moves with the project.
        super().__init__(
            f"sqlite:///{path.relative_to(root) if path.is_relative_to(root) else path}", dry_run
        )
        self._path = path
        self._lock_timeout = lock_timeout
        self._may_make = False
        self._handles = ExitStack()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def exists(self) -> bool:
        return self._may_make or self._path.exists()

    def make(self) -> None:
        with self.lock:
            if self.dry_run and not self.exists():
                self._use_scratch()
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise IntegrationError(f"Cannot create {self._path}: {error.strerror}.") from None
            self._may_make = True

    def check(self) -> None:
        if self.exists():
            with self.transaction():
                self.rows("select count(*) from sqlite_schema")

    def _connect(self) -> None:
        import adbc_driver_manager
        import adbc_driver_sqlite

        uri = f"{self._path.as_uri()}?mode={'rwc' if self._may_make else 'rw'}"
        file, driver = SharedFile.enter(self._path), ExitStack()
        self._handles.callback(file.leave, driver.close)
        try:
            with self._translating():
                database = driver.enter_context(adbc_driver_sqlite.connect(uri))
                self._connection = driver.enter_context(adbc_driver_manager.AdbcConnection(database))
            self.rows(f"pragma busy_timeout = {self._lock_timeout.total_seconds() * 1000:.0f}")
            for setting in ("foreign_keys = on", "cache_size = -32000", "temp.cache_size = -32000"):
                self.run(f"pragma {setting}")
            if self.rows("pragma journal_mode") == [("wal",)]:
                file.protect_log()
            # A dry run's one transaction would not survive a row that rolls it back, so that takes a copy.
            if self.never_commits and self.rows("select 1 from sqlite_schema where sql like '%rollback%'"):
                self._use_scratch()
                self.run(f"vacuum into {self.literal(str(self._path))}")
                self._disconnect()
                self._connect()
        except BaseException:
            self._disconnect()
            raise

    def _use_scratch(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="redrive-")
        self._path = Path(self._scratch.name, "dry-run.db")
        self.never_commits = False

    def _disconnect(self) -> None:
        with suppress(Exception):
            self._handles.close()

    def close(self) -> None:
        super().close()
        if self._scratch:
            self._scratch.cleanup()

    def _begin(self, writing: bool) -> None:
        self.run("begin immediate" if writing else "begin")

    def in_transaction(self) -> bool:
        try:
            self.run("begin")
        except IntegrationError:
            return True
        self.run("rollback")
        return False

    def run(self, statement: str) -> int:
        with self._statement(statement) as prepared, self._translating():
            return int(prepared.execute_update())

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with self._statement(query) as prepared, self._translating():
            # The driver settles a column's type by its first batch, and takes all NULLs for integers.
            prepared.set_options(**{"adbc.sqlite.query.batch_rows": str(2**20)})
            table = pa.RecordBatchReader.from_stream(prepared.execute_query()[0]).read_all()
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    @contextmanager
    def for_each(self, statement: str) -> Iterator[Callable[[pa.Table], None]]:
        """A function that runs the statement with each of some rows, up to the first that is refused."""
        with self._statement(statement) as prepared:

            def run(rows: pa.Table) -> None:
                with self._translating():
                    prepared.bind_stream(rows.__arrow_c_stream__())
                    prepared.execute_update()

            yield run

    @contextmanager
    def _statement(self, text: str) -> Iterator[Any]:
        import adbc_driver_manager

        statement = adbc_driver_manager.AdbcStatement(self._connection)
        try:
            with self._translating():
                statement.set_sql_query(text)
                statement.prepare()
        except Refusal as error:  # No value has been seen yet.
            statement.close()
            raise Rejected(self.address, error.words) from None
        try:
            yield statement
        finally:
            with suppress(adbc_driver_manager.Error):  # Closing repeats the statement's last error.
                statement.close()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        import adbc_driver_manager

        try:
            yield
        except (adbc_driver_manager.Error, OSError) as error:
            words = _DRIVER_WORDS.sub("", str(error)).partition("\nquery: ")[0].partition("\nQuery: ")[0]
            if words.startswith("failed to open"):  # Whatever the reason, the driver blames a lack of memory.
                raise IntegrationError(
                    f"Cannot open {self.address}. Check that it names a file, "
                    "and that this user may read and write it and its folder."
                ) from None
            temporary = bool(_TEMPORARY.match(words))
            if temporary or _FINAL.match(words):
                raise Rejected(self.address, words, temporary=temporary) from None
            raise Refusal(words) from None
