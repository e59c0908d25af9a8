"""Records as columns of text, as a person would read them. A search and an export work on these."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from redrive.history import errors
from redrive.history.stretches import Stretch
from redrive.history.values import TEXT_FIELD, as_cell, as_text, of_event
from redrive.ledger.ledger import Ledger
from redrive.ledger.snapshots import Saved, Snapshot, read_many
from redrive.model.types import SHEET_NUMBER, Field, Form
from redrive.values.documents import absent_as_null

_ORDER = [("stretch", "ascending"), ("number", "ascending")]
_PLAIN_STRING = r'^"[^\\]*"$'
_PLAIN_OTHER = r"^(true|false|0|-?[1-9][0-9]*(\.[0-9]+)?)$"


def about(ledger: Ledger, stretches: Sequence[Stretch]) -> pa.Table:
    """`stretch` (its place among them), `run`, `object`, `number`, `status`, `cause` and `message`."""
    standings = errors.Standings(ledger, stretches)
    spans = [(at, span) for at, own in enumerate(standings.spans) for span in own]
    numbers, ends = array("I"), [0]
    messages: list[str] = []
    for _, (own, _, fault) in spans:
        numbers += own.to_array()
        ends.append(len(numbers))
        messages += errors.said(standings.messages, fault, own) if fault else [""] * len(own)
    flat = pa.Array.from_buffers(pa.uint32(), len(numbers), [None, pa.py_buffer(numbers)])
    by_span = pa.ListArray.from_arrays(ends, flat)
    alike = {
        "stretch": [at for at, _ in spans],
        "run": [span.group.piece.run for _, span in spans],
        "object": [span.group.piece.object for _, span in spans],
        "status": [span.group.status.value for _, span in spans],
        "cause": [span.fault.cause if span.fault else "" for _, span in spans],
    }
    table = pa.table(alike).take(pc.list_parent_indices(by_span))
    table = table.append_column("number", flat)
    table = table.append_column("message", pa.array(messages, pa.large_string()))
    return table if len(spans) == len(stretches) else table.sort_by(_ORDER)


def contents(ledger: Ledger, stretches: Sequence[Stretch]) -> Iterator[tuple[pa.Table, pa.Table]]:
    """For some of the records at a time, in order: their `line` and `edits`, and their fields."""
    loaded = zip(
        stretches, read_many(ledger, [(each.snapshot, each.part) for each in stretches]), strict=True
    )
    for is_event, neighbours in groupby(loaded, key=lambda each: isinstance(each[1], str)):
        if is_event:
            yield _of_events([of_event(str(event)) for _, event in neighbours])
            continue
        for stretch, saved in neighbours:
            yield _of_piece(stretch.snapshot, saved) if isinstance(saved, Saved) else _of_erased(stretch)


def mended(column: pa.Array, where: pa.Array, mend: Callable[[str], str]) -> pa.Array:
    """With the few cells that columns alone cannot do put right, once for each distinct text."""
    where = where.fill_null(False)
    if not where.true_count:
        return column
    some = column.filter(where).dictionary_encode()
    texts = pa.array(map(mend, some.dictionary.to_pylist()), column.type)
    return pc.replace_with_mask(column, where, texts.take(some.indices))


def _of_piece(snapshot: Snapshot, saved: Saved) -> tuple[pa.Table, pa.Table]:
    count = len(saved.lines)
    columns = {field.name: _cells(field, saved.values[field.name]) for field in snapshot.fields}
    if saved.unreadable:
        texts = {at: fault.text for at, fault in saved.unreadable.items()}
        own = columns[TEXT_FIELD].to_pylist() if TEXT_FIELD in columns else [None] * count
        columns[TEXT_FIELD] = pa.array([texts.get(*each) for each in enumerate(own)], pa.string())
    edits = pa.repeat(0, count)
    if saved.edits:
        edits = pa.array(len(saved.edits[at].steps) if at in saved.edits else 0 for at in range(count))
    return pa.table({"line": saved.lines, "edits": edits}), pa.table(columns)


def _of_events(events: list[dict[str, Any]]) -> tuple[pa.Table, pa.Table]:
    names: Iterable[str] = dict.fromkeys(name for event in events for name in event)
    columns = {name: pa.array([as_text(event.get(name)) for event in events], pa.string()) for name in names}
    return _unplaced(len(events)), pa.table(columns)


def _of_erased(stretch: Stretch) -> tuple[pa.Table, pa.Table]:
    return _unplaced(len(stretch.part.numbers)), pa.table({})


def _unplaced(count: int) -> pa.Table:
    return pa.table({"line": pa.nulls(count, pa.int64()), "edits": pa.repeat(0, count)})


def _cells(field: Field, saved: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """What `as_cell` gives for each."""
    if field.form is Form.SHEET:
        return pc.if_else(pc.starts_with(saved, SHEET_NUMBER), pc.utf8_slice_codeunits(saved, 1), saved)
    if field.form is not Form.JSON:
        return saved
    column = absent_as_null(saved.combine_chunks())
    is_string = pc.match_substring_regex(column, _PLAIN_STRING)
    is_plain = pc.or_(is_string, pc.match_substring_regex(column, _PLAIN_OTHER))
    column = pc.if_else(is_string, pc.utf8_slice_codeunits(column, 1, -1), column)
    return mended(column, pc.invert(is_plain), lambda text: as_cell(field, text))
