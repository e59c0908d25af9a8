"""One of the two tables, and its rows as ids and digests."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.locking import LockingTable
from redrive.engine.sync.merging import NULL, Digests
from redrive.ledger.counters import Reset
from redrive.model.source import Tabular
from redrive.model.target import Operation, Write
from redrive.model.types import Column, Kind, ValueType
from redrive.steps.digests import SEPARATOR, comparable, md5
from redrive.values.conversion import Values, attempt
from redrive.values.converted import each, whole
from redrive.values.documents import canonical


class RowDigests:
    """Of many rows' values. Most rows of a first run are stored without ever being looked at one by one."""

    def __init__(self, texts: Mapping[int, pa.Array]) -> None:
        # All columns in one go, since many values are far cheaper each than few.
        long = md5(pa.chunked_array(texts.values(), pa.string()).combine_chunks())
        digests = pc.binary_slice(long, 0, 8).view(pa.int64()).fill_null(NULL)
        count = len(digests) // (len(texts) or 1)
        self.columns = {tag: digests.slice(at * count, count) for at, tag in enumerate(texts)}

    def __getitem__(self, at: int) -> Digests:
        return dict(zip(self.columns, self._rows[at], strict=True))

    @cached_property
    def _rows(self) -> list[tuple[int, ...]]:
        return list(zip(*(column.to_pylist() for column in self.columns.values()), strict=True))


@dataclass(frozen=True)
class Side:
    name: str
    """`source` or `target`."""
    table: LockingTable[Any]
    source: Tabular
    columns: Mapping[int, Column]
    """Those that are kept in step, each under a number that its counterpart on the other side shares."""
    key: tuple[int, ...]
    id: tuple[Column, ...]
    """What tells its rows apart even when their key changes."""
    cursor: Column | None
    recycles_ids: bool
    """Whether its table, in normal use, could give a deleted row's id to a row with another key."""
    reset: Reset = Reset.NONE

    @property
    def is_keyed_by_id(self) -> bool:
        return {self.columns[tag].name for tag in self.key}.issubset(self.id_names)

    @cached_property
    def reuses_ids(self) -> bool:
        """Whether a row with another key could have a deleted row's id."""
        return self.recycles_ids or (self.reset is not Reset.NONE and not self.is_keyed_by_id)

    @property
    def id_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.id)

    @property
    def read_columns(self) -> tuple[Column, ...]:
        return tuple(dict.fromkeys(filter(None, (*self.id, *self.columns.values(), self.cursor))))

    @property
    def read_names(self) -> list[str]:
        return [column.name for column in self.read_columns]

    @property
    def identifying_names(self) -> list[str]:
        """The columns that tell whether a row is the one that was paired."""
        return self.read_names if self.reuses_ids else list(self.id_names)

    def find(self, ids: Iterable[str | None], names: Sequence[str]) -> pa.Table:
        """Read those of the rows that exist, outside any transaction. The first column is their position."""
        wanted = [id for id in ids if id is not None]
        if not wanted:
            return pa.table({name: pa.array([], pa.string()) for name in ("_position", *names)})
        return self.table.find(self.id_values(wanted), names)

    def living(self, ids: Iterable[str | None]) -> set[str | None]:
        return set(self.ids(self.find(ids, self.id_names)))

    def ids(self, texts: pa.Table) -> list[str | None]:
        """None where a part is NULL."""
        parts = (_normal(whole(texts[column.name]), column.type) for column in self.id)
        ids: list[str | None] = pc.binary_join_element_wise(*parts, SEPARATOR).to_pylist()
        return ids

    def ids_given(self, rows: pa.Table) -> list[str | None] | None:
        """Those that the rows will have once they are inserted, where they alone decide that."""
        if not (self.table.definition.predictable and set(self.id_names) <= set(rows.column_names)):
            return None
        parts = (normal_text(whole(rows[column.name]), column.type) for column in self.id)
        ids = pc.binary_join_element_wise(*parts, SEPARATOR)
        return None if ids.null_count else list(ids.to_pylist())

    def highest_drawn(self, ids: Iterable[str | None]) -> int:
        """Give the value that the counter has passed once rows are inserted with these ids, or else 0."""
        first = self.id[0]
        kept = self.table.definition.storage[first.name]
        is_passed = kept.counter_moves or first not in self.columns.values()
        if not (kept.counter and is_passed and first.type.kind is Kind.INTEGER):
            return 0
        return max((int(id.partition(SEPARATOR)[0]) for id in ids if id), default=0)

    def id_texts(self, ids: Iterable[str | None]) -> pa.Table:
        parts = pc.split_pattern(pa.array(ids, pa.string()), SEPARATOR)
        return pa.table({name: pc.list_element(parts, at) for at, name in enumerate(self.id_names)})

    def id_values(self, ids: Iterable[str | None]) -> pa.Table:
        """As the table takes them."""
        return typed_rows(self.id, self.id_texts(ids).columns)

    def write(self, operation: Operation, positions: Sequence[int], rows: pa.Table) -> Write:
        """Make the write of the rows that some records of a batch lead to."""
        columns = tuple(each for each in self.read_columns if each.name in rows.column_names)
        key = () if operation is Operation.INSERT else self.id_names
        return Write(f"{operation} {rows.column_names} {positions}", operation, columns, rows, key)

    def digests(self, texts: pa.Table) -> RowDigests:
        """Of the columns that the rows have."""
        present = {tag: column for tag, column in self.columns.items() if column.name in texts.column_names}
        return RowDigests({tag: _normal(whole(texts[each.name]), each.type) for tag, each in present.items()})


def typed_rows(columns: Sequence[Column], texts: Iterable[pa.Array | pa.ChunkedArray]) -> pa.Table:
    """Convert texts to values to look rows up by. A text that its column cannot hold finds none."""
    return pa.table({c.name: _typed(whole(values), c.type) for c, values in zip(columns, texts, strict=True)})


def normal_text(values: pa.Array, type: ValueType) -> pa.Array:
    """One spelling for each value, in whichever database it has been."""
    text = comparable(values, Column("", type))
    return each(canonical, pa.string())(text).array if type.kind is Kind.JSON else text


def _normal(texts: pa.Array, type: ValueType) -> pa.Array:
    """SQLite lets a column hold what its type cannot read. Such a text stays as it is."""
    return texts if type.kind is Kind.TEXT else pc.coalesce(normal_text(_typed(texts, type), type), texts)


def _typed(texts: pa.Array, type: ValueType) -> pa.Array:
    return attempt(Values(texts, type.kind), type).array
