"""How a source's fields have changed from one run to the next."""

from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

from redrive.model.source import Piece
from redrive.model.types import Field, Form


@dataclass(frozen=True)
class LayoutChange:
    before: tuple[Field, ...]
    after: tuple[Field, ...]

    def __bool__(self) -> bool:
        """Tell whether anything has changed. A source with no records may not know its fields."""
        if not (self.before and self.after):
            return False
        return self.before != self.after if self.is_declared else set(self.before) != set(self.after)

    @property
    def is_declared(self) -> bool:
        """Tell whether the fields are a table's columns. JSON has only those that some record uses."""
        return all(field.form is Form.TYPED for field in self.after)

    @cached_property
    def successors(self) -> dict[Field, Field]:
        """Map each earlier field to the one of its name, or else to a new one of its type in its place."""
        by_name = {field.name: field for field in self.after}
        found = {field: by_name[field.name] for field in self.before if field.name in by_name}
        known = {field.name for field in self.before}
        before, after = ([field.name for field in fields] for fields in (self.before, self.after))
        stretches = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        for _, start, end, new_start, new_end in stretches:
            for old, new in zip(self.before[start:end], self.after[new_start:new_end], strict=False):
                if self.is_declared and old not in found and new.name not in known and old.type == new.type:
                    found[old] = new
        return found

    @property
    def retyped(self) -> list[Field]:
        """List the fields whose type has changed, as they are now."""
        return [new for old, new in self.successors.items() if old.type != new.type]

    @property
    def untouched(self) -> list[Field]:
        """List the fields that keep their name, type and place. Any other may have been given new values.

        A column that was dropped and added again comes after some that it used to precede.
        """
        if not self.is_declared:
            return list(self.successors.values())
        places, kept, furthest = {field: at for at, field in enumerate(self.before)}, [], 0
        for field in self.after:
            if places.get(field, -1) >= furthest:
                kept.append(field)
                furthest = places[field]
        return kept

    def as_before(self, piece: Piece) -> Piece:
        """Give the records with only the earlier fields, under their earlier names."""
        places = {field.name: at for at, field in enumerate(piece.fields)}
        kept = {old: places[new.name] for old, new in self.successors.items() if new.name in places}
        return replace(piece, fields=tuple(kept), values=piece.values.select(list(kept.values())))
