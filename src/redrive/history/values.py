"""Saved text as a person should see it."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from redrive.model.types import SHEET_NUMBER, Field, Form
from redrive.model.views import from_json, to_json

TEXT_FIELD = "_text"
"""Holds the whole of a line that could not be split into fields."""

_ROWS_AT_ONCE = 2_000
_SPELLED_OTHERWISE = (Form.JSON, Form.SHEET)


def shown(fields: Sequence[Field], values: pa.Table) -> Iterator[dict[str, Any]]:
    """Each record's fields: text as it was saved, and JSON as Python values with every digit."""
    names = [field.name for field in fields]
    for start in range(0, values.num_rows, _ROWS_AT_ONCE):
        rows = values.slice(start, _ROWS_AT_ONCE)
        columns = [_shown(field, rows[field.name].to_pylist()) for field in fields]
        for row in zip(*columns, strict=True) if columns else [()] * rows.num_rows:
            yield dict(zip(names, row, strict=True))


def of_event(event: str) -> dict[str, Any]:
    """The same, of a JSON object that was kept as it came."""
    values: dict[str, Any] = from_json(event)
    return values


def as_cell(field: Field, saved: str | None) -> str:
    """What an export shows, and what a person would type to say the same."""
    return as_text(_shown(field, [saved])[0]) if saved and field.form in _SPELLED_OTHERWISE else saved or ""


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return to_json(value)


def _shown(field: Field, texts: list[str | None]) -> list[Any]:
    if field.form is Form.JSON:
        return [from_json(text) if text else None for text in texts]
    if field.form is Form.SHEET:
        return [text and text.removeprefix(SHEET_NUMBER) for text in texts]
    return texts
