"""A table whose rows can be read, compared and written in one transaction, with nobody in between."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import pyarrow as pa

from redrive.connectors.sql import batch, faults, finding
from redrive.connectors.sql.dialect import Dialect, S
from redrive.connectors.sql.integrity import Counter, Referrer
from redrive.connectors.sql.receipts import Receipt
from redrive.connectors.sql.session import Refusal
from redrive.connectors.sql.table import Table, TableName, quoted
from redrive.connectors.sql.target import SqlTarget, WriteState
from redrive.connectors.sql.texts import as_text
from redrive.connectors.sql.writer import Job
from redrive.model.destinations import Identification
from redrive.model.outcomes import Outcomes
from redrive.model.target import Operation, Write
from redrive.model.types import Kind

T = TypeVar("T")


class LockingTable(SqlTarget[S]):
    def __init__(self, session: S, dialect: Dialect[S], name: TableName) -> None:
        super().__init__(session, dialect, name, may_create=False)
        self._jobs: dict[str, tuple[Job, pa.Table]] = {}
        """What an attempt has learnt about its rows, for the next."""

    @property
    def definition(self) -> Table:
        return self._writer().table

    def identify(self, *, ask: bool, create: bool = False) -> Identification:
        """Give the database an id at first sight, so that a new one is never taken for its predecessor."""
        return super().identify(ask=ask, create=True)

    def neighbour(self, name: TableName) -> "LockingTable[S]":
        """Open another table that can share this one's transactions."""
        return LockingTable(self._session, self._dialect, name)

    def referrers(self) -> list[Referrer]:
        """List the foreign keys that point to this table."""
        table = self.definition
        return self._session.attempt(lambda: list(self._dialect.integrity.referrers(self._session, table)))

    def never_reuses(self, id: Sequence[str]) -> bool:
        """Tell whether the catalogue shows that a deleted row's id is never given to another row."""
        table, never_repeats = self.definition, self._dialect.integrity.never_repeats
        is_borrowed = any(id[0] in key.columns for key in table.foreign_keys)
        if len(id) == 1 and table.columns[id[0]].type.kind is Kind.UUID and not is_borrowed:
            return True
        return self._session.attempt(lambda: any(never_repeats(self._session, table, name) for name in id))

    def counter(self, column: str) -> Counter | None:
        """Read the counter that fills a column of whole numbers, if there is one."""
        table = self.definition
        if table.columns[column].type.kind is not Kind.INTEGER:
            return None
        return self._session.attempt(lambda: self._dialect.integrity.counter(self._session, table, column))

    def last_values(self, column: str, highest: int | None, count: int) -> list[str]:
        """Give the highest values in a column of whole numbers, from `highest` down."""
        name = quoted(column)
        within = "" if highest is None else f"where {name} <= {highest}"
        query = f"select {name} from {self.definition.name.sql} {within} order by {name} desc limit {count}"
        return [str(value) for (value,) in self._session.attempt(lambda: self._session.rows(query))]

    def generation(self, id: str) -> int | None:
        """Read one of the numbers by which a restored database is noticed."""
        return self._session.attempt(lambda: self._receipts.generation(id))

    def commit_generation(self, id: str) -> int:
        """Advance such a number in a transaction of its own."""
        if self._session.dry_run or not self._receipts.prepare():
            return 0
        return self._session.attempt(lambda: self.advance_generation(id), writing=True)

    def reading(self, work: Callable[[], T]) -> T:
        """Do work that only reads, in one transaction."""
        return self._session.attempt(work)

    def atomically(self, write_id: str | None, work: Callable[[], None]) -> None:
        """Commits the work once, with a receipt where one can be kept. An attempt that is undone is repeated.

        Raises InDoubtError if it may have landed, and IntegrationError if it did not.
        """
        any_job = Job(Operation.UPDATE, (), (), False, (), lambda failed: None, {})
        with self._session.lock:
            self._jobs.clear()
            self._writer().prepare(any_job)
            receipted = bool(write_id) and not self._session.dry_run and self._receipts.prepare()
            state = WriteState(receipted, harmless=True)  # The work compares before it writes.
            self._persist(any_job, state, lambda: self._commit(write_id if receipted else None, work))

    def _commit(self, write_id: str | None, work: Callable[[], None]) -> None:
        with self._session.transaction(writing=True):
            if write_id and self._receipts.claim(write_id):
                return
            work()
            if write_id:
                self._receipts.store(write_id, Receipt(0, 0, {}))

    # The rest is for the work that `atomically` or `reading` is given.

    def advance_generation(self, id: str) -> int:
        """Raise a number that `generation` reads, and return it. Return 0 where no receipts are kept."""
        is_kept = not self._session.dry_run and self._receipts.name.schema in self._session.has_receipts
        return self._receipts.advance_generation(id) if is_kept else 0

    def lock(self, match: pa.Table, names: Sequence[str]) -> pa.Table:
        """Like `find`, and nobody else can change these rows until the transaction ends."""
        writer = self._writer()
        return finding.look_up(writer, match, names, writer.locking)

    def peek(self, match: pa.Table, names: Sequence[str]) -> pa.Table:
        """Find rows as they were last committed, with no right but that to read."""
        return finding.look_up(self._writer(), match, names, self._dialect.integrity.latest)

    def find_in(self, other: "LockingTable[Any]", match: pa.Table, names: Sequence[str]) -> pa.Table:
        """Find rows of another table, which may be in this transaction's database or in another."""
        return (other.peek if other._session is self._session else other.find)(match, names)

    def tentatively(self, name: str = "tentative") -> AbstractContextManager[Callable[[], object]]:
        """Give a function that undoes the block. Nested blocks need names of their own."""
        return self._session.savepoint(f"redrive_{name}")

    def put(self, write: Write) -> Outcomes:
        """Its id need only tell it from the other writes of the work, and be the same in each attempt."""
        writer = self._writer()
        if write.id not in self._jobs:
            self._jobs[write.id] = batch.plan(writer, write)
        job, rows = self._jobs[write.id]
        receipt = batch.apply(writer, job, rows, write, hopeful=True)
        batch.move_counters(writer, job, rows, receipt)
        return batch.outcomes(receipt, write)

    def put_with_new_key(self, old: Mapping[str, str], write: Write) -> Outcomes:
        """Updates one row, whose key has these texts until now."""
        session = self._session
        new = {name: as_text(write.rows[name].combine_chunks())[0].as_py() for name in old}

        def equations(texts: Mapping[str, str | None]) -> list[str]:
            return [f"{quoted(n)} = {'null' if t is None else session.literal(t)}" for n, t in texts.items()]

        try:
            with session.savepoint("redrive_key") as undo:
                session.run(
                    f"update {self._writer().table.name.sql} set {', '.join(equations(new))} "
                    f"where {' and '.join(equations(old))}"
                )
                if (outcomes := self.put(write)).exceptions:
                    undo()
                return outcomes
        except Refusal as refusal:
            if not session.in_transaction():
                raise
            return Outcomes(faults.explain({0: faults.refused(refusal.words)}, write.rows, write.key))
