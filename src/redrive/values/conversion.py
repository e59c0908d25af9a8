"""The one place where a value becomes what a column takes: exactly, or its record fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from redrive.model.outcomes import Outcome, quote
from redrive.model.types import Kind, ValueType
from redrive.values import documents, numbers, strings, times, verbatim
from redrive.values.converted import Converted, Fault, each, groups, matches, merge, split
from redrive.values.notation import Notation
from redrive.values.text import canonical_text

NUMBERS = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT})
MOMENTS = frozenset({Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT})
DOCUMENTS = frozenset({Kind.JSON, Kind.ARRAY})

Failures = dict[int, Outcome]
"""By position in the batch."""


@dataclass(frozen=True)
class Values:
    """A value for each record of a batch, from a field or an expression, not yet converted."""

    text: pa.Array
    kinds: Kind | pa.Array = Kind.TEXT
    """Of all the values, or of each. Any kind but TEXT means that the text is canonical."""
    notation: Notation = field(default_factory=Notation)
    failures: Failures = field(default_factory=dict)
    """The records that have no value. Their text is NULL."""
    from_json: bool = False
    """A text is a JSON string, so a JSON column gets it in quotes instead of reading it as a document."""
    among_texts: bool = False
    """They are from a field in which any record may have a text instead, as in a workbook."""
    origin: verbatim.Origin | None = None
    """Set where they are copied, and so must not be respelled."""

    def by_kind(self) -> Iterator[tuple[Kind, pa.Array, pa.Array]]:
        """Each kind that occurs, with its positions and its text."""
        kinds = self.kinds if len(self.text) else Kind.TEXT
        for (kind,), positions in groups([kinds], len(self.text)):
            yield Kind(kind), positions, self.text if isinstance(kinds, Kind) else self.text.take(positions)

    def take(self, positions: pa.Array) -> Values:
        """Those records alone, given in ascending order."""
        if len(positions) == len(self.text):
            return self
        failures = {}
        if self.failures:
            rows = enumerate(positions.to_pylist())
            failures = {new: self.failures[old] for new, old in rows if old in self.failures}
        kinds = self.kinds if isinstance(self.kinds, Kind) else self.kinds.take(positions)
        return replace(self, text=self.text.take(positions), kinds=kinds, failures=failures)


def convert(
    values: Values, type: ValueType, name: str, column: str | None = None
) -> tuple[pa.Array, Failures]:
    """The values in the Arrow type of `type`, NULL where a record fails, and the failures.

    Messages call the value `name`. Outcomes blame `column`, which is `name` unless given.
    """
    result = attempt(values, type)
    inherited = values.failures
    if column is not None:
        inherited = {i: o if o.column == column else o._replace(column=column) for i, o in inherited.items()}
    failures = blame(result.faults, values.text, name, column)
    return result.array, failures | inherited if inherited else failures


def attempt(values: Values, type: ValueType) -> Converted:
    """The conversion alone, with no messages."""
    positions, parts = [], []
    for kind, places, text in values.by_kind():
        if type.kind is Kind.JSON and (kind is not Kind.TEXT or values.from_json):
            text = as_json(text, kind)
        elif type.kind in NUMBERS and kind is Kind.BOOLEAN:
            text = pc.if_else(pc.equal(text, "true"), "1", pc.if_else(pc.equal(text, "false"), "0", text))
        notation = values.notation if kind is Kind.TEXT else values.notation.canonical()
        positions.append(places)
        result = _CONVERTERS[type.kind](text, type, notation)
        if values.origin:
            result = verbatim.check(result, text, kind, values.origin, type, values.notation)
        parts.append(result)
    return merge(positions, parts)


def blame(faults: dict[int, Fault], text: pa.Array, name: str, column: str | None = None) -> Failures:
    """Outcomes whose messages show each faulty value."""
    if not faults:
        return {}
    # A million values may fail at once, so no Python runs for each unless it needs escaping.
    values = text.take(pa.array(list(faults), pa.int64()))
    simple = pc.and_(pc.utf8_is_printable(values), pc.less(pc.binary_length(values), 40))
    shown = split(values, simple, _in_quotes, each(quote, pa.string())).array
    codes = {fault: code for code, fault in enumerate(set(faults.values()))}
    endings = pa.array([f"{fault.reason}. {fault.advice}".rstrip() for fault in codes])
    chosen = endings.take(pa.array(list(map(codes.__getitem__, faults.values())), pa.int32()))
    messages = pc.binary_join_element_wise(name, shown, chosen, " ").to_pylist()
    rest = Outcome(column=name if column is None else column)[2:]
    rows = zip(map(itemgetter(0), faults.values()), messages, *map(repeat, rest), strict=False)
    return dict(zip(faults, map(partial(tuple.__new__, Outcome), rows), strict=True))


def _in_quotes(text: pa.Array) -> Converted:
    return Converted(pc.binary_join_element_wise('"', text, '"', ""))


def as_json(text: pa.Array, kind: Kind) -> pa.Array:
    """Canonical text as JSON documents."""

    def quoted(text: pa.Array) -> Converted:
        return Converted(documents.quote_strings(text))

    if kind in DOCUMENTS or kind is Kind.BOOLEAN:
        return text
    if kind in NUMBERS:
        return split(text, matches(text, documents.NUMBER), Converted, quoted).array
    if kind in MOMENTS:
        text = pc.replace_substring(text, " ", "T")
    return documents.quote_strings(text)


def _to_array(text: pa.Array, type: ValueType, notation: Notation) -> Converted:
    """JSON arrays, with the items of all of them converted together."""
    arrays = documents.parse_all(text)
    faults = {
        index: documents.NOT_AN_ARRAY
        for index, array in enumerate(arrays)
        if text[index].is_valid and not isinstance(array, list)
    }
    if type.item is not None:
        nested = type.item.kind is not Kind.JSON
        places = [
            (index, holder, at)
            for index, array in enumerate(arrays)
            if isinstance(array, list)
            for holder, at in _items(array, nested)
        ]
        raw = pa.array([documents.dump(holder[at]) for _, holder, at in places], pa.string())
        items, kinds = documents.unpack(raw)
        result = attempt(Values(items.array, kinds, notation, from_json=True), type.item)
        for place, fault in sorted((result.faults | items.faults).items()):
            faults.setdefault(places[place][0], Fault(f"has an item that {fault.reason}"))
        written = as_json(canonical_text(result.array, type.item), type.item.kind)
        for (_, holder, at), item in zip(places, written.to_pylist(), strict=True):
            holder[at] = None if item is None else documents.Verbatim(item)
    results = [
        None if array is None or i in faults else documents.dump(array) for i, array in enumerate(arrays)
    ]
    return Converted(pa.array(results, pa.string()), faults)


def _items(array: list[Any], nested: bool) -> Iterator[tuple[list[Any], int]]:
    for at, item in enumerate(array):
        if nested and isinstance(item, list):
            yield from _items(item, nested)
        else:
            yield array, at


_CONVERTERS: dict[Kind, Callable[[pa.Array, ValueType, Notation], Converted]] = {
    Kind.TEXT: strings.to_text,
    Kind.INTEGER: numbers.to_integer,
    Kind.DECIMAL: numbers.to_decimal,
    Kind.FLOAT: numbers.to_float,
    Kind.BOOLEAN: strings.to_boolean,
    Kind.DATE: times.to_moment,
    Kind.TIME: times.to_time,
    Kind.TIMESTAMP: times.to_moment,
    Kind.INSTANT: times.to_moment,
    Kind.BYTES: strings.to_bytes,
    Kind.UUID: strings.to_uuid,
    Kind.JSON: documents.to_json,
    Kind.ARRAY: _to_array,
    Kind.OTHER: strings.to_text,
}
