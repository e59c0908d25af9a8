"""A session that only reads, and what each database must say for its rows to be a source."""

import re
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa

from redrive.connectors.sql.session import Disconnected, Session
from redrive.connectors.sql.table import Table, TableName, quoted
from redrive.model.source import Horizon
from redrive.model.types import Kind, ValueType
from redrive.values.conversion import MOMENTS, NUMBERS

Columns = Sequence[tuple[str, ValueType]]


class Scanner(Session):
    """Each of its transactions is read-only, and sees the database as of one moment."""

    lingers = True
    """Whether it stays connected for the next read."""

    @abstractmethod
    def table(self, name: TableName) -> Table | None: ...

    @abstractmethod
    def tables(self, schema: str | None) -> list[str]:
        """Without views, partitions and the database's own tables."""

    @abstractmethod
    def columns_of(self, query: str) -> Columns: ...

    @abstractmethod
    def stream(self, columns: Columns, rest: str) -> Iterator[pa.Table]:
        """The columns' canonical text, as strings or as unchecked UTF-8, about a piece at a time.

        `rest` is the statement from its FROM on.
        """

    @abstractmethod
    def horizon(self) -> Horizon:
        """Asked before the read begins, so that no transaction can end unnoticed between the two."""

    def lock_tables(self, relation: str) -> None:
        """Wait for whoever is altering the relation's tables, and keep others from it until the read ends."""

    def rewritten(self) -> str | None:
        """Name a locked table that has been rewritten since the snapshot, and so may look empty."""
        return None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """A transaction, even if the server has hung up since the last."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self.transaction())
            except Disconnected:
                stack.enter_context(self.transaction())
            yield

    def subquery(self, query: str) -> str:
        return f"({query}\n) q"  # The query may end in a comment.

    def moment(self, since: datetime) -> str:
        """The literal for a time in UTC, or for that wall time."""
        return f"'{since.isoformat(' ')}'"

    def changed(self, name: str, type: ValueType, since: str) -> str:
        """A condition that keeps at least the rows whose cursor is that high, or cannot be read."""
        column, start = quoted(name), parse_since(since)
        if isinstance(start, int):
            return f"{column} >= {start} or {column} is null" if type.kind in NUMBERS else "true"
        if type.kind not in (*MOMENTS, Kind.TEXT) or type.labels:
            return "true"
        least = self.moment(start) if type.kind is not Kind.TEXT else f"'{day_before(start)}'"
        return f"{column} >= {least} or {column} < '1000-01-01' or {column} is null"

    def among(self, name: str, type: ValueType, texts: Collection[str]) -> str:
        """Give a condition that keeps at least the rows in which the column has one of these texts."""
        is_plain = all(re.fullmatch(r"[ -~]*", text) for text in texts)  # Any character set has these.
        if type.kind is Kind.INTEGER and all(re.fullmatch("-?[0-9]+", text) for text in texts):
            literals = list(texts)
        elif type.kind in (Kind.TEXT, Kind.UUID) and type.native and is_plain:
            literals = [self.literal(text) for text in texts]
        else:
            return "true"
        return f"{quoted(name)} in ({', '.join(literals) or 'null'})"


class Scanners:
    """Each read has a session to itself, and one stays open for the next: a login takes many round trips."""

    def __init__(self, new: Callable[[], Scanner]) -> None:
        self._new = new
        self._all = [new()]
        self._idle = deque(self._all)
        self.address = self._all[0].address

    @contextmanager
    def borrow(self) -> Iterator[Scanner]:
        try:
            scanner = self._idle.pop()
        except IndexError:
            self._all.append(scanner := self._new())
        try:
            yield scanner
        finally:
            if self._idle or not scanner.lingers:
                scanner.disconnect()
            self._idle.appendleft(scanner)

    def close(self) -> None:
        for scanner in self._all:
            scanner.close()


def parse_since(since: str) -> int | datetime:
    """A time comes without its zone, in UTC."""
    if re.fullmatch(r"-?\d+", since):
        return int(since)
    moment = datetime.fromisoformat(since)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def day_before(moment: datetime) -> date:
    """Whatever its offset, the text of a later time does not sort before this day."""
    return max(moment.date(), date.min + timedelta(days=1)) - timedelta(days=1)
