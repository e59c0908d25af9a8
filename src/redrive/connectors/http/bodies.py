"""A row as the JSON body of a request, with every digit of its numbers."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import msgspec
import pyarrow as pa

from redrive.connectors.http.paths import Unsendable
from redrive.model.errors import IntegrationError
from redrive.model.outcomes import Outcome
from redrive.model.target import absences
from redrive.model.types import Column, Kind

_ENCODER = msgspec.json.Encoder()
_NEEDS_CARE = (Kind.DECIMAL, Kind.FLOAT, Kind.JSON, Kind.ARRAY)


class Bodies:
    """A dotted column name makes a nested object. Times are ISO 8601, and bytes are base64."""

    def __init__(self, columns: Sequence[Column], rows: pa.Table) -> None:
        _refuse_overlaps([column.name for column in columns])
        self._fields = []
        lacked = absences(rows)
        for column in columns:
            *parents, name = _steps(column.name)
            careful = column if column.type.kind in _NEEDS_CARE else None
            absent = lacked[column.name].to_pylist() if column.name in lacked else None
            self._fields.append((parents, name, rows[column.name].to_pylist(), absent, careful))

    def of(self, position: int, *, without_nulls: bool = False) -> bytes:
        body: dict[str, Any] = {}
        for parents, name, values, absent, careful in self._fields:
            value = values[position]
            if value is None and (without_nulls or (absent and absent[position])):
                continue
            place = body
            for parent in parents:
                place = place.setdefault(parent, {})
            place[name] = _exact(value, careful) if careful and value is not None else value
        return _ENCODER.encode(body)


def _exact(value: str | float | Decimal, column: Column) -> object:
    if column.type.kind in (Kind.JSON, Kind.ARRAY):
        return msgspec.Raw(str(value))
    if isinstance(value, float):
        if math.isfinite(value):
            return value
    elif (number := Decimal(value)).is_finite():
        return msgspec.Raw(f"{number:f}")
    message = f"{column.name} is {value}, which JSON cannot hold."
    raise Unsendable(Outcome("is not a finite number", message, column.name))


def _steps(name: str) -> list[str]:
    """A name such as `No.` is one key: its dot joins nothing."""
    steps = name.split(".")
    return steps if all(step and step == step.strip() for step in steps) else [name]


def _refuse_overlaps(names: list[str]) -> None:
    known = set(names)
    for name in names:
        steps = _steps(name)
        for length in range(1, len(steps)):
            if (parent := ".".join(steps[:length])) in known:
                raise IntegrationError(f'A body cannot hold both "{parent}" and "{name}". Map one of them.')
