"""Finds paths in a column of JSON documents, parsing each document once and few at a time."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.types import ABSENT
from redrive.values.converted import Converted
from redrive.values.documents import Path, extract, parse_all

PARSED_AT_ONCE = 256 * 2**10
"""In bytes of text. Parsed, they may take fifty times as much."""


class Documents:
    def __init__(self, texts: pa.Array, expected: Collection[Path]) -> None:
        """The `expected` paths are taken from a large column along with the first that is asked for."""
        self.texts = texts
        self._expected = expected
        self._found: dict[Path, Converted] = {}

    def at(self, path: Path) -> Converted:
        """The JSON text found there in each document, or NULL, or `ABSENT`."""
        if self.texts.nbytes <= PARSED_AT_ONCE:
            return extract(self._parsed, path, ABSENT)
        if path not in self._found:
            self._found |= _extract_runs(self.texts, {path, *self._expected} - self._found.keys())
        return self._found[path]

    @cached_property
    def _parsed(self) -> list[Any]:
        return parse_all(self.texts)


def _extract_runs(texts: pa.Array, paths: set[Path]) -> dict[Path, Converted]:
    """Read neighbours that are equal only once. The items of `for_each` each have a copy of their event."""
    differs = pc.not_equal(texts[1:], texts[:-1]).fill_null(True)
    if not differs.false_count:
        return _extract_all(texts, paths)
    is_first = pa.concat_arrays([pa.array([True]), differs])
    runs = pc.subtract(pc.cumulative_sum(is_first.cast(pa.int64())), 1)
    found = _extract_all(texts.filter(is_first), paths)
    faults = next(iter(found.values())).faults
    spread = {at: faults[run] for at, run in enumerate(runs.to_pylist()) if run in faults} if faults else {}
    return {path: Converted(each.array.take(runs), spread) for path, each in found.items()}


def _extract_all(texts: pa.Array, paths: set[Path]) -> dict[Path, Converted]:
    parts: dict[Path, list[pa.Array]] = {path: [] for path in paths}
    faults = {}
    step = len(texts) * PARSED_AT_ONCE // texts.nbytes + 1
    for start in range(0, len(texts), step):
        parsed = parse_all(texts.slice(start, step))
        for path, own in parts.items():
            found = extract(parsed, path, ABSENT)
            own.append(found.array)
            faults.update({start + at: fault for at, fault in found.faults.items()})
    return {path: Converted(pa.concat_arrays(own), faults) for path, own in parts.items()}
