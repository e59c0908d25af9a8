"""Reads what a run captured."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import accumulate

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.ledger import edits, groups
from redrive.ledger.database import Row
from redrive.ledger.edits import StoredEdit
from redrive.ledger.fragments import listed
from redrive.ledger.ledger import Ledger
from redrive.ledger.pieces import FAULT_COLUMNS, event_table, file_name, files_in, lacking
from redrive.model.errors import IntegrationError
from redrive.model.refs import Part, Ref, as_array
from redrive.model.source import Unreadable
from redrive.model.statuses import SnapshotState
from redrive.model.types import Field

FILE_FIELD = "_file"

_PIECES = "select *, exists (select 1 from edits where origin = pieces.origin) as edited from pieces"
_CAPTURE = "coalesce((select capture from runs where id = ?), ?)"
"""Takes a run's id twice. A made-up id, lower or higher than all others, is its own capture."""


@dataclass(frozen=True)
class Saved:
    """Some records of a piece. The mappings are by position among them."""

    captured: pa.Table
    values: pa.Table
    """With edits applied."""
    files: pa.ChunkedArray
    lines: pa.ChunkedArray
    unreadable: dict[int, Unreadable]
    """An edit makes a record readable."""
    edits: dict[int, StoredEdit]


@dataclass(frozen=True)
class Snapshot:
    """One object of one original run."""

    ledger: Ledger
    integration: str
    run: int
    object: str
    source_kind: str
    fields: tuple[Field, ...]
    labels: dict[Ref, str | None] = field(default_factory=dict, compare=False)
    """Of each piece, in order."""
    position: int = field(default=0, compare=False)
    """Among the run's objects."""
    erased: bool = field(default=False, compare=False)

    @classmethod
    def of_run(cls, ledger: Ledger, run: int) -> dict[str, Snapshot]:
        """By object, in the order of their capture."""
        return cls.of_runs(ledger, [run])[run]

    @classmethod
    def of_runs(cls, ledger: Ledger, runs: Iterable[int]) -> dict[int, dict[str, Snapshot]]:
        snapshots: dict[int, dict[str, Snapshot]] = {run: {} for run in runs}
        for row in ledger.database.rows(
            "select objects.*, integration, state, piece, label from objects join runs on id = origin"
            f" left join pieces using (origin, object) where origin in ({listed(snapshots)})"
            " order by position, piece"
        ):
            run, object = row["origin"], row["object"]
            if object not in snapshots[run]:
                snapshots[run][object] = cls(
                    *(ledger, row["integration"], run, object, row["source_kind"], fields_in(row["fields"])),
                    position=row["position"],
                    erased=row["state"] == SnapshotState.EXPIRED,
                )
            if row["piece"]:
                snapshots[run][object].labels[Ref(run, object, row["piece"])] = row["label"]
        return snapshots

    def with_known_fields(self) -> Snapshot:
        """If it read nothing, it borrows the fields of the object's latest run that did."""
        row = self.ledger.database.row(
            "select fields from objects join runs on id = origin where integration = ? and object = ?"
            f" and replay_of is null and (capture, id) <= ({_CAPTURE}, ?) and fields <> '[]'"
            " order by capture desc, id desc limit 1",
            self.integration,
            self.object,
            *[self.run] * 3,
        )
        return replace(self, fields=fields_in(row["fields"])) if row else self

    def parts(self) -> list[Part]:
        """All of its records."""
        sql = "select piece, records from pieces where origin = ? and object = ? order by piece"
        return [
            Part(Ref(self.run, self.object, first), BitMap(range(first, first + count)))
            for first, count in ((row["piece"], row["records"]) for row in self._rows(sql))
        ]

    def read(self, part: Part, names: Sequence[str] | None = None) -> Saved:
        """Those fields, or all of them and `_file`."""
        return self._saved(self._piece(part.piece), part, names)

    def _saved(self, row: Row, part: Part, names: Sequence[str] | None) -> Saved:
        stored = self._table(row, names)
        if len(part.numbers) < row["records"]:
            stored = stored.take(pc.subtract(as_array(part.numbers), part.piece.number))
        captured = self._named(stored, names)
        edited = edits.of_part(self.ledger, part) if row["edited"] else {}
        unreadable = {at: fault for at, fault in _faults(stored) if at not in edited}
        return Saved(
            captured, edits.apply(captured, edited), stored["file"], stored["line"], unreadable, edited
        )

    def scan(self, names: Sequence[str]) -> Iterator[pa.Table]:
        for part in self.parts():
            stored = self._table(self._piece(part.piece), names)
            if "reason" in stored.column_names:
                stored = stored.filter(stored["reason"].is_null())
            yield self._named(stored, names)

    def recall(self, topic: str) -> str | None:
        row = self.ledger.database.row(
            "select decision from decisions where integration = ? and object = ? and topic = ?"
            f" and (capture, origin) <= ({_CAPTURE}, ?) order by capture desc, origin desc limit 1",
            self.integration,
            self.object,
            topic,
            *[self.run] * 3,
        )
        return row["decision"] if row else None

    def remember(self, topic: str, decision: str) -> None:
        self.ledger.database.run(
            "insert into decisions (integration, object, topic, origin, capture, decision)"
            f" values (?, ?, ?, ?, {_CAPTURE}, ?)"
            " on conflict (integration, object, topic, origin) do update set decision = excluded.decision",
            self.integration,
            self.object,
            topic,
            *[self.run] * 3,
            decision,
        )

    def _rows(self, sql: str, *parameters: int) -> list[Row]:
        return self.ledger.database.rows(sql, self.run, self.object, *parameters)

    def _piece(self, piece: Ref) -> Row:
        if not (rows := self._rows(f"{_PIECES} where origin = ? and object = ? and piece = ?", piece.number)):
            raise IntegrationError(f"The snapshot of run {self.run} has just been erased.")
        return rows[0]

    def _table(self, row: Row, names: Sequence[str] | None) -> pa.Table:
        if row["event"]:
            return event_table(row["event"]).append_column("file", _file_names(row))
        places = [str(at) for at, each in enumerate(self.fields) if names is None or each.name in names]
        name = file_name(Ref(self.run, self.object, row["piece"]))
        stored = self.ledger.store.get(name, row["content"], [*places, "line", *FAULT_COLUMNS])
        return stored.append_column("file", _file_names(row))

    def _named(self, stored: pa.Table, names: Sequence[str] | None) -> pa.Table:
        present, count = dict(zip(stored.column_names, stored.columns, strict=True)), stored.num_rows
        columns = {
            each.name: present[str(at)] if str(at) in present else lacking(each, count)
            for at, each in enumerate(self.fields)
            if names is None or each.name in names
        }
        columns.setdefault(FILE_FIELD, stored["file"])
        return pa.table(columns)


