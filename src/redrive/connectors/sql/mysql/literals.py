"""Arrow columns as SQL literals, a whole column at a time. LOAD DATA reads the same, but for bytes."""

import re
from collections.abc import Iterator
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.faults import Fault
from redrive.connectors.sql.texts import as_text, joined, positions
from redrive.model.types import Column, Kind

NULL = "NULL"
STATEMENT_BYTES = 2**19
_STRING_OR_NUMBER = re.compile(r'"(?:[^"\\]|\\.)*"|(-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,9})?)')


def unfit(column: Column, base: str, values: pa.Array) -> dict[int, Fault]:
    """The values that MySQL cannot be sent, or would change even in strict mode."""
    if column.type.kind is Kind.FLOAT:
        wrong, reason = pc.invert(pc.is_finite(values)), "is not a finite number, which MySQL needs"
    elif column.type.kind is Kind.DECIMAL and values.type == pa.string():
        wrong, reason = (
            pc.match_substring_regex(values, r"[^-.\d]"),
            "is not a finite number, which MySQL needs",
        )
    elif base == "json":
        rounded = [text is not None and _has_long_number(text) for text in values.to_pylist()]
        wrong, reason = pa.array(rounded, pa.bool_()), "holds a number that MySQL's JSON type would round"
    elif base == "year":
        wrong, reason = pc.and_(pc.greater(values, 0), pc.less(values, 100)), "is not a year of four digits"
    elif base == "binary":
        wrong, reason = (
            pc.not_equal(pc.binary_length(values), column.type.length),
            "would be padded with zeros",
        )
    else:
        return {}
    return dict.fromkeys(positions(wrong), Fault(reason, (column.name,)))


def _has_long_number(document: str) -> bool:
    """One that neither a 64-bit integer nor a double holds."""
    numbers = (Decimal(number) for number in _STRING_OR_NUMBER.findall(document) if number)
    return any(
        Decimal(repr(float(n))) != n and not (n.as_tuple().exponent == 0 and -(2**63) <= n < 2**64)
        for n in numbers
    )


def literals(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_binary(kind):
        text = joined("x'", pc.utf8_slice_codeunits(as_text(values), 2), "'")
    elif pa.types.is_boolean(kind):
        text = values.cast(pa.int8()).cast(pa.string())
    elif pa.types.is_floating(kind):  # With no exponent it would be read as a decimal.
        text = values.cast(pa.string())
        text = pc.if_else(pc.match_substring(text, "e"), text, joined(text, "e0"))
    elif pa.types.is_string(kind):
        text = joined("'", _escaped(values), "'")
    elif pa.types.is_temporal(kind):
        text = joined(
            "'", as_text(values.cast(pa.timestamp("us")) if pa.types.is_timestamp(kind) else values), "'"
        )
    else:
        text = as_text(values)
    return text.fill_null(NULL) if text.null_count else text


def _escaped(values: pa.Array) -> pa.Array:
    data = concatenated(values.drop_null(), "")  # One search of all the bytes is far quicker than a replace.
    for special in "\\'":
        if special.encode() in data:
            values = pc.replace_substring(values, special, special * 2)
    return values


def tuples(rows: pa.Table, opening: str = "(", closing: str = ")") -> pa.Array:
    """Each row's literals, with commas between them."""
    columns = [literals(column.combine_chunks()) for column in rows.columns]
    return joined(opening, pc.binary_join_element_wise(*columns, ","), closing)


def concatenated(texts: pa.Array, separator: str) -> bytes:
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), separator)
    return bytes(whole[0].as_buffer())


def runs(texts: pa.Array, most_bytes: int) -> Iterator[pa.Array]:
    """The texts in order, cut into runs that each fit a statement unless they are one text."""
    if len(texts) > 1 and pc.sum(pc.binary_length(texts)).as_py() + len(texts) > most_bytes:
        yield from runs(texts[: len(texts) // 2], most_bytes)
        yield from runs(texts[len(texts) // 2 :], most_bytes)
    elif len(texts):
        yield texts
