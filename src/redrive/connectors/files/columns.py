"""Column names: distinct within a file, and the same across the files of a mask."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from redrive.model.errors import IntegrationError
from redrive.model.outcomes import quote
from redrive.model.source import Piece
from redrive.model.types import Field, Form, plain_name


def unnamed(position: int) -> str:
    return f"column_{position + 1}"


def distinct_names(cells: Sequence[str]) -> list[str]:
    """Names that differ even to a database that ignores case: `tag,Tag,` gives tag, Tag_2 and column_3."""
    wanted = [" ".join(cell.split()) or unnamed(position) for position, cell in enumerate(cells)]
    spoken_for = {name.casefold() for name in wanted}
    taken = {"_file"}
    names = []
    for name in wanted:
        choice, count = name, 1
        while choice.casefold() in taken or (count > 1 and choice.casefold() in spoken_for):
            count += 1
            choice = f"{name}_{count}"
        taken.add(choice.casefold())
        names.append(choice)
    return names


class SharedColumns:
    """Gives the columns of every file the names that they have in the first."""

    def __init__(self) -> None:
        self._first = ""
        self._fields: dict[str, Field] = {}

    def align(self, piece: Piece, file: str) -> Piece:
        self._first = self._first or file
        if file == self._first:
            self._fields.update((field.name, field) for field in piece.fields)
            return piece
        if piece.fields == tuple(self._fields.values()):
            return piece
        if all(field.form is Form.JSON for field in (*piece.fields, *self._fields.values())):
            return piece
        names = _pair([field.name for field in piece.fields], self._fields)
        self._require_same_columns(piece.fields, names, file)
        fields = tuple(replace(field, name=names.get(field.name, field.name)) for field in piece.fields)
        for field in fields:
            if self._fields.get(field.name, field) != field:
                raise self._refusal(file, f"the column {quote(field.name)} is of another format or type")
        return replace(piece, fields=fields, values=piece.values.rename_columns([f.name for f in fields]))

    def _require_same_columns(self, fields: Sequence[Field], names: dict[str, str], file: str) -> None:
        # A remark typed beside a table makes a column with no name, which is not a change of layout.
        extra = [f.name for f in fields if f.name not in names and not _is_unnamed(f.name)]
        missing = [name for name in self._fields if name not in names.values() and not _is_unnamed(name)]
        if extra or missing:
            parts = {"has": extra, "lacks": missing}
            told = (f"it {verb} {', '.join(map(quote, found[:5]))}" for verb, found in parts.items() if found)
            raise self._refusal(file, " and ".join(told))

    def _refusal(self, file: str, difference: str) -> IntegrationError:
        return IntegrationError(
            f"{file} does not have the same columns as {self._first}: {difference}. "
            "Fix the file, or narrow the mask so that each layout has a task of its own."
        )


def _is_unnamed(name: str) -> bool:
    return name.startswith("column_") and name.removeprefix("column_").isdigit()


def _pair(names: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each name, the known name that it alone resembles. Closer likenesses are paired first."""
    likenesses: list[Callable[[str], str]] = [str, lambda name: name.casefold().replace(" ", ""), plain_name]
    pairs: dict[str, str] = {}
    for likeness in likenesses:
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, left in enumerate([set(names) - pairs.keys(), set(known) - set(pairs.values())]):
            for name in left:
                groups[likeness(name)][side].append(name)
        pairs |= {ours[0]: theirs[0] for ours, theirs in groups.values() if len(ours) == len(theirs) == 1}
    return pairs
