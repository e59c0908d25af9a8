"""Lists as chunks of text. CSV is safe to open in a spreadsheet, and records can come back as edits."""

import csv
import dataclasses
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
from typing import Any, TypeVar, cast

import pyarrow as pa
import pyarrow.compute as pc

from redrive.history import cells
from redrive.history.search import walk
from redrive.history.stretches import Stretch
from redrive.history.values import TEXT_FIELD
from redrive.ledger.chosen import Chosen
from redrive.ledger.ledger import Ledger
from redrive.model.errors import UsageError
from redrive.model.selection import Selection
from redrive.model.statuses import Status
from redrive.model.views import Run, to_json

Item = TypeVar("Item")

IDENTITY = ("_run", "_object", "_number")
EDITS = "_edits"
ABOUT = (*IDENTITY, "_line", "_status", "_cause", "_error", EDITS)
"""The columns before the records' own fields."""

# A leading apostrophe is guarded too, so that taking one off again is always right.
_FORMULA = re.compile(r"(?![-+][0-9.,]+\Z)\s*[-+=@']|[\t\r]")

_OF_RUN = ("id", "integration", "kind", "replay_of", "status", "started_at", "finished_at", "started_by")
_COUNTS = ("total", *Status)
_LINES_AT_ONCE = 1_000
_RECORDS_AT_ONCE = 5_000


def is_csv(format: str) -> bool:
    if format not in ("csv", "jsonl"):
        raise UsageError(f'An export is "csv" or "jsonl", not "{format}".')
    return format == "csv"


def as_text(kind: type[Any], items: Iterable[object], format: str) -> Iterator[str]:
    """As CSV, with a column for each field of the dataclass `kind`; or as JSON lines."""
    if not is_csv(format):
        return ("".join(f"{to_json(item)}\n" for item in some) for some in _in_lots(items))
    rows: Iterator[Iterable[object]]
    if kind is Run:
        names = [*_OF_RUN, *_COUNTS, "state", "unresolved", "next_attempt_at", "error"]
        rows = map(_run_row, cast(Iterable[Run], items))
    else:
        names = [field.name for field in dataclasses.fields(kind)]
        rows = ([getattr(item, name) for name in names] for item in items)
    return map(_csv, _in_lots(map(_cell, row) for row in chain([names], rows)))


def _in_lots(items: Iterable[Item]) -> Iterator[list[Item]]:
    rest = iter(items)
    while some := list(islice(rest, _LINES_AT_ONCE)):
        yield some


def _run_row(run: Run) -> Iterable[object]:
    about, counts = (getattr(run, name) for name in _OF_RUN), (run.counts[name] for name in _COUNTS)
    now = (run.snapshot.state, run.snapshot.counts.unresolved) if run.snapshot else (None, None)
    return (*about, *counts, *now, run.next_attempt_at, run.error)


def _cell(value: object) -> object:
    match value:
        case datetime():
            return value.isoformat()
        case str():
            return guarded(value)
        case Run():
            return value.id
        case list() | dict():
            return to_json(value)
    return value


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def records_as_csv(ledger: Ledger, selection: Selection, search: str | None) -> Iterator[str]:
    """A bad selection raises now, and not at the first chunk."""
    chosen = Chosen(ledger, selection)
    names = list(dict.fromkeys([*chosen.fields(), TEXT_FIELD]))
    header = _csv([[*ABOUT, *(f"'{name}" if name in ABOUT else guarded(name) for name in names)]])
    found = walk(chosen, search)
    return chain([header], (chunk for some in found for chunk in _chunks(ledger, some, names)))


def _chunks(ledger: Ledger, stretches: list[Stretch], names: list[str]) -> Iterator[str]:
    about = cells.about(ledger, stretches)
    places, values = zip(*cells.contents(ledger, stretches), strict=True)
    placed, empty = pa.concat_tables(places), pa.nulls(about.num_rows, pa.string())
    columns = [about["run"], about["object"], about["number"], placed["line"], about["status"]]
    columns += [about["cause"], about["message"], placed["edits"]]
    for name in names:
        parts = [
            fields[name]
            if fields.schema.get_field_index(name) >= 0
            else pa.chunked_array([empty[: len(own)]])
            for own, fields in zip(places, values, strict=True)
        ]
        columns.append(pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.string()))
    for start in range(0, about.num_rows, _RECORDS_AT_ONCE):
        fields = (_quoted(column.slice(start, _RECORDS_AT_ONCE).combine_chunks()) for column in columns)
        lines = pc.binary_join_element_wise(*fields, _large(","), null_handling="replace")
        yield "\r\n".join(lines.to_pylist()) + "\r\n"


def _quoted(column: pa.Array) -> pa.Array:
    """Guarded, and as `csv` would write it."""
    texts = column.cast(pa.large_string())
    if pa.types.is_integer(column.type) or texts.null_count == len(texts):
        return texts
    texts = cells.mended(texts, pc.match_substring_regex(texts, "^[^0-9A-Za-z]"), guarded)
    if not (awkward := pc.match_substring_regex(texts, r'[",\r\n]')).true_count:
        return texts
    quote, doubled = _large('"'), pc.replace_substring(texts, '"', '""')
    return pc.if_else(awkward, pc.binary_join_element_wise(quote, doubled, quote, _large("")), texts)


def _large(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def field_under(heading: str) -> str:
    return heading[1:] if heading[1:] in ABOUT and heading.startswith("'") else unguarded(heading)


def guarded(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text, 1) else text
