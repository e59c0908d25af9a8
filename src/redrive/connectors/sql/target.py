"""A table as a target: each batch is written once, whatever breaks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import pyarrow as pa

from redrive.connectors.sql import batch, finding, footprints, hierarchy
from redrive.connectors.sql.dialect import Dialect, S
from redrive.connectors.sql.receipts import Receipt, Receipts
from redrive.connectors.sql.session import Refusal, Unanswered
from redrive.connectors.sql.sets import FEW_ROWS
from redrive.connectors.sql.table import Table, TableName
from redrive.connectors.sql.texts import as_text
from redrive.connectors.sql.writer import Job, Restart, Writer
from redrive.model.destinations import Identification
from redrive.model.errors import InDoubtError, IntegrationError
from redrive.model.footprint import Footprint
from redrive.model.location import Location
from redrive.model.outcomes import Outcomes
from redrive.model.target import Operation, Precedence, Shape, Target, Write
from redrive.model.types import Column

# What a write logs when it cannot keep a receipt: as it starts, and before rows may land that must not twice.
_NO_RECEIPT = "no receipt"
_AT_RISK = "at risk"

T = TypeVar("T")


@dataclass
class WriteState:
    """What one attempt at a write hands to the next."""

    receipted: bool
    harmless: bool
    """Writing it twice gives the same table as writing it once."""
    may_have_landed: bool = False
    receipt: Receipt | None = None


class SqlTarget(Target, Generic[S]):
    takes_partial_rows = True
    compares_versions = True

    def __init__(self, session: S, dialect: Dialect[S], name: TableName, may_create: bool) -> None:
        self.name = str(name)
        self.may_create = may_create
        self._session = session
        self._dialect = dialect
        self._table_name = name
        self._receipts = Receipts(session, dialect, name.schema)
        self._known_writer: Writer | None = None
        self._hopeful = True

    def identity(self) -> str:
        schema = self._table_name.schema
        return f"{self._session.address}#{schema}" if schema else self._session.address

    def location(self) -> Location:
        exists = self._known_writer or self.describe()
        return self._session.location(self._writer().table.name if exists else self._table_name)

    def identify(self, *, ask: bool, create: bool = False) -> Identification:
        session, id = self._session, None
        if ask and session.exists():
            id = session.attempt(self._receipts.database_id)
            if id is None and create and not session.dry_run and self._receipts.prepare():
                id = session.attempt(self._receipts.make_database_id, writing=True)
        return Identification(id, self._table_name.name.casefold(), exists=session.exists())

    def describe(self) -> Shape | None:
        return self._session.attempt(self._describe) if self._session.exists() else None

    def _describe(self) -> Shape | None:
        table = self._dialect.read_table(self._session, self._table_name)
        if table is None:
            schema = self._table_name.schema
            if self.may_create and schema and self._dialect.lacks_schema(self._session, schema):
                raise IntegrationError(
                    f'There is no schema "{schema}" in {self._session.address}. Create it, or name another.'
                )
            return None
        self._known_writer = self._dialect.writer(self._session, table)
        self.name = str(table.name) if self._table_name.schema else table.name.name
        self.compares_versions = table.transactional
        # Another target may name a parent with its schema or without.
        parents = {key.parent for key in table.foreign_keys} - {table.name}
        return Shape(
            columns=tuple(table.columns.values()),
            primary_key=table.primary_key,
            unique_keys=tuple(dict.fromkeys(unique.columns for unique in table.uniques if unique.whole)),
            parents=frozenset(name for p in parents for name in (str(p), p.name)) - {self.name},
            notes=(*table.notes, *_counter_notes(table), *self._receipt_notes(table)),
        )

    def footprint(
        self, operation: Operation | None, columns: Collection[str], key: Collection[str]
    ) -> Footprint:
        """Ask the catalogue what a lookup, or a write of these columns, can touch."""
        table = self._writer().table if self._known_writer or self.describe() else None

        def trace() -> Footprint:
            catalogue = self._dialect.catalogue(self._session)
            return footprints.trace(catalogue, self._table_name, table, operation, columns, key)

        return self._session.attempt(trace) if self._session.exists() else trace()

    def _receipt_notes(self, table: Table) -> tuple[str, ...]:
        if not table.transactional:
            why = f"{self.name} has no transactions"
        elif not self._receipts.allowed():
            why = f"This user may not create or write the table {self._receipts.name}"
        else:
            return ()
        return (f"{why}, so no receipts are kept: a batch that is cut off may be left in doubt.",)

    def _writer(self) -> Writer:
        if self._known_writer is None:
            self.describe()
        if self._known_writer is None:
            raise IntegrationError(f"There is no table {self.name} in {self._session.address}.")
        return self._known_writer

    def create(self, columns: Sequence[Column], key: Sequence[str]) -> None:
        self._session.make()
        create = partial(self._dialect.create_table, self._session, self._table_name, columns, key)
        try:
            self._session.attempt(create, writing=True)
        except Refusal as refusal:
            raise IntegrationError(f"{self.name} cannot be created. {refusal}") from None
        self._known_writer = None

    def extend(self, columns: Sequence[Column], unique: Sequence[str] = ()) -> None:
        writer = self._writer()
        writer.protect()
        with self._session.transaction(writing=True):
            for column in columns:
                self._dialect.add_column(self._session, writer.table.name, column)
            if unique:
                self._session.run(self._dialect.unique_index(writer.table.name, unique))
        self._known_writer = None

    def find(self, match: pa.Table, returning: Sequence[str]) -> pa.Table:
        writer = self._writer()
        return self._session.attempt(lambda: finding.look_up(writer, match, returning))

    def precedences(self, operation: Operation, rows: pa.Table, key: Sequence[str]) -> list[Precedence]:
        return hierarchy.precedences(self._writer().table, operation, rows, key, self.find)

    def write(self, write: Write) -> Outcomes:
        writer = self._writer()
        job, rows = batch.plan(writer, write)
        if job.operation is Operation.DELETE and len(rows) > FEW_ROWS and writer.table.predictable:
            job = replace(job, in_turn=self._deletes_interact)
        with self._session.lock:
            writer.prepare(job)
            table, dry_run = writer.table, self._session.dry_run
            progress = WriteState(
                receipted=not dry_run and table.transactional and self._receipts.prepare(),
                harmless=dry_run or not (job.operation is Operation.INSERT or table.reacts or table.view),
            )
            if not (progress.receipted or dry_run):
                write.log(_NO_RECEIPT)
            receipt = self._persist(job, progress, lambda: self._attempt(writer, job, rows, write, progress))
        self._hopeful = len(receipt.faults) == len(job.known)
        return batch.outcomes(receipt, write)

    @cached_property
    def _deletes_interact(self) -> bool:
        session, name = self._session, self._writer().table.name
        return session.attempt(lambda: footprints.deletes_interact(self._dialect.catalogue(session), name))

    def _persist(self, job: Job, progress: WriteState, attempt: Callable[[], T]) -> T:
        """Repeats an attempt that was undone, and once one that met a temporary error, where that is safe."""
        writer, retries = self._writer(), 0 if self._session.dry_run else 1
        while True:
            try:
                return attempt()
            except Restart:
                continue
            except IntegrationError as error:
                if isinstance(error, Refusal) and writer.recover(job):
                    continue
                progress.may_have_landed |= isinstance(error, Unanswered)
                safe = progress.receipted or progress.harmless or not progress.may_have_landed
                if error.temporary and safe and retries:
                    retries -= 1
                    continue
                if progress.may_have_landed:
                    raise InDoubtError(f"A batch may have been written to {self.name}. {error}") from None
                raise IntegrationError(
                    f"Cannot write to {self.name}. {error}", temporary=error.temporary
                ) from None

    def _attempt(
        self, writer: Writer, job: Job, rows: pa.Table, write: Write, progress: WriteState
    ) -> Receipt:
        risky = not (progress.receipted or progress.harmless)
        with self._session.transaction(writing=True):
            if progress.receipted:
                if earlier := self._receipts.claim(write.id):
                    return progress.receipt or _with_own_values(earlier, write)
                progress.may_have_landed = False
            if not writer.table.transactional:
                progress.may_have_landed = True
                if risky:
                    write.log(_AT_RISK)
            progress.receipt = receipt = self._apply(writer, job, rows, write)
            batch.move_counters(writer, job, rows, receipt)
            if progress.receipted:
                if own := _own_values(receipt, writer.table, job):
                    write.log(own)
                self._receipts.store(write.id, replace(receipt, output=receipt.output | {n: [] for n in own}))
            elif risky and writer.table.transactional:
                write.log(_AT_RISK)
        return receipt

    def _apply(self, writer: Writer, job: Job, rows: pa.Table, write: Write) -> Receipt:
        """Writes the rows, in a transaction that is open on the server."""
        return batch.apply(writer, job, rows, write, self._hopeful)

    def settle(self, write_id: str, log: Sequence[Any]) -> Outcomes | None:
        if _AT_RISK in log:
            raise IntegrationError(
                f"{self.name} keeps no receipts, so it cannot tell whether a batch landed."
            )
        if _NO_RECEIPT in log or not self._session.exists():
            return None
        if not self._session.dry_run and self._receipts.prepare():
            receipt = self._session.attempt(lambda: self._receipts.settle(write_id), writing=True)
        else:
            receipt = self._session.attempt(lambda: self._receipts.read(write_id))
        if receipt is None:
            return None
        output = receipt.output | (log[-1] if log else {})
        return batch.outcomes(replace(receipt, output={n: values for n, values in output.items() if values}))

    def forget(self, write_ids: Sequence[str]) -> None:
        if write_ids and not self._session.dry_run and self._session.exists() and self._receipts.prepare():
            self._session.attempt(lambda: self._receipts.forget(write_ids), writing=True)

    def latest_turn(self, series: str, strays: Sequence[str]) -> int | None:
        if not self._session.exists():
            return None  # Its file may yet be brought from the old machine.
        is_transactional = self.describe() is None or self._writer().table.transactional
        if not (is_transactional and self._session.attempt(self._receipts.allowed)):
            return None
        for write_id in strays:
            self.settle(write_id, ())
        return self._session.attempt(lambda: self._receipts.latest_turn(series))


def _counter_notes(table: Table) -> list[str]:
    return [
        f"This user may not move the sequence {kept.counter}, so it will not pass ids loaded into {name}."
        for name, kept in table.storage.items()
        if kept.counter and not kept.counter_moves
    ]


def _own_values(receipt: Receipt, table: Table, job: Job) -> dict[str, list[str | None]]:
    """The part of the output that the records brought, which a receipt must not hold. Ids are no secret."""
    return {n: v for n, v in receipt.output.items() if n in job.columns and not table.storage[n].counter}


def _with_own_values(receipt: Receipt, write: Write) -> Receipt:
    output = {
        name: receipt.output[name] or as_text(write.rows[name].combine_chunks()).to_pylist()
        for name in write.returning
    }
    return replace(receipt, output=output)
