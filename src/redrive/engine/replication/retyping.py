"""Source columns whose type has changed, and the reading of values that must arrive as they are."""

import json
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from redrive.engine.cursors.layouts import LayoutChange
from redrive.model.batch import Snapshot
from redrive.model.types import Field, Form, Kind
from redrive.values.conversion import Values
from redrive.values.reader import Reader
from redrive.values.verbatim import Origin

_TOPIC = "retyped"


class VerbatimReader(Reader):
    """Reads values that may not be respelled on their way, unless the definition gives their type."""

    def read(self, field: Field, table: pa.Table) -> Values:
        values = super().read(field, table)
        if self.is_declared(field):
            return values
        type = field.type if field.form is Form.TYPED else None
        return replace(values, origin=Origin(type, field.name in self._retyped))

    @cached_property
    def _retyped(self) -> set[str]:
        return _recalled(self.snapshot)


def altered(change: LayoutChange) -> list[tuple[Field, Field]]:
    """Pair each field whose declared type has changed with what it was. A SQLite expression declares none."""
    natives = ((old, new, {old.type.native, new.type.native}) for old, new in change.successors.items())
    return [(old, new) for old, new, both in natives if len(both) > 1 and "" not in both]


def note(change: LayoutChange, earlier: Snapshot, snapshot: Snapshot) -> None:
    """Have the snapshot remember the fields that have ever become another kind of value."""
    names = _recalled(earlier) | {
        new.name
        for old, new in altered(change)
        if old.type.kind is not new.type.kind or new.type.kind in (Kind.OTHER, Kind.ARRAY)
    }
    if names != _recalled(snapshot):
        snapshot.remember(_TOPIC, json.dumps(sorted(names)))


def _recalled(snapshot: Snapshot) -> set[str]:
    return set(json.loads(snapshot.recall(_TOPIC) or "[]"))
