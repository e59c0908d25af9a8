"""Tables that wait on disk, so that two sets of any size can be compared in bounded memory."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.source import Piece
from redrive.model.types import Field
from redrive.values.converted import whole

ROWS_AT_ONCE = 400_000
_MOST_SHARES = 200
"""Each is an open file."""
_BYTES_IN_MEMORY = 2**18
_GOLDEN_RATIO = pa.scalar(0x9E3779B97F4A7C15, pa.uint64())


class Spool:
    """Its file has no name, so nothing is left of it however the process ends."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.rows = 0
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(folder))  # noqa: SIM115
        self._sizes: list[int] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def add(self, table: pa.Table) -> None:
        start = self._file.seek(0, os.SEEK_END)
        with pa.ipc.new_stream(pa.PythonFile(self._file, "w"), table.schema) as stream:
            stream.write(table)
        self._sizes.append(self._file.tell() - start)
        self.rows += table.num_rows

    def add_digests(self, digests: pa.Array, **others: pa.Array) -> None:
        """As `digest`, beside each one's position in the spool as `row`."""
        self.add(
            pa.table({"digest": digests, "row": pa.arange(self.rows, self.rows + len(digests)), **others})
        )

    def __iter__(self) -> Iterator[pa.Table]:
        for start, size in zip(accumulate(self._sizes, initial=0), self._sizes, strict=False):
            self._file.seek(start)
            yield pa.ipc.open_stream(self._file.read(size)).read_all()


class PieceSpool:
    """It can stand in for a snapshot, so that its records are read just as captured ones are."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.fields: tuple[Field, ...] = ()
        self.rows = 0
        self._values = Spool(folder)
        self._shells: list[Piece] = []
        self._decisions: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._values.__exit__()

    def add(self, piece: Piece) -> None:
        self.fields = tuple({field.name: field for field in (*self.fields, *piece.fields)}.values())
        self.rows += piece.values.num_rows
        self._values.add(piece.values)
        self._shells.append(replace(piece, values=None))

    def extend(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            self.add(piece)

    def __iter__(self) -> Iterator[Piece]:
        return (
            replace(shell, values=values) for shell, values in zip(self._shells, self._values, strict=True)
        )

    def scan(self, names: Sequence[str]) -> Iterator[pa.Table]:
        return (columns_of(piece, names) for piece in self)

    def recall(self, topic: str) -> str | None:
        return self._decisions.get(topic)

    def remember(self, topic: str, decision: str) -> None:
        self._decisions[topic] = decision


def columns_of(piece: Piece, names: Sequence[str]) -> pa.Table:
    """NULL where it has no such field."""
    held = dict(zip((field.name for field in piece.fields), piece.values.columns, strict=True))
    nothing = pa.nulls(piece.values.num_rows, pa.string())
    return pa.table({name: held.get(name, nothing) for name in names})


def shares(*spools: Spool) -> Iterator[tuple[pa.Table, ...]]:
    """The rows of each, a share at a time. Rows with one `digest` are in one share, and keep their order.

    Each spool must have been given a table, if only an empty one.
    """
    count = min(max(spool.rows for spool in spools) // ROWS_AT_ONCE + 1, _MOST_SHARES)
    with ExitStack() as stack:
        divided = (_divided(spool, count, stack) if count > 1 else [spool] for spool in spools)
        for share in zip(*divided, strict=True):
            yield tuple(pa.concat_tables(tables).combine_chunks() for tables in share)


def _divided(spool: Spool, count: int, stack: ExitStack) -> list[Spool]:
    parts = [stack.enter_context(Spool(spool.folder)) for _ in range(count)]
    for table in spool:
        # An integer key is its own digest, so its bits need stirring.
        stirred = pc.multiply(pc.binary_slice(whole(table["digest"]), 0, 8).view(pa.uint64()), _GOLDEN_RATIO)
        places = pc.divide(stirred, pa.scalar(2**64 // count + 1, pa.uint64())).cast(pa.int16())
        for place, part in enumerate(parts):
            part.add(table.filter(pc.equal(places, place)))
    return parts
