"""Snapshots held in memory, and short ways to read and map them."""

from dataclasses import dataclass, field

import pyarrow as pa

from redrive.definitions.section import Section
from redrive.model.target import Operation, Shape
from redrive.model.types import TEXT, Column, Field, Form
from redrive.steps.mapping import Mapping
from redrive.steps.rules import as_batch
from redrive.values.reader import Reader
from redrive.values.text import canonical_text


@dataclass
class Saved:
    """Columns of saved text, by a field or by the name of a field of cells."""

    columns: dict
    piece: int = 1_000
    memory: dict = field(default_factory=dict)
    scans: int = 0

    @property
    def fields(self):
        return tuple(each if isinstance(each, Field) else Field(each) for each in self.columns)

    def table(self):
        arrays = {
            f.name: pa.array(v, pa.string()) for f, v in zip(self.fields, self.columns.values(), strict=True)
        }
        return pa.table(arrays | {"_file": pa.repeat("orders.csv", len(next(iter(arrays.values()))))})

    def scan(self, names):
        self.scans += 1
        return self.pieces(self.table().select(list(names)))

    def pieces(self, table):
        return (table.slice(start, self.piece) for start in range(0, table.num_rows, self.piece))

    def recall(self, topic):
        return self.memory.get(topic)

    def remember(self, topic, decision):
        self.memory[topic] = decision


class Failed(str):
    """The message of a record that failed. It equals any part of itself, so a test can name just that."""

    def __eq__(self, other):
        return isinstance(other, Failed) and (str(self) in str(other) or str(other) in str(self))

    def __ne__(self, other):
        return not self == other

    def __repr__(self):
        return f"Failed({str(self)!r})"

    __hash__ = str.__hash__


def reader_of(saved, **options):
    return Reader(saved if isinstance(saved, Saved) else Saved(saved), Section(options, "orders.yaml"))


def mapping_of(reader, columns, rules=None, *, operation="insert", key=(), keep_on_null=False, wants=()):
    """With no columns, the target is open."""
    shape = Shape(tuple(columns), open=not columns, wants=wants)
    return Mapping(
        "map",
        Section(rules or {}, "orders.yaml", {(name,): line for line, name in enumerate(rules or (), 10)}),
        reader,
        shape,
        target="orders",
        operation=Operation(operation),
        key=key,
        keep_on_null=keep_on_null,
    )


def rows_of(mapping, reader):
    """For each record, its canonical texts by column, or else `Failed`."""
    types = {column.name: column.type for column in mapping.columns}
    rows = []
    for piece in reader.snapshot.pieces(reader.snapshot.table().select(mapping.reads or ["_file"])):
        outcomes = mapping.apply(as_batch(piece))
        output = outcomes.output
        assert output.num_rows == piece.num_rows
        texts = pa.table(
            {name: canonical_text(output[name], types.get(name, TEXT)) for name in output.column_names}
        )
        for index, row in enumerate(texts.to_pylist()):
            rows.append(Failed(outcomes.exceptions[index].message) if index in outcomes.exceptions else row)
    return rows


def mapped(rule, saved, type=TEXT, **options):
    """What a rule puts into a column `out` of this type."""
    reader = reader_of(saved, **options)
    rows = rows_of(mapping_of(reader, [Column("out", type)], {"out": rule}), reader)
    return [row if isinstance(row, Failed) else row["out"] for row in rows]


def converted(cells, type, form=Form.CELL, **options):
    return mapped("cell", {Field("cell", form): cells}, type, **options)
