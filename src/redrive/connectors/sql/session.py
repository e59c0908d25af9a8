"""The one database session that all targets of a connection share."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from redrive.connectors.sql.table import TableName
from redrive.model.errors import IntegrationError
from redrive.model.location import Location

T = TypeVar("T")


class Rejected(IntegrationError):
    """The database answered a statement with an error. Unless that is temporary, the transaction goes on."""

    def __init__(self, speaker: str, words: str, code: int = 0, *, temporary: bool = False) -> None:
        super().__init__(f"{speaker} said: {words}", temporary=temporary)
        self.words = words
        self.code = code


class Refusal(Rejected):
    """An error that fails the row which raises it. Left uncaught, it ends the run."""

    def __init__(self, words: str, code: int = 0, speaker: str = "The database") -> None:
        super().__init__(speaker, words, code)


class Overtime(Rejected):
    """A statement outlasted the server's time limit. The transaction goes on, so fewer rows may yet fit."""

    def __init__(self, speaker: str, words: str) -> None:
        super().__init__(speaker, words, temporary=True)


class Disconnected(IntegrationError):
    def __init__(self, message: str) -> None:
        super().__init__(message, temporary=True)


class Unanswered(Disconnected):
    """The connection broke during a COMMIT."""


class Session(ABC):
    """Statements run inside `transaction`, which connects when needed and lets in one thread at a time.

    A driver's errors come out as `Rejected`, `Disconnected` or a plain IntegrationError.
    """

    def __init__(self, address: str, dry_run: bool) -> None:
        self.address = address
        """The database's URL, without user or password."""
        self.dry_run = dry_run
        self.never_commits = dry_run
        """All work shares one transaction, which closing rolls back."""
        self.lock = threading.RLock()
        self.may_keep_receipts: dict[str | None, bool] = {}
        """By schema, as far as any target has asked."""
        self.has_receipts: set[str | None] = set()
        """The schemas in which their table is known to be."""
        self.portions: dict[TableName, int] = {}
        """For each table on which a statement has run out of time, how many rows to write at once."""
        self._connected = False
        self._is_open = False

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _disconnect(self) -> None:
        """Rolls back by closing. It does not raise."""

    @abstractmethod
    def _begin(self, writing: bool) -> None: ...

    @abstractmethod
    def run(self, statement: str) -> int:
        """The number of rows that the statement wrote."""

    @abstractmethod
    def rows(self, query: str) -> list[tuple[Any, ...]]: ...

    def defer(self, statement: str) -> None:
        """Runs a statement, but maybe only along with the next, which then raises its error."""
        self.run(statement)

    def flush(self) -> None:  # noqa: B027
        """Runs what has been deferred."""

    def sign(self, write_id: str) -> None:  # noqa: B027
        """Lets `evict` find this transaction."""

    def evict(self, write_id: str) -> None:  # noqa: B027
        """Ends the transaction that signed this, where the server would not by its own timeouts."""

    def is_at_work(self, write_id: str) -> bool:
        """Tell whether the transaction that signed this is known to be open, and waiting for no lock."""
        return False

    def without_lock_waits(self) -> AbstractContextManager[None]:
        """Make the statements of a block fail at once where they would wait for a lock."""
        return nullcontext()

    def literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def in_transaction(self) -> bool:
        """False once an error has ended the whole transaction, where it might have ended one statement."""
        return True

    def location(self, name: TableName) -> Location:
        """Says where a table is, given its name as the catalogue spells it."""
        return Location(frozenset([self.address]), (name.schema or "", name.name))

    def exists(self) -> bool:
        """False for a database that has yet to be made."""
        return True

    def make(self) -> None:  # noqa: B027
        """Lets the next transaction make the database, where that is ours to do."""

    def check(self) -> None:
        with self.transaction():
            self.rows("select 1")

    def disconnect(self) -> None:
        with self.lock:
            if self._connected:
                self._connected = False
                self._disconnect()

    def close(self) -> None:
        self.disconnect()

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[None]:
        with self.lock:
            opening = False
            if not self._connected:
                self._connect()
                self._connected = True
                opening = self.never_commits
            try:
                if opening:
                    self._begin(writing=False)
                with self.savepoint() if self.never_commits else self._committing(writing):
                    self._is_open = True
                    try:
                        yield
                    finally:
                        self._is_open = False
            except BaseException as error:
                # An interrupted driver may be in the middle of a message. A new session is always sound.
                if not (self.never_commits and isinstance(error, Refusal)):
                    self.disconnect()
                raise

    @contextmanager
    def _committing(self, writing: bool) -> Iterator[None]:
        self._begin(writing)
        yield
        self.flush()  # So that only a break during the COMMIT itself leaves a doubt.
        try:
            self.run("commit")
        except Disconnected as error:
            raise Unanswered(str(error)) from None

    @contextmanager
    def savepoint(self, name: str = "redrive") -> Iterator[Callable[[], object]]:
        """Undoes its block if that is refused, or calls the function that it is given.

        MySQL forgets a savepoint when another takes its name, so nested ones need names of their own.
        """
        self.defer(f"savepoint {name}")

        def undo() -> None:
            self.defer(f"rollback to savepoint {name}")

        try:
            yield undo
        except Rejected as error:
            if (isinstance(error, Overtime) or not error.temporary) and self.in_transaction():
                undo()
                self.defer(f"release savepoint {name}")
            raise
        self.defer(f"release savepoint {name}")

    def read(self, work: Callable[[], T]) -> T:
        """Does work that only reads: in this thread's open transaction, or else in one of its own."""
        with self.lock:
            return work() if self._is_open else self.attempt(work)

    def attempt(self, work: Callable[[], T], writing: bool = False) -> T:
        """Does repeatable work in a transaction, and once more after a temporary error."""
        try:
            with self.transaction(writing):
                return work()
        except IntegrationError as error:
            # A new session would have lost all that a dry run has done so far.
            if self.dry_run or not error.temporary:
                raise
        with self.transaction(writing):
            return work()
