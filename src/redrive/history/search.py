"""Finds a text in records' values and error messages, in any letter case."""

import re
from array import array
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyroaring import BitMap

from redrive.history import cells
from redrive.history.stretches import Place, Stretch, of_runs, runs_from
from redrive.ledger import events
from redrive.ledger.chosen import Chosen
from redrive.ledger.ledger import Ledger

RUNS_AT_ONCE = 1_000
RUNS_AT_A_GLANCE = 1_500
_SEARCHED_AT_ONCE = 250
"""Few pieces, since a page of a search can end only between them."""

_RESPELLED = r"\\u00[3-7]|[:,\[]\s*-?(?:[0-9.]+[eE]|0\.0{6})"
"""In JSON: a letter or a digit that is escaped, or a number that is shown with an exponent."""


def walk(chosen: Chosen, text: str | None) -> Iterator[list[Stretch]]:
    """All chosen records that hold the text, if there is one."""
    return (some for some in walk_from(chosen, text, Place(), RUNS_AT_ONCE) if isinstance(some, list))


def walk_from(chosen: Chosen, text: str | None, start: Place, most: int) -> Iterator[list[Stretch] | Place]:
    """A search also gives places, before each further piece of work, at which it could be taken up again."""
    for nth, origins in enumerate(runs_from(chosen, start.run, RUNS_AT_A_GLANCE if text else most)):
        if not text:
            yield from of_runs(chosen, origins, start, most)
            continue
        if nth:
            yield Place(origins[0])
        likely = _worth_a_look(chosen.ledger, origins, text)
        for at, some in enumerate(of_runs(chosen, likely, start, _SEARCHED_AT_ONCE)):
            if at:
                yield some[0].place(some[0].part.numbers.min())
            if found := _narrowed(chosen.ledger, some, text):
                yield found


def _worth_a_look(ledger: Ledger, origins: list[int], text: str) -> list[int]:
    """Without runs of one event whose JSON lacks the longest word. Taking each apart costs far more."""
    if not (word := max(re.findall("[0-9a-z]+", text.lower()), key=len, default="")):
        return origins
    stored = events.texts(ledger, origins)
    may_hold = pc.match_substring_regex(stored["text"], f"(?i){word[:100]}|{_RESPELLED}")
    lacking = set(stored["run"].to_pylist()) - set(stored["run"].filter(may_hold).to_pylist())
    return [origin for origin in origins if origin not in lacking]


def _narrowed(ledger: Ledger, stretches: Sequence[Stretch], text: str) -> list[Stretch]:
    needle = pc.utf8_lower(text.encode(errors="replace").decode()).as_py()
    about = cells.about(ledger, stretches)
    rows, start = [_holding(about["message"], needle)], 0
    for placed, fields in cells.contents(ledger, stretches):
        rows += [pc.add(some, start) for column in fields.columns if (some := _holding(column, needle))]
        start += placed.num_rows
    hits = about.select(["stretch", "number"]).take(pa.concat_arrays(rows))
    return [
        stretches[at].only(_as_bitmap(hits["number"].filter(pc.equal(hits["stretch"], at))))
        for at in sorted(hits["stretch"].unique().to_pylist())
    ]


def _as_bitmap(numbers: pa.ChunkedArray) -> BitMap:
    values = numbers.cast(pa.uint32()).combine_chunks().buffers()[1]
    return BitMap(array("I", values.to_pybytes())[: len(numbers)])


def _holding(column: pa.ChunkedArray, needle: str) -> pa.Array:
    """The positions of the cells that hold it."""
    lowered = (pc.ascii_lower if needle.isascii() else pc.utf8_lower)(column.combine_chunks())
    # Most columns do not hold it at all, which one pass over their bytes shows sooner.
    if needle.encode() not in bytes(lowered.buffers()[2] or b""):
        return pa.array([], pa.int64())
    return pc.indices_nonzero(pc.match_substring(lowered, needle)).cast(pa.int64())
