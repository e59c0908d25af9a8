"""The result of converting a column, and the few ways in which converters are put together.

A converter takes an array and gives a `Converted` of the same length. NULL stays NULL. Each value's result
depends on that value alone, so a converter may hand any subset to another.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

T = TypeVar("T")

_SPACES = "".join(c for c in map(chr, range(128)) if c.isspace())


class Fault(NamedTuple):
    """Why a value cannot be converted, in words that hold no value."""

    reason: str
    advice: str = ""


@dataclass(frozen=True)
class Converted:
    array: pa.Array
    """NULL where there is a fault."""
    faults: dict[int, Fault] = field(default_factory=dict)

    def then(self, convert: Converter) -> Converted:
        result = convert(self.array)
        return Converted(result.array, result.faults | self.faults if result.faults else self.faults)

    def map(self, change: Callable[[pa.Array], pa.Array]) -> Converted:
        return Converted(change(self.array), self.faults)

    def refuse(self, mask: pa.Array, fault: Fault) -> Converted:
        """With this fault wherever the mask is true and there is still a value."""
        if not mask.true_count:
            return self
        mask = pc.and_(mask.fill_null(False), self.array.is_valid())
        faults = dict.fromkeys(pc.indices_nonzero(mask).to_pylist(), fault)
        return Converted(blank(self.array, mask), faults | self.faults)

    def require(self, pattern: str, fault: Fault) -> Converted:
        return self.refuse(pc.invert(matches(self.array, pattern)), fault)


Converter = Callable[[pa.Array], Converted]


def matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def may_contain(text: pa.Array, *needles: str) -> bool:
    """False only if no value has any of them. It searches the raw bytes, far faster than value by value."""
    raw = _raw(text)
    return any(needle.encode() in raw for needle in needles)


def trim(text: pa.Array) -> pa.Array:
    """Without white space around each value. Most columns have none at all, which is quick to see."""
    raw = _raw(text)
    if not raw.isascii():
        return pc.utf8_trim_whitespace(text)
    return pc.ascii_trim(text, _SPACES) if any(space in raw for space in _SPACES.encode()) else text


def _raw(text: pa.Array) -> bytes:
    """The bytes of all the values, run together. Those of a NULL may be among them."""
    if not len(text):
        return b""
    _, offsets, data = text.buffers()
    bounds = memoryview(offsets).cast("B")[: 4 * (text.offset + len(text) + 1)].cast("i")
    return bytes(data[bounds[text.offset] : bounds[-1]]) if data else b""


def blank(array: pa.Array, mask: pa.Array) -> pa.Array:
    """NULL where the mask is true."""
    return pc.if_else(mask, pa.scalar(None, array.type), array) if mask.true_count else array


def mask_of(positions: Mapping[int, object], length: int) -> pa.Array:
    flags = bytearray(length)
    for position in positions:
        flags[position] = 1
    return pa.Array.from_buffers(pa.uint8(), length, [None, pa.py_buffer(flags)]).cast(pa.bool_())


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column


def refusing(fault: Fault, type: pa.DataType) -> Converter:
    def refuse(array: pa.Array) -> Converted:
        positions = pc.indices_nonzero(array.is_valid()).to_pylist()
        return Converted(pa.nulls(len(array), type), dict.fromkeys(positions, fault))

    return refuse


def split(array: pa.Array, mask: pa.Array, yes: Converter, no: Converter) -> Converted:
    """Converts some values one way and the rest another. A converter with nothing to do is not called."""
    if not mask.false_count:
        return yes(array)
    if not mask.true_count:
        return no(array)
    mask = mask.fill_null(True)
    if mask.false_count < len(array) // 10 and array.type == pa.string() and not array.offset:
        return _patch(array, mask, yes, no)
    positions = [pc.indices_nonzero(mask), pc.indices_nonzero(pc.invert(mask))]
    return merge(positions, [yes(array.filter(mask)), no(array.take(positions[1]))])


def _patch(text: pa.Array, mask: pa.Array, yes: Converter, no: Converter) -> Converted:
    """Hides the few odd values from `yes` behind NULLs, which spares copying all the others."""
    valid = pc.and_(mask, text.is_valid())
    usual = yes(pa.Array.from_buffers(text.type, len(text), [valid.buffers()[1], *text.buffers()[1:]]))
    is_odd = pc.invert(mask)
    positions = pc.indices_nonzero(is_odd)
    odd = no(text.take(positions))
    faults = dict(zip(positions.take(_indices(odd.faults)).to_pylist(), odd.faults.values(), strict=True))
    if odd.array.null_count == len(positions):
        return Converted(usual.array, usual.faults | faults)
    order = pc.replace_with_mask(
        pa.arange(0, len(text)), is_odd, pa.arange(len(text), len(text) + len(positions))
    )
    return Converted(pa.concat_arrays([usual.array, odd.array]).take(order), usual.faults | faults)


def _indices(positions: Mapping[int, object]) -> pa.Array:
    return pa.array(list(positions), pa.int64())


def merge(positions: Sequence[pa.Array], parts: Sequence[Converted]) -> Converted:
    array = interleave(positions, [part.array for part in parts])
    return Converted(array, relocate(positions, [part.faults for part in parts]))


def interleave(positions: Sequence[pa.Array], parts: Sequence[pa.Array]) -> pa.Array:
    """Puts the parts of an array back together, given where each of their values belongs."""
    if len(parts) == 1:
        return parts[0]
    order = pc.inverse_permutation(pa.concat_arrays(positions).cast(pa.int64()))
    return pa.concat_arrays(parts).take(order)


def relocate(positions: Sequence[pa.Array], parts: Sequence[dict[int, T]]) -> dict[int, T]:
    """Renumbers what was found in the parts of an array by its position in the whole."""
    if len(parts) == 1:
        return parts[0]
    found: dict[int, T] = {}
    for places, part in zip(positions, parts, strict=True):
        if part:
            found.update(zip(places.take(_indices(part)).to_pylist(), part.values(), strict=True))
    return found


def groups(keys: Sequence[str | pa.Array], length: int) -> Iterator[tuple[tuple[str, ...], pa.Array]]:
    """Each combination of keys that occurs, with its positions. A key is a text, or one for each row."""
    varying = {str(index): key for index, key in enumerate(keys) if not isinstance(key, str)}
    rows = pa.arange(0, length)
    if not varying:
        yield tuple(keys), rows
        return
    table = pa.table(varying | {"rows": rows})
    grouped = table.group_by(list(varying), use_threads=False).aggregate([("rows", "list")])
    for found, positions in zip(grouped.select(list(varying)).to_pylist(), grouped["rows_list"], strict=True):
        yield tuple(found.get(str(index), key) for index, key in enumerate(keys)), positions.values


def distinctly(array: pa.Array, convert: Converter) -> Converted:
    """Converts each distinct value once."""
    encoded = array.dictionary_encode()
    result = convert(encoded.dictionary)
    faults = {}
    if result.faults:
        faulty = mask_of(result.faults, len(encoded.dictionary)).take(encoded.indices)
        positions = pc.indices_nonzero(faulty)
        codes = encoded.indices.take(positions).to_pylist()
        faults = dict(zip(positions.to_pylist(), map(result.faults.__getitem__, codes), strict=True))
    return Converted(result.array.take(encoded.indices), faults)


def each(convert: Callable[[Any], object], type: pa.DataType) -> Converter:
    """A converter made of a Python function, which gives a value or a `Fault`. For what Arrow cannot do."""

    def convert_all(array: pa.Array) -> Converted:
        results = [convert(value) for value in array.to_pylist()]
        faults = {index: result for index, result in enumerate(results) if isinstance(result, Fault)}
        for index in faults:
            results[index] = None
        return Converted(pa.array(results, type), faults)

    return lambda array: distinctly(array, convert_all)
