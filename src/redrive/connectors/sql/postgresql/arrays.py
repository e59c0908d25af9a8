"""JSON arrays as PostgreSQL's arrays."""

import json
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from redrive.connectors.sql.texts import joined
from redrive.model.types import Kind, ValueType

_PUNCTUATION = re.compile(r'"(?:[^"\\]|\\.)*"|[][{},]')


def from_json(text: str, of_json: bool, delimiter: str) -> str:
    """Numbers keep every digit. A value that no array can hold is left for the database to refuse."""
    return _literal(_items(text.strip(), of_json), delimiter)


def _items(text: str, of_json: bool) -> list[Any]:
    items: list[Any] = []
    depth, start = 0, 1
    for mark in _PUNCTUATION.finditer(text):
        depth += (mark[0] in "[{") - (mark[0] in "]}")
        if depth == 0 or (depth == 1 and mark[0] == ","):
            if item := text[start : mark.start()].strip():
                items.append(_item(item, of_json))
            start = mark.end()
    return items


def _item(text: str, of_json: bool) -> Any:
    if text == "null":
        return None
    if of_json:
        return text
    return _items(text, of_json) if text[0] == "[" else json.loads(text) if text[0] == '"' else text


def all_from_json(values: pa.Array, type: ValueType, base: str) -> pa.Array:
    """Turns JSON arrays into PostgreSQL's texts for arrays of that type."""
    of_json, delimiter = (
        type.item is not None and type.item.kind is Kind.JSON,
        ";" if base == "box[]" else ",",
    )
    return pa.array(
        [text and from_json(text, of_json, delimiter) for text in values.to_pylist()], pa.string()
    )


def column_literal(texts: pa.Array) -> str:
    """PostgreSQL's text for an array of these texts."""
    escaped = pc.replace_substring(pc.replace_substring(texts, "\\", "\\\\"), '"', '\\"')
    elements = joined('"', escaped, '"').fill_null("NULL")
    return f"{{{pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], elements), ',')[0].as_py()}}}"


def _literal(items: Sequence[Any], delimiter: str) -> str:
    """PostgreSQL's text for an array of texts, NULLs and further arrays."""

    def element(item: Any) -> str:
        if isinstance(item, list):
            return _literal(item, delimiter)
        return "NULL" if item is None else '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "{" + delimiter.join(map(element, items)) + "}"
