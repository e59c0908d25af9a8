"""The few ways of writing that each database provides. The choice between them is made elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.faults import STALE, Fault
from redrive.connectors.sql.session import Session
from redrive.connectors.sql.table import Table, quoted
from redrive.model.target import Operation

STAGE = "_redrive_stage"


class Restart(Exception):
    """The database ended the transaction over one row. `Job.known` has its fault for the next attempt."""


@dataclass(frozen=True)
class Job:
    """What to do with some rows. Rows have a column `pos`, and the encoded values under `Table.slots`."""

    operation: Operation
    columns: tuple[str, ...]
    key: tuple[str, ...]
    keep_on_null: bool
    returning: tuple[str, ...]
    cut: Callable[[Sequence[int]], int | None]
    known: dict[int, Fault]
    """Rows that are left out, since they are certain to fail."""
    absent: Mapping[str, pa.BooleanArray] = field(default_factory=dict)
    """For each column that some rows lack, whether the row of each `pos` does."""
    version: str | None = None
    order: Sequence[int] | None = None
    """The positions in the order of writing, if that is not their own. Only the loop heeds it."""
    respelled: tuple[str, ...] = ()
    in_turn: bool = False
    """The rows affect each other through other tables, so they cannot be written as a set."""

    def cut_after(self, faults: Mapping[int, Fault]) -> int | None:
        """How many rows to keep. One that will be tried again has not failed yet."""
        known = self.known | dict(faults)
        failed = sorted(position for position, fault in known.items() if not (fault.early or fault == STALE))
        return self.cut(failed) if failed else None

    @property
    def changing(self) -> tuple[str, ...]:
        """The columns that an update sets."""
        return tuple(name for name in self.columns if name not in self.key or name in self.respelled)


@dataclass(frozen=True)
class Result:
    faults: dict[int, Fault] = field(default_factory=dict)
    returned: dict[int, Sequence[str | None]] = field(default_factory=dict)


class Writer(ABC):
    """In the SQL that it gives and takes, `t` is the table and `s` the staged rows."""

    session: Session
    table: Table

    checks_foreign_keys = True
    """Whether the database itself refuses an orphan before the statement ends."""

    stages = True
    """Whether we may create the temporary table that screening takes."""

    locking = ""
    """Ends a query, so that nobody else can change the rows of `t` that it finds."""

    has_loaded = False
    """Whether the last bulk load took all of its rows."""

    fills: bool | None = None
    """Whether our upserts have only filled a table that was empty. None before the first."""

    @abstractmethod
    def encode(self, name: str, values: pa.Array) -> tuple[pa.Array, dict[int, Fault]]:
        """The values as the driver takes them, and those that the database would change without a word."""

    @abstractmethod
    def loop(self, job: Job, rows: pa.Table) -> Result:
        """Writes one row at a time, as they stand in `rows`. A row that fails leaves no trace."""

    @abstractmethod
    def load(self, rows: pa.Table) -> None:
        """Inserts all the rows in order, or raises Refusal and leaves the undoing to the caller."""

    @abstractmethod
    def load_partial(self, job: Job, rows: pa.Table) -> None:
        """Does what `load` does, and gives a column its default in the rows that lack it."""

    @abstractmethod
    def stage(self, rows: pa.Table) -> None:
        """Makes these rows the contents of the temporary table `STAGE`, whatever their values."""

    @abstractmethod
    def update(self, job: Job, where: str) -> None:
        """Updates the table from the staged rows that meet a condition."""

    @abstractmethod
    def delete(self, job: Job, where: str) -> None: ...

    @abstractmethod
    def value(self, name: str) -> str:
        """A staged value, with its column's type and collation."""

    @abstractmethod
    def bit(self, hex: str, position: str) -> str:
        """Gives the condition that a bit is set in these bytes. Each byte counts from its lowest bit."""

    @abstractmethod
    def text(self, name: str) -> str:
        """A stored value, as canonical text."""

    @abstractmethod
    def lookups(self, rows: pa.Table) -> Iterator[str]:
        """The rows, some at a time, as things to select from. It takes no right but that to read."""

    def oversized(self, rows: pa.Table) -> dict[int, Fault]:
        """The encoded rows that are too large to be sent."""
        return {}

    def respelled(self, name: str, texts: pa.Array) -> pa.Array:
        """What `text` gave, made canonical where SQL cannot do that."""
        return texts

    def merges(self, job: Job) -> bool:
        """Whether `merge` would do for this job what the loop does."""
        return False

    def merge(self, job: Job, rows: pa.Table) -> None:
        """Upserts all the rows in order, or raises Refusal and leaves the undoing to the caller."""
        raise NotImplementedError

    def protect(self) -> None:  # noqa: B027
        """Called before the table is altered, which in a dry run must not last."""

    def prepare(self, job: Job) -> None:  # noqa: B027
        """Called before each write, outside its transaction."""

    def move_counter(self, counter: str, lowest: int, highest: int) -> None:  # noqa: B027
        """Moves it past these ids, where the database does not do so by itself. It never moves back."""

    def recover(self, job: Job) -> bool:
        """Whether a write that was refused as a whole, as at its COMMIT, is worth another attempt."""
        return False

    def names(self, rows: pa.Table) -> list[str]:
        """The table's names for the columns that the rows have after `pos`."""
        by_slot = {slot: name for name, slot in self.table.slots.items()}
        return [by_slot[slot] for slot in rows.column_names[1:]]

    def matches(self, names: Sequence[str]) -> str:
        return " and ".join(f"t.{quoted(name)} = {self.value(name)}" for name in names)

    def join(self, names: Sequence[str], rows: pa.Table | None = None) -> str:
        """`matches`, for all of these rows at once, or else for all of the staged ones."""
        return self.matches(names)

    def new_value(self, job: Job, name: str) -> str:
        """What an update sets a column to."""
        return self.updated(job, name, f"t.{quoted(name)}", self.value(name))

    def updated(self, job: Job, name: str, old: str, new: str, position: str = "s.pos") -> str:
        """Gives the SQL that chooses between a column's stored value and a row's."""
        return (
            f"coalesce({new}, {old})"
            if job.keep_on_null
            else self.unless_absent(job, name, new, old, position)
        )

    def unless_absent(self, job: Job, name: str, value: str, otherwise: str, position: str = "s.pos") -> str:
        if name not in job.absent:
            return value
        return f"case when {self.lacks(job, name, position)} then {otherwise} else {value} end"

    def lacks(self, job: Job, name: str, position: str = "s.pos") -> str:
        """Gives the condition that the row at a position lacks a column."""
        return self.bit(job.absent[name].buffers()[1].hex().decode(), position)

    def outranks(self, name: str, version: str) -> str:
        """Gives the condition that the stored row's version is higher than this one."""
        return f"t.{quoted(name)} > {version}"

    def narrowed(self, job: Job, rows: pa.Table) -> tuple[Job, pa.Table]:
        """Drops the columns that all of these rows lack, and keeps in `absent` only those that matter."""
        if not (job.absent and len(rows)):
            return job, rows
        counts = {
            name: mask.take(rows["pos"].combine_chunks()).true_count for name, mask in job.absent.items()
        }
        # A statement needs a column.
        names = tuple(name for name in job.columns if counts.get(name) != len(rows)) or job.columns[:1]
        absent = {name: job.absent[name] for name in names if counts.get(name)}
        if job.operation is Operation.INSERT and not self.table.view:
            columns = self.table.columns
            absent = {
                n: mask for n, mask in absent.items() if columns[n].has_default or not columns[n].nullable
            }
        slots = (self.table.slots[name] for name in names)
        return replace(job, columns=names, absent=absent), rows.select(["pos", *slots])


def only(rows: pa.Table, positions: Collection[int]) -> pa.Table:
    return rows.filter(_among(rows, positions)) if positions else rows.slice(0, 0)


def without(rows: pa.Table, positions: Collection[int]) -> pa.Table:
    return rows.filter(pc.invert(_among(rows, positions))) if positions else rows


def _among(rows: pa.Table, positions: Collection[int]) -> pa.Array:
    return pc.is_in(rows["pos"], pa.array(list(positions), pa.int32()))
