"""Arrow columns as SQL literals, a whole column at a time. LOAD DATA reads the same, but for bytes."""

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.table import TableName, listed, quoted
from redrive.connectors.sql.texts import as_text, joined

NULL = "NULL"
STATEMENT_BYTES = 2**19

Row = Mapping[str, str]
"""Literals, by column."""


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
    return in_tuples([literals(column.combine_chunks()) for column in rows.columns], opening, closing)


def in_tuples(columns: list[pa.Array], opening: str = "(", closing: str = ")") -> pa.Array:
    return joined(opening, pc.binary_join_element_wise(*columns, ","), closing)


def insert_statement(table: TableName, row: Row) -> str:
    return f"insert into {table.sql} ({listed(row)}) values ({', '.join(row.values())})"


def equations(names: Sequence[str], row: Row, operator: str = "=") -> str:
    """Give the condition that these columns have the row's values."""
    return " and ".join(f"{quoted(name)} {operator} {row[name]}" for name in names)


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