def read_many(ledger: Ledger, wanted: Sequence[tuple[Snapshot, Part]]) -> Iterator[Saved | str | None]:
    """For each: its records; or its one JSON object as it came, if that is unedited; or None if erased."""
    sql, parameters = groups.around([part.piece for _, part in wanted])
    found = ledger.database.rows(f"{_PIECES} where {sql}", *parameters)
    rows = {Ref(row["origin"], row["object"], row["piece"]): row for row in found}
    for snapshot, part in wanted:
        if snapshot.erased or not (row := rows.get(part.piece)):
            yield None
        else:
            yield row["event"] if row["event"] and not row["edited"] else snapshot._saved(row, part, None)


@lru_cache(maxsize=256)
def fields_in(stored: str) -> tuple[Field, ...]:
    return msgspec.json.decode(stored, type=tuple[Field, ...])


def _file_names(piece: Row) -> pa.Array:
    """For each of its records."""
    if not (files := files_in(piece["files"])):
        return pa.nulls(piece["records"], pa.string())
    names, counts = zip(*files, strict=True)
    return pc.run_end_decode(pa.RunEndEncodedArray.from_arrays(list(accumulate(counts)), names))


def _faults(stored: pa.Table) -> Iterator[tuple[int, Unreadable]]:
    if "reason" in stored.column_names:
        positions = pc.indices_nonzero(stored["reason"].is_valid())
        faults = stored.select(FAULT_COLUMNS).take(positions).to_pylist()
        yield from zip(positions.to_pylist(), (Unreadable(**fault) for fault in faults), strict=True)
