"""Values that only PostgreSQL understands: dates that are infinite or BC, and NaN in a decimal."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from redrive.model.batch import Snapshot
from redrive.model.source import Piece, Source, tracking_of
from redrive.model.target import Shape, Target
from redrive.model.types import Field, Kind
from redrive.values.conversion import MOMENTS
from redrive.values.converted import may_contain, whole

_TOPIC = "extremes"
_POSTGRESQL = "postgresql:"


def noting(source: Source, pieces: Iterable[Piece], snapshot: Snapshot) -> Iterator[Piece]:
    """Passes on the snapshot's pieces, and has it remember which fields hold such values."""
    names: set[str] = set()
    kinds = (*MOMENTS, Kind.DECIMAL) if tracking_of(source).identity.startswith(_POSTGRESQL) else ()
    for piece in pieces:
        for field, texts in zip(piece.fields, piece.values.columns, strict=True):
            # The letters are of infinity, NaN and BC.
            if field.type.kind in kinds and may_contain(whole(texts), "y", "N", "B"):
                names.add(field.name)
        yield piece
    if names or _recalled(snapshot):
        snapshot.remember(_TOPIC, json.dumps(sorted(names)))


def fields_with(snapshot: Snapshot) -> tuple[Field, ...]:
    names = _recalled(snapshot)
    return tuple(field for field in snapshot.fields if field.name in names)


def passing_as_text(target: Target, shape: Shape, snapshot: Snapshot, key: tuple[str, ...]) -> Shape:
    """Between columns of one native type, they go as the database's own text."""
    if not target.identity().startswith(_POSTGRESQL):
        return shape
    natives = {field.name: field.type.native for field in fields_with(snapshot)}
    columns = (
        replace(column, type=replace(column.type, kind=Kind.OTHER))
        if natives.get(column.name) == column.type.native and column.name not in key
        else column
        for column in shape.columns
    )
    return replace(shape, columns=tuple(columns))


def _recalled(snapshot: Snapshot) -> set[str]:
    return set(json.loads(snapshot.recall(_TOPIC) or "[]"))
